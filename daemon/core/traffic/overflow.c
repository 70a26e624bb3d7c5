/* Keeping slow subscribers out of the way. A client can write anywhere in its slot, so no offset
 * from there is trusted to be an entry's. */
#include "daemon/core/traffic/overflow.h"

enum {
    STRIDES = 64,       /* in a spool. A subscriber is moved one further than it must be */
    STRIDES_A_CALL = 4, /* of work, so that the ledger's lock is soon free again */
};

/* The moving of one subscriber. */
struct move {
    struct memory *memory;
    struct ledger_client *client;
    struct spool overflow;
    uint64_t cursor[SPOOL_COUNT];
    uint64_t end; /* of the overflow */
    uint64_t unread;
    uint64_t others_unread;
    uint64_t work_bytes; /* of the whole call */
};

uint64_t overflow_unread(const struct memory *memory, unsigned slot)
{
    if (!memory->ledger->clients[slot].overflowing)
        return 0;
    uint64_t unread = memory->slots[slot]->overflow.visible - memory->slots[slot]->overflow_read;
    return MIN(unread, memory->store.geometry.overflow_bytes);
}

bool overflow_is_overrun(const struct memory *memory, unsigned slot)
{
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        if (ledger_needed(memory, slot, id) < memory->store.spools[id].marks->tail)
            return true;
    }
    return false;
}

static bool is_wanted(struct filter filter, const struct spool *spool, uint64_t offset,
                      const struct record *record)
{
    char channel[UINT8_MAX];
    if ((record->channel_mask & filter.mask) == 0)
        return false;
    spool_read(spool, offset + sizeof *record, channel, record->channel_size);
    return channel_hash(channel, record->channel_size) == filter.hash;
}

/* Copy the subscriber's own records from the body of a batch to `to`. Returns their size. */
static uint32_t sift(const struct move *move, const struct spool *spool, uint64_t offset,
                     uint64_t end, uint64_t to)
{
    uint32_t size = 0;
    uint16_t skipped = 0;
    for (struct record record; end - offset >= sizeof record; offset += record_span(&record)) {
        spool_read(spool, offset, &record, sizeof record);
        uint64_t span = record_span(&record);
        if (span > end - offset)
            break;
        if (!is_wanted(move->client->filter, spool, offset, &record)) {
            skipped += record_is_users(&record);
            continue;
        }
        record.skipped = skipped;
        skipped = 0;
        spool_put(&move->overflow, to + size, &record, sizeof record);
        spool_copy(&move->overflow, to + size + sizeof record, spool, offset + sizeof record,
                   span - sizeof record);
        size += (uint32_t)span;
    }
    return size;
}

static void copy_entry(struct move *move, enum spool_id id, struct entry entry)
{
    const struct spool *spool = &move->memory->store.spools[id];
    struct moved_entry moved = {
        .offset = move->cursor[id],
        .span = (uint32_t)entry_span(&entry),
        .spool = (uint16_t)id,
        .sifted = entry.kind == ENTRY_BATCH && move->client->filter.hash != 0,
    };
    uint64_t body = moved.offset + sizeof entry;
    uint64_t to = move->end + sizeof moved + sizeof entry;
    move->work_bytes += entry.size;
    if (moved.sifted)
        entry.size = sift(move, spool, body, body + entry.size, to);
    else
        spool_copy(&move->overflow, to, spool, body, entry.size);
    if (moved.sifted && entry.size == 0)
        return;
    spool_put(&move->overflow, move->end, &moved, sizeof moved);
    spool_put(&move->overflow, move->end + sizeof moved, &entry, sizeof entry);
    move->end = to + entry.size;
    move->unread += sizeof moved + entry_span(&entry);
}

/* A full overflow is waited for only if that will end: if its channel is being held, so that only
 * what was under way still comes. */
static bool has_room(struct move *move, const struct entry *entry)
{
    const struct store_geometry *geometry = &move->memory->store.geometry;
    uint64_t unread = move->unread + sizeof(struct moved_entry) + entry_span(entry);
    bool full = unread > geometry->overflow_bytes;
    bool over_budget = unread > geometry->hold_bytes &&
                       unread + move->others_unread > OVERFLOW_BUDGET * geometry->overflow_bytes;
    if (!move->client->essential &&
        (over_budget || (full && !overflow_may_hold(move->client->filter))))
        move->client->awaited = false;
    return !full && move->client->awaited;
}

/* Pass the next entry of either spool. Returns false if that cannot be done now. */
static bool move_entry(struct move *move)
{
    const struct store *store = &move->memory->store;
    enum spool_id id = store_next_spool(store, move->cursor);
    struct entry entry = spool_entry(&store->spools[id], move->cursor[id]);
    if (entry.size > store->geometry.entry_bytes ||
        move->cursor[id] + entry_span(&entry) > store->spools[id].marks->visible) {
        move->client->awaited = false;
        return false;
    }
    if (filter_admits(move->client->filter, &entry)) {
        if (!has_room(move, &entry))
            return false;
        copy_entry(move, id, entry);
    }
    move->cursor[id] += entry_span(&entry);
    move->work_bytes += sizeof entry;
    return true;
}

static uint64_t unread_of_others(const struct memory *memory, unsigned slot)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < memory->ledger->client_limit; i++)
        sum += i != slot && memory->ledger->clients[i].awaited ? overflow_unread(memory, i) : 0;
    return sum;
}

/* Move a subscriber past `floor` of a spool, as far as the work that is left allows. */
static void move_subscriber(struct memory *memory, unsigned slot, enum spool_id id, uint64_t floor,
                            uint64_t *work_bytes)
{
    uint64_t stride = memory->store.geometry.spool_bytes / STRIDES;
    if (*work_bytes >= STRIDES_A_CALL * stride)
        return;
    struct slot *shared = memory->slots[slot];
    struct move move = {
        .memory = memory,
        .client = &memory->ledger->clients[slot],
        .overflow = store_overflow(&memory->store, shared),
        .cursor = { ledger_needed(memory, slot, 0), ledger_needed(memory, slot, 1) },
        .end = shared->overflow.visible,
        .unread = overflow_unread(memory, slot),
        .others_unread = unread_of_others(memory, slot),
        .work_bytes = *work_bytes,
    };
    if (overflow_is_overrun(memory, slot)) {
        move.client->awaited = false;
        return;
    }
    uint64_t visible = memory->store.spools[id].marks->visible;
    while (move.cursor[id] < MIN(floor + stride, visible) &&
           move.work_bytes < STRIDES_A_CALL * stride && move_entry(&move))
        continue;
    *work_bytes = move.work_bytes;

    /* In this order. If the engine dies in between, entries are moved twice and read once. */
    memory->ledger->overflowing = move.client->overflowing = true;
    shared->overflow.visible = move.end;
    for (unsigned i = 0; i < SPOOL_COUNT; i++)
        shared->moved[i] = move.cursor[i];
}

bool overflow_clear(struct memory *memory, enum spool_id id, uint64_t floor)
{
    struct ledger *ledger = memory->ledger;
    uint64_t lowest = memory->store.spools[id].marks->visible;
    uint64_t work_bytes = 0;
    for (unsigned i = 0; i < ledger->client_limit; i++) {
        if (ledger->clients[i].awaited && ledger->level >= LEDGER_LEVEL_HOLDS &&
            ledger_needed(memory, i, id) < floor)
            move_subscriber(memory, i, id, floor, &work_bytes);
        if (ledger->clients[i].awaited) {
            uint64_t needed = ledger_needed(memory, i, id);
            lowest = MIN(lowest, needed);
        }
    }
    ledger->floor[id] = lowest;
    return lowest >= floor;
}
