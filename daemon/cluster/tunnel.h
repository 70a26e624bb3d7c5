/* Tunnels: a local client's socket, wired to a fresh ringd-agent on any member. The daemon does not
 * read what passes. A remote tunnel is a channel of its own, so a stalled one holds up nothing
 * else, and it is cut when either node leaves the ring. */
#ifndef DAEMON_CLUSTER_TUNNEL_H
#define DAEMON_CLUSTER_TUNNEL_H

#include "daemon/clients/local.h"
#include "daemon/net/channel.h"

enum {
    TUNNEL_AGENTS_MAX = 128,
};

struct tunnels {
    LIST_HEAD(, tunnel) remote;
    unsigned remote_count;
    pid_t agents[TUNNEL_AGENTS_MAX]; /* not yet collected */
    unsigned agent_count;
};

/* {"rank"} is answered with one descriptor. If the other node cannot be reached, that closes. */
local_handler tunnel_request;

void tunnel_serve(struct channel *channel);

/* Cut the tunnels that have lost a node, and collect the agents that have exited. */
void tunnel_tick(struct node *node, uint64_t now_ms);

/* Cut them all, and give the agents a moment to clean up: systemd kills what outlives the daemon.
 */
void tunnel_close(struct node *node);

#endif
