! Random walkers, shared among as many processes as there are just now, and saved after each round.
! walk.py is the same program.
!
!     ringfort walk.f90 -o walk && ringctl run --elastic --restart 3 --copy -- ./walk [STEPS [FILE]]
!
! It stops after STEPS, or once FILE exists. Each walker has its own random numbers, so the result
! does not depend on who came, went or crashed.
program walk
    use, intrinsic :: iso_fortran_env, only: int8, int64, output_unit
    use mpi_f08
    use ringmpi
    implicit none

    integer, parameter :: WALKERS = 1000, STEPS_PER_ROUND = 100
    integer, parameter :: SEED = 1, PLACE = 2
    integer(int64), allocatable :: mine(:, :) ! a column for each walker
    integer :: steps = 0
    type(ringmpi_job) :: job
    type(ringmpi_change) :: change

    call MPI_Init()
    call ringmpi_open(job)
    call ringmpi_last_change(job, change)
    call begin()
    call run()
    deallocate (mine)
    call ringmpi_close(job)
    call MPI_Finalize()

contains

    subroutine run()
        type(MPI_Comm) :: comm
        logical :: is_news
        is_news = .true.
        do
            if (change%changed) call hand_over()
            if (change%leaving) exit
            call ringmpi_comm_all(job, comm)
            call take_steps()
            call ringmpi_save(job, [transfer(steps, [0_int8]), transfer(mine, [0_int8])])
            if (is_news .and. rank_in(comm) == 0) &
                print '(a, i0, a, i0, a)', 'step ', steps, ': ', change%size, ' processes'
            flush (output_unit)
            if (is_done(comm)) then
                call report(comm)
                exit
            end if
            call ringmpi_sync(job, change)
            is_news = change%changed
        end do
    end subroutine

    ! A newcomer has no walkers until the handover. The rest take them from the save, if there is one.
    subroutine begin()
        integer(int64) :: everyone(2, WALKERS), position
        integer(int8), allocatable :: bytes(:)
        integer :: i, pieces
        everyone = reshape([(int([i, 0], int64), i=1, WALKERS)], shape(everyone))
        pieces = ringmpi_saved_count(job)
        do i = 0, pieces - 1
            call ringmpi_load(job, i, bytes)
            position = 0
            call ringmpi_unpack(bytes, position, steps)
            call ringmpi_unpack(bytes, position, everyone(:, before(pieces, i) + 1:before(pieces, i + 1)))
        end do
        if (pieces > 0 .and. ringmpi_id(job) == 0) &
            print '(a, i0, a, i0, a)', 'resumed at step ', steps, ' from ', pieces, ' pieces'
        call keep_share(everyone, merge(-1, rank_in(MPI_COMM_WORLD), change%newcomer))
    end subroutine

    ! There are few walkers, so everyone gets them all. heat.c moves only what must move.
    subroutine hand_over()
        integer(int64) :: everyone(2, WALKERS)
        integer :: counts(size(change%moves)), i
        type(MPI_Comm) :: comm
        call ringmpi_handover(job, comm)
        call MPI_Bcast(steps, 1, MPI_INTEGER, 0, comm)
        if (change%size == 0) call report(comm) ! nobody is left to go on
        call MPI_Allgather(size(mine), 1, MPI_INTEGER, counts, 1, MPI_INTEGER, comm)
        call MPI_Allgatherv(mine, size(mine), MPI_INTEGER8, everyone, counts, &
                            [(sum(counts(:i - 1)), i=1, size(counts))], MPI_INTEGER8, comm)
        call keep_share(everyone, change%moves(rank_in(comm))%new_rank)
    end subroutine

    ! The rank -1 has none.
    subroutine keep_share(everyone, rank)
        integer(int64), intent(in) :: everyone(:, :)
        integer, intent(in) :: rank
        mine = everyone(:, :0)
        if (rank >= 0) mine = everyone(:, before(change%size, rank) + 1:before(change%size, rank + 1))
    end subroutine

    integer function before(ranks, rank)
        integer, intent(in) :: ranks, rank
        before = ringmpi_even_share(WALKERS, ranks, rank)
    end function

    subroutine take_steps()
        integer :: i
        do i = 1, STEPS_PER_ROUND
            mine(SEED, :) = mod(mine(SEED, :) * 48271, 2147483647_int64)
            mine(PLACE, :) = mine(PLACE, :) + 2 * mod(mine(SEED, :), 2_int64) - 1
        end do
        steps = steps + STEPS_PER_ROUND
    end subroutine

    logical function is_done(comm) result(done)
        type(MPI_Comm), intent(in) :: comm
        character(4096) :: argument
        integer :: wanted, status
        wanted = 10000
        call get_command_argument(1, argument)
        status = 0
        if (argument /= '') read (argument, *, iostat=status) wanted
        if (status /= 0) error stop 'usage: walk [STEPS [FILE]], where STEPS is a number'
        call get_command_argument(2, argument)
        inquire (file=argument, exist=done)
        done = done .or. steps >= wanted
        call MPI_Bcast(done, 1, MPI_LOGICAL, 0, comm)
    end function

    subroutine report(comm)
        type(MPI_Comm), intent(in) :: comm
        integer(int64) :: squares
        call MPI_Reduce(sum(mine(PLACE, :)**2), squares, 1, MPI_INTEGER8, MPI_SUM, 0, comm)
        if (rank_in(comm) == 0) &
            print '(a, i0, a, i0)', 'result: ', steps, ' steps, sum of squared distances ', squares
    end subroutine

    integer function rank_in(comm) result(rank)
        type(MPI_Comm), intent(in) :: comm
        call MPI_Comm_rank(comm, rank)
    end function
end program
