/* Type B: to one node, by the shorter way round. */
#include "daemon/core/traffic/relay.h"

#include "daemon/core/traffic/holds.h"
#include "daemon/core/traffic/overflow.h"

void relay_init(struct relay *relay, struct memory *memory, struct lanes *lanes,
                struct relay_tuning tuning)
{
    *relay = (struct relay){ .memory = memory, .lanes = lanes, .tuning = tuning };
}

void relay_close(struct relay *relay)
{
    bytes_clear(&relay->outgoing[SIDE_LEFT]);
    bytes_clear(&relay->outgoing[SIDE_RIGHT]);
    bytes_clear(&relay->arrived);
}

static int32_t own_rank(const struct relay *relay)
{
    const struct ledger *ledger = relay->memory->ledger;
    return ledger->members[ledger->self].rank;
}

static void enqueue(struct bytes *queue, const struct entry *entry, const void *body)
{
    bytes_append(queue, entry, sizeof *entry);
    bytes_append(queue, body, entry->size);
}

static void hear_ack(struct relay *relay, unsigned from, struct entry ack)
{
    uint64_t span = MIN(sizeof ack + ack.acked_size, relay->in_flight[from]);
    relay->in_flight[from] -= span;
    relay->in_flight_total -= span;
    ack.size = ack.acked_size;
    lane_confirm(relay->memory, &ack);
}

static void arrive(struct relay *relay, const struct entry *entry, const void *body)
{
    unsigned from = (unsigned)ledger_position(relay->memory->ledger, entry->origin);
    if (entry->kind == ENTRY_ACK) {
        hear_ack(relay, from, *entry);
    } else if (entry->kind == ENTRY_CLOSING) {
        relay->farewells_unanswered += relay->farewells[from] != FAREWELL_HEARD;
        relay->farewells[from] = FAREWELL_HEARD;
    } else if (entry->kind == ENTRY_CLOSED) {
        relay->farewell_answers++;
    } else if (entry->kind != ENTRY_HOLDS) {
        enqueue(&relay->arrived, entry, body);
    }
}

/* Send an entry one step nearer to its target, who is a member. */
static void route(struct relay *relay, const struct entry *entry, const void *body)
{
    const struct ledger *ledger = relay->memory->ledger;
    unsigned target = (unsigned)ledger_position(ledger, entry->target);
    unsigned rightwards = (target + ledger->count - ledger->self) % ledger->count;
    if (rightwards == 0)
        arrive(relay, entry, body);
    else
        enqueue(&relay->outgoing[2 * rightwards <= ledger->count ? SIDE_RIGHT : SIDE_LEFT], entry,
                body);
}

static void signal_member(struct relay *relay, unsigned position, enum entry_kind kind)
{
    struct entry entry = {
        .kind = (uint16_t)kind,
        .origin = own_rank(relay),
        .target = relay->memory->ledger->members[position].rank,
    };
    route(relay, &entry, NULL);
}

/* Deliver what is new in an entry. A batch that is sent again may be cut differently. */
static void deliver_once(struct relay *relay, struct entry entry, const char *body)
{
    struct ledger *ledger = relay->memory->ledger;
    unsigned from = (unsigned)ledger_position(ledger, entry.origin);
    uint64_t mark = *ledger_inbox_mark(relay->memory, from, entry.slot);
    while (entry.lane_offset < mark) {
        struct record record;
        if (entry.kind == ENTRY_PART || entry.size < sizeof record)
            return;
        memcpy(&record, body, sizeof record);
        uint64_t span = record_span(&record);
        if (span >= entry.size)
            return;
        body += span;
        entry.lane_offset += span;
        entry.size -= (uint32_t)span;
        entry.count--;
        entry.user_count -= record_is_users(&record);
    }
    ledger_deliver_inbox(relay->memory, entry, body);
}

static bool deliver_arrived(struct relay *relay)
{
    const struct spool *inbox = &relay->memory->store.spools[SPOOL_INBOX];
    bool moved = false;
    while (relay->arrived.size > 0) {
        struct entry entry;
        memcpy(&entry, relay->arrived.data, sizeof entry);
        if (!overflow_make_room(relay->memory, SPOOL_INBOX, inbox->marks->visible,
                                entry_span(&entry)))
            break;
        deliver_once(relay, entry, relay->arrived.data + sizeof entry);
        bytes_consume(&relay->arrived, entry_span(&entry));

        struct entry ack = entry;
        ack.kind = ENTRY_ACK;
        ack.origin = entry.target;
        ack.target = entry.origin;
        ack.acked_size = entry.size;
        ack.size = 0;
        route(relay, &ack, NULL);
        moved = true;
    }
    return moved;
}

/* Send or refuse the next record of a lane, if it is type B and the windows allow. */
static bool take(struct relay *relay, unsigned slot)
{
    struct memory *memory = relay->memory;
    struct lane_cursor *cursor = &relay->lanes->cursors[slot];
    int32_t target = lane_peek(memory, slot, cursor);
    if (target < 0)
        return false;
    int position = ledger_position(memory->ledger, target);
    if (position < 0 ||
        (relay->farewells[position] != FAREWELL_NONE && !lane_resending(memory, slot, cursor))) {
        lane_refuse(memory, slot, cursor);
        return true;
    }
    if (relay->in_flight[position] >= relay->tuning.target_window_bytes ||
        relay->in_flight_total >= relay->tuning.ring_window_bytes / memory->ledger->count)
        return false;

    struct entry entry;
    const void *body = lane_take(memory, slot, cursor, target, relay->tuning.entry_bytes, &entry);
    if (!body)
        return false;
    relay->in_flight[position] += entry_span(&entry);
    relay->in_flight_total += entry_span(&entry);
    route(relay, &entry, body);
    return true;
}

static bool take_from_lanes(struct relay *relay)
{
    enum {
        TAKES_MAX = 256, /* in one call, so that a client's flood of refusals cannot hold it */
    };
    unsigned limit = relay->lanes->busy_count;
    unsigned takes = 0;
    for (unsigned idle = 0; idle < limit && takes < TAKES_MAX;) {
        unsigned turn = relay->next_lane % limit;
        relay->next_lane = turn + 1;
        bool took = take(relay, relay->lanes->busy[turn]);
        idle = took ? 0 : idle + 1;
        takes += took;
    }
    return takes > 0;
}

static bool finished_with(struct relay *relay, unsigned position)
{
    const struct ledger *ledger = relay->memory->ledger;
    bool finished = relay->in_flight[position] == 0;
    for (unsigned slot = 0; finished && slot < ledger->client_limit; slot++)
        finished = !lane_awaits(relay->memory, slot, ledger->members[position].rank);
    return finished;
}

/* A node that leaves in order first has everyone finish with it, so that no type-B message ends
 * as unknown. */
static void exchange_farewells(struct relay *relay)
{
    const struct ledger *ledger = relay->memory->ledger;
    if (ledger->leaving && !relay->said_farewell) {
        relay->said_farewell = true;
        for (unsigned i = 0; i < ledger->count; i++)
            signal_member(relay, i, ENTRY_CLOSING);
    }
    for (unsigned i = 0; relay->farewells_unanswered > 0 && i < ledger->count; i++) {
        if (relay->farewells[i] == FAREWELL_HEARD && finished_with(relay, i)) {
            relay->farewells[i] = FAREWELL_ANSWERED;
            relay->farewells_unanswered--;
            signal_member(relay, i, ENTRY_CLOSED);
        }
    }
}

/* The list goes to the farthest member on each side, and those on the way read it too. That is the
 * way of the acknowledgements, so an origin hears it within a window or two. */
static bool tell_holds(struct relay *relay)
{
    const struct ledger *ledger = relay->memory->ledger;
    bool changed = holds_review(relay->memory);
    if (ledger->level < LEDGER_LEVEL_HOLDS || !ledger->has_held || (relay->told_holds && !changed))
        return false;
    relay->told_holds = true;
    const struct ledger_member *self = &ledger->members[ledger->self];
    struct entry entry = { .kind = ENTRY_HOLDS,
                           .size = self->hold_count * sizeof(struct filter),
                           .origin = self->rank };
    for (unsigned far = MAX(ledger->count / 2, 1U);
         far <= ledger->count / 2 + 1 && far < ledger->count; far++) {
        entry.target = ledger->members[(ledger->self + far) % ledger->count].rank;
        route(relay, &entry, ledger_holds(relay->memory, self->row));
    }
    return true;
}

bool relay_fill(struct relay *relay)
{
    bool moved = tell_holds(relay);
    moved |= take_from_lanes(relay);
    exchange_farewells(relay);
    return deliver_arrived(relay) || moved;
}

size_t relay_emit(struct relay *relay, enum side side, unsigned char *frame, size_t capacity)
{
    struct bytes *queue = &relay->outgoing[side];
    size_t size = 0;
    while (size < queue->size) {
        struct entry entry;
        memcpy(&entry, queue->data + size, sizeof entry);
        if (size + entry_span(&entry) > capacity)
            break;
        size += entry_span(&entry);
    }
    if (size > 0) {
        memcpy(frame, queue->data, size);
        bytes_consume(queue, size);
    }
    return size;
}

static bool entry_valid(const struct relay *relay, const struct entry *entry)
{
    const struct ledger *ledger = relay->memory->ledger;
    bool has_body = entry->kind == ENTRY_BATCH || entry->kind == ENTRY_PART;
    bool is_signal = entry->kind >= ENTRY_ACK && entry->kind <= ENTRY_CLOSED;
    uint32_t slot_count = relay->memory->store.geometry.slot_count;
    bool fits = entry->kind == ENTRY_HOLDS ? entry->size <= slot_count * sizeof(struct filter)
                : has_body                 ? entry->size <= relay->tuning.entry_bytes
                                           : is_signal && entry->size == 0;
    return fits && entry->slot < slot_count && ledger_position(ledger, entry->origin) >= 0 &&
           ledger_position(ledger, entry->target) >= 0;
}

enum absorbed relay_absorb(struct relay *relay, const unsigned char *frame, size_t size)
{
    while (size > 0) {
        struct entry entry;
        if (size < sizeof entry)
            return ABSORB_INVALID;
        memcpy(&entry, frame, sizeof entry);
        if (!entry_valid(relay, &entry) || entry_span(&entry) > size)
            return ABSORB_INVALID;
        if (entry.kind == ENTRY_HOLDS)
            holds_set(relay->memory, (unsigned)ledger_position(relay->memory->ledger, entry.origin),
                      frame + sizeof entry, entry.size / sizeof(struct filter));
        route(relay, &entry, frame + sizeof entry);
        frame += entry_span(&entry);
        size -= entry_span(&entry);
    }
    return ABSORBED;
}

bool relay_farewell_done(const struct relay *relay)
{
    return relay->farewell_answers >= relay->memory->ledger->count;
}
