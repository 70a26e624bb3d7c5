/* Tunnels: a local client's socket, wired to a fresh ringd-agent on any member. */
#include "daemon/cluster/tunnel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/shortage.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    REMOTE_MAX = 2048,
    KEEPALIVE_SECONDS = 5, /* notices a broken path between two nodes that both stay members */
};

struct tunnel {
    LIST_ENTRY(tunnel) in_list;
    struct tunnels *tunnels;
    struct connection *connection; /* NULL once closed */
    struct stream near;            /* to the client or the agent */
    bool near_open;

    uint64_t peer_id;
    uint64_t peer_since;  /* 0 until the peer is seen in a view, which may arrive after its call */
    uint64_t deadline_ms; /* for that */
    char peer_address[NODE_ADDRESS_SIZE]; /* in that view */
};

static void free_if_closed(struct tunnel *tunnel)
{
    if (tunnel->connection || tunnel->near_open)
        return;
    LIST_REMOVE(tunnel, in_list);
    tunnel->tunnels->remote_count--;
    free(tunnel);
}

/* Each side is read only while the other has nothing waiting, which is the back-pressure. */
static void regulate(struct tunnel *tunnel)
{
    if (!tunnel->connection || !tunnel->near_open)
        return;
    stream_pause(&tunnel->near,
                 !tunnel->connection->open || connection_backlog(tunnel->connection) > 0);
    stream_pause(&tunnel->connection->stream, tunnel->near.out.size > 0);
}

static void on_near_input(void *context)
{
    struct tunnel *tunnel = context;
    struct bytes *in = &tunnel->near.in;
    if (tunnel->connection && tunnel->connection->open)
        connection_send(tunnel->connection, in->data, in->size);
    bytes_consume(in, in->size);
    regulate(tunnel);
}

static void on_near_drained(void *context)
{
    regulate(context);
}

static void on_near_closed(void *context, int error)
{
    (void)error;
    struct tunnel *tunnel = context;
    tunnel->near_open = false;
    if (tunnel->connection)
        connection_end(tunnel->connection, 0);
    free_if_closed(tunnel);
}

static void on_opened(struct connection *connection)
{
    struct tunnel *tunnel = connection->owner;
    if (connection->peer_id != tunnel->peer_id)
        connection_end(connection, EHOSTUNREACH); /* another node has taken its address */
    regulate(tunnel);
}

static void on_record(struct connection *connection, const unsigned char *bytes, size_t size)
{
    struct tunnel *tunnel = connection->owner;
    if (tunnel->near_open)
        stream_write(&tunnel->near, bytes, size);
    regulate(tunnel);
}

static void on_drained(struct connection *connection)
{
    regulate(connection->owner);
}

static void on_closed(struct connection *connection)
{
    struct tunnel *tunnel = connection->owner;
    if (!connection->open)
        log_sparingly(LOG_WARNING, "cannot open a tunnel for a job: %s", connection->reason.text);
    tunnel->connection = NULL;
    if (tunnel->near_open)
        stream_end(&tunnel->near, 0);
    free_if_closed(tunnel);
}

static const struct connection_events connection_events = { on_opened, on_record, on_drained,
                                                            on_closed };

static bool has_lost_its_peer(struct tunnel *tunnel, uint64_t now_ms)
{
    const struct node_record *peer =
        view_find(tunnel->tunnels->membership->saved.view, tunnel->peer_id);
    uint64_t since = peer && peer->standing == STANDING_MEMBER ? peer->since : 0;
    if (tunnel->peer_since == 0 && since != 0) {
        tunnel->peer_since = since;
        text_copy(tunnel->peer_address, sizeof tunnel->peer_address, peer->address);
    }
    if (since != tunnel->peer_since)
        return true;
    /* A peer that has lost its address cannot say that it has hung up. */
    return since == 0 ? now_ms >= tunnel->deadline_ms
                      : strcmp(peer->address, tunnel->peer_address) != 0;
}

/* Takes over the socket `near`. */
static void join_ends(struct tunnels *tunnels, int near, struct connection *connection,
                      uint64_t peer_id)
{
    static const struct stream_events events = { on_near_input, on_near_drained, on_near_closed };
    uint64_t now_ms = clock_now_ms();
    struct tunnel *tunnel = must(malloc(sizeof *tunnel));
    *tunnel = (struct tunnel){
        .tunnels = tunnels,
        .connection = connection,
        .near_open = true,
        .peer_id = peer_id,
        .deadline_ms = now_ms + tunnels->membership->timing.failure_ms,
    };
    LIST_INSERT_HEAD(&tunnels->remote, tunnel, in_list);
    tunnels->remote_count++;
    connection_adopt(connection, &connection_events, tunnel);
    stream_open(&tunnel->near, tunnels->endpoint->loop, near, PRIORITY_OTHERS, &events, tunnel);
    shortage_note(tunnel->near.error);
    has_lost_its_peer(tunnel, now_ms);
    regulate(tunnel);

    int fd = connection->stream.fd;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
}

static int check_room(const struct tunnels *tunnels, struct error *error)
{
    if (!membership_quorate(tunnels->membership))
        return error_set(error, "%s is not in a working ring", tunnels->membership->self.name);
    if (tunnels->remote_count >= REMOTE_MAX)
        return error_set(error, "%s has %d tunnels open, which is the most",
                         tunnels->membership->self.name, REMOTE_MAX);
    return shortage_check(CLAIM_WORK, error);
}

int tunnel_open(struct tunnels *tunnels, int32_t rank, struct error *error)
{
    if (check_room(tunnels, error) != 0)
        return -1;
    const struct node_record *peer = view_find_rank(tunnels->membership->saved.view, rank);
    if (!peer || peer->standing != STANDING_MEMBER)
        return error_set(error, "it is no longer in the ring");
    if (peer->id == tunnels->membership->self.id)
        return tunnels->start_agent(tunnels->context, error);

    struct address address;
    int ends[2];
    if (address_parse(&address, peer->address, false, error) != 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "%s", shortage_explain(errno));
    join_ends(tunnels, ends[0],
              connection_dial(tunnels->endpoint, &address, TUNNEL_SERVICE, NULL, &connection_events,
                              NULL),
              peer->id);
    return ends[1];
}

void tunnel_serve(struct tunnels *tunnels, struct connection *connection)
{
    struct error error;
    int fd = check_room(tunnels, &error) == 0 ? tunnels->start_agent(tunnels->context, &error) : -1;
    if (fd >= 0)
        join_ends(tunnels, fd, connection, connection->peer_id);
    else
        log_sparingly(LOG_WARNING, "refused a job from %s: %s", connection->peer_name, error.text);
}

static void cut(struct tunnel *tunnel)
{
    if (tunnel->near_open)
        stream_abandon(&tunnel->near);
    tunnel->near_open = false;
    if (tunnel->connection)
        connection_destroy(tunnel->connection);
    else
        free_if_closed(tunnel);
}

void tunnel_tick(struct tunnels *tunnels, uint64_t now_ms)
{
    for (struct tunnel *tunnel = LIST_FIRST(&tunnels->remote), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, in_list);
        if (!membership_quorate(tunnels->membership) || has_lost_its_peer(tunnel, now_ms))
            cut(tunnel);
    }
}

void tunnel_close(struct tunnels *tunnels)
{
    for (struct tunnel *tunnel = LIST_FIRST(&tunnels->remote), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, in_list);
        cut(tunnel);
    }
}
