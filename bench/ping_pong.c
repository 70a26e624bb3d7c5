/* Latency and bandwidth between ranks 0 and 1, for any MPI. Prints the median of many short rounds
 * of each: microseconds for one byte one way, and megabytes a second in messages of a mebibyte. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROUNDS = 101,
    LARGE_BYTES = 1024 * 1024,
};

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double one_way_seconds(int rank, int size, int trips)
{
    static char data[LARGE_BYTES];
    double seconds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = MPI_Wtime();
        for (int step = rank; step < rank + 2 * trips; step++) {
            if (step % 2 == 0)
                MPI_Send(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
            else
                MPI_Recv(data, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        seconds[round] = (MPI_Wtime() - start) / (2 * trips);
    }
    qsort(seconds, ROUNDS, sizeof *seconds, compare);
    return seconds[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double small = one_way_seconds(rank, 1, 200), large = one_way_seconds(rank, LARGE_BYTES, 4);
    if (rank == 0)
        printf("%.4f %.0f\n", small * 1e6, LARGE_BYTES / large / 1e6);
    return MPI_Finalize();
}
