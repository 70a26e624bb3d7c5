/* What the examples share: ending the job on a failure, and reading their options. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <ringmpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static inline void check(int ringmpi_result)
{
    if (ringmpi_result != 0)
        die(ringmpi_error_text());
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        die("out of memory");
    return memory;
}

static inline int number(const char *text, int least, int most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most) {
        fprintf(stderr, "\"%s\" is not a number from %d to %d\n", text, least, most);
        exit(2);
    }
    return (int)value;
}

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Collective: whether a file exists on rank 0's machine. */
static inline int file_has_appeared(const char *path, MPI_Comm comm)
{
    int found = rank_in(comm) == 0 && access(path, F_OK) == 0;
    MPI_Bcast(&found, 1, MPI_INT, 0, comm);
    return found;
}

#endif
