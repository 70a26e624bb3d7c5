/* The time of one MPI_Allreduce of an int, for any MPI. Prints its mean in microseconds, over about
 * as many seconds as the argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* Rank 0's clock ends it, by way of the reduction itself. */
static double mean_seconds(int rank, double duration)
{
    double start = MPI_Wtime();
    long count = 0;
    for (int over = 0; !over; count++) {
        int due = rank == 0 && count % 16 == 0 && MPI_Wtime() > start + duration;
        MPI_Allreduce(&due, &over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - start) / (double)count;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mean_seconds(rank, 0.1); /* connections are made at their first use */
    double mean = mean_seconds(rank, argc > 1 ? strtod(argv[1], NULL) : 1);
    if (rank == 0)
        printf("%.3f\n", mean * 1e6);
    return MPI_Finalize();
}
