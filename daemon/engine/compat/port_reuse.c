/* Preloaded into jobs where MPI has a range of ports, so that Open MPI can use a port again at
 * once. It would have to wait a minute for each, until the last connection there has left
 * TIME_WAIT, and a few short jobs would use up the range.
 *
 * Two sockets that may reuse a port can both bind it, and Open MPI tries no other port if listen()
 * fails. So here a bind also listens, and processes take turns for that.
 *
 * Needs: that Open MPI binds a port of the range only to listen there.
 * If not: "no port available", and the job hangs. */
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/engine/compat/real.h"

/* Under this name, its type need not be that of the C library's declaration. */
int bind_and_listen(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");

static bool is_in_range(long port)
{
    const char *low = getenv("FI_TCP_PORT_LOW_RANGE"), *high = getenv("FI_TCP_PORT_HIGH_RANGE");
    return low != NULL && high != NULL && strtol(low, NULL, 10) <= port &&
           port <= strtol(high, NULL, 10);
}

static bool is_stream(int fd)
{
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof type });
    return type == SOCK_STREAM;
}

int bind_and_listen(int fd, const struct sockaddr *address, socklen_t size)
{
    bool is_ip = address != NULL && size >= sizeof(struct sockaddr_in) &&
                 (address->sa_family == AF_INET || address->sa_family == AF_INET6);
    unsigned port =
        is_ip ? ntohs(((const struct sockaddr_in *)(const void *)address)->sin_port) : 0;
    if (!is_ip || !is_in_range(port) || !is_stream(fd) || real_symbol("ompi_mpi_init") == NULL)
        return (int)syscall(SYS_bind, fd, address, size);

    /* The turn is an abstract name, which like a port belongs to the network namespace. */
    struct sockaddr_un name = { .sun_family = AF_UNIX };
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "ringd-port-%u", port);
    int turn = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (turn < 0)
        return -1;
    bool bound = syscall(SYS_bind, turn, &name, sizeof name) == 0 &&
                 setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
                 syscall(SYS_bind, fd, address, size) == 0 && listen(fd, SOMAXCONN) == 0;
    int failure = errno;
    close(turn);
    errno = failure;
    return bound ? 0 : -1;
}
