/* Which other processes are known to run the tracer.
 *
 * Tracing a file is collective, so it would hang on a communicator shared with a job that is not
 * traced. Each process therefore keeps circles: groups that are wholly traced, and known as such to
 * every one of their members. A file is traced if one circle holds all of its processes, and these
 * all reach that same answer without a word between them. peers_add() adds a circle. */
#ifndef IO_TRACE_PEERS_H
#define IO_TRACE_PEERS_H

#include <mpi.h>
#include <stdbool.h>

bool peers_are_traced(MPI_Comm comm);

/* As add_peers() in tracer.h. */
void peers_add(const void *comm);

/* Release the circles, before MPI ends. */
void peers_clear(void);

#endif
