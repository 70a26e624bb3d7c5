/* The supervisor's side of the shared memory: making it, locking it, and giving out its slots. */
#ifndef DAEMON_CLIENTS_SHARED_MEMORY_H
#define DAEMON_CLIENTS_SHARED_MEMORY_H

#include <jansson.h>

#include "daemon/engine/contract.h"
#include "lib/base/error.h"

struct slot_use {
    int bell;          /* an eventfd, or -1 */
    bool own;          /* the supervisor's, which is always waited for */
    bool orphaned;     /* its client has gone, but what it posted is still being sent */
    uint64_t read_sum; /* of its cursors, when they were last seen to move */
    uint64_t stuck_ms;
};

struct shared_memory_hooks {
    void *context;
    void (*engine_stuck)(void *context); /* it holds the lock, and must die */
    void (*bell_changed)(void *context, unsigned slot, int bell);
};

struct shared_memory {
    struct shared_memory_hooks hooks;
    struct engine_inheritance engine;
    struct memory memory;
    uint64_t failure_ms;
    struct slot_use slots[STORE_SLOTS_MAX];
};

int shared_memory_open(struct shared_memory *shared, unsigned retain_mib, uint64_t failure_ms,
                       const struct shared_memory_hooks *hooks, struct error *error);

/* Take the ledger's lock. An engine that will not give it up is killed, so this always succeeds.
 * Unlocking wakes the clients that have had news meanwhile. */
struct memory *shared_memory_lock(struct shared_memory *shared);
void shared_memory_unlock(struct shared_memory *shared);

void shared_memory_wake_engine(struct shared_memory *shared);

/* Give out a slot with a new bell. Returns it, or -1 if there is none. */
int shared_memory_attach(struct shared_memory *shared, bool own);

/* Its client has gone. The slot is free again once its messages have their outcomes. */
void shared_memory_detach(struct shared_memory *shared, unsigned slot);

/* Free orphaned slots, and stop waiting for subscribers that have not read for `timeout_ms`. */
void shared_memory_tick(struct shared_memory *shared, uint64_t elapsed_ms, uint64_t timeout_ms);

/* The counts of messages, as "traffic" in the status. */
json_t *shared_memory_traffic_json(struct shared_memory *shared);

#endif
