/* The ringctl of release 0.1.0 kills a job by a broadcast. This turns it into an order in the
 * registry, for a job that starts while the ring has such a member. */
#ifndef JOBS_COORDINATOR_OLD_ORDERS_H
#define JOBS_COORDINATOR_OLD_ORDERS_H

#include "jobs/protocol/subscription.h"

struct old_orders {
    uint64_t job;
    struct subscription channel;
};

/* Until the daemon goes, which also ends the coordinator's term. */
void old_orders_listen(struct old_orders *orders, sd_event *loop, const char *socket, uint64_t job);

#endif
