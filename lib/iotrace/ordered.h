/* Where each rank's data begins in an ordered call, such as MPI_File_write_ordered: at the shared
 * pointer, after the data of all lower ranks. Positions and sizes are in etypes. */
#ifndef IOTRACE_ORDERED_H
#define IOTRACE_ORDERED_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

struct ordered {
    MPI_Comm comm; /* its own, or MPI_COMM_NULL before ordered_start() */
    MPI_Request pending[2];
    int64_t term, etypes;     /* being summed into */
    int64_t pointer, through; /* these */
};

/* Both are collective. ordered_stop() accepts one that was never started. */
void ordered_start(struct ordered *ordered, MPI_Comm comm);
void ordered_stop(struct ordered *ordered);

/* Collective. The shared pointer before the call is the sum of every rank's `term`. A rank whose
 * call failed waits for nobody, since the others may never come out of theirs; it gets -1. */
int64_t ordered_position(struct ordered *ordered, int64_t term, int64_t etypes, bool succeeded);

#endif
