/* The variables of a job's process: a few of the daemon's, the job's own, and those that lead its
 * MPI library to the job and onto the ring's network. */
#ifndef JOBS_AGENT_ENVIRONMENT_H
#define JOBS_AGENT_ENVIRONMENT_H

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* In the agent, early, since an upgrade may replace its program. */
void environment_prepare(void);

/* In the new process, by the fields of its AGENT_START, which must last until the exec. Returns 0,
 * or -1 with an error. */
int environment_set(const struct bytes *fields, struct error *error);

#endif
