/* The supervisor's side of the shared memory. */
#include "daemon/clients/shared_memory.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/core/traffic/handover.h"

void *shared_memory_make(const char *name, size_t size, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0)
        return NULL;
    void *memory = MAP_FAILED;
    if (ftruncate(*fd, (off_t)size) == 0 &&
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory == MAP_FAILED) {
        close(*fd);
        return NULL;
    }
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

/* The mode keeps a client from opening it again for writing, in the same way. */
static int reopen_for_reading(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return fchmod(fd, S_IRUSR) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static struct store_geometry geometry_for(unsigned retain_mib)
{
    /* Beyond what is retained, a spool holds what is still on its way round. */
    uint64_t spool_bytes = retain_mib * MIB + ORDER_WINDOW_BYTES + MIB;
    return (struct store_geometry){
        .spool_bytes = spool_bytes,
        .lane_bytes = roundup(RECORD_SPAN_MAX, 4 * KIB),
        .lane_hot_bytes = ORDER_WINDOW_BYTES,
        .entry_bytes = 128 * KIB,
        /* All that both spools hold may be one subscriber's, and more comes until a hold
         * is heard. */
        .overflow_bytes = SPOOL_COUNT * spool_bytes + 64 * MIB,
        .hold_bytes = MIB,
        .slot_count = STORE_SLOTS_MAX,
        .alignment = STORE_ALIGNMENT,
    };
}

int shared_memory_open(struct shared_memory *shared, unsigned retain_mib, uint64_t failure_ms,
                       const struct shared_memory_hooks *hooks, struct error *error)
{
    *shared = (struct shared_memory){ .hooks = *hooks, .failure_ms = failure_ms };
    struct engine_inheritance *engine = &shared->engine;
    struct store_geometry geometry = geometry_for(retain_mib);
    void *store = shared_memory_make("ringd-store", store_size(&geometry), &engine->store_fd);
    engine->shared = shared_memory_make(
        "ringd-ledger", sizeof *engine->shared + ledger_size(&geometry, MEMBERS_MAX),
        &engine->shared_fd);
    engine->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int pair[2];
    if (!store || !engine->shared || engine->doorbell < 0 ||
        (shared->store_reading_fd = reopen_for_reading(engine->store_fd)) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return error_set(error,
                         "cannot make the shared memory: %s; lift any \"ulimit -v\" or \"-f\"",
                         strerror(errno));

    shared->slots_fd = pair[0];
    engine->slots_fd = pair[1];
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
    eventfd_write(shared->bells[slot], 1);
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
