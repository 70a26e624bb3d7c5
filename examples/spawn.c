/* Start workers on the hosts of a file, and ask each where it runs. A bad file, host or program
 * is reported, and the parents go on.
 *
 *     ringctl run -n 1 --copy --copy-file hosts -- ./spawn hosts [PROGRAM] */
#include "example.h"

static void ask_workers(const char *program, const char *hostfile)
{
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm workers;
    if (ringmpi_spawn(program, NULL, 0, hostfile, 0, MPI_COMM_WORLD, &workers) != 0) {
        printf("parent %d has no workers: %s\n", rank, ringmpi_error_text());
        return;
    }
    struct ringmpi_share nodes;
    check(ringmpi_gather_strings(NULL, 0, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, workers, &nodes));
    for (size_t i = 0; i < nodes.count; i++)
        printf("worker %zu runs on %s\n", i, nodes.strings[i]);
    free(nodes.data);
    MPI_Barrier(workers);
    MPI_Comm_disconnect(&workers);
}

static void answer(MPI_Comm parents)
{
    check(ringmpi_gather_strings((const char *[]){ getenv("RING_NODE") }, 1, 0, parents, NULL));
    MPI_Barrier(parents);
    MPI_Comm_disconnect(&parents);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    if (parents != MPI_COMM_NULL)
        answer(parents);
    else if (argc > 1)
        ask_workers(argc > 2 ? argv[2] : argv[0], argv[1]);
    else
        die("usage: spawn HOSTFILE [PROGRAM]");
    MPI_Finalize();
    return 0;
}
