/* The control port. */
#include "daemon/net/control.h"

#include <unistd.h>

#include "daemon/cluster/advertise.h"
#include "daemon/supervisor/node.h"

enum {
    STRANGERS_MAX = 128,
};

/* Each takes over a channel by setting its `events`, or leaves that NULL to refuse it. */
static const struct {
    const char *name;
    bool by_token;
    void (*serve)(struct channel *channel);
} services[] = {
    { "ring", false, peers_serve },
    { "tunnel", false, tunnel_serve },
    { "invite", true, invite_serve },
};

void control_serve(struct channel *channel, const char *service)
{
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        if (strcmp(service, services[i].name) == 0 &&
            services[i].by_token == (channel->token_id != 0))
            services[i].serve(channel);
    }
    if (!channel->events) {
        channel->open = false;
        channel_end(channel, ECONNREFUSED);
    }
}

void control_turn_away(struct channel *channel)
{
    char host[ADDRESS_TEXT_SIZE];
    address_format_host(&channel->remote, host, sizeof host);
    log_sparingly(channel->fault == FAULT_NONE ? LOG_DEBUG : LOG_WARNING,
                  "refused a connection from %s: %s", host, channel->reason.text);
}

/* Drop the oldest stranger from whichever address has the most, so that a flood crowds out itself
 * rather than a member. */
static void make_room(struct control *control)
{
    struct channel *strangers[STRANGERS_MAX];
    size_t count = 0;
    struct channel *channel;
    TAILQ_FOREACH (channel, &control->channels, in_node) {
        if (!channel->events && count < STRANGERS_MAX)
            strangers[count++] = channel;
    }
    if (count < STRANGERS_MAX)
        return;
    size_t worst = 0;
    size_t worst_share = 0;
    for (size_t i = 0; i < count - worst_share; i++) {
        size_t share = 0;
        for (size_t j = i; j < count; j++)
            share += address_same_host(&strangers[i]->remote, &strangers[j]->remote);
        if (share > worst_share) {
            worst = i;
            worst_share = share;
        }
    }
    channel_destroy(strangers[worst]);
}

static int on_connection(sd_event_source *source, int listener, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    struct node *node = context;
    struct address remote = { 0 };
    socklen_t size = sizeof remote;
    int fd = accept4(listener, &remote.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        make_room(&node->control);
        channel_accept(node, fd, &remote);
    }
    return 0;
}

int control_open(struct node *node, const struct address *peer, struct error *error)
{
    struct control *control = &node->control;
    if (address_parse(&control->bound, node->config.listen, true, error) != 0)
        return error_wrap(error, "cannot listen");
    int fd = socket(control->bound.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && control->bound.any.sa_family == AF_INET6) /* [::] takes IPv4 too */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
        bind(fd, &control->bound.any, address_size(&control->bound)) != 0 ||
        listen(fd, SOMAXCONN) != 0 ||
        sd_event_add_io(node->loop, &control->listener, fd, EPOLLIN, on_connection, node) < 0) {
        char text[ADDRESS_TEXT_SIZE];
        int failure = errno;
        address_format(&control->bound, text, sizeof text);
        if (fd >= 0)
            close(fd);
        return error_set(error, "cannot listen on %s: %s; %s", text, strerror(failure),
                         failure == EADDRINUSE
                             ? "if another ringd has it, give this one its own port with --listen"
                             : "give --listen one of this machine's addresses");
    }
    sd_event_source_set_io_fd_own(control->listener, true);
    return advertise_choose(node, peer, error);
}

void control_close(struct node *node)
{
    struct control *control = &node->control;
    control->listener = sd_event_source_disable_unref(control->listener);
    while (!TAILQ_EMPTY(&control->channels))
        channel_destroy(TAILQ_FIRST(&control->channels));
}

void control_tick(struct node *node, uint64_t now_ms)
{
    struct channel *channel;
    TAILQ_FOREACH (channel, &node->control.channels, in_node) {
        if (!channel->open && now_ms >= channel->deadline_ms)
            channel_end(channel, ETIMEDOUT);
    }
}
