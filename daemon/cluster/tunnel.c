/* Tunnels: a local client's socket, wired to a fresh ringd-agent on any member. */
#include "daemon/cluster/tunnel.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/helper.h"
#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"

enum {
    REMOTE_MAX = 2048,
    CLEAN_UP_MS = 3000,    /* more than an agent gives its processes to end */
    KEEPALIVE_SECONDS = 5, /* notices a broken path between two nodes that both stay members */
};

struct tunnel {
    LIST_ENTRY(tunnel) in_node;
    struct node *node;
    struct channel *channel; /* NULL once closed */
    struct stream near;      /* to the client or the agent */
    bool near_open;

    uint64_t peer_id;
    uint64_t peer_since;  /* 0 until the peer is seen in a view, which may arrive after its call */
    uint64_t deadline_ms; /* for that */
};

static void collect_agents(struct tunnels *tunnels)
{
    for (unsigned i = tunnels->agent_count; i-- > 0;) {
        if (waitpid(tunnels->agents[i], NULL, WNOHANG) != 0)
            tunnels->agents[i] = tunnels->agents[--tunnels->agent_count];
    }
}

/* A job starts in another directory than the daemon's. */
static const char *absolute(const char *path, char *buffer)
{
    return realpath(path, buffer) ? buffer : path;
}

/* Returns a socket to a new agent, or -1 with an error. */
static int start_agent(struct node *node, struct error *error)
{
    struct tunnels *tunnels = &node->tunnels;
    collect_agents(tunnels);
    if (tunnels->agent_count == TUNNEL_AGENTS_MAX)
        return error_set(error, "%d jobs run on %s, which is the most", TUNNEL_AGENTS_MAX,
                         node->self.name);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start an agent: %s", strerror(errno));

    char state_dir[PATH_MAX], socket_path[PATH_MAX];
    struct helper helper = {
        .name = "ringd-agent",
        .argument = absolute(node->config.state_dir, state_dir),
        .fds = { ends[1] },
        .fd_count = 1,
    };
    helper_set(&helper, "RING_NODE=%s", node->self.name);
    helper_set(&helper, "RING_RANK=%d", view_find(node_view(node), node->self.id)->rank);
    helper_set(&helper, "RING_SOCKET=%s", absolute(node->config.socket, socket_path));
    engine_choose_network(node, &helper);
    pid_t pid = helper_run(&helper, error);
    close(ends[1]);
    if (pid == 0) {
        close(ends[0]);
        return -1;
    }
    tunnels->agents[tunnels->agent_count++] = pid;
    return ends[0];
}

static void free_if_closed(struct tunnel *tunnel)
{
    if (tunnel->channel || tunnel->near_open)
        return;
    LIST_REMOVE(tunnel, in_node);
    tunnel->node->tunnels.remote_count--;
    free(tunnel);
}

/* Each side is read only while the other has nothing waiting, which is the back-pressure. */
static void regulate(struct tunnel *tunnel)
{
    if (!tunnel->channel || !tunnel->near_open)
        return;
    stream_pause(&tunnel->near, !tunnel->channel->open || channel_backlog(tunnel->channel) > 0);
    stream_pause(&tunnel->channel->stream, tunnel->near.out.size > 0);
}

static void on_near_input(void *context)
{
    struct tunnel *tunnel = context;
    struct bytes *in = &tunnel->near.in;
    if (tunnel->channel && tunnel->channel->open)
        channel_send(tunnel->channel, in->data, in->size);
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
    if (tunnel->channel)
        channel_end(tunnel->channel, 0);
    free_if_closed(tunnel);
}

static void on_opened(struct channel *channel)
{
    struct tunnel *tunnel = channel->owner;
    if (channel->peer_id != tunnel->peer_id)
        channel_end(channel, EHOSTUNREACH); /* another node has taken its address */
    regulate(tunnel);
}

static void on_record(struct channel *channel, const unsigned char *bytes, size_t size)
{
    struct tunnel *tunnel = channel->owner;
    if (tunnel->near_open)
        stream_write(&tunnel->near, bytes, size);
    regulate(tunnel);
}

static void on_drained(struct channel *channel)
{
    regulate(channel->owner);
}

static void on_closed(struct channel *channel)
{
    struct tunnel *tunnel = channel->owner;
    if (!channel->open)
        log_sparingly(LOG_WARNING, "cannot open a tunnel for a job: %s", channel->reason.text);
    tunnel->channel = NULL;
    if (tunnel->near_open)
        stream_end(&tunnel->near, 0);
    free_if_closed(tunnel);
}

static const struct channel_events channel_events = { on_opened, on_record, on_drained, on_closed };

static bool has_lost_its_peer(struct tunnel *tunnel, uint64_t now_ms)
{
    const struct node_record *peer = view_find(node_view(tunnel->node), tunnel->peer_id);
    uint64_t since = peer && peer->standing == STANDING_MEMBER ? peer->since : 0;
    if (tunnel->peer_since == 0)
        tunnel->peer_since = since;
    return since != tunnel->peer_since || (since == 0 && now_ms >= tunnel->deadline_ms);
}

/* Takes over the socket `near`. */
static void join_ends(struct node *node, int near, struct channel *channel, uint64_t peer_id)
{
    static const struct stream_events events = { on_near_input, on_near_drained, on_near_closed };
    uint64_t now_ms = clock_now_ms();
    struct tunnel *tunnel = must(malloc(sizeof *tunnel));
    *tunnel = (struct tunnel){
        .node = node,
        .channel = channel,
        .near_open = true,
        .peer_id = peer_id,
        .deadline_ms = now_ms + node->config.failure_timeout_ms,
    };
    LIST_INSERT_HEAD(&node->tunnels.remote, tunnel, in_node);
    node->tunnels.remote_count++;
    channel->events = &channel_events;
    channel->owner = tunnel;
    stream_open(&tunnel->near, node->loop, near, PRIORITY_OTHERS, &events, tunnel);
    has_lost_its_peer(tunnel, now_ms);
    regulate(tunnel);

    int fd = channel->stream.fd;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
}

static int check_room(const struct node *node, struct error *error)
{
    if (!node_quorate(node))
        return error_set(error, "%s is not in a working ring", node->self.name);
    if (node->tunnels.remote_count >= REMOTE_MAX)
        return error_set(error, "%s has %d tunnels open, which is the most", node->self.name,
                         REMOTE_MAX);
    return 0;
}

/* Returns the client's end, or -1 with an error. */
static int open_tunnel(struct node *node, int32_t rank, struct error *error)
{
    if (check_room(node, error) != 0)
        return -1;
    const struct node_record *peer = view_find_rank(node_view(node), rank);
    if (!peer || peer->standing != STANDING_MEMBER)
        return error_set(error, "it is no longer in the ring");
    if (peer->id == node->self.id)
        return start_agent(node, error);

    struct address address;
    int ends[2];
    if (address_parse(&address, peer->address, false, error) != 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "%s", strerror(errno));
    join_ends(node, ends[0], channel_dial(node, &address, "tunnel", NULL, &channel_events, NULL),
              peer->id);
    return ends[1];
}

void tunnel_request(struct node *node, struct local_client *client, json_t *request)
{
    struct error error;
    int fd = open_tunnel(node, (int32_t)unsigned_at(request, "rank"), &error);
    if (fd < 0) {
        local_fail(client, "%s", error.text);
        return;
    }
    local_reply_fds(client, NULL, &fd, 1);
    close(fd);
}

void tunnel_serve(struct channel *channel)
{
    struct error error;
    int fd = check_room(channel->node, &error) == 0 ? start_agent(channel->node, &error) : -1;
    if (fd >= 0)
        join_ends(channel->node, fd, channel, channel->peer_id);
    else
        log_sparingly(LOG_WARNING, "refused a job from %s: %s", channel->peer_name, error.text);
}

static void cut(struct tunnel *tunnel)
{
    if (tunnel->near_open)
        stream_abandon(&tunnel->near);
    tunnel->near_open = false;
    if (tunnel->channel)
        channel_destroy(tunnel->channel);
    else
        free_if_closed(tunnel);
}

void tunnel_tick(struct node *node, uint64_t now_ms)
{
    collect_agents(&node->tunnels);
    for (struct tunnel *tunnel = LIST_FIRST(&node->tunnels.remote), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, in_node);
        if (!node_quorate(node) || has_lost_its_peer(tunnel, now_ms))
            cut(tunnel);
    }
}

void tunnel_close(struct node *node)
{
    for (struct tunnel *tunnel = LIST_FIRST(&node->tunnels.remote), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, in_node);
        cut(tunnel);
    }
    uint64_t deadline_ms = clock_deadline_ms(CLEAN_UP_MS);
    while (node->tunnels.agent_count > 0 && clock_left_ms(deadline_ms) > 0) {
        usleep(10000);
        collect_agents(&node->tunnels);
    }
}
