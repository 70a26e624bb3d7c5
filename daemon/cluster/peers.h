/* Messages to and from other nodes, over control connections that are dialled when needed and
 * closed when idle. So a node keeps only its neighbours', unless it is proposing a view. */
#ifndef DAEMON_CLUSTER_PEERS_H
#define DAEMON_CLUSTER_PEERS_H

#include "daemon/net/channel.h"

struct peer;
LIST_HEAD(peer_list, peer);

/* Send, at best effort, taking the reference to `message`. `address` is dialled if there is no
 * connection to that node and it is not NULL. */
void peers_send(struct node *node, uint64_t id, const char *address, json_t *message);

/* Find out who listens at an address. `visited` is called once, when the channel has opened (it
 * then serves for peers_send()) or has failed to. */
void peers_visit(struct node *node, const struct address *address,
                 void (*visited)(struct node *node, const struct channel *channel));

/* The name that a connected node gave, or that the view has for it. */
const char *peers_name(const struct node *node, uint64_t id);

/* Whether a connection to that node is open, and so was lately in use. */
bool peers_in_touch(const struct node *node, uint64_t id);

/* Whether a view, or what followed it, is still queued, as when its connection is being made. */
bool peers_await_view(const struct node *node);

/* Take over an accepted channel. */
void peers_serve(struct channel *channel);

void peers_tick(struct node *node, uint64_t now_ms);

#endif
