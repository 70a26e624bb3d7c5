/* The cores that this process may use, as hwloc sees them. */
#ifndef JOBS_PROTOCOL_CORES_H
#define JOBS_PROTOCOL_CORES_H

#include <stddef.h>

#include "lib/base/error.h"

/* At least 1. A core's hardware threads count once. */
unsigned cores_count(void);

/* The same, but the first call keeps what it finds, for this process and those that it forks. That
 * takes milliseconds, and the binding below needs it. */
unsigned cores_survey(void);

/* Bind this thread to `width` of the machine's parts of a kind: "hwthread", "core", "l3cache",
 * "numa" or "socket". Each `place`, from 0, has others. Threads and cores may run out, and then it
 * returns -1 with an error; the larger parts are dealt again. */
int cores_bind(const char *kind, unsigned width, unsigned place, struct error *error);

/* Or to the cores of these numbers, which count round the machine's. */
int cores_bind_to(const unsigned *cores, size_t count, struct error *error);

#endif
