/* A stand-in for socket that keeps links off BBR, where that is the system's congestion control.
 * BBR spreads each burst over time, with a timer for every few packets. A link carries bursts, and
 * the next hop waits for their ends, so that halves a ring's rate. It is done here because a
 * connection that has begun with BBR stays paced. A route's "congctl" still has the last word.
 *
 * Needs: that libfabric makes its sockets by the C library's socket().
 * If not: on a system with BBR, a slower ring. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_paced(int fd)
{
    char name[16] = "";
    getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){ sizeof name - 1 });
    return strncmp(name, "bbr", strlen("bbr")) == 0;
}

static bool choose(int fd, const char *name)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name)) == 0;
}

int socket(int domain, int type, int protocol)
{
    int fd = (int)syscall(SYS_socket, domain, type, protocol);
    /* Reno is the one that every user may always choose. */
    if (fd >= 0 && is_paced(fd) && !choose(fd, "cubic"))
        choose(fd, "reno");
    return fd;
}
