! libringmpi's jobs that grow, shrink and outlive a crash. ringmpi(3) says what each call promises.
!
! A communicator comes as an integer or as a type(MPI_Comm), whichever the caller passes, so this
! serves programs that use mpi, mpi_f08 or mpif.h. Ranks and pieces count from 0, as MPI's do.
module ringmpi
    use, intrinsic :: iso_c_binding
    use ringmpi_errors
    use ringmpi_h
    use ringmpi_jobs
    use ringmpi_saves
    implicit none
    private

    public :: ringmpi_job, ringmpi_change, ringmpi_move
    public :: ringmpi_open, ringmpi_join, ringmpi_sync, ringmpi_last_change, ringmpi_leave
    public :: ringmpi_close, ringmpi_id, ringmpi_even_share, ringmpi_error_text
    public :: ringmpi_comm_all, ringmpi_handover, ringmpi_neighbour, ringmpi_drain
    public :: ringmpi_save, ringmpi_saved_count, ringmpi_load, ringmpi_unpack
    public :: RINGMPI_LEFT, RINGMPI_RIGHT, RINGMPI_EINVAL, RINGMPI_ENOMEM, RINGMPI_EMPI
    public :: RINGMPI_ETIMEOUT, RINGMPI_ERING, RINGMPI_ENOJOB, RINGMPI_EUNREAD

    ! The outcome of a sync.
    type :: ringmpi_change
        logical :: changed = .false.  ! whether any process came or went
        logical :: newcomer = .false. ! whether this one came
        logical :: leaving = .false.  ! whether this one goes: hand over, close the job, and exit
        integer :: old_size = 0       ! of comm_all
        integer :: size = 0           ! 0 if every process leaves
        integer :: joined = 0         ! how many came
        integer :: left = 0           ! how many go
        logical :: relinked(RINGMPI_LEFT:RINGMPI_RIGHT) = .false. ! whether that link was replaced
        type(ringmpi_move), allocatable :: moves(:) ! by rank in the handover, from 0
    end type

    ! This is mpi_f08's type, since interoperable types of one name and form are the same.
    type, bind(c) :: MPI_Comm
        integer(c_int) :: MPI_VAL
    end type

    ! (job, comm): every process of the job; MPI_COMM_NULL for one that is leaving.
    interface ringmpi_comm_all
        module procedure comm_all, comm_all_f08
    end interface

    ! (job, comm): the old processes, then the newcomers; MPI_COMM_NULL without a change.
    interface ringmpi_handover
        module procedure handover, handover_f08
    end interface

    ! (job, side, comm, peer, [id]): the link to a neighbour, its rank there, and its id.
    interface ringmpi_neighbour
        module procedure neighbour, neighbour_f08
    end interface

    ! (job, comm, peer, tag, [side], [ierror]): the next message to receive from a link that the
    ! latest change replaced; MPI_COMM_NULL once there is none.
    interface ringmpi_drain
        module procedure drain, drain_f08
    end interface

contains

    type(ringmpi_change) function to_change(raw) result(change)
        type(c_ringmpi_change), intent(in) :: raw
        type(ringmpi_move), pointer :: moves(:)
        change = ringmpi_change(raw%changed /= 0, raw%newcomer /= 0, raw%leaving /= 0, &
                                raw%old_size, raw%size, raw%joined, raw%left, &
                                iand(raw%relinked, [RINGMPI_LEFT, RINGMPI_RIGHT]) /= 0)
        allocate (change%moves(0:merge(raw%old_size + raw%joined, 0, change%changed) - 1))
        if (.not. change%changed) return
        call c_f_pointer(raw%moves, moves, shape(change%moves))
        change%moves(:) = moves
    end function

    subroutine ringmpi_open(job, ierror)
        type(ringmpi_job), intent(out) :: job
        integer, intent(out), optional :: ierror
        call report(c_open(job%handle), ierror)
    end subroutine

    subroutine ringmpi_join(name, timeout_ms, job, ierror)
        character(*), intent(in) :: name
        integer, intent(in) :: timeout_ms
        type(ringmpi_job), intent(out) :: job
        integer, intent(out), optional :: ierror
        call report(c_join(trim(name) // c_null_char, timeout_ms, job%handle), ierror)
    end subroutine

    subroutine ringmpi_sync(job, change, ierror)
        type(ringmpi_job), intent(in) :: job
        type(ringmpi_change), intent(out) :: change
        integer, intent(out), optional :: ierror
        type(c_ringmpi_change) :: raw
        if (.not. is_open(job, ierror)) return
        call report(c_sync(job%handle, raw), ierror)
        change = to_change(raw)
    end subroutine

    subroutine ringmpi_last_change(job, change)
        type(ringmpi_job), intent(in) :: job
        type(ringmpi_change), intent(out) :: change
        type(c_ringmpi_change) :: raw
        call c_last_change(handle_of(job), raw)
        change = to_change(raw)
    end subroutine

    integer function ringmpi_id(job)
        type(ringmpi_job), intent(in) :: job
        ringmpi_id = c_id(handle_of(job))
    end function

    subroutine ringmpi_leave(job)
        type(ringmpi_job), intent(in) :: job
        call c_leave(handle_of(job))
    end subroutine

    subroutine ringmpi_close(job, ierror)
        type(ringmpi_job), intent(inout) :: job
        integer, intent(out), optional :: ierror
        call report(c_close(job%handle), ierror)
        job%handle = c_null_ptr
    end subroutine

    ! How many of `total` items come before share number `part` of `parts`.
    integer function ringmpi_even_share(total, parts, part)
        integer, intent(in) :: total, parts, part
        if (total < 0 .or. parts < 1 .or. part < 0 .or. part > parts) &
            call fail(RINGMPI_EINVAL, 'ringmpi_even_share needs a total of 0 or more, at least one &
                      &part, and a part from 0 to parts')
        ringmpi_even_share = int(c_even_share(int(total, c_size_t), parts, part))
    end function

    ! Communicators

    subroutine comm_all(job, comm)
        type(ringmpi_job), intent(in) :: job
        integer, intent(out) :: comm
        comm = c_comm_all(handle_of(job))
    end subroutine

    subroutine comm_all_f08(job, comm)
        type(ringmpi_job), intent(in) :: job
        type(MPI_Comm), intent(out) :: comm
        call comm_all(job, comm%MPI_VAL)
    end subroutine

    subroutine handover(job, comm)
        type(ringmpi_job), intent(in) :: job
        integer, intent(out) :: comm
        type(c_ringmpi_change) :: raw
        call c_last_change(handle_of(job), raw)
        comm = raw%handover
    end subroutine

    subroutine handover_f08(job, comm)
        type(ringmpi_job), intent(in) :: job
        type(MPI_Comm), intent(out) :: comm
        call handover(job, comm%MPI_VAL)
    end subroutine

    subroutine neighbour(job, side, comm, peer, id)
        type(ringmpi_job), intent(in) :: job
        integer, intent(in) :: side
        integer, intent(out) :: comm, peer
        integer, intent(out), optional :: id
        type(c_ringmpi_link) :: link
        if (all(side /= [RINGMPI_LEFT, RINGMPI_RIGHT])) &
            call fail(RINGMPI_EINVAL, 'a side is RINGMPI_LEFT or RINGMPI_RIGHT')
        link = c_neighbour(handle_of(job), side)
        comm = link%comm
        peer = link%peer
        if (present(id)) id = link%id
    end subroutine

    subroutine neighbour_f08(job, side, comm, peer, id)
        type(ringmpi_job), intent(in) :: job
        integer, intent(in) :: side
        type(MPI_Comm), intent(out) :: comm
        integer, intent(out) :: peer
        integer, intent(out), optional :: id
        call neighbour(job, side, comm%MPI_VAL, peer, id)
    end subroutine

    subroutine drain(job, comm, peer, tag, side, ierror)
        type(ringmpi_job), intent(in) :: job
        integer, intent(out) :: comm, peer, tag
        integer, intent(out), optional :: side, ierror
        type(c_ringmpi_link) :: link
        type(c_mpi_status) :: status
        integer :: code
        comm = MPI_COMM_NULL
        if (.not. is_open(job, ierror)) return
        code = c_drain(job%handle, link, status)
        call report(code, ierror)
        if (code /= 0 .or. link%comm == MPI_COMM_NULL) return
        comm = link%comm
        peer = link%peer
        tag = status%mpi_tag
        if (present(side)) side = link%side
    end subroutine

    subroutine drain_f08(job, comm, peer, tag, side, ierror)
        type(ringmpi_job), intent(in) :: job
        type(MPI_Comm), intent(out) :: comm
        integer, intent(out) :: peer, tag
        integer, intent(out), optional :: side, ierror
        call drain(job, comm%MPI_VAL, peer, tag, side, ierror)
    end subroutine
end module
