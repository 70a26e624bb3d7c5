! Every call of the module ringmpi, with mpi_f08 if F08 is defined and otherwise with mpi.
! The argument names a case. Each process that passes it says so.
#ifdef F08
#define COMM type(MPI_Comm)
#else
#define COMM integer
#endif
#define EXPECT(condition) call expect(condition, __LINE__)

program calls
    use, intrinsic :: iso_fortran_env, only: int8, int64, real64
#ifdef F08
    use mpi_f08
#else
    use mpi
#endif
    use ringmpi
    implicit none

    type :: sample
        real(real64) :: weight
        character(3) :: label
    end type

    integer(int8), parameter :: BYTE(1) = 0
    type(ringmpi_job) :: job
    type(ringmpi_change) :: change
    character(20) :: name
    integer :: ierror

    call get_command_argument(1, name)
    call MPI_Init(ierror)
    select case (name)
    case ('leaving'); call leaving()
    case ('unpacking'); call unpacking()
    case ('saving'); call saving()
    case ('mistakes'); call mistakes()
    case ('unchecked'); call ringmpi_join('nobody', 0, job)
    case default; error stop 'no such case'
    end select
    call ringmpi_close(job)
    call MPI_Finalize(ierror)
    print '(a)', 'passed'

contains

    subroutine expect(holds, line)
        logical, intent(in) :: holds
        integer, intent(in) :: line
        if (holds) return
        print '(a, i0, 2a)', 'failed at line ', line, '; the latest error: ', ringmpi_error_text()
        error stop
    end subroutine

    logical function failed(code, words)
        integer, intent(in) :: code
        character(*), intent(in) :: words
        failed = index(ringmpi_error_text(), words) > 0 .and. ierror == code
    end function

    ! Of three, the middle one leaves, with a message from rank 0 still on its way to it.
    subroutine leaving()
        COMM :: comm
        integer :: id, peer, next, tag, side, word, count
        call ringmpi_open(job)
        id = ringmpi_id(job)
        call ringmpi_sync(job, change)
        call ringmpi_handover(job, comm)
        EXPECT(.not. change%changed .and. size(change%moves) == 0 .and. comm == MPI_COMM_NULL)
        call ringmpi_neighbour(job, RINGMPI_RIGHT, comm, peer, next)
        EXPECT(next == mod(id + 1, 3))
        if (id == 0) call MPI_Send(42, 1, MPI_INTEGER, peer, 7, comm, ierror)
        if (id == 1) call ringmpi_leave(job)

        call ringmpi_sync(job, change)
        EXPECT(change%changed .and. .not. change%newcomer .and. (change%leaving .eqv. id == 1))
        EXPECT(all([change%old_size, change%size, change%joined, change%left] == [3, 2, 0, 1]))
        EXPECT(all(change%moves%new_rank == [0, -1, 1]) .and. change%moves(id)%old_rank == id)
        EXPECT(change%relinked(RINGMPI_LEFT) .eqv. id /= 0)
        EXPECT(change%relinked(RINGMPI_RIGHT) .eqv. id /= 2)
        call ringmpi_handover(job, comm)
        call MPI_Comm_size(comm, count, ierror)
        EXPECT(count == 3)
        call ringmpi_comm_all(job, comm)
        EXPECT(comm == MPI_COMM_NULL .eqv. id == 1)

        do count = 0, 9
            call ringmpi_drain(job, comm, peer, tag, side)
            if (comm == MPI_COMM_NULL) exit
            call MPI_Recv(word, 1, MPI_INTEGER, peer, tag, comm, MPI_STATUS_IGNORE, ierror)
            EXPECT(word == 42 .and. tag == 7 .and. side == RINGMPI_LEFT)
        end do
        EXPECT(count == merge(1, 0, id == 1))
    end subroutine

    subroutine unpacking()
        integer(int8), allocatable :: bytes(:)
        integer(int64) :: position
        integer :: copy(3, 4), i
        type(sample) :: samples(2)
        character(5) :: word
        allocate (bytes, source=[transfer('hello', BYTE), transfer([2, 5, 8, 11], BYTE), &
                                 transfer([sample(1, 'one'), sample(2, 'two')], BYTE)])
        position = 0
        copy = 0
        call ringmpi_unpack(bytes, position, copy(:, :0))
        call ringmpi_unpack(bytes, position, word)
        call ringmpi_unpack(bytes, position, copy(3, :))
        call ringmpi_unpack(bytes, position, samples)
        EXPECT(word == 'hello' .and. all(copy(3, :) == [2, 5, 8, 11]) .and. all(copy(:2, :) == 0))
        EXPECT(all(nint(samples%weight) == [1, 2]) .and. all(samples%label == ['one', 'two']))
        call ringmpi_unpack(bytes, position, i, ierror)
        EXPECT(failed(RINGMPI_EINVAL, 'cannot unpack 4 bytes at position 53 of 53'))

        bytes = [transfer('el', BYTE), transfer([2.0_real64, 1.0_real64], BYTE)]
        position = 0
        call ringmpi_unpack(bytes, position, word(4:5))
        call ringmpi_unpack(bytes, position, samples%weight)
        EXPECT(word == 'helel' .and. all(nint(samples%weight) == [2, 1]))
        EXPECT(position == size(bytes) .and. all(samples%label == ['one', 'two']))
    end subroutine

    ! Rank R saves the first R cells of a row, which has gaps in memory. Then rank 1 crashes.
    subroutine saving()
        integer(int8), allocatable :: bytes(:)
        integer :: matrix(2, 2), piece
        COMM :: comm
        matrix = reshape([1, 2, 3, 4], shape(matrix))
        call ringmpi_open(job)
        if (ringmpi_saved_count(job) == 0) then
            call ringmpi_save(job, matrix(2, :ringmpi_id(job)))
            if (ringmpi_id(job) == 1) call execute_command_line('kill -KILL $PPID')
            call ringmpi_comm_all(job, comm)
            call MPI_Barrier(comm, ierror)
        end if
        EXPECT(ringmpi_saved_count(job) == 3)
        do piece = 0, 2
            call ringmpi_load(job, piece, bytes)
            EXPECT(size(bytes) == 4 * piece)
            EXPECT(all(transfer(bytes, matrix, piece) == matrix(2, :piece)))
        end do
        call ringmpi_load(job, 3, bytes, ierror)
        EXPECT(failed(RINGMPI_EINVAL, 'piece') .and. .not. allocated(bytes))
    end subroutine

    subroutine mistakes()
        call ringmpi_join('nobody    ', 0, job, ierror)
        EXPECT(failed(RINGMPI_ENOJOB, 'no running job is called "nobody"'))
        call ringmpi_sync(job, change, ierror)
        EXPECT(failed(RINGMPI_EINVAL, 'the job is not open'))
        call ringmpi_open(job, ierror)
        EXPECT(ierror == 0)
        call ringmpi_close(job)
        call ringmpi_save(job, name, ierror)
        EXPECT(failed(RINGMPI_EINVAL, 'the job is not open'))
    end subroutine
end program
