/* Runs tests in every process of an MPI job. */
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *running = "set-up";

int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

void harness_fail(const char *file, int line, const char *what)
{
    printf("not ok - %s\n# %s:%d: rank %d expected %s\n# latest error: %s\n", running, file, line,
           rank_in(MPI_COMM_WORLD), what, ringmpi_error_text());
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void harness_expect_error(int result, int code, const char *words, MPI_Comm comm, const char *file,
                          int line)
{
    char first[1024];
    snprintf(first, sizeof(first), "%s", ringmpi_error_text());
    MPI_Bcast(first, sizeof(first), MPI_CHAR, 0, comm);
    if (result != code)
        harness_fail(file, line, ringmpi_strerror(code));
    if (!strstr(ringmpi_error_text(), words))
        harness_fail(file, line, words);
    if (strcmp(first, ringmpi_error_text()) != 0)
        harness_fail(file, line, first);
}

MPI_Comm make_intercomm(int low, int high)
{
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm side, inter = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < low + high ? rank >= low : MPI_UNDEFINED, 0, &side);
    if (side != MPI_COMM_NULL) {
        MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank < low ? low : 0, 0, &inter);
        MPI_Comm_free(&side);
    }
    return inter;
}

int harness_run(const struct mpi_test *tests, size_t count)
{
    MPI_Init(NULL, NULL);
    bool reports = rank_in(MPI_COMM_WORLD) == 0;
    if (reports)
        printf("1..%zu\n", count);
    for (size_t i = 0; i < count; i++) {
        running = tests[i].name;
        tests[i].run();
        MPI_Barrier(MPI_COMM_WORLD);
        if (reports)
            printf("ok %zu - %s\n", i + 1, running);
        fflush(stdout);
    }
    MPI_Finalize();
    return 0;
}
