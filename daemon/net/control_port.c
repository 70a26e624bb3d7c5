/* The control port. */
#include "daemon/net/control_port.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "daemon/net/listener.h"
#include "daemon/shortage.h"

enum {
    STRANGERS_MAX = 128,
    STRANGERS_IN_SHORTAGE = 16,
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
    struct error error;
    if (count < STRANGERS_IN_SHORTAGE ||
        (count < STRANGERS_MAX && shortage_check(CLAIM_CLIENT, &error) == 0))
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

static void on_connection(void *context, sd_event *loop, int fd)
{
    (void)loop;
    struct address remote = { 0 };
    if (getpeername(fd, &remote.any, &(socklen_t){ sizeof remote }) != 0) {
        close(fd); /* it has hung up already */
        return;
    }
    make_room(context);
    connection_accept(context, fd, &remote);
}

sd_event_source *control_port_open(struct endpoint *endpoint, const char *listen_at, bool patient,
                                   struct error *error)
{
    struct address *bound = &endpoint->bound;
    if (address_parse(bound, listen_at, true, error) != 0) {
        error_wrap(error, "cannot listen");
        return NULL;
    }
    int fd = socket(bound->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bound->any.sa_family == AF_INET6) /* [::] takes IPv4 too */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
    if (fd >= 0 && patient)
        setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){ 1 }, sizeof(int));
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
        bind(fd, &bound->any, address_size(bound)) != 0 || listen(fd, SOMAXCONN) != 0) {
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
    sd_event_source *listener = listener_open(endpoint->loop, fd, on_connection, endpoint);
    if (!listener)
        error_set(error, "cannot listen: %s", shortage_explain(errno));
    return listener;
}
