/* Messages to and from other nodes. */
#include "daemon/cluster/peers.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "daemon/log.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

enum {
    PEERS_MAX = 2 * NODES_MAX,
    IDLE_TIMEOUTS = 3, /* failure timeouts of silence after which a connection is closed */
};

#define BACKLOG_MAX (4 * MIB)

struct peer {
    struct peers *peers;
    struct connection *connection;
    uint64_t id; /* who is, or should be, there; 0 on a visit until it is known */
    char address[NODE_ADDRESS_SIZE]; /* that was dialled for `id` */
    peers_visited *visited;
    void *visitor;
    uint64_t heard_ms;
    bool given_view;
    LIST_ENTRY(peer) in_list;
    LIST_ENTRY(peer) in_bucket;
};

static void on_record(struct connection *connection, const unsigned char *bytes, size_t size)
{
    struct peer *peer = connection->owner;
    const struct peers_hooks *hooks = &peer->peers->hooks;
    peer->heard_ms = clock_now_ms();
    json_t *json = json_loadb((const char *)bytes, size, 0, NULL);
    hooks->message(hooks->context, peer->id, json);
    json_decref(json);
}

static bool is_own_identity(const struct connection *connection)
{
    return connection->peer_id == connection->endpoint->id;
}

static void promote(struct connection *connection)
{
    /* After a cut, a new connection is quicker than TCP's backed-off retransmissions. */
    unsigned timeout_ms = 2 * (unsigned)connection->endpoint->failure_ms;
    setsockopt(connection->stream.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms,
               sizeof timeout_ms);
    sd_event_source_set_priority(connection->stream.source, PRIORITY_RING);
}

static void end_visit(struct peer *peer)
{
    peers_visited *visited = peer->visited;
    peer->visited = NULL;
    if (visited)
        visited(peer->visitor, peer->connection);
}

static void set_id(struct peer *peer, uint64_t id)
{
    peer->id = id;
    LIST_INSERT_HEAD(&peer->peers->by_id[id % PEERS_BUCKETS], peer, in_bucket);
}

static void on_opened(struct connection *connection)
{
    struct peer *peer = connection->owner;
    if (peer->visited && !is_own_identity(connection)) {
        LIST_REMOVE(peer, in_bucket);
        set_id(peer, connection->peer_id);
    }
    if (peer->id != connection->peer_id) {
        connection->fault = FAULT_UNREACHABLE;
        error_set(&connection->reason, "another node, %s, is at that address",
                  connection->peer_name);
        connection_end(connection, 0);
    }
    if (peer->id == peer->peers->rebuffed_by)
        peer->peers->rebuffed_by = 0;
    end_visit(peer);
}

static struct peer *find(const struct peers *peers, uint64_t id, const char *address)
{
    struct peer *dialling = NULL;
    struct peer *peer;
    LIST_FOREACH (peer, &peers->by_id[id % PEERS_BUCKETS], in_bucket) {
        if (peer->id != id || !stream_is_writable(&peer->connection->stream))
            continue;
        if (peer->connection->open)
            return peer;
        if (!address || strcmp(address, peer->address) == 0)
            dialling = peer;
    }
    return dialling;
}

static void report_closing(struct peer *peer)
{
    struct peers *peers = peer->peers;
    const struct connection *connection = peer->connection;
    bool certain = connection->fault != FAULT_NONE;
    if (peer->id != 0 && certain)
        log_sparingly(connection->fault == FAULT_UNREACHABLE ? LOG_DEBUG : LOG_WARNING,
                      "cannot reach %s at %s: %s", peers_name(peers, peer->id), peer->address,
                      connection->reason.text);
    if (peer->id != 0 &&
        (connection->fault == FAULT_WRONG_KEY || connection->fault == FAULT_VERSION)) {
        peers->rebuffed_by = peer->id;
        error_set(&peers->rebuff, "%s answers, but: %s", peers_name(peers, peer->id),
                  connection->reason.text);
    } else if (peer->id == peers->rebuffed_by) {
        peers->rebuffed_by = 0;
    }
    end_visit(peer);
    if (peer->id != 0 && !find(peers, peer->id, NULL))
        peers->hooks.lost(peers->hooks.context, peer->id, certain);
}

static void on_closed(struct connection *connection)
{
    struct peer *peer = connection->owner;
    LIST_REMOVE(peer, in_list);
    LIST_REMOVE(peer, in_bucket);
    peer->peers->count--;
    if (!peer->peers->closing)
        report_closing(peer);
    free(peer);
}

static const struct connection_events events = { on_opened, on_record, NULL, on_closed };

static struct peer *add(struct peers *peers, uint64_t id)
{
    struct peer *peer = must(calloc(1, sizeof *peer));
    peer->peers = peers;
    set_id(peer, id);
    peer->heard_ms = clock_now_ms();
    LIST_INSERT_HEAD(&peers->list, peer, in_list);
    peers->count++;
    return peer;
}

static struct peer *dial(struct peers *peers, uint64_t id, const struct address *address)
{
    struct peer *peer = add(peers, id);
    address_format(address, peer->address, sizeof peer->address);
    peer->connection =
        connection_dial(peers->endpoint, address, PEERS_SERVICE, NULL, &events, peer);
    promote(peer->connection);
    return peer;
}

struct connection *peers_visit(struct peers *peers, const struct address *address,
                               peers_visited *visited, void *context)
{
    struct peer *peer = dial(peers, 0, address);
    peer->visited = visited;
    peer->visitor = context;
    return peer->connection;
}

/* A peer that has room for a message, or NULL. */
static struct peer *reach(struct peers *peers, uint64_t id, const char *address)
{
    struct peer *peer = find(peers, id, address);
    struct address parsed;
    struct error error;
    if (!peer && address && peers->count < PEERS_MAX &&
        address_parse(&parsed, address, false, &error) == 0)
        peer = dial(peers, id, &parsed);
    return peer && connection_backlog(peer->connection) < BACKLOG_MAX ? peer : NULL;
}

void peers_send(struct peers *peers, uint64_t id, const char *address, json_t *message)
{
    struct peer *peer = reach(peers, id, address);
    if (peer)
        connection_send_json(peer->connection, message);
    else
        json_decref(message);
}

void peers_send_membership(struct peers *peers, uint64_t id, const char *address,
                           const struct message *message)
{
    struct peer *peer = reach(peers, id, address);
    if (!peer)
        return;
    peer->given_view |= message->type == MESSAGE_VIEW;
    const struct bytes *text = codec_write_message(&peers->encoder, message);
    connection_send(peer->connection, text->data, text->size);
}

void peers_serve(struct peers *peers, struct connection *connection)
{
    if (is_own_identity(connection) && connection->peer_session != peers->endpoint->session) {
        char host[ADDRESS_TEXT_SIZE];
        address_format_host(&connection->remote, host, sizeof host);
        log_sparingly(LOG_WARNING, "the daemon at %s has a clone of this node's state directory",
                      host);
    }
    if (is_own_identity(connection) || connection_has_old_key(connection) ||
        peers->count >= PEERS_MAX)
        return;
    struct peer *peer = add(peers, connection->peer_id);
    address_format_host(&connection->remote, peer->address, sizeof peer->address);
    peer->connection = connection;
    connection_adopt(connection, &events, peer);
    promote(connection);
}

const char *peers_name(const struct peers *peers, uint64_t id)
{
    const struct view *view = peers->membership->saved.view;
    const struct node_record *record = view ? view_find(view, id) : NULL;
    const struct peer *peer = find(peers, id, NULL);
    if (peer && peer->connection->open)
        return peer->connection->peer_name;
    return record ? record->name : "a node";
}

bool peers_in_touch(const struct peers *peers, uint64_t id)
{
    const struct peer *peer = find(peers, id, NULL);
    return peer && peer->connection->open;
}

bool peers_await_view(const struct peers *peers)
{
    const struct peer *peer = LIST_FIRST(&peers->list);
    while (peer && !(peer->given_view && connection_backlog(peer->connection) > 0))
        peer = LIST_NEXT(peer, in_list);
    return peer != NULL;
}

void peers_drop_old_key(struct peers *peers)
{
    struct peer *peer;
    LIST_FOREACH (peer, &peers->list, in_list) {
        if (connection_has_old_key(peer->connection))
            connection_end(peer->connection, 0);
    }
}

void peers_tick(struct peers *peers, uint64_t now_ms)
{
    struct peer *peer;
    LIST_FOREACH (peer, &peers->list, in_list) {
        if (now_ms >= peer->heard_ms + IDLE_TIMEOUTS * peers->endpoint->failure_ms)
            connection_end(peer->connection, ETIMEDOUT);
    }
}

void peers_close(struct peers *peers)
{
    peers->closing = true;
    for (struct peer *peer = LIST_FIRST(&peers->list), *next; peer; peer = next) {
        next = LIST_NEXT(peer, in_list);
        connection_destroy(peer->connection);
    }
    codec_close(&peers->encoder);
}
