! ringmpi.h, and the little of MPICH's and C's own that goes with it, for the module ringmpi.
! tests/languages/mirrors.py holds it to the headers. In MPICH, a communicator is the same integer
! in C and in Fortran.
module ringmpi_h
    use, intrinsic :: iso_c_binding
    implicit none

    integer, parameter :: RINGMPI_EINVAL = -1, RINGMPI_ENOMEM = -2, RINGMPI_EMPI = -3
    integer, parameter :: RINGMPI_ETIMEOUT = -4, RINGMPI_ERING = -5, RINGMPI_ENOJOB = -6
    integer, parameter :: RINGMPI_EUNREAD = -7
    integer, parameter :: RINGMPI_LEFT = 1, RINGMPI_RIGHT = 2
    integer, parameter :: MPI_COMM_NULL = 67108864

    ! What became of one process in a change.
    type, bind(c) :: ringmpi_move
        integer(c_int) :: id
        integer(c_int) :: old_rank ! in comm_all before the change; -1 for a newcomer
        integer(c_int) :: new_rank ! after it; -1 for a process that leaves
    end type

    type, bind(c) :: c_ringmpi_change
        integer(c_int) :: changed, newcomer, leaving, old_size, size, joined, left, relinked
        integer(c_int) :: handover
        type(c_ptr) :: moves
        type(c_ptr) :: reserved(6)
    end type

    type, bind(c) :: c_ringmpi_link
        integer(c_int) :: comm, peer, id, side
    end type

    type, bind(c) :: c_mpi_status
        integer(c_int) :: count_lo, count_hi_and_cancelled, mpi_source, mpi_tag, mpi_error
    end type

    interface
        type(c_ptr) function c_error_text() bind(c, name='ringmpi_error_text')
            import
        end function

        integer(c_int) function c_open(job) bind(c, name='ringmpi_open')
            import
            type(c_ptr), intent(out) :: job
        end function

        integer(c_int) function c_join(name, timeout_ms, job) bind(c, name='ringmpi_join')
            import
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: timeout_ms
            type(c_ptr), intent(out) :: job
        end function

        integer(c_int) function c_sync(job, change) bind(c, name='ringmpi_sync')
            import
            type(c_ptr), value :: job
            type(c_ringmpi_change), intent(out) :: change
        end function

        subroutine c_last_change(job, change) bind(c, name='ringmpi_last_change')
            import
            type(c_ptr), value :: job
            type(c_ringmpi_change), intent(out) :: change
        end subroutine

        integer(c_int) function c_comm_all(job) bind(c, name='ringmpi_comm_all')
            import
            type(c_ptr), value :: job
        end function

        integer(c_int) function c_id(job) bind(c, name='ringmpi_id')
            import
            type(c_ptr), value :: job
        end function

        subroutine c_leave(job) bind(c, name='ringmpi_leave')
            import
            type(c_ptr), value :: job
        end subroutine

        integer(c_int) function c_close(job) bind(c, name='ringmpi_close')
            import
            type(c_ptr), value :: job
        end function

        type(c_ringmpi_link) function c_neighbour(job, side) bind(c, name='ringmpi_neighbour')
            import
            type(c_ptr), value :: job
            integer(c_int), value :: side
        end function

        integer(c_int) function c_drain(job, link, status) bind(c, name='ringmpi_drain')
            import
            type(c_ptr), value :: job
            type(c_ringmpi_link), intent(out) :: link
            type(c_mpi_status), intent(out) :: status
        end function

        integer(c_int) function c_save(job, data, size) bind(c, name='ringmpi_save')
            import
            type(c_ptr), value :: job, data
            integer(c_size_t), value :: size
        end function

        integer(c_int) function c_saved_count(job) bind(c, name='ringmpi_saved_count')
            import
            type(c_ptr), value :: job
        end function

        integer(c_int) function c_load(job, piece, data, size) bind(c, name='ringmpi_load')
            import
            type(c_ptr), value :: job
            integer(c_int), value :: piece
            type(c_ptr), intent(out) :: data
            integer(c_size_t), intent(out) :: size
        end function

        integer(c_size_t) function c_even_share(total, parts, part) bind(c, name='ringmpi_even_share')
            import
            integer(c_size_t), value :: total
            integer(c_int), value :: parts, part
        end function

        integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
            import
            type(c_ptr), value :: text
        end function

        subroutine c_free(data) bind(c, name='free')
            import
            type(c_ptr), value :: data
        end subroutine
    end interface
end module
