/* One turn of a poll() loop. What to wait for is stated afresh each turn, which makes
 * back-pressure a plain condition; and unlike epoll, poll() accepts any standard stream. */
#ifndef JOBS_PROTOCOL_POLLER_H
#define JOBS_PROTOCOL_POLLER_H

#include <poll.h>
#include <stdint.h>

#include "lib/base/bytes.h"

/* All zeros is an empty poller. */
struct poller {
    struct bytes fds;
    struct bytes handlers;
};

/* Wait for `events` in the next turn. A negative `fd` is ignored, and a NULL `ready` only ends the
 * wait. A handler must allow for an earlier one having closed its descriptor. */
void poller_add(struct poller *poller, int fd, short events, void (*ready)(void *), void *context);

/* Wait until something is ready or the deadline passes, call the handlers, and forget them. */
void poller_turn(struct poller *poller, uint64_t deadline_ms);

void poller_clear(struct poller *poller);

/* Block the signals of a list that ends in 0. Returns a non-blocking signalfd for them, or -1. */
int poller_open_signals(const int *signals);

/* The next signal that has arrived there, or 0. */
int poller_take_signal(int fd);

#endif
