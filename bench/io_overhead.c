/* Times collective I/O, from MPI_File_open to the end of MPI_Finalize, where a tracer waits for its
 * report to be stored. bench/io-overhead runs it with and without one.
 *
 * Usage: io-overhead FILE PATTERN BYTES CALLS TURNS, where all ranks together move BYTES in a call.
 *
 * The run is cut into turns. Before each, rank 0 prints "ready" and waits for a line of input, with
 * the clock stopped, so that two runs can share the machine's good and bad moments. At the end it
 * prints the elapsed microseconds and its peak memory in KiB. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    BLOCK_MAX = 4096, /* interleaved ranks take turns in blocks of this size */
    FILE_CALLS = 64,  /* after which the file is gone over again, so it stays in the cache */
    POLL_US = 2000,
};

static const struct pattern {
    const char *name;
    bool interleaved;
    bool reads;      /* once the file is written */
    bool sets_views; /* with every hint, before and after each call, as HDF5 does */
} patterns[] = {
    { "write", .interleaved = true },
    { "read", .interleaved = true, .reads = true },
    { "blocks", .interleaved = false },
    { "views", .interleaved = true, .sets_views = true },
};

struct run {
    const struct pattern *pattern;
    int rank;
    int share; /* this rank's bytes in a call */
    char *data;
    MPI_File file;
    MPI_Info hints;
    MPI_Offset displacement;
    MPI_Datatype filetype;
};

static const struct pattern *find_pattern(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (strcmp(patterns[i].name, name) == 0)
            return &patterns[i];
    }
    return NULL;
}

/* Ranks sleep meanwhile: in a blocking call they would spin on the cores of the other run. */
static void await_turn(int rank)
{
    if (rank == 0) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    MPI_Request all_here;
    MPI_Ibarrier(MPI_COMM_WORLD, &all_here);
    for (int done; MPI_Test(&all_here, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
        usleep(POLL_US);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void set_view(const struct run *run)
{
    MPI_File_set_view(run->file, run->displacement, MPI_BYTE, run->filetype, "native", run->hints);
}

static void open_file(struct run *run, const char *path, int ranks)
{
    int block = run->pattern->interleaved ? MIN(run->share / 2, BLOCK_MAX) : run->share;
    MPI_Datatype one;
    MPI_Type_contiguous(block, MPI_BYTE, &one);
    MPI_Type_create_resized(one, 0, (MPI_Aint)block * ranks, &run->filetype);
    MPI_Type_commit(&run->filetype);
    MPI_Type_free(&one);
    run->displacement = (MPI_Offset)run->rank * block;

    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    if (MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &run->file) != MPI_SUCCESS) {
        fprintf(stderr, "cannot create %s; name a directory that every rank can write\n", path);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_File_set_errhandler(run->file, MPI_ERRORS_ARE_FATAL);
    run->hints = MPI_INFO_NULL;
    if (run->pattern->sets_views)
        MPI_File_get_info(run->file, &run->hints);
    else
        set_view(run);
}

static void make_call(const struct run *run, long number)
{
    MPI_Offset at = number % FILE_CALLS * run->share;
    if (run->pattern->sets_views)
        set_view(run);
    if (run->pattern->reads && number >= FILE_CALLS)
        MPI_File_read_at_all(run->file, at, run->data, run->share, MPI_BYTE, MPI_STATUS_IGNORE);
    else
        MPI_File_write_at_all(run->file, at, run->data, run->share, MPI_BYTE, MPI_STATUS_IGNORE);
    if (run->pattern->sets_views)
        MPI_File_set_view(run->file, 0, MPI_BYTE, MPI_BYTE, "native", run->hints);
}

static void finish(struct run *run)
{
    MPI_File_close(&run->file);
    if (run->hints != MPI_INFO_NULL)
        MPI_Info_free(&run->hints);
    MPI_Type_free(&run->filetype);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    struct run run = { .pattern = argc == 6 ? find_pattern(argv[2]) : NULL };
    int ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &run.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    run.share = run.pattern == NULL ? 0 : (int)strtol(argv[3], NULL, 10) / ranks;
    long turns = run.share < 2 ? 0 : strtol(argv[5], NULL, 10);
    run.data = turns < 1 ? NULL : malloc((size_t)run.share);
    if (run.data == NULL) {
        fputs("usage: io-overhead FILE write|read|blocks|views BYTES CALLS TURNS\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    memset(run.data, 'a' + run.rank % 26, (size_t)run.share);
    long calls = strtol(argv[4], NULL, 10);

    uint64_t elapsed_us = 0;
    for (long turn = 1, call = 0; turn <= turns; turn++) {
        await_turn(run.rank);
        uint64_t start_us = clock_now_us();
        if (turn == 1)
            open_file(&run, argv[1], ranks);
        for (; call < calls * turn / turns; call++)
            make_call(&run, call);
        if (turn == turns)
            finish(&run);
        elapsed_us += clock_now_us() - start_us;
    }

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (run.rank == 0)
        printf("%llu %ld\n", (unsigned long long)elapsed_us, usage.ru_maxrss);
    free(run.data);
    return 0;
}
