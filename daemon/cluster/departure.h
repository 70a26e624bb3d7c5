/* Stepping out in order, for good or until the next start.
 *
 * First the clients that hold the node get time to hand over their work. Then sends are refused,
 * and those under way reach their outcomes. Last, the ring decides a view without this node. */
#ifndef DAEMON_CLUSTER_DEPARTURE_H
#define DAEMON_CLUSTER_DEPARTURE_H

#include "daemon/clients/local.h"
#include "daemon/core/membership/membership.h"

enum departure_step {
    DEPARTURE_NONE,
    DEPARTURE_HELD,
    DEPARTURE_DRAINING, /* and then voting */
    DEPARTURE_OVERDUE,  /* voting, whatever is under way */
    DEPARTURE_FAREWELL, /* out, but its word to those that it let go is not yet sent */
};

struct departure {
    enum departure_step step;
    enum wish wish;
    uint64_t deadline_ms; /* of the step */
};

/* Begin; or if that has been done, stop waiting for holders. */
void departure_begin(struct node *node, enum wish wish);

/* Take whatever steps are due, and end the daemon once it is out. Call it after every event. */
void departure_advance(struct node *node);

/* The engine reports that nothing is under way in a view. */
void departure_drained(struct node *node, uint64_t view);

/* The requests "leave", "hold" and "await_leave". */
local_handler departure_request_leave;
local_handler departure_request_hold;
local_handler departure_request_await;

#endif
