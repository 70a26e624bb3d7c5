/* What the engine does about MPICH and libfabric from outside their interfaces. */
#include "daemon/engine/fabric.h"

#include <dirent.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/address.h"

enum {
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
