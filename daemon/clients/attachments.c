/* Giving clients their slots. */
#include "daemon/clients/attachments.h"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/core/traffic/handover.h"
#include "daemon/core/traffic/lane.h"
#include "daemon/shortage.h"
#include "lib/base/alloc.h"
#include "lib/base/passing.h"
#include "lib/base/text.h"

enum {
    DESCRIPTORS_FOR_EACH_USER = 8, /* it takes three, and the rest of the daemon needs some */
};

static void pass_slots(struct attachments *attachments)
{
    struct shared_memory *shared = attachments->shared;
    const struct ledger *ledger = shared->memory.ledger;
    bool passed = false;
    int failure = 0; /* all but a full socket is tried again at the next tick */
    for (unsigned i = 0; failure == 0 && i < ledger->client_limit; i++) {
        struct slot_use *use = &attachments->uses[i];
        if (!use->unpassed)
            continue;
        struct engine_slot slot = { i, ledger->clients[i].serial };
        int fds[] = { use->memory_fd, shared->bells[i] };
        use->unpassed = passing_send(shared->slots_fd, &slot, sizeof slot, fds, COUNT_OF(fds)) < 0;
        failure = use->unpassed ? errno : 0;
        passed |= !use->unpassed;
    }
    sd_event_source_set_enabled(attachments->engine_room,
                                failure == EAGAIN ? SD_EVENT_ON : SD_EVENT_OFF);
    if (passed)
        shared_memory_wake_engine(shared);
}

static int on_engine_room(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)fd;
    (void)ready;
    pass_slots(context);
    return 0;
}

void attachments_open(struct attachments *attachments, sd_event *loop, struct shared_memory *shared)
{
    attachments->shared = shared;
    sd_event_add_io(loop, &attachments->engine_room, shared->slots_fd, EPOLLOUT, on_engine_room,
                    attachments);
    sd_event_source_set_enabled(must(attachments->engine_room), SD_EVENT_OFF);
}

void attachments_close(struct attachments *attachments)
{
    attachments->engine_room = sd_event_source_disable_unref(attachments->engine_room);
}

void attachments_pass_all(struct attachments *attachments)
{
    const struct ledger *ledger = attachments->shared->memory.ledger;
    for (unsigned i = 0; i < ledger->client_limit; i++)
        attachments->uses[i].unpassed = ledger->clients[i].attached;
    pass_slots(attachments);
}

/* The lock is held. A dropped client may keep the memory, which nobody else looks at again. */
static void free_slot(struct attachments *attachments, unsigned slot)
{
    struct shared_memory *shared = attachments->shared;
    struct memory *memory = &shared->memory;
    struct slot_use *use = &attachments->uses[slot];
    munmap(memory->slots[slot], store_slot_size(&memory->store.geometry));
    ledger_detach(memory, slot);
    close(use->memory_fd);
    close(shared->bells[slot]);
    attachments->user_count -= use->kind == ATTACHMENT_USER;
    *use = (struct slot_use){ 0 };
}

/* The lock is held. */
static void free_orphans(struct attachments *attachments)
{
    struct memory *memory = &attachments->shared->memory;
    if (!memory->store.header->accepting)
        handover_sweep(memory);
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        if (attachments->uses[i].orphaned && lane_settled(memory, i))
            free_slot(attachments, i);
    }
}

/* The lock is held. Give up what the oldest orphan that waits for a slow subscriber has yet to
 * send, if that makes room for a client of this kind. Returns whether it did. */
static bool free_held_orphan(struct attachments *attachments, enum attachment_kind kind)
{
    struct memory *memory = &attachments->shared->memory;
    const struct ledger_client *clients = memory->ledger->clients;
    bool users_only = kind == ATTACHMENT_USER && ledger_vacancy(memory, false) >= 0;
    int oldest = -1;
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        const struct slot_use *use = &attachments->uses[i];
        if (use->orphaned && (use->kind == ATTACHMENT_USER || !users_only) &&
            (oldest < 0 || clients[i].serial < clients[oldest].serial) &&
            lane_peek(memory, i, &(struct lane_cursor){ 0 }) == LANE_HELD)
            oldest = (int)i;
    }
    if (oldest >= 0)
        free_slot(attachments, (unsigned)oldest);
    return oldest >= 0;
}

static int find_slot(const struct attachments *attachments, enum attachment_kind kind,
                     struct error *error)
{
    const struct memory *memory = &attachments->shared->memory;
    bool user = kind == ATTACHMENT_USER;
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    getrlimit(RLIMIT_NOFILE, &limit);
    unsigned count = attachments->user_count;
    if (user && count >= ATTACHMENTS_OF_USERS_MAX)
        return error_set(
            error, "%u clients send or receive on this node, which is the most; close some", count);
    if (user && count >= limit.rlim_cur / DESCRIPTORS_FOR_EACH_USER)
        return error_set(error,
                         "%u clients send or receive on this node, which is the most with %ju "
                         "descriptors; close some, or raise ringd's \"ulimit -Hn\"",
                         count, (uintmax_t)limit.rlim_cur);
    int slot = ledger_vacancy(memory, !user);
    if (slot >= 0)
        return slot;
    if (memory->ledger->level >= LEDGER_LEVEL_HOLDS)
        return error_set(
            error,
            "%d clients and jobs send or receive on this node, which is the most; close some",
            STORE_SLOTS_MAX - 1);
    return error_set(
        error,
        "%d clients send or receive on this node, which is the most while the ring has "
        "an older ringd; close some, or upgrade every node",
        LEDGER_OLD_SLOTS - 1 - (user ? LEDGER_OLD_SLOTS_KEPT : 0));
}

/* The lock is held. */
static int furnish(struct attachments *attachments, unsigned slot, enum attachment_kind kind,
                   struct error *error)
{
    struct shared_memory *shared = attachments->shared;
    struct memory *memory = &shared->memory;
    struct slot_use use = { .kind = kind, .unpassed = true };
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct slot *mapping =
        bell < 0 ? NULL
                 : shared_memory_make("ringd-store-slot", store_slot_size(&memory->store.geometry),
                                      &use.memory_fd);
    if (!mapping) {
        error_set(error, "ringd cannot make a client's memory: %s", shortage_explain(errno));
        close(bell);
        return -1;
    }
    ledger_attach(memory, slot, mapping);
    memory->ledger->clients[slot].essential = kind == ATTACHMENT_OWN;
    shared->bells[slot] = bell;
    attachments->uses[slot] = use;
    attachments->user_count += kind == ATTACHMENT_USER;
    pass_slots(attachments); /* at once, for the engine stands still until it has this one */
    return (int)slot;
}

int attachments_add(struct attachments *attachments, enum attachment_kind kind, struct error *error)
{
    shared_memory_lock(attachments->shared);
    free_orphans(attachments);
    int slot = find_slot(attachments, kind, error);
    while (slot < 0 && free_held_orphan(attachments, kind))
        slot = find_slot(attachments, kind, error);
    if (slot >= 0)
        slot = furnish(attachments, (unsigned)slot, kind, error);
    shared_memory_unlock(attachments->shared);
    return slot;
}

uint64_t attachments_subscribe(struct attachments *attachments, unsigned slot, pid_t pid,
                               uint32_t interest, const char *channel, bool replay)
{
    struct subscriber *subscriber = &attachments->uses[slot].subscriber;
    *subscriber = (struct subscriber){ .pid = pid };
    text_copy(subscriber->channel, sizeof subscriber->channel, channel);
    struct memory *memory = shared_memory_lock(attachments->shared);
    uint64_t live_from = ledger_subscribe(memory, slot, filter_make(interest, channel), replay);
    if (memory->ledger->clients[slot].broken)
        ledger_await(memory, slot, false);
    shared_memory_unlock(attachments->shared);
    return live_from;
}

void attachments_drop(struct attachments *attachments, unsigned slot)
{
    struct shared_memory *shared = attachments->shared;
    attachments->uses[slot].orphaned = true;
    attachments->uses[slot].subscriber.slow = false;
    struct memory *memory = shared_memory_lock(shared);
    memory->slots[slot]->dropped = 1;
    eventfd_write(shared->bells[slot], 1);
    ledger_await(memory, slot, false);
    memory->ledger->clients[slot].filter.mask = 0;
    subscriber_discard(memory, slot);
    free_orphans(attachments);
    shared_memory_unlock(shared);
    shared_memory_wake_engine(shared); /* it may have died between posting and ringing */
}

void attachments_tick(struct attachments *attachments, uint64_t elapsed_ms, uint64_t timeout_ms)
{
    struct memory *memory = shared_memory_lock(attachments->shared);
    free_orphans(attachments);
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        if (memory->ledger->clients[i].filter.mask != 0)
            subscriber_tick(&attachments->uses[i].subscriber, memory, i, elapsed_ms, timeout_ms);
    }
    shared_memory_unlock(attachments->shared);
    pass_slots(attachments);
}

void attachments_warn(const struct attachments *attachments, json_t *warnings)
{
    for (unsigned i = 0; i < attachments->shared->memory.ledger->client_limit; i++)
        subscriber_warn(&attachments->uses[i].subscriber, warnings);
}
