/* Finding the MPI that the program has loaded, and the build of the tracer that fits it. */
#ifndef IO_PRELOAD_CHOICE_H
#define IO_PRELOAD_CHOICE_H

#include "io/trace/tracer.h"

/* NULL until choice_next() has been called, and for good if no build fits. */
extern const struct tracer *_Atomic tracer;

/* The MPI function that the program would have called without the tracer: another profiler's, or
 * MPI's own. NULL if there is none. */
void *choice_next(const char *name);

#endif
