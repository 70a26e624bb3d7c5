/* The smallest program that grows: it runs until it has N processes, and says when that changes.
 *
 *     ringctl run --elastic --copy -- ./grow N */
#include "example.h"

int main(int argc, char **argv)
{
    int wanted = argc > 1 ? number(argv[1], 1, 65536) : 1;
    struct ringmpi *job;
    struct ringmpi_change change;
    MPI_Init(&argc, &argv);
    check(ringmpi_open(&job));
    ringmpi_last_change(job, &change);

    /* A newcomer enters the loop just as the others come round to its top. */
    while (!change.leaving) {
        if (change.changed && rank_in(ringmpi_comm_all(job)) == 0)
            printf("%d processes: %d came, %d went\n", change.size, change.joined, change.left);
        if (change.size >= wanted)
            break;
        fflush(stdout);
        usleep(20000);
        check(ringmpi_sync(job, &change));
    }
    check(ringmpi_close(job));
    MPI_Finalize();
    return 0;
}
