/* This node's copy of the registry, and the local requests that read and change it. A request is
 * answered when its operation comes back in the ring's order; lib/ring/registry.h is the client. */
#ifndef DAEMON_CLIENTS_REPLICA_H
#define DAEMON_CLIENTS_REPLICA_H

#include "daemon/clients/local.h"
#include "daemon/clients/own_client.h"
#include "daemon/core/membership/membership.h"
#include "daemon/core/registry/registry.h"

struct replica {
    const struct membership *membership;
    struct local *local;
    struct own_client *own_client;
    struct registry *registry;
    json_t *owners;         /* the ids of clients that own entries: whether each has gone */
    sd_event_source *alarm; /* for the earliest deadline of a wait */
};

void replica_open(struct replica *replica, sd_event *loop, const struct membership *membership,
                  struct local *local, struct own_client *own_client);
void replica_close(struct replica *replica);

/* Serves every REQUEST_REGISTRY_*. The context is the replica. */
local_handler replica_serve;

void replica_client_gone(struct replica *replica, const struct local_client *client);

/* At a view's event, the membership must have that view. */
void replica_hear(struct replica *replica, const struct ring_event *event);

/* Ask again for the releases that have not come back: a stalled ring may have dropped them. */
void replica_tick(struct replica *replica);

#endif
