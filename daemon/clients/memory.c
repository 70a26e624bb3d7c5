/* The supervisor's side of the shared memory. */
#include "daemon/clients/memory.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/core/traffic/handover.h"
#include "daemon/supervisor/node.h"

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

int memory_open(struct node *node, struct error *error)
{
    struct slots *memory = &node->memory;
    struct store_geometry geometry = {
        /* Beyond what is retained, a spool holds what is still on its way round. */
        .spool_bytes = node->config.retain_mib * MIB + 2 * ORDER_WINDOW_BYTES,
        .lane_bytes = roundup(RECORD_SPAN_MAX, 4 * KIB),
        .lane_hot_bytes = 2 * ORDER_WINDOW_BYTES,
        .entry_bytes = 128 * KIB,
        .slot_count = STORE_SLOTS_MAX,
        .alignment = STORE_ALIGNMENT,
    };
    void *store = make_shared("ringd-store", store_slot_offset(&geometry, geometry.slot_count),
                              &memory->store_fd);
    struct engine_shared *board =
        make_shared("ringd-board", sizeof *board + ledger_size(MEMBERS_MAX), &memory->board_fd);
    memory->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!store || !board || memory->doorbell < 0)
        return error_set(error,
                         "cannot make the shared memory: %s; lift any \"ulimit -v\" or \"-f\"",
                         strerror(errno));

    store_format(store, &geometry);
    store_attach(&memory->books.store, store);
    memory->books.ledger = (struct ledger *)(void *)board->ledger;
    memory->board = board;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&board->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    /* Links are given up after two failure timeouts, so they can beat more slowly. */
    board->beat_ms = node->config.failure_timeout_ms * 3 / 5;
    for (unsigned i = 0; i < STORE_SLOTS_MAX; i++)
        memory->slots[i].bell = -1;
    return 0;
}

struct memory *memory_lock(struct node *node)
{
    pthread_mutex_t *lock = &node->memory.board->lock;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)node->config.failure_timeout_ms * 1000000 / 2;
    deadline.tv_sec += nanoseconds / 1000000000;
    deadline.tv_nsec = nanoseconds % 1000000000;
    int result = pthread_mutex_clocklock(lock, CLOCK_MONOTONIC, &deadline);
    if (result == ETIMEDOUT) {
        engine_kill(node, "it is stuck");
        result = pthread_mutex_lock(lock);
    }
    if (result == EOWNERDEAD) {
        /* The engine died inside a step. Its view is over, and its successor must not resume it. */
        pthread_mutex_consistent(lock);
        ledger_freeze(&node->memory.books);
    }
    return &node->memory.books;
}

static void ring_bell(void *context, unsigned slot)
{
    const struct slots *memory = context;
    if (memory->slots[slot].bell >= 0)
        eventfd_write(memory->slots[slot].bell, 1);
}

void memory_unlock(struct node *node)
{
    struct slots *memory = &node->memory;
    ledger_wake_clients(&memory->books, ring_bell, memory);
    pthread_mutex_unlock(&memory->board->lock);
}

/* The lock is held. */
static void free_orphans(struct node *node)
{
    struct slots *memory = &node->memory;
    struct memory *books = &memory->books;
    if (!books->store.header->accepting)
        handover_sweep(books);
    for (unsigned i = 0; i < books->ledger->client_limit; i++) {
        if (memory->slots[i].orphaned && lane_settled(books, i)) {
            memory->slots[i].orphaned = false;
            ledger_detach(books, i);
            madvise(store_slot(&books->store, i), books->store.slot_bytes, MADV_REMOVE);
        }
    }
}

int memory_attach(struct node *node)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return -1;
    struct memory *books = memory_lock(node);
    free_orphans(node);
    int slot = ledger_attach(books);
    memory_unlock(node);
    if (slot < 0) {
        close(bell);
        return -1;
    }
    node->memory.slots[slot] = (struct slot_use){ .bell = bell };
    engine_send_bell(node, (unsigned)slot);
    return slot;
}

void memory_detach(struct node *node, unsigned slot)
{
    close(node->memory.slots[slot].bell);
    node->memory.slots[slot] = (struct slot_use){ .bell = -1, .orphaned = true };
    engine_send_bell(node, slot);
    struct memory *books = memory_lock(node);
    books->ledger->clients[slot].awaited = false;
    books->ledger->clients[slot].interest = 0;
    free_orphans(node);
    memory_unlock(node);
    eventfd_write(node->memory.doorbell, 1); /* it may have died between posting and ringing */
}

/* A subscriber that has stopped is waited for no longer. It is not told here: if it resumes before
 * its place is overwritten it has lost nothing, and otherwise its next read is an overrun. */
static void judge_subscriber(struct node *node, unsigned slot, uint64_t elapsed_ms)
{
    struct memory *books = &node->memory.books;
    struct slot_use *use = &node->memory.slots[slot];
    struct ledger_client *client = &books->ledger->clients[slot];
    const struct slot *shared = store_slot(&books->store, slot);
    uint64_t read_sum =
        shared->read[SPOOL_BROADCAST] + shared->read[SPOOL_INBOX] + shared->messages_read;
    uint64_t backlog = ledger_backlog(books, slot);
    uint64_t spool_bytes = books->store.geometry.spool_bytes;
    if (read_sum != use->read_sum || backlog == 0) {
        use->read_sum = read_sum;
        use->stuck_ms = 0;
        client->awaited |= backlog < spool_bytes / 2;
    } else if (backlog > ledger_lazy_bytes(books)) {
        use->stuck_ms += elapsed_ms;
    }
    if (client->awaited && use->stuck_ms >= node->config.subscriber_timeout_ms) {
        client->awaited = false;
        log_sparingly(LOG_NOTICE,
                      "a subscriber has stopped reading, and the ring goes on without it");
    }
}

void memory_tick(struct node *node, uint64_t elapsed_ms)
{
    struct memory *books = memory_lock(node);
    free_orphans(node);
    for (unsigned i = 0; i < books->ledger->client_limit; i++) {
        if (books->ledger->clients[i].interest != 0 && i != node->feed.slot)
            judge_subscriber(node, i, elapsed_ms);
    }
    memory_unlock(node);
}
