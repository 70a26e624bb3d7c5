/* What the engine does about MPICH and libfabric from outside their interfaces. */
#include "mpi/fabric.h"

#include <dirent.h>
#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/address.h"

enum {
    STRANGERS_MAX = 128,
    STATE_ESTABLISHED = 1, /* <linux/tcp.h> has the counters, but does not name the states */
    STATE_LISTEN = 10,
};

/* MPICH keeps a file in /dev/shm until MPI_Finalize, which an engine never reaches. An engine
 * shares it with nobody, so this stands in for the C library's call with memory that has no name.
 */
int shm_open(const char *name, int oflag, mode_t mode)
{
    (void)oflag;
    (void)mode;
    return memfd_create(name, MFD_CLOEXEC);
}

/* When a connection ends in the middle of a frame, libfabric fails the receive with the socket's
 * error, and MPICH aborts on any error but ECANCELED, whatever the error handler. So this stands in
 * for libfabric's recv() and gives every ending that name: the frame then arrives cut short, and
 * costs only its link. */
ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    ssize_t count = syscall(SYS_recvfrom, fd, buf, n, flags, NULL, NULL);
    if (count > 0 || n == 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)))
        return count;
    errno = ECANCELED;
    return -1;
}

/* Names a socket for good, while its descriptor's number is reused. 0 if there is none. */
static uint64_t cookie_of(int fd)
{
    uint64_t cookie = 0;
    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof cookie });
    return cookie;
}

/* libfabric accepts without limit, so a crowd could use up the descriptors that links and clients
 * need. This too stands in for the C library's call. It hangs up on a connection that libfabric has
 * not answered by the time that so many more have come. MPICH's lock keeps callers apart. */
int accept(int fd, __SOCKADDR_ARG addr, socklen_t *restrict addr_len)
{
    static struct accepted {
        int fd;
        uint64_t cookie;
    } latest[STRANGERS_MAX];
    static unsigned count;
    int fresh = accept4(fd, addr, addr_len, 0);
    if (fresh < 0)
        return -1;
    struct accepted *oldest = &latest[count++ % STRANGERS_MAX];
    struct tcp_info info;
    if (oldest->cookie != 0 && cookie_of(oldest->fd) == oldest->cookie &&
        getsockopt(oldest->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof info }) == 0 &&
        info.tcpi_data_segs_out == 0)
        shutdown(oldest->fd, SHUT_RDWR);
    *oldest = (struct accepted){ fresh, cookie_of(fresh) };
    return fresh;
}

/* Returns how many calls of `visit` returned true. */
static unsigned each_descriptor(bool (*visit)(int fd, const char *target, void *context),
                                void *context)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return 0;
    unsigned hits = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[64] = "";
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0)
            hits += visit((int)strtol(entry->d_name, NULL, 10), target, context);
    }
    closedir(directory);
    return hits;
}

/* libfabric's epoll descriptor is always readable, because it holds a signal that is never
 * cleared. Watched by edge, it still tells of each new event, which is all that a sleeper needs. */
static bool watch(int fd, const char *target, void *context)
{
    int epoll_fd = *(int *)context;
    struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = fd };
    return fd != epoll_fd && strcmp(target, "anon_inode:[eventpoll]") == 0 &&
           epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

bool fabric_watch(int epoll_fd)
{
    return each_descriptor(watch, &epoll_fd) > 0;
}

static bool tcp_info_of(int fd, const char *target, struct tcp_info *info)
{
    socklen_t size = sizeof *info;
    return strncmp(target, "socket:", 7) == 0 &&
           getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &size) == 0;
}

static bool find_listener(int fd, const char *target, void *context)
{
    struct tcp_info info;
    return tcp_info_of(fd, target, &info) && info.tcpi_state == STATE_LISTEN &&
           address_of_socket(context, fd);
}

bool fabric_address(char *text, size_t size)
{
    struct address address;
    if (each_descriptor(find_listener, &address) == 0)
        return false;
    address_format(&address, text, size);
    return true;
}

/* libfabric sees the end of the stream, and closes the descriptor itself. */
static bool hang_up(int fd, const char *target, void *context)
{
    struct tcp_info info;
    return tcp_info_of(fd, target, &info) && info.tcpi_state == STATE_ESTABLISHED &&
           info.tcpi_last_data_recv >= *(unsigned *)context && shutdown(fd, SHUT_RDWR) == 0;
}

void fabric_hang_up_idle(unsigned idle_ms)
{
    each_descriptor(hang_up, &idle_ms);
}
