/* Times interleaved collective writes, from MPI_File_open to the end of MPI_Finalize, where a
 * tracer waits for its report to be stored. bench/io-overhead runs it with and without one.
 *
 * Usage: io-overhead FILE BYTES CALLS, where all ranks together move BYTES in each call.
 * Prints rank 0's elapsed and processor time in microseconds, and its peak memory in KiB. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/util.h"

enum {
    BLOCK_MAX = 4096, /* the ranks take turns in blocks of this size */
    FILE_CALLS = 64,  /* after which the file is written over again, so it stays in the cache */
};

static uint64_t processor_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int share = argc == 4 ? (int)strtol(argv[2], NULL, 10) / ranks : 0;
    char *data = share < 2 ? NULL : calloc(1, (size_t)share);
    if (data == NULL) {
        fputs("usage: io-overhead FILE BYTES CALLS\n", stderr);
        return MPI_Abort(MPI_COMM_WORLD, 2);
    }
    long calls = strtol(argv[3], NULL, 10);
    int block = MIN(share / 2, BLOCK_MAX);
    MPI_Datatype one, cyclic;
    MPI_Type_contiguous(block, MPI_BYTE, &one);
    MPI_Type_create_resized(one, 0, block * ranks, &cyclic);
    MPI_Type_commit(&cyclic);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_write", "enable"); /* even for a lone rank */
    MPI_Barrier(MPI_COMM_WORLD);

    uint64_t start_us = clock_now_us();
    uint64_t used_us = processor_us();
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, argv[1],
                  MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, hints, &file);
    MPI_File_set_view(file, rank * block, MPI_BYTE, cyclic, "native", MPI_INFO_NULL);
    for (long call = 0; call < calls; call++)
        MPI_File_write_at_all(file, call % FILE_CALLS * share, data, share, MPI_BYTE,
                              MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Info_free(&hints);
    MPI_Type_free(&cyclic);
    MPI_Type_free(&one);
    MPI_Finalize();

    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("%llu %llu %ld\n", (unsigned long long)(clock_now_us() - start_us),
               (unsigned long long)(processor_us() - used_us), usage.ru_maxrss);
    free(data);
    return 0;
}
