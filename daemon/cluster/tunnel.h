/* Tunnels: a local client's socket, wired to the agent of a site on any member. The daemon does
 * not read what passes. A remote tunnel has a connection of its own, so a stalled one holds up
 * nothing else, and it is cut when either node leaves the ring. */
#ifndef DAEMON_CLUSTER_TUNNEL_H
#define DAEMON_CLUSTER_TUNNEL_H

#include "daemon/core/membership/membership.h"
#include "daemon/net/connection.h"
#include "lib/base/account.h"

struct tunnels {
    /* Set by the owner. */
    struct endpoint *endpoint;
    const struct membership *membership;
    /* Returns a socket to a site's agent on this node, or -1. */
    int (*reach)(void *context, const char *site, bool create, const struct account_name *account,
                 struct error *error);
    void *context;

    LIST_HEAD(, tunnel) remote;
    unsigned remote_count;
};

/* Returns the client's end, which closes if the other node cannot be reached; or -1 with
 * an error. This node vouches to the other that the client may act as `account`. */
int tunnel_open(struct tunnels *tunnels, int32_t rank, const char *site, bool create,
                const struct account_name *account, struct error *error);

/* Adopt an accepted connection, if it asks for a tunnel and can have it. */
void tunnel_serve(struct tunnels *tunnels, struct connection *connection, const char *service);

/* Cut the tunnels that have lost a node. */
void tunnel_tick(struct tunnels *tunnels, uint64_t now_ms);

void tunnel_close(struct tunnels *tunnels);

#endif
