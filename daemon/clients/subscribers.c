/* Watching subscribers. */
#include "daemon/clients/subscribers.h"

#include <sys/mman.h>

#include "daemon/core/traffic/overflow.h"
#include "daemon/log.h"
#include "daemon/warnings.h"

enum {
    SLOW_MS = 1000, /* of senders' waiting, before it is reported; and without, before that ends */
};

/* A subscriber that has stopped is waited for no longer. It is not told here: if it resumes before
 * its place is overwritten it has lost nothing, and otherwise its next read is an overrun. */
static void judge_life(struct subscriber *subscriber, struct memory *memory, unsigned slot,
                       uint64_t elapsed_ms, uint64_t timeout_ms)
{
    const struct ledger_client *client = &memory->ledger->clients[slot];
    const struct slot *cursors = memory->slots[slot];
    uint64_t read_sum = cursors->read[SPOOL_BROADCAST] + cursors->read[SPOOL_INBOX] +
                        cursors->overflow_read + cursors->messages_read;
    uint64_t backlog = ledger_backlog(memory, slot);
    if (read_sum != subscriber->read_sum || backlog == 0) {
        subscriber->read_sum = read_sum;
        subscriber->stuck_ms = 0;
        if (!client->awaited && !client->broken && !overflow_is_overrun(memory, slot))
            ledger_await(memory, slot, true);
    } else if (backlog > ledger_lazy_bytes(memory)) {
        subscriber->stuck_ms += elapsed_ms;
    }
    if (client->awaited && subscriber->stuck_ms >= timeout_ms) {
        ledger_await(memory, slot, false);
        log_sparingly(LOG_NOTICE,
                      "a subscriber has stopped reading, and the ring goes on without it (pid %d)",
                      (int)subscriber->pid);
    }
}

static void judge_pace(struct subscriber *subscriber, const struct memory *memory, unsigned slot,
                       uint64_t elapsed_ms)
{
    const struct ledger_client *client = &memory->ledger->clients[slot];
    const struct store_geometry *geometry = &memory->store.geometry;
    /* Without holds, senders wait once it is at the end of a spool, but for a window or so. */
    bool in_the_way = memory->ledger->level >= LEDGER_LEVEL_HOLDS
                          ? client->holding
                          : ledger_backlog(memory, slot) + geometry->lane_hot_bytes / 2 +
                                    2 * LEDGER_RESERVE_BYTES(geometry) >
                                geometry->spool_bytes;
    if (client->awaited && in_the_way)
        subscriber->slow_ms = MIN(subscriber->slow_ms + elapsed_ms, (uint64_t)SLOW_MS);
    else
        subscriber->slow_ms -= MIN(subscriber->slow_ms, elapsed_ms);
    subscriber->slow = subscriber->slow_ms >= (subscriber->slow ? 1 : SLOW_MS);
}

/* Free the whole pages among `size` bytes. */
static void free_pages(unsigned char *bytes, uint64_t size)
{
    uint64_t lead = -(uintptr_t)bytes % STORE_ALIGNMENT;
    if (size >= lead + STORE_ALIGNMENT)
        madvise(bytes + lead, (size - lead) / STORE_ALIGNMENT * STORE_ALIGNMENT, MADV_REMOVE);
}

void subscriber_discard(struct memory *memory, unsigned slot)
{
    struct spool overflow = store_overflow(&memory->store, memory->slots[slot]);
    overflow.marks->tail = UINT64_MAX;
    memory->ledger->clients[slot].overflowing = false;
    free_pages(overflow.bytes, overflow.capacity);
}

static void free_overflow(struct subscriber *subscriber, struct memory *memory, unsigned slot)
{
    struct spool overflow = store_overflow(&memory->store, memory->slots[slot]);
    uint64_t end = overflow.marks->visible;
    if (end == subscriber->freed)
        return;
    if (overflow_is_overrun(memory, slot))
        subscriber_discard(memory, slot);
    uint64_t unread = overflow_unread(memory, slot);
    if (end - unread == subscriber->freed)
        return;
    subscriber->freed = end - unread;
    uint64_t start = end % overflow.capacity;
    uint64_t first = MIN(overflow.capacity - unread, overflow.capacity - start);
    free_pages(overflow.bytes + start, first);
    free_pages(overflow.bytes, overflow.capacity - unread - first);
}

void subscriber_tick(struct subscriber *subscriber, struct memory *memory, unsigned slot,
                     uint64_t elapsed_ms, uint64_t timeout_ms)
{
    if (!memory->ledger->clients[slot].essential) {
        judge_life(subscriber, memory, slot, elapsed_ms, timeout_ms);
        judge_pace(subscriber, memory, slot, elapsed_ms);
    }
    free_overflow(subscriber, memory, slot);
}

void subscriber_warn(const struct subscriber *subscriber, json_t *warnings)
{
    if (!subscriber->slow)
        return;
    bool named = subscriber->channel[0] != '\0';
    json_t *warning = warnings_add(
        warnings, WARNING_SLOW_SUBSCRIBER,
        "process %d reads %s%s slowly, and senders wait for it; make it read faster, or end it",
        (int)subscriber->pid, named ? "the channel " : "every channel", subscriber->channel);
    if (!warning)
        return;
    json_object_set_new(warning, "pid", json_integer(subscriber->pid));
    json_object_set_new(warning, "channel", named ? json_string(subscriber->channel) : json_null());
}
