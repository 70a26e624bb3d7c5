/* Watching subscribers: giving up those that have stopped, and naming those that are slow. */
#ifndef DAEMON_CLIENTS_SUBSCRIBERS_H
#define DAEMON_CLIENTS_SUBSCRIBERS_H

#include <jansson.h>
#include <sys/types.h>

#include "daemon/core/traffic/ledger.h"

/* Zero it, and set `pid` and `channel`. */
struct subscriber {
    pid_t pid;
    char channel[RING_CHANNEL_MAX + 1]; /* empty for all of the users' */
    uint64_t read_sum;                  /* of its cursors, when they were last seen to move */
    uint64_t stuck_ms;
    uint64_t slow_ms; /* rises while senders wait for it, and falls while they do not */
    bool slow;
    uint64_t freed; /* how far it had read its overflow when that was last freed */
};

/* Stop waiting for it if it has not read for `timeout_ms`, and free what it has read of its
 * overflow. The ledger's lock is held. */
void subscriber_tick(struct subscriber *subscriber, struct memory *memory, unsigned slot,
                     uint64_t elapsed_ms, uint64_t timeout_ms);

/* Free its whole overflow, which it will not read. The lock is held. */
void subscriber_discard(struct memory *memory, unsigned slot);

/* Add a warning if senders have been waiting for it. */
void subscriber_warn(const struct subscriber *subscriber, json_t *warnings);

#endif
