/* The supervisor: one thread, one event loop, and no call into MPI. This is the whole of its state;
 * each part belongs to the file of the same name. */
#ifndef DAEMON_SUPERVISOR_NODE_H
#define DAEMON_SUPERVISOR_NODE_H

#include "daemon/clients/feed.h"
#include "daemon/clients/local.h"
#include "daemon/clients/memory.h"
#include "daemon/cluster/departure.h"
#include "daemon/cluster/engine.h"
#include "daemon/cluster/eviction.h"
#include "daemon/cluster/invite.h"
#include "daemon/cluster/join.h"
#include "daemon/cluster/links.h"
#include "daemon/cluster/peers.h"
#include "daemon/cluster/replica.h"
#include "daemon/cluster/state.h"
#include "daemon/cluster/trial.h"
#include "daemon/cluster/tunnel.h"
#include "daemon/log.h"
#include "daemon/net/control.h"
#include "daemon/supervisor/config.h"

struct node {
    struct config_flags flags;
    struct config config;
    struct identity identity;
    struct node_record self;
    bool has_key;
    struct secret key;

    sd_event *loop;
    sd_event_source *timer;
    uint64_t ticked_ms;
    bool started;  /* it takes part in the protocol: it has made sure that it is no clone */
    bool founding; /* it starts a ring once its engine is ready */
    bool exiting;
    int exit_status;
    struct error announced; /* the status line that systemd has */
    json_t *changes;        /* the latest views, for people */

    struct membership membership;
    struct slots memory;
    struct engine engine;
    struct links links;
    struct trials trials;
    struct feed feed;
    struct control control;
    struct peer_list peers;
    unsigned peer_count;
    uint64_t rebuffed_by; /* a node that is up, but has another key or protocol; or 0 */
    struct error rebuff;
    struct invites invites;
    struct join join;
    struct local local;
    struct departure departure;
    struct replica replica;
    struct tunnels tunnels;
};

/* Run the daemon, whose `flags` and `config` are set. Returns its exit status. */
int node_run(struct node *node);

/* Have signals arrive as events from now on. */
void node_catch_signals(struct node *node);

/* End the event loop after the present event; with a line in the log and status 1, for a failure.
 */
void node_exit(struct node *node, int status);
void node_fail(struct node *node, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The latest view that the node knows, or NULL if it was never admitted. */
static inline const struct view *node_view(const struct node *node)
{
    return node->membership.saved.view;
}

static inline enum phase node_phase(const struct node *node)
{
    return membership_phase(&node->membership);
}

/* Whether it is in a working ring, counting the moments between two views. */
static inline bool node_quorate(const struct node *node)
{
    return node->membership.live && !node->membership.stalled;
}

/* Events that concern several parts. */
void node_engine_ready(struct node *node);
void node_engine_replaced(struct node *node);

/* Every view, gap and message on the daemon's channels, in the ring's order. At a view's event,
 * node_view() is that view. */
void node_hear(struct node *node, const struct ring_event *event);

#endif
