/* Messages to and from other nodes, over control connections that are dialled when needed and
 * closed when idle. So a node keeps only its neighbours', unless it is proposing a view. */
#ifndef DAEMON_CLUSTER_PEERS_H
#define DAEMON_CLUSTER_PEERS_H

#include "daemon/core/membership/codec.h"
#include "daemon/core/membership/membership.h"
#include "daemon/net/connection.h"

#define PEERS_SERVICE "ring"

enum {
    PEERS_BUCKETS = 256,
};

struct peers_hooks {
    void *context;
    void (*message)(void *context, uint64_t from, json_t *message);
    /* The last connection to a node has closed; if `certain`, it is not there to be dialled. */
    void (*lost)(void *context, uint64_t id, bool certain);
};

/* The owner sets the first three. */
struct peers {
    struct endpoint *endpoint;
    const struct membership *membership; /* for names */
    struct peers_hooks hooks;

    LIST_HEAD(, peer) list;
    LIST_HEAD(, peer) by_id[PEERS_BUCKETS]; /* the newest first */
    unsigned count;
    struct encoder encoder;
    bool closing;
    uint64_t rebuffed_by; /* a node that is up, but has another key or protocol; or 0 */
    struct error rebuff;
};

/* Send, at best effort, taking the reference to `message`. `address` is dialled if there is no
 * connection to that node and it is not NULL. */
void peers_send(struct peers *peers, uint64_t id, const char *address, json_t *message);
void peers_send_membership(struct peers *peers, uint64_t id, const char *address,
                           const struct message *message);

/* Find out who listens at an address. `visited` is called once, when the connection has opened (it
 * then serves for peers_send()) or has failed to. Returns the connection. */
typedef void peers_visited(void *context, const struct connection *connection);
struct connection *peers_visit(struct peers *peers, const struct address *address,
                               peers_visited *visited, void *context);

/* The name that a connected node gave, or that the view has for it. */
const char *peers_name(const struct peers *peers, uint64_t id);

/* Whether a connection to that node is open, and so was lately in use. */
bool peers_in_touch(const struct peers *peers, uint64_t id);

/* Whether a view, or what followed it, is still queued, as when its connection is being made. */
bool peers_await_view(const struct peers *peers);

/* Adopt an accepted connection, if there is room. */
void peers_serve(struct peers *peers, struct connection *connection);

/* End the connections that rest on a replaced key. Members dial again. */
void peers_drop_old_key(struct peers *peers);

void peers_tick(struct peers *peers, uint64_t now_ms);

/* Destroy every connection, calling no hook. */
void peers_close(struct peers *peers);

#endif
