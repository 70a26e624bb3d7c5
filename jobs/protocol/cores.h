/* The cores that this process may use, as hwloc sees them. */
#ifndef JOBS_PROTOCOL_CORES_H
#define JOBS_PROTOCOL_CORES_H

#include "lib/base/error.h"

/* At least 1. A core's hardware threads count once. */
unsigned cores_count(void);

/* Bind this process to `width` of the machine's parts of a kind: "hwthread", "core", "l3cache",
 * "numa" or "socket". Each `place`, from 0, has others. Threads and cores may run out, and then it
 * returns -1 with an error; the larger parts are dealt again. */
int cores_bind(const char *kind, unsigned width, unsigned place, struct error *error);

#endif
