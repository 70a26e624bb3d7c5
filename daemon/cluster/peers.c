/* Messages to and from other nodes. */
#include "daemon/cluster/peers.h"

#include <netinet/tcp.h>

#include "daemon/core/membership/codec.h"
#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

enum {
    PEERS_MAX = 2 * NODES_MAX,
    IDLE_TIMEOUTS = 3, /* failure timeouts of silence after which a connection is closed */
};

#define BACKLOG_MAX (4 * MIB)

struct peer {
    struct channel *channel;
    uint64_t id; /* who is, or should be, there; 0 on a visit until it is known */
    char address[NODE_ADDRESS_SIZE]; /* that was dialled for `id` */
    void (*visited)(struct node *node, const struct channel *channel);
    uint64_t heard_ms;
    bool given_view;
    LIST_ENTRY(peer) in_node; /* the newest first */
};

/* Messages other than membership's. One of a type that is in neither is from a later release. */
static const struct {
    const char *type;
    void (*handle)(struct node *node, uint64_t from, json_t *message);
} handlers[] = {
    { "knock", links_hear_knock },
    { "enter", links_hear_enter },
    { "trial", trial_hear_request },
    { "verdict", trial_hear_verdict },
};

static void on_record(struct channel *channel, const unsigned char *bytes, size_t size)
{
    struct node *node = channel->node;
    struct peer *peer = channel->owner;
    peer->heard_ms = clock_now_ms();
    json_t *json = json_loadb((const char *)bytes, size, 0, NULL);
    for (size_t i = 0; node->started && i < COUNT_OF(handlers); i++) {
        if (strcmp(text_at(json, "type"), handlers[i].type) == 0)
            handlers[i].handle(node, peer->id, json);
    }
    struct message message;
    if (node->started && codec_to_message(json, &message)) {
        if (message.type == MESSAGE_JOIN)
            join_hear_request(node, &message.node);
        membership_receive(&node->membership, peer->heard_ms, peer->id, &message);
        view_release(message.view);
    }
    json_decref(json);
}

static bool is_own_identity(const struct channel *channel)
{
    return channel->peer_id == channel->node->self.id;
}

static void promote(struct channel *channel)
{
    /* After a cut, a new connection is quicker than TCP's backed-off retransmissions. */
    unsigned timeout_ms = 2 * channel->node->config.failure_timeout_ms;
    setsockopt(channel->stream.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
    sd_event_source_set_priority(channel->stream.source, PRIORITY_RING);
}

static void end_visit(struct peer *peer)
{
    void (*visited)(struct node *, const struct channel *) = peer->visited;
    peer->visited = NULL;
    if (visited)
        visited(peer->channel->node, peer->channel);
}

static void on_opened(struct channel *channel)
{
    struct peer *peer = channel->owner;
    if (peer->visited && !is_own_identity(channel))
        peer->id = channel->peer_id;
    if (peer->id != channel->peer_id) {
        channel->fault = FAULT_UNREACHABLE;
        error_set(&channel->reason, "another node, %s, is at that address", channel->peer_name);
        channel_end(channel, 0);
    }
    if (peer->id == channel->node->rebuffed_by)
        channel->node->rebuffed_by = 0;
    end_visit(peer);
}

static struct peer *find(const struct node *node, uint64_t id, const char *address)
{
    struct peer *dialling = NULL;
    struct peer *peer;
    LIST_FOREACH (peer, &node->peers, in_node) {
        if (peer->id != id || !stream_is_writable(&peer->channel->stream))
            continue;
        if (peer->channel->open)
            return peer;
        if (!address || strcmp(address, peer->address) == 0)
            dialling = peer;
    }
    return dialling;
}

static void on_closed(struct channel *channel)
{
    struct node *node = channel->node;
    struct peer *peer = channel->owner;
    LIST_REMOVE(peer, in_node);
    node->peer_count--;
    if (!node->exiting) {
        bool certain = channel->fault != FAULT_NONE;
        if (peer->id != 0 && certain)
            log_sparingly(channel->fault == FAULT_UNREACHABLE ? LOG_DEBUG : LOG_WARNING,
                          "cannot reach %s at %s: %s", peers_name(node, peer->id), peer->address,
                          channel->reason.text);
        if (peer->id != 0 &&
            (channel->fault == FAULT_WRONG_KEY || channel->fault == FAULT_VERSION)) {
            node->rebuffed_by = peer->id;
            error_set(&node->rebuff, "%s answers, but: %s", peers_name(node, peer->id),
                      channel->reason.text);
        } else if (peer->id == node->rebuffed_by) {
            node->rebuffed_by = 0;
        }
        end_visit(peer);
        if (peer->id != 0 && node->started && !find(node, peer->id, NULL))
            membership_disconnected(&node->membership, clock_now_ms(), peer->id, certain);
    }
    free(peer);
}

static const struct channel_events events = { on_opened, on_record, NULL, on_closed };

static struct peer *add(struct node *node, uint64_t id)
{
    struct peer *peer = must(calloc(1, sizeof *peer));
    peer->id = id;
    peer->heard_ms = clock_now_ms();
    LIST_INSERT_HEAD(&node->peers, peer, in_node);
    node->peer_count++;
    return peer;
}

static struct peer *dial(struct node *node, uint64_t id, const struct address *address)
{
    struct peer *peer = add(node, id);
    address_format(address, peer->address, sizeof peer->address);
    peer->channel = channel_dial(node, address, "ring", NULL, &events, peer);
    promote(peer->channel);
    return peer;
}

void peers_visit(struct node *node, const struct address *address,
                 void (*visited)(struct node *node, const struct channel *channel))
{
    dial(node, 0, address)->visited = visited;
}

void peers_send(struct node *node, uint64_t id, const char *address, json_t *message)
{
    struct peer *peer = find(node, id, address);
    struct address parsed;
    struct error error;
    if (!peer && address && node->peer_count < PEERS_MAX &&
        address_parse(&parsed, address, false, &error) == 0)
        peer = dial(node, id, &parsed);
    if (peer && strcmp(text_at(message, "type"), "view") == 0)
        peer->given_view = true;
    if (peer && channel_backlog(peer->channel) < BACKLOG_MAX)
        channel_send_json(peer->channel, message);
    else
        json_decref(message);
}

void peers_serve(struct channel *channel)
{
    struct node *node = channel->node;
    if (is_own_identity(channel) && channel->peer_session != node->self.session) {
        char host[ADDRESS_TEXT_SIZE];
        address_format_host(&channel->remote, host, sizeof host);
        log_sparingly(LOG_WARNING, "the daemon at %s has a clone of this node's state directory",
                      host);
    }
    if (is_own_identity(channel) || node->peer_count >= PEERS_MAX)
        return;
    struct peer *peer = add(node, channel->peer_id);
    address_format_host(&channel->remote, peer->address, sizeof peer->address);
    peer->channel = channel;
    channel->events = &events;
    channel->owner = peer;
    promote(channel);
}

const char *peers_name(const struct node *node, uint64_t id)
{
    const struct view *view = node_view(node);
    const struct node_record *record = view ? view_find(view, id) : NULL;
    const struct peer *peer = find(node, id, NULL);
    if (peer && peer->channel->open)
        return peer->channel->peer_name;
    return record ? record->name : "a node";
}

bool peers_in_touch(const struct node *node, uint64_t id)
{
    const struct peer *peer = find(node, id, NULL);
    return peer && peer->channel->open;
}

bool peers_await_view(const struct node *node)
{
    const struct peer *peer = LIST_FIRST(&node->peers);
    while (peer && !(peer->given_view && channel_backlog(peer->channel) > 0))
        peer = LIST_NEXT(peer, in_node);
    return peer != NULL;
}

void peers_tick(struct node *node, uint64_t now_ms)
{
    struct peer *peer;
    LIST_FOREACH (peer, &node->peers, in_node) {
        if (now_ms >= peer->heard_ms + IDLE_TIMEOUTS * node->config.failure_timeout_ms)
            channel_end(peer->channel, ETIMEDOUT);
    }
}
