/* Every IP connection of this process is taken for one of libfabric's. Its calls on those need no
 * lock here: with one VCI, MPICH's own keeps them apart. */
#include "daemon/engine/compat/gate.h"

#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/engine/compat/descriptors.h"
#include "daemon/engine/compat/ending.h"

static const _Atomic uint64_t *current_pass;

/* By descriptor, the cookies of the sockets whose pass is still to be sent, or to be read. */
static uint64_t dialled[GATE_DESCRIPTORS_MAX];
static uint64_t accepted[GATE_DESCRIPTORS_MAX];

/* The same for those whose pass has been sent, or found good. The accept thread reads these. */
static _Atomic uint64_t cleared[GATE_DESCRIPTORS_MAX];
static _Atomic bool any_cleared;

void gate_open(const _Atomic uint64_t *pass)
{
    current_pass = pass;
}

/* Names a socket for good, while its descriptor's number is reused. 0 if there is none. */
static uint64_t cookie_of(int fd)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof cookie });
    return cookie;
}

static bool note(uint64_t *cookies, int fd)
{
    if ((unsigned)fd >= GATE_DESCRIPTORS_MAX) {
        errno = EMFILE;
        return false;
    }
    dialled[fd] = accepted[fd] = 0;
    cookies[fd] = cookie_of(fd);
    return cookies[fd] != 0;
}

static bool is_noted(const uint64_t *cookies, int fd)
{
    return (unsigned)fd < GATE_DESCRIPTORS_MAX && cookies[fd] != 0 && cookies[fd] == cookie_of(fd);
}

static void clear(int fd, uint64_t cookie)
{
    cleared[fd] = cookie;
    any_cleared = true;
}

/* A link may reuse an older connection, so all are looked at. A stranger's is never answered. The
 * cookie is read twice because another thread may close the descriptor meanwhile. */
static bool speaks_uncleared(int fd, const char *target, void *context)
{
    (void)context;
    uint64_t cookie = cookie_of(fd);
    struct tcp_info info;
    return descriptor_is_tcp(fd, target, DESCRIPTOR_ESTABLISHED, &info) &&
           info.tcpi_data_segs_out > 0 && (fd >= GATE_DESCRIPTORS_MAX || cleared[fd] != cookie) &&
           cookie_of(fd) == cookie;
}

bool gate_was_bypassed(void)
{
    return !any_cleared || descriptors_visit(speaks_uncleared, NULL) > 0;
}

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    sa_family_t family = addr.__sockaddr__->sa_family;
    if ((family == AF_INET || family == AF_INET6) && !note(dialled, fd))
        return -1;
    return (int)syscall(SYS_connect, fd, addr.__sockaddr__, len);
}

/* The pass fits in a segment, and in the empty buffer of a new socket, so it is never cut. */
ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    if (is_noted(dialled, fd)) {
        uint64_t pass = htole64(*current_pass);
        clear(fd, dialled[fd]);
        if (sendto(fd, &pass, sizeof pass, flags | MSG_MORE, NULL, 0) < 0)
            return -1;
        dialled[fd] = 0;
    }
    return syscall(SYS_sendto, fd, buf, n, flags, NULL, 0);
}

/* libfabric accepts without limit, so a crowd could use up the descriptors that links and clients
 * need. This hangs up on a connection that has shown no pass by the time that so many more have
 * come. */
int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
    static struct arrival {
        int fd;
        uint64_t cookie;
    } latest[GATE_STRANGERS_MAX];
    static unsigned count;
    int fresh = accept4(fd, addr, addr_len, 0);
    if (fresh < 0)
        return -1;
    if (!note(accepted, fresh)) {
        close(fresh);
        return -1;
    }
    struct arrival *oldest = &latest[count++ % GATE_STRANGERS_MAX];
    if (accepted[oldest->fd] == oldest->cookie && is_noted(accepted, oldest->fd))
        shutdown(oldest->fd, SHUT_RDWR);
    *oldest = (struct arrival){ fresh, accepted[fresh] };
    return fresh;
}

/* A connection has one try: at ECANCELED, libfabric closes it. */
static bool shows_pass(int fd, int flags)
{
    uint64_t shown = 0;
    ssize_t count = ending_receive(fd, &shown, sizeof shown, flags & MSG_DONTWAIT);
    if (count == sizeof shown && shown != 0 && le64toh(shown) == *current_pass) {
        clear(fd, accepted[fd]);
        accepted[fd] = 0;
        return true;
    }
    if (count > 0)
        errno = ECANCELED;
    return false;
}

ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    if (is_noted(accepted, fd) && !shows_pass(fd, flags))
        return -1;
    return ending_receive(fd, buf, n, flags);
}
