/* One turn of a poll() loop. */
#include "jobs/protocol/poller.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "lib/base/clock.h"

struct handler {
    void (*ready)(void *);
    void *context;
};

void poller_add(struct poller *poller, int fd, short events, void (*ready)(void *), void *context)
{
    if (fd < 0)
        return;
    bytes_append(&poller->fds, &(struct pollfd){ fd, events, 0 }, sizeof(struct pollfd));
    bytes_append(&poller->handlers, &(struct handler){ ready, context }, sizeof(struct handler));
}

void poller_turn(struct poller *poller, uint64_t deadline_ms)
{
    struct pollfd *fds = (void *)poller->fds.data;
    const struct handler *handlers = (void *)poller->handlers.data;
    size_t count = poller->fds.size / sizeof *fds;
    if (poll(fds, count, clock_left_ms(deadline_ms)) > 0) {
        for (size_t i = 0; i < count; i++) {
            if (fds[i].revents != 0 && handlers[i].ready != NULL)
                handlers[i].ready(handlers[i].context);
        }
    }
    poller->fds.size = 0;
    poller->handlers.size = 0;
}

void poller_clear(struct poller *poller)
{
    bytes_clear(&poller->fds);
    bytes_clear(&poller->handlers);
}

int poller_open_signals(const int *signals)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *signals != 0; signals++)
        sigaddset(&set, *signals);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

int poller_take_signal(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}
