/* The supervisor's side of the shared memory: making it and locking it. */
#ifndef DAEMON_CLIENTS_SHARED_MEMORY_H
#define DAEMON_CLIENTS_SHARED_MEMORY_H

#include <jansson.h>

#include "daemon/engine/contract.h"
#include "lib/base/error.h"

struct shared_memory_hooks {
    void *context;
    void (*engine_stuck)(void *context); /* it holds the lock, and must die */
};

struct shared_memory {
    struct shared_memory_hooks hooks;
    struct engine_inheritance engine;
    struct memory memory;
    uint64_t failure_ms;
    int store_reading_fd;       /* for clients, who cannot map it for writing */
    int slots_fd;               /* the other end of the engine's */
    int bells[STORE_SLOTS_MAX]; /* an eventfd for each attached slot */
};

/* Map a new piece of memory, whose size is sealed. Returns NULL, with errno set and no descriptor,
 * if that fails. */
void *shared_memory_make(const char *name, size_t size, int *fd);

int shared_memory_open(struct shared_memory *shared, unsigned retain_mib, uint64_t failure_ms,
                       const struct shared_memory_hooks *hooks, struct error *error);

/* Take the ledger's lock. An engine that will not give it up is killed, so this always succeeds.
 * Unlocking wakes the clients that have had news meanwhile. */
struct memory *shared_memory_lock(struct shared_memory *shared);
void shared_memory_unlock(struct shared_memory *shared);

void shared_memory_wake_engine(struct shared_memory *shared);

/* The counts of messages, as "traffic" in the status. */
json_t *shared_memory_traffic_json(struct shared_memory *shared);

#endif
