/* The requests of nonblocking reads and writes, so that waiting for one is its file's time. */
#ifndef IO_TRACE_PENDING_H
#define IO_TRACE_PENDING_H

#include <mpi.h>

#include "io/trace/watch.h"

/* Follow a request, unless 64 are followed already. */
void pending_add(MPI_Request request, struct watch *watch, enum io_activity manner, enum io_op op);

/* Around a call that may complete some of these. If none is followed, the first returns false and
 * the second is left out. Those of several files count for the first. */
bool pending_begin_waiting(int count, const MPI_Request *requests);
void pending_end_waiting(void);

/* Forget a file's requests. */
void pending_forget(const struct watch *watch);

#endif
