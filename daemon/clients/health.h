/* Every member's warnings, so that the status on any node shows the trouble of all. A node
 * broadcasts its list when that changes, and again in each view once it has ever warned: a change
 * of view may have refused the broadcast that emptied the list. */
#ifndef DAEMON_CLIENTS_HEALTH_H
#define DAEMON_CLIENTS_HEALTH_H

#include "daemon/clients/own_client.h"

/* The owner sets the first two. */
struct health {
    const struct membership *membership;
    struct own_client *own_client;

    json_t *own;
    json_t *others; /* by rank: {"since", "warnings"} */
    bool has_warned;
    bool unsent;
    uint64_t quiet_until_ms;
};

/* Take the reference to this node's present warnings, and log those that are new. Call it each
 * beat. */
void health_update(struct health *health, json_t *warnings);

/* Takes any event. At a view's, the membership must have that view. */
void health_hear(struct health *health, const struct ring_event *event);

/* A new array of this node's warnings and, in a working ring, the other members', each with "rank"
 * and "node". */
json_t *health_json(const struct health *health);

void health_close(struct health *health);

#endif
