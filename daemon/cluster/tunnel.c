/* Tunnels: a local client's socket, wired to the agent of a site on any member. */
#include "daemon/cluster/tunnel.h"

#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/shortage.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

/* The first two are followed by a site's id, a space, and an account. */
#define SERVICE_SITE "site "
#define SERVICE_NEW_SITE "new-site "
#define SERVICE_LEVEL2 "tunnel"

#define UPGRADE_ADVICE " release of ringd than this ringctl; finish the upgrade on every node"

enum {
    SITES_PROTOCOL = 3,
    SITE_SIZE = 64,
    REMOTE_MAX = 16384,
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
        log_sparingly(LOG_INFO, "cannot open a tunnel for a job: %s", connection->reason.text);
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

int tunnel_open(struct tunnels *tunnels, int32_t rank, const char *site, bool create,
                const struct account_name *account, struct error *error)
{
    const struct view *view = tunnels->membership->saved.view;
    const struct node_record *peer = view ? view_find_rank(view, rank) : NULL;
    bool is_here = peer && peer->id == tunnels->membership->self.id;
    if (is_here && !create)
        return tunnels->reach(tunnels->context, site, false, account, error);
    if (check_room(tunnels, error) != 0)
        return -1;
    if (is_here)
        return tunnels->reach(tunnels->context, site, true, account, error);
    if (!peer || peer->standing != STANDING_MEMBER)
        return error_set(error, "it is not in the ring");
    if (peer->speaks.newest < SITES_PROTOCOL)
        return error_set(error, "it has an earlier" UPGRADE_ADVICE);

    if (!text_is_word(site, SITE_SIZE - 1))
        return error_set(error, "that is no site's id");

    char service[sizeof SERVICE_NEW_SITE + SITE_SIZE + sizeof *account] = "";
    text_append(service, sizeof service, "%s%s %s", create ? SERVICE_NEW_SITE : SERVICE_SITE, site,
                account->text);
    struct address address;
    int ends[2];
    if (address_parse(&address, peer->address, false, error) != 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "%s", shortage_explain(errno));
    join_ends(tunnels, ends[0],
              connection_dial(tunnels->endpoint, &address, service, NULL, &connection_events, NULL),
              peer->id);
    return ends[1];
}

/* As an agent of release 0.1.0 gives up, and says goodbye: each frame has a big-endian size, a
 * process and a type. The caller then hangs up, so that no reset overtakes the words. */
static void turn_away(struct connection *connection)
{
    static const char field[] = "error=it has a later" UPGRADE_ADVICE;
    static const struct connection_events none = { 0 };
    struct {
        uint32_t size, process;
        uint8_t type;
    } __attribute__((packed)) quit = { htobe32(sizeof field), 0, 73 }, goodbye = { 0, 0, 74 };
    connection_adopt(connection, &none, NULL);
    connection_send(connection, &quit, sizeof quit);
    connection_send(connection, field, sizeof field);
    connection_send(connection, &goodbye, sizeof goodbye);
}

void tunnel_serve(struct tunnels *tunnels, struct connection *connection, const char *service)
{
    bool create = strncmp(service, SERVICE_NEW_SITE, strlen(SERVICE_NEW_SITE)) == 0;
    if (strcmp(service, SERVICE_LEVEL2) == 0)
        turn_away(connection);
    if (!create && strncmp(service, SERVICE_SITE, strlen(SERVICE_SITE)) != 0)
        return;
    struct error error;
    char site[SITE_SIZE];
    struct account_name account = { "" };
    const char *id = strchr(service, ' ') + 1, *name = strchrnul(id, ' ');
    snprintf(site, sizeof site, "%.*s", (int)(name - id), id);
    if (name[0] != '\0' && account_is_name(name + 1, strlen(name + 1)))
        text_copy(account.text, sizeof account.text, name + 1);
    int fd = check_room(tunnels, &error) == 0
                 ? tunnels->reach(tunnels->context, site, create, &account, &error)
                 : -1;
    if (fd >= 0)
        join_ends(tunnels, fd, connection, connection->peer_id);
    else
        log_sparingly(create ? LOG_WARNING : LOG_DEBUG, "refused a job from %s: %s",
                      connection->peer_name, error.text);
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
