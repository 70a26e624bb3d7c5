! Each rank passes a strided section to the next, and then all add up what they got, in place.
program sums
#if defined(WITH_f08)
  use mpi_f08
#elif defined(WITH_module)
  use mpi
#endif
  implicit none
#if defined(WITH_header)
  include 'mpif.h'
#endif
  integer :: rank, ranks, failure, sent(4), got(2)

  call MPI_Init(failure)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, failure)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, failure)
  sent = [-1, -1, rank, -1]
  call MPI_Sendrecv(sent(1:4:2), 2, MPI_INTEGER, mod(rank + 1, ranks), 0, got, 2, MPI_INTEGER, &
                    MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, failure)
  call MPI_Allreduce(MPI_IN_PLACE, got, 2, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, failure)
  print '(a, i0)', 'sum ', got(2)
  call MPI_Finalize(failure)
end program
