/* Following one job's entries in the registry, through outages and restarts of the daemon. */
#ifndef CTL_JOB_FOLLOWER_H
#define CTL_JOB_FOLLOWER_H

#include "ctl/job/record.h"

enum {
    FOLLOWER_RETRY_MS = 100, /* between looks for a daemon that has gone */
};

struct follower {
    struct ring_client *client;
    uint64_t job;
    json_t *record; /* the latest that is known */
    json_t *entries;
    uint64_t revision;

    unsigned connections; /* counts the new ones, each under the same descriptor */
    bool has_daemon;
    bool knows_sockets;   /* it has seen the daemon's directory of those */
    const char *hopeless; /* why no more can be learnt here, or NULL */
};

/* Borrows the client. */
void follower_open(struct follower *follower, struct ring_client *client, json_t *record);
void follower_close(struct follower *follower);

/* Returns whether there is news within the time. If not, and there is a daemon, the client's socket
 * becomes readable when there is, unless it is used for another request meanwhile. */
bool follower_wait(struct follower *follower, int timeout_ms);

/* Wait until the job has ended. Returns 0, RING_ETIMEOUT, or -1 after reporting why not. */
int follower_await_end(struct follower *follower, int timeout_ms);

#endif
