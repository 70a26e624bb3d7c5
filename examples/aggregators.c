/* A collective write on comm_all, and who carries it out: the program asks libringmpi, and
 * "ringctl io" shows the same afterwards. With N, it first waits to have grown to N processes.
 *
 *     ringctl run -n 6 --trace-io --copy -- ./aggregators /shared/out [N]
 *     ringctl io */
#include "example.h"

enum {
    BLOCK = 1000, /* the ranks take turns in blocks of this many bytes */
    TURNS = 4,
};

/* MPICH crashes if an open fails under MPI_ERRORS_ARE_FATAL, so that is set afterwards. */
static MPI_File create(const char *path, MPI_Comm comm)
{
    MPI_File file;
    int result = MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (result != MPI_SUCCESS) {
        char why[MPI_MAX_ERROR_STRING];
        MPI_Error_string(result, why, &(int){ 0 });
        fprintf(stderr, "%s: %s\n", path, why);
        die("give a file that every rank can write");
    }
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static void write_in_turns(MPI_File file, int rank, int size)
{
    static const char data[TURNS * BLOCK];
    MPI_Datatype turns;
    MPI_Type_vector(TURNS, BLOCK, size * BLOCK, MPI_BYTE, &turns);
    MPI_Type_commit(&turns);
    MPI_File_set_view(file, (MPI_Offset)rank * BLOCK, MPI_BYTE, turns, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Type_free(&turns);
}

static void show_aggregators(MPI_File file, MPI_Comm comm)
{
    struct ringmpi_io *io;
    check(ringmpi_io_open(comm, file, &io));
    if (ringmpi_io_is_aggregator(io))
        printf("rank %d is an aggregator\n", rank_in(comm));
    if (rank_in(comm) == 0) {
        int count;
        const int *ranks = ringmpi_io_aggregators(io, &count);
        printf("aggregators:");
        for (int i = 0; i < count; i++)
            printf(" %d", ranks[i]);

        MPI_Offset last = (MPI_Offset)size_of(comm) * TURNS * BLOCK - 1;
        int rank;
        check(ringmpi_io_aggregator_of(io, 0, last, last / 2, &rank));
        printf("\nbyte %lld is written by rank %d\n", (long long)(last / 2), rank);
    }
    ringmpi_io_close(io);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (argc < 2)
        die("usage: aggregators FILE [PROCESSES]");
    int wanted = argc > 2 ? number(argv[2], 1, 65536) : 1;
    struct ringmpi *job;
    check(ringmpi_open(&job));
    while (ringmpi_comm_all(job) != MPI_COMM_NULL && size_of(ringmpi_comm_all(job)) < wanted) {
        usleep(20000);
        check(ringmpi_sync(job, NULL));
    }

    MPI_Comm all = ringmpi_comm_all(job);
    if (all != MPI_COMM_NULL) {
        MPI_File file = create(argv[1], all);
        write_in_turns(file, rank_in(all), size_of(all));
        show_aggregators(file, all);
        MPI_File_close(&file);
    }
    check(ringmpi_close(job));
    MPI_Finalize();
    return 0;
}
