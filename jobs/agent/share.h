/* A process's share of its site's slots and GPUs, and its binding.
 *
 * With the fields slot... and cores=K, the process at place P has K slots of that list, from number
 * P * K on; and likewise with gpu... and gpus. Places beyond the list go round it again. Slot S is
 * core S + first_core, counted round the machine's, unless the node has more slots than cores. */
#ifndef JOBS_AGENT_SHARE_H
#define JOBS_AGENT_SHARE_H

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* In the agent: add to a process's fields what it needs of the node's, and survey the cores if it
 * is to be bound. */
void share_prepare(struct bytes *fields, const struct bytes *node);

/* In the new process, once it has its variables. Returns 0, or -1 with an error. */
int share_take(const struct bytes *fields, struct error *error);

#endif
