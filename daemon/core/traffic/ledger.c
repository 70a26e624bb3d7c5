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

uint64_t *ledger_inbox_mark(const struct memory *memory, unsigned position, unsigned slot)
{
    return &ledger_inbox_marks(memory, memory->ledger->members[position].row)[slot];
}

static void mark_inbox(struct memory *memory)
{
    struct ledger *ledger = memory->ledger;
    const struct spool *inbox = &memory->store.spools[SPOOL_INBOX];
    if (ledger->unmarked != 0 && ledger->unmarked <= inbox->marks->visible) {
        struct entry entry = spool_entry(inbox, ledger->unmarked - 1);
        unsigned origin = (unsigned)ledger_position(ledger, entry.origin);
        if (entry.count > 0)
            *ledger_inbox_mark(memory, origin, entry.slot) = lane_end(&entry);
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

/* Keep the inbox marks and holds of members that stay, and give each entrant a clean row. */
static void seat_members(struct memory *memory, const struct ledger_member *members, unsigned count)
{
    struct ledger *ledger = memory->ledger;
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
        memset(ledger_inbox_marks(memory, row), 0,
               memory->store.geometry.slot_count * sizeof(uint64_t));
        seated[i].row = row++;
    }
    memcpy(ledger->members, seated, count * sizeof *seated);
    ledger->count = count;
}

void ledger_open_view(struct memory *memory, uint64_t view, unsigned level, uint64_t next_seq,
                      const struct ledger_member *members, unsigned count, unsigned self)
{
    struct ledger *ledger = memory->ledger;
    if (members[self].since == view)
        ledger->count = 0; /* an entrant remembers nobody */
    seat_members(memory, members, count);
    ledger->self = self;
    ledger->view = view;
    ledger->level = level;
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

int ledger_vacancy(const struct memory *memory, bool control)
{
    const struct ledger *ledger = memory->ledger;
    unsigned count = memory->store.geometry.slot_count;
    if (ledger->view != 0 && ledger->level < LEDGER_LEVEL_HOLDS)
        count = MIN(count, (unsigned)LEDGER_OLD_SLOTS);
    for (unsigned i = 0; i < count; i++) {
        bool kept = i < LEDGER_OLD_SLOTS && i >= LEDGER_OLD_SLOTS - LEDGER_OLD_SLOTS_KEPT;
        if (!ledger->clients[i].attached && (control || !kept))
            return (int)i;
    }
    return -1;
}

void ledger_attach(struct memory *memory, unsigned slot, struct slot *shared)
{
    struct ledger *ledger = memory->ledger;
    struct ledger_client *client = &ledger->clients[slot];
    memory->slots[slot] = shared;
    shared->posted = shared->settled = client->settled = client->taken;
    shared->wake_engine = 1;
    client->attached = true;
    client->serial = ++ledger->attachments;
    ledger->client_limit = MAX(ledger->client_limit, slot + 1);
}

void ledger_detach(struct memory *memory, unsigned slot)
{
    struct ledger *ledger = memory->ledger;
    struct ledger_client *client = &ledger->clients[slot];
    /* The next client starts a new lap of the lane, past anything that this one sent. */
    uint64_t lane_bytes = memory->store.geometry.lane_bytes;
    uint64_t next_lap = (client->taken / lane_bytes + 1) * lane_bytes;
    *client = (struct ledger_client){ .taken = next_lap };
    memory->slots[slot] = NULL;
    ledger->attachments++;
    while (ledger->client_limit > 0 && !ledger->clients[ledger->client_limit - 1].attached)
        ledger->client_limit--;
}

uint64_t ledger_subscribe(struct memory *memory, unsigned slot, struct filter filter, bool replay)
{
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        const struct spool_marks *marks = memory->store.spools[id].marks;
        memory->slots[slot]->read[id] = replay ? marks->tail : marks->visible;
    }
    memory->ledger->clients[slot].filter = filter;
    ledger_await(memory, slot, true);
    return memory->store.spools[SPOOL_BROADCAST].marks->visible;
}

void ledger_await(struct memory *memory, unsigned slot, bool awaited)
{
    memory->ledger->clients[slot].awaited = awaited;
    memory->ledger->overflowing |= memory->ledger->clients[slot].overflowing;
    memset(memory->ledger->floor, 0, sizeof memory->ledger->floor);
}

uint64_t ledger_backlog(const struct memory *memory, unsigned slot)
{
    uint64_t backlog = 0;
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        uint64_t unread = memory->store.spools[id].marks->visible - ledger_needed(memory, slot, id);
        backlog = MAX(backlog, unread);
    }
    return backlog;
}

/* Subscribers to quiet channels are looked at only this often, since each look is at
 * another page. */
static uint64_t nudge_bytes(const struct memory *memory)
{
    return ledger_lazy_bytes(memory) / 8;
}

static bool is_nudge_due(struct memory *memory)
{
    const struct spool *spools = memory->store.spools;
    uint64_t sum = spools[SPOOL_BROADCAST].marks->visible + spools[SPOOL_INBOX].marks->visible;
    if (sum - memory->nudged < nudge_bytes(memory))
        return false;
    memory->nudged = sum;
    return true;
}

static bool has_events(const struct memory *memory, unsigned slot, bool nudge)
{
    uint32_t interest = memory->ledger->clients[slot].filter.mask;
    return (memory->fresh_channels & interest) != 0 ||
           (nudge && interest != 0 &&
            ledger_backlog(memory, slot) > ledger_lazy_bytes(memory) - nudge_bytes(memory));
}

void ledger_wake_clients(struct memory *memory, void (*ring)(void *context, unsigned slot),
                         void *context)
{
    if (memory->fresh_channels == 0 && !memory->any_fresh_outcome)
        return;
    bool nudge = is_nudge_due(memory);
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        uint32_t news = (has_events(memory, i, nudge) ? WAKE_ON_EVENT : 0) |
                        (memory->fresh_outcomes[i] ? WAKE_ON_OUTCOME : 0);
        memory->fresh_outcomes[i] = false;
        struct slot *slot = memory->slots[i];
        if (news != 0 && slot && (slot->wake_client & news) != 0 &&
            (atomic_fetch_and(&slot->wake_client, ~news) & news) != 0)
            ring(context, i);
    }
    memory->fresh_channels = 0;
    memory->any_fresh_outcome = false;
}
