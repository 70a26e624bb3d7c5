/* Letting the I/O tracer of "ringctl run --trace-io" follow a job as it grows. */
#ifndef RINGMPI_TRACER_H
#define RINGMPI_TRACER_H

#include <mpi.h>

/* Collective. If every process of `comm` runs the tracer, tell it so: it leaves files alone that
 * are shared with processes that it cannot be sure of. */
int tracer_introduce(MPI_Comm comm);

#endif
