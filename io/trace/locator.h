/* Where in the file this rank's part of a collective call lies, which the model needs. Each build
 * of the tracer has its own way to tell: locator_mpich.c and locator_openmpi.c. */
#ifndef IO_TRACE_LOCATOR_H
#define IO_TRACE_LOCATOR_H

#include <mpi.h>

#include "io/trace/exchange.h"
#include "io/trace/tracer.h"

/* The MPI's name, as a record has it. */
const char *locator_library(void);

/* What a file's hints mean to the model. With no aggregators, it has nothing to say of this MPI. */
struct io_rules locator_rules(json_t *hints);

struct locator;

/* NULL if memory runs out. */
struct locator *locator_create(MPI_File file, int rank, int ranks);

/* `comm` is borrowed. The second accepts NULL, and one that was never started. */
void locator_start(struct locator *locator, MPI_Comm comm, int mode, bool modelled);
void locator_destroy(struct locator *locator);

/* Around each call on the open file. For a collective read or write of `bytes`, the first may set
 * the call's position, and the second fills in the request and the view of `part`. */
void locator_begin(struct locator *locator, struct trace_call *call);
void locator_end(struct locator *locator, const struct trace_call *call, bool succeeded,
                 int64_t bytes, struct exchange_part *part);

#endif
