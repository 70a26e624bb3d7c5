/* This node's copy of the registry, and the local requests that read and change it. A request is
 * answered when its operation comes back in the ring's order; ring/registry.h is the client. */
#ifndef DAEMON_CLUSTER_REPLICA_H
#define DAEMON_CLUSTER_REPLICA_H

#include "daemon/clients/local.h"
#include "daemon/core/registry/registry.h"
#include "lib/ring/ring.h"

struct replica {
    struct registry *registry;
    json_t *owners;         /* the ids of clients that have owned entries: whether each has gone */
    sd_event_source *alarm; /* for the earliest deadline of a wait */
};

void replica_open(struct node *node);
void replica_close(struct node *node);

local_handler replica_request;
void replica_client_gone(struct node *node, const struct local_client *client);
void replica_hear(struct node *node, const struct ring_event *event);

/* Ask again for the releases that have not come back: a stalled ring may have dropped them. */
void replica_tick(struct node *node);

#endif
