/* Spotting an MPI program that cannot find its job, and so runs as rank 0 of 1. It tells nobody, so
 * it can only be seen from outside, while it runs. */
#ifndef JOBS_AGENT_ALONE_H
#define JOBS_AGENT_ALONE_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether a process or one of its descendants is such a program. */
bool alone_is_among(pid_t pid);

#endif
