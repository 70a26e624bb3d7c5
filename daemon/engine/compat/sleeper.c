/* Sleeping on libfabric's epoll descriptors. */
#include "daemon/engine/compat/sleeper.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "daemon/engine/compat/descriptors.h"
#include "lib/base/util.h"

static bool watch(int sleeper_fd, int fd)
{
    struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.fd = fd };
    return epoll_ctl(sleeper_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static bool watch_if_epoll(int fd, const char *target, void *context)
{
    int sleeper_fd = *(int *)context;
    return fd != sleeper_fd && strcmp(target, "anon_inode:[eventpoll]") == 0 &&
           watch(sleeper_fd, fd);
}

int sleeper_open(int doorbell_fd)
{
    int sleeper_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sleeper_fd < 0)
        return -1;
    if (watch(sleeper_fd, doorbell_fd) && descriptors_visit(watch_if_epoll, &sleeper_fd) > 0)
        return sleeper_fd;
    close(sleeper_fd);
    return -1;
}

void sleeper_wait(int sleeper_fd, int timeout_ms)
{
    struct epoll_event events[4];
    epoll_wait(sleeper_fd, events, COUNT_OF(events), timeout_ms);
}
