/* The supervisor's side of the shared memory. */
#include "daemon/clients/shared_memory.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/core/traffic/handover.h"
#include "daemon/log.h"

/* Returns the mapping, or NULL. The size is sealed, so that no client can shrink it under others.
 */
static void *make_shared(const char *name, size_t size, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || ftruncate(*fd, (off_t)size) != 0 ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

int shared_memory_open(struct shared_memory *shared, unsigned retain_mib, uint64_t failure_ms,
                       const struct shared_memory_hooks *hooks, struct error *error)
{
    *shared = (struct shared_memory){ .hooks = *hooks, .failure_ms = failure_ms };
    struct engine_inheritance *engine = &shared->engine;
    struct store_geometry geometry = {
        /* Beyond what is retained, a spool holds what is still on its way round. */
        .spool_bytes = retain_mib * MIB + 2 * ORDER_WINDOW_BYTES,
        .lane_bytes = roundup(RECORD_SPAN_MAX, 4 * KIB),
        .lane_hot_bytes = 2 * ORDER_WINDOW_BYTES,
        .entry_bytes = 128 * KIB,
        .slot_count = STORE_SLOTS_MAX,
        .alignment = STORE_ALIGNMENT,
    };
    void *store = make_shared("ringd-store", store_slot_offset(&geometry, geometry.slot_count),
                              &engine->store_fd);
    engine->shared = make_shared("ringd-ledger", sizeof *engine->shared + ledger_size(MEMBERS_MAX),
                                 &engine->shared_fd);
    engine->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!store || !engine->shared || engine->doorbell < 0)
        return error_set(error,
                         "cannot make the shared memory: %s; lift any \"ulimit -v\" or \"-f\"",
                         strerror(errno));

    store_format(store, &geometry);
    store_attach(&shared->memory.store, store);
    shared->memory.ledger = (struct ledger *)(void *)engine->shared->ledger;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&engine->shared->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    engine->shared->beat_ms = engine_beat_ms(failure_ms);
    for (unsigned i = 0; i < STORE_SLOTS_MAX; i++)
        shared->slots[i].bell = -1;
    return 0;
}

struct memory *shared_memory_lock(struct shared_memory *shared)
{
    pthread_mutex_t *lock = &shared->engine.shared->lock;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)shared->failure_ms * 1000000 / 2;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    int result = pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &deadline);
    if (result == ETIMEDOUT) {
        shared->hooks.engine_stuck(shared->hooks.context);
        result = pthread_mutex_lock(lock);
    }
    if (result == EOWNERDEAD) {
        /* The engine died inside a step. Its view is over, and its successor must not resume it. */
        pthread_mutex_consistent(lock);
        ledger_freeze(&shared->memory);
    }
    return &shared->memory;
}

static void ring_bell(void *context, unsigned slot)
{
    const struct shared_memory *shared = context;
    if (shared->slots[slot].bell >= 0)
        eventfd_write(shared->slots[slot].bell, 1);
}

void shared_memory_unlock(struct shared_memory *shared)
{
    ledger_wake_clients(&shared->memory, ring_bell, shared);
    pthread_mutex_unlock(&shared->engine.shared->lock);
}

void shared_memory_wake_engine(struct shared_memory *shared)
{
    eventfd_write(shared->engine.doorbell, 1);
}

/* The lock is held. */
static void free_orphans(struct shared_memory *shared)
{
    struct memory *memory = &shared->memory;
    if (!memory->store.header->accepting)
        handover_sweep(memory);
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        if (shared->slots[i].orphaned && lane_settled(memory, i)) {
            shared->slots[i].orphaned = false;
            ledger_detach(memory, i);
            madvise(store_slot(&memory->store, i), memory->store.slot_bytes, MADV_REMOVE);
        }
    }
}

int shared_memory_attach(struct shared_memory *shared, bool own)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return -1;
    struct memory *memory = shared_memory_lock(shared);
    free_orphans(shared);
    int slot = ledger_attach(memory);
    shared_memory_unlock(shared);
    if (slot < 0) {
        close(bell);
        return -1;
    }
    shared->slots[slot] = (struct slot_use){ .bell = bell, .own = own };
    shared->hooks.bell_changed(shared->hooks.context, (unsigned)slot, bell);
    return slot;
}

void shared_memory_detach(struct shared_memory *shared, unsigned slot)
{
    close(shared->slots[slot].bell);
    shared->slots[slot] = (struct slot_use){ .bell = -1, .orphaned = true };
    shared->hooks.bell_changed(shared->hooks.context, slot, -1);
    struct memory *memory = shared_memory_lock(shared);
    memory->ledger->clients[slot].awaited = false;
    memory->ledger->clients[slot].interest = 0;
    free_orphans(shared);
    shared_memory_unlock(shared);
    shared_memory_wake_engine(shared); /* it may have died between posting and ringing */
}

/* A subscriber that has stopped is waited for no longer. It is not told here: if it resumes before
 * its place is overwritten it has lost nothing, and otherwise its next read is an overrun. */
static void judge_subscriber(struct shared_memory *shared, unsigned slot, uint64_t elapsed_ms,
                             uint64_t timeout_ms)
{
    struct memory *memory = &shared->memory;
    struct slot_use *use = &shared->slots[slot];
    struct ledger_client *client = &memory->ledger->clients[slot];
    const struct slot *cursors = store_slot(&memory->store, slot);
    uint64_t read_sum =
        cursors->read[SPOOL_BROADCAST] + cursors->read[SPOOL_INBOX] + cursors->messages_read;
    uint64_t backlog = ledger_backlog(memory, slot);
    uint64_t spool_bytes = memory->store.geometry.spool_bytes;
    if (read_sum != use->read_sum || backlog == 0) {
        use->read_sum = read_sum;
        use->stuck_ms = 0;
        client->awaited |= backlog < spool_bytes / 2;
    } else if (backlog > ledger_lazy_bytes(memory)) {
        use->stuck_ms += elapsed_ms;
    }
    if (client->awaited && use->stuck_ms >= timeout_ms) {
        client->awaited = false;
        log_sparingly(LOG_NOTICE,
                      "a subscriber has stopped reading, and the ring goes on without it");
    }
}

void shared_memory_tick(struct shared_memory *shared, uint64_t elapsed_ms, uint64_t timeout_ms)
{
    struct memory *memory = shared_memory_lock(shared);
    free_orphans(shared);
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        if (memory->ledger->clients[i].interest != 0 && !shared->slots[i].own)
            judge_subscriber(shared, i, elapsed_ms, timeout_ms);
    }
    shared_memory_unlock(shared);
}

json_t *shared_memory_traffic_json(struct shared_memory *shared)
{
    struct ledger_counters counters = shared_memory_lock(shared)->ledger->counters;
    shared_memory_unlock(shared);
    json_t *traffic = json_object();
    for (unsigned id = 0; id < SPOOL_COUNT; id++)
        json_object_set_new(traffic, id == SPOOL_BROADCAST ? "A" : "B",
                            json_pack("{s:I, s:I, s:I}", "sent", counters.sent[id], "delivered",
                                      counters.delivered[id], "delivered_bytes",
                                      counters.delivered_bytes[id]));
    return traffic;
}
