/* Counts the MPI handles of a program and its libraries, by standing in for the calls that make and
 * release them. MPI_Finalize names those that are left, and then exits with HANDLES_EXIT_LEAK.
 *
 * A leak checker cannot do this: MPICH takes handles from pools of its own, and keeps some memory
 * in any case. handles.sh checks that every call of libringmpi's that makes a handle is covered. */
#ifndef RINGMPI_HANDLES_H
#define RINGMPI_HANDLES_H

#include <mpi.h>

enum {
    HANDLES_EXIT_LEAK = 97,
};

/* For a program that has its own stand-in for such a call. Returns `result`. */
int handles_note_comm(int result, const MPI_Comm *comm, const char *call);

#endif
