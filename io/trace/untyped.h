/* The functions of pmpi.c, hints.c and peers.c that the wrappers call. They are declared apart
 * because the wrappers must do without <mpi.h>, which those files' own headers need. */
#ifndef IO_TRACE_UNTYPED_H
#define IO_TRACE_UNTYPED_H

#include <stdbool.h>

/* Whether the program's MPI has MPICH's binary interface and every function that the tracer needs.
 * Unless it does, a wrapper may call only pmpi_next(). */
bool pmpi_is_usable(void);

/* The function that the program would have called without the tracer: another profiler's, or MPI's
 * own. NULL if there is none. */
void *pmpi_next(const char *name);

/* An MPI_Info is about to be changed or freed. */
void hints_edited(unsigned info);

/* Every process of the communicator at `comm`, in both groups if it has two, runs the tracer, and
 * each of them says so. */
void peers_add(const void *comm);

#endif
