/* The process that a coordinator is in. */
#ifndef JOBS_COORDINATOR_SERVE_H
#define JOBS_COORDINATOR_SERVE_H

#include "jobs/protocol/fields.h"

/* Be one, by the daemon's fields job, rank, node, socket and perhaps old_orders, for the rest of
 * this process's life. That is short if another was quicker. */
void coordinator_serve(const struct bytes *node);

#endif
