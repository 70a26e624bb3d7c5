! Saving variables and getting them back. One may have any rank, and any type that holds its own
! data: none with a pointer or an allocatable component.
!
! What takes such a variable is bind(c), since gfortran otherwise passes the wrong length for a
! substring or a character constant. The standard cannot measure it; sizeof is gfortran's.
module ringmpi_saves
    use, intrinsic :: iso_c_binding
    use ringmpi_errors
    use ringmpi_h
    use ringmpi_jobs
    implicit none

contains

    subroutine ringmpi_save(job, data, ierror) bind(c, name='')
        type(ringmpi_job), intent(in) :: job
        type(*), intent(in), contiguous, target :: data(..)
        integer(c_int), intent(out), optional :: ierror
        if (is_open(job, ierror)) call report(c_save(job%handle, c_loc(data), sizeof(data)), ierror)
    end subroutine

    integer function ringmpi_saved_count(job)
        type(ringmpi_job), intent(in) :: job
        ringmpi_saved_count = c_saved_count(handle_of(job))
    end function

    ! A piece, for ringmpi_unpack. On failure, `bytes` is unallocated.
    subroutine ringmpi_load(job, piece, bytes, ierror)
        type(ringmpi_job), intent(in) :: job
        integer, intent(in) :: piece
        integer(c_int8_t), allocatable, intent(out) :: bytes(:)
        integer, intent(out), optional :: ierror
        integer(c_int8_t), pointer, contiguous :: loaded(:)
        type(c_ptr) :: data
        integer(c_size_t) :: count
        integer :: code

        if (.not. is_open(job, ierror)) return
        code = c_load(job%handle, piece, data, count)
        call report(code, ierror)
        if (code /= 0) return
        allocate (bytes(count), stat=code)
        if (code == 0 .and. count > 0) then
            call c_f_pointer(data, loaded, [count])
            bytes(:) = loaded
        end if
        call c_free(data)
        if (code /= 0) call fail(RINGMPI_ENOMEM, 'out of memory for a piece of ' // &
                                 decimal(count) // ' bytes', ierror)
    end subroutine

    ! Fill a variable from the bytes after the first `position`, and move that past them.
    subroutine ringmpi_unpack(bytes, position, data, ierror) bind(c, name='')
        integer(c_int8_t), intent(in), contiguous :: bytes(:)
        integer(c_int64_t), intent(inout) :: position
        type(*), intent(inout), contiguous, target :: data(..)
        integer(c_int), intent(out), optional :: ierror
        integer(c_int8_t), pointer, contiguous :: filled(:)
        integer(c_int64_t) :: count, total

        count = sizeof(data)
        total = size(bytes, kind=c_int64_t)
        if (position < 0 .or. position > total - count) then
            call fail(RINGMPI_EINVAL, 'cannot unpack ' // decimal(count) // ' bytes at position ' // &
                      decimal(position) // ' of ' // decimal(total) // &
                      '; start at 0, and unpack what was saved, in the same order', ierror)
            return
        end if
        if (count > 0) then
            call c_f_pointer(c_loc(data), filled, [count])
            filled = bytes(position + 1:position + count)
        end if
        position = position + count
        if (present(ierror)) ierror = 0
    end subroutine
end module
