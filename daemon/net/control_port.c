/* The control port. */
#include "daemon/net/control_port.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    STRANGERS_MAX = 128,
};

/* Drop the oldest stranger from whichever address has the most, so that a flood crowds out itself
 * rather than a member. */
static void make_room(struct endpoint *endpoint)
{
    struct connection *strangers[STRANGERS_MAX];
    size_t count = 0;
    struct connection *connection;
    TAILQ_FOREACH (connection, &endpoint->connections, in_endpoint) {
        if (!connection->events && count < STRANGERS_MAX)
            strangers[count++] = connection;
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
    connection_destroy(strangers[worst]);
}

static int on_connection(sd_event_source *source, int listener, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    struct endpoint *endpoint = context;
    struct address remote = { 0 };
    socklen_t size = sizeof remote;
    int fd = accept4(listener, &remote.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        make_room(endpoint);
        connection_accept(endpoint, fd, &remote);
    }
    return 0;
}

sd_event_source *control_port_open(struct endpoint *endpoint, const char *listen_at,
                                   struct error *error)
{
    struct address *bound = &endpoint->bound;
    if (address_parse(bound, listen_at, true, error) != 0) {
        error_wrap(error, "cannot listen");
        return NULL;
    }
    sd_event_source *listener = NULL;
    int fd = socket(bound->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bound->any.sa_family == AF_INET6) /* [::] takes IPv4 too */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
        bind(fd, &bound->any, address_size(bound)) != 0 || listen(fd, SOMAXCONN) != 0 ||
        sd_event_add_io(endpoint->loop, &listener, fd, EPOLLIN, on_connection, endpoint) < 0) {
        char text[ADDRESS_TEXT_SIZE];
        int failure = errno;
        address_format(bound, text, sizeof text);
        if (fd >= 0)
            close(fd);
        error_set(error, "cannot listen on %s: %s; %s", text, strerror(failure),
                  failure == EADDRINUSE
                      ? "if another ringd has it, give this one its own port with --listen"
                      : "give --listen one of this machine's addresses");
        return NULL;
    }
    sd_event_source_set_io_fd_own(listener, true);
    return listener;
}
