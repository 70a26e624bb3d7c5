/* Where a process's main thread is, by elfutils' libdw. It is stopped for as long as that takes. */
#ifndef JOBS_INSPECT_STACK_H
#define JOBS_INSPECT_STACK_H

#include <jansson.h>
#include <sys/types.h>

/* Add "stack", a list of frames in words with the innermost first, or else "stack_error". What is
 * inside an MPI call is left out, since it differs from moment to moment. */
void stack_add(json_t *object, pid_t pid);

#endif
