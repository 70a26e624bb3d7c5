/* Whether the caller's directory, as this node sees it, will do for a job. */
#ifndef JOBS_AGENT_INPUTS_H
#define JOBS_AGENT_INPUTS_H

#include "jobs/protocol/copy.h"

/* Enter `wanted`, and look there for every copy but the programs. Returns 0 if all are the same, or
 * else -1 with the reason. Files are read again only if they have changed since the last look for
 * the same folder of the depot. */
int inputs_find_in(const char *wanted, const struct copy_list *copies, struct pulse *pulse,
                   struct error *why_not);

#endif
