/* What a node must remember about its traffic when its engine dies. */
#include "daemon/core/traffic/ledger.h"

#include "daemon/core/traffic/lane.h"

int ledger_position(const struct ledger *ledger, int32_t rank)
{
    unsigned low = 0;
    unsigned high = ledger->count;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (ledger->members[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low < ledger->count && ledger->members[low].rank == rank ? (int)low : -1;
}

uint64_t ledger_room(const struct memory *memory, enum spool_id id, uint64_t offset)
{
    const struct ledger *ledger = memory->ledger;
    const struct spool *spool = &memory->store.spools[id];
    uint64_t floor = spool->marks->visible;
    for (unsigned i = 0; i < ledger->client_limit; i++) {
        if (ledger->clients[i].awaited) {
            uint64_t read = store_slot(&memory->store, i)->read[id];
            floor = MIN(floor, read);
        }
    }
    uint64_t limit = floor + spool->capacity - LEDGER_RESERVE_BYTES(&memory->store.geometry);
    return limit > offset ? limit - offset : 0;
}

static void count_delivery(struct memory *memory, enum spool_id id, const struct entry *entry)
{
    memory->fresh_channels |= entry->channel_mask;
    if (entry->channel_mask == CHANNEL_MASK_DAEMON)
        return;
    memory->ledger->counters.delivered[id] += entry->count;
    memory->ledger->counters.delivered_bytes[id] += entry->size;
}

void ledger_deliver(struct memory *memory, uint64_t end)
{
    struct ledger *ledger = memory->ledger;
    struct spool *spool = &memory->store.spools[SPOOL_BROADCAST];
    /* First, so that a sender who sees its confirmation can also see its message. */
    if (end > spool->marks->visible)
        spool->marks->visible = end;
    for (uint64_t offset = ledger->accounted; offset < end;) {
        struct entry entry = spool_entry(spool, offset);
        if (entry.origin == ledger->members[ledger->self].rank)
            lane_confirm(memory, &entry);
        count_delivery(memory, SPOOL_BROADCAST, &entry);
        offset += entry_span(&entry);
        atomic_store_explicit(&ledger->next_seq, entry.seq + entry.user_count,
                              memory_order_release);
        atomic_store_explicit(&ledger->accounted, offset, memory_order_release);
    }
}

uint64_t *ledger_inbox_mark(struct ledger *ledger, unsigned position, unsigned slot)
{
    return &ledger->inbox_marks[ledger->members[position].row].delivered[slot];
}

static void mark_inbox(struct memory *memory)
{
    struct ledger *ledger = memory->ledger;
    const struct spool *inbox = &memory->store.spools[SPOOL_INBOX];
    if (ledger->unmarked != 0 && ledger->unmarked <= inbox->marks->visible) {
        struct entry entry = spool_entry(inbox, ledger->unmarked - 1);
        unsigned origin = (unsigned)ledger_position(ledger, entry.origin);
        if (entry.count > 0)
            *ledger_inbox_mark(ledger, origin, entry.slot) = lane_end(&entry);
    }
    ledger->unmarked = 0;
}

void ledger_deliver_inbox(struct memory *memory, struct entry entry, const void *body)
{
    struct spool *inbox = &memory->store.spools[SPOOL_INBOX];
    uint64_t offset = inbox->marks->visible;
    entry.seq = memory->store.spools[SPOOL_BROADCAST].marks->visible;
    memory->ledger->unmarked = offset + 1;
    inbox->marks->visible = spool_write_entry(inbox, offset, &entry, body);
    mark_inbox(memory);
    count_delivery(memory, SPOOL_INBOX, &entry);
}

struct holding ledger_freeze(struct memory *memory)
{
    struct ledger *ledger = memory->ledger;
    const struct spool *spool = &memory->store.spools[SPOOL_BROADCAST];
    ledger->running = false;

    /* Finish whatever a dying engine left half done. */
    ledger_deliver(memory, spool->marks->visible);
    mark_inbox(memory);

    struct holding holding = { ledger->head - ledger->base, ledger->next_seq };
    for (uint64_t offset = ledger->accounted; offset < ledger->head;) {
        struct entry entry = spool_entry(spool, offset);
        holding.next_seq = entry.seq + entry.user_count;
        offset += entry_span(&entry);
    }
    return holding;
}

void ledger_close_view(struct memory *memory, uint64_t cut_bytes)
{
    struct ledger *ledger = memory->ledger;
    assert(!ledger->running);
    uint64_t head = ledger->head;
    ledger_deliver(memory, MIN(ledger->base + cut_bytes, head));
    ledger->head = ledger->base = ledger->accounted;
}

static void append_notice(struct memory *memory, struct entry entry, const void *body)
{
    struct ledger *ledger = memory->ledger;
    struct spool *spool = &memory->store.spools[SPOOL_BROADCAST];
    assert(ledger->head == spool->marks->visible);
    entry.channel_mask = UINT32_MAX;
    ledger->base = spool_write_entry(spool, ledger->head, &entry, body);
    spool->marks->visible = ledger->accounted = ledger->head = ledger->base;
    memory->fresh_channels = UINT32_MAX;
}

void ledger_note_gap(struct memory *memory)
{
    append_notice(memory, (struct entry){ .kind = ENTRY_GAP }, NULL);
}

/* Keep the inbox marks of members that stay, and give each entrant a clean row. */
static void seat_members(struct ledger *ledger, const struct ledger_member *members, unsigned count)
{
    struct ledger_member seated[MEMBERS_MAX];
    bool stays[MEMBERS_MAX];
    bool row_used[MEMBERS_MAX] = { false };
    for (unsigned i = 0; i < count; i++) {
        int before = ledger_position(ledger, members[i].rank);
        stays[i] = before >= 0 && ledger->members[before].since == members[i].since;
        seated[i] = stays[i] ? ledger->members[before] : members[i];
        if (stays[i])
            row_used[seated[i].row] = true;
    }
    uint16_t row = 0;
    for (unsigned i = 0; i < count; i++) {
        if (stays[i])
            continue;
        while (row_used[row])
            row++;
        ledger->inbox_marks[row] = (struct inbox_marks){ 0 };
        seated[i].row = row++;
    }
    memcpy(ledger->members, seated, count * sizeof *seated);
    ledger->count = count;
}

void ledger_open_view(struct memory *memory, uint64_t view, uint64_t next_seq,
                      const struct ledger_member *members, unsigned count, unsigned self)
{
    struct ledger *ledger = memory->ledger;
    if (members[self].since == view)
        ledger->count = 0; /* an entrant remembers nobody */
    seat_members(ledger, members, count);
    ledger->self = self;
    ledger->view = view;
    ledger->next_seq = next_seq;

    int32_t ranks[MEMBERS_MAX];
    for (unsigned i = 0; i < count; i++)
        ranks[i] = members[i].rank;
    struct entry entry = { .kind = ENTRY_VIEW, .size = count * sizeof ranks[0], .seq = view };
    append_notice(memory, entry, ranks);

    for (unsigned i = 0; i < ledger->client_limit; i++)
        lane_review(memory, i);
    ledger->running = true;
}

int ledger_attach(struct memory *memory)
{
    struct ledger *ledger = memory->ledger;
    for (unsigned i = 0; i < memory->store.geometry.slot_count; i++) {
        if (!ledger->clients[i].attached) {
            struct slot *slot = store_slot(&memory->store, i);
            slot->posted = slot->settled = ledger->clients[i].settled = ledger->clients[i].taken;
            slot->wake_client = 0;
            slot->wake_engine = 1;
            ledger->clients[i].attached = true;
            ledger->client_limit = MAX(ledger->client_limit, i + 1);
            return (int)i;
        }
    }
    return -1;
}

void ledger_detach(struct memory *memory, unsigned slot)
{
    struct ledger *ledger = memory->ledger;
    struct ledger_client *client = &ledger->clients[slot];
    /* The next client starts a new lap of the lane, past anything that this one sent. */
    uint64_t lane_bytes = memory->store.geometry.lane_bytes;
    client->taken = (client->taken / lane_bytes + 1) * lane_bytes;
    client->attached = client->broken = client->awaited = false;
    client->interest = 0;
    while (ledger->client_limit > 0 && !ledger->clients[ledger->client_limit - 1].attached)
        ledger->client_limit--;
}

uint64_t ledger_subscribe(struct memory *memory, unsigned slot, uint32_t interest, bool replay)
{
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        const struct spool_marks *marks = memory->store.spools[id].marks;
        store_slot(&memory->store, slot)->read[id] = replay ? marks->tail : marks->visible;
    }
    memory->ledger->clients[slot].interest = interest;
    memory->ledger->clients[slot].awaited = true;
    return memory->store.spools[SPOOL_BROADCAST].marks->visible;
}

uint64_t ledger_backlog(const struct memory *memory, unsigned slot)
{
    uint64_t backlog = 0;
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        uint64_t read = store_slot(&memory->store, slot)->read[id];
        uint64_t unread = memory->store.spools[id].marks->visible - read;
        backlog = MAX(backlog, unread);
    }
    return backlog;
}

static bool has_events(const struct memory *memory, unsigned slot)
{
    uint32_t interest = memory->ledger->clients[slot].interest;
    return interest != 0 && memory->fresh_channels != 0 &&
           ((memory->fresh_channels & interest) != 0 ||
            ledger_backlog(memory, slot) > ledger_lazy_bytes(memory));
}

void ledger_wake_clients(struct memory *memory, void (*ring)(void *context, unsigned slot),
                         void *context)
{
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        uint32_t news = (has_events(memory, i) ? WAKE_ON_EVENT : 0) |
                        (memory->fresh_outcomes[i] ? WAKE_ON_OUTCOME : 0);
        memory->fresh_outcomes[i] = false;
        struct slot *slot = store_slot(&memory->store, i);
        if (news != 0 && (slot->wake_client & news) != 0 &&
            (atomic_fetch_and(&slot->wake_client, ~news) & news) != 0)
            ring(context, i);
    }
    memory->fresh_channels = 0;
}
