! The handle of a job. libringmpi would crash on one that is not open, so each call checks.
module ringmpi_jobs
    use, intrinsic :: iso_c_binding
    use ringmpi_errors
    use ringmpi_h, only: RINGMPI_EINVAL
    implicit none

    type, bind(c) :: ringmpi_job
        type(c_ptr) :: handle = c_null_ptr
    end type

contains

    logical function is_open(job, ierror)
        type(ringmpi_job), intent(in) :: job
        integer, intent(out), optional :: ierror
        is_open = c_associated(job%handle)
        if (present(ierror)) ierror = 0
        if (.not. is_open) call fail(RINGMPI_EINVAL, 'the job is not open; use it between &
                                     &ringmpi_open and ringmpi_close', ierror)
    end function

    ! For the calls that have no `ierror`.
    type(c_ptr) function handle_of(job)
        type(ringmpi_job), intent(in) :: job
        handle_of = c_null_ptr
        if (is_open(job)) handle_of = job%handle
    end function
end module
