/* Type A: one order for all, by a token that goes round the ring. */
#include "daemon/core/traffic/order.h"

#include "daemon/core/traffic/overflow.h"

static struct spool *broadcast_spool(struct order *order)
{
    return &order->memory->store.spools[SPOOL_BROADCAST];
}

static uint16_t one_less(uint16_t hops)
{
    return hops > 0 ? hops - 1 : 0;
}

void order_init(struct order *order, struct memory *memory, struct lanes *lanes,
                struct order_tuning tuning)
{
    const struct ledger *ledger = memory->ledger;
    bool first = ledger->self == 0;
    *order = (struct order){
        .memory = memory,
        .lanes = lanes,
        .tuning = tuning,
        .filled = ledger->base,
        .sent = ledger->base,
        .stable = ledger->base,
        .next_seq = ledger->next_seq,
        .holder = first,
        .greeting_hops = (uint16_t)(first ? 2 * ledger->count - 1 : 0),
        .formed = ledger->count == 1,
    };
}

static void stabilise(struct order *order, uint64_t stable, uint16_t hops)
{
    if (stable <= order->stable)
        return;
    order->stable = stable;
    order->stable_hops = hops;
    ledger_deliver(order->memory, stable);
}

static bool may_append(struct order *order)
{
    if (!order->holder || order->filled - order->stable >= order->tuning.window_bytes ||
        (order->want_hops > 0 && order->turn_bytes >= order->tuning.quantum_bytes))
        return false;
    uint64_t largest = sizeof(struct entry) + order->memory->store.geometry.entry_bytes;
    order->cramped = !overflow_make_room(order->memory, SPOOL_BROADCAST, order->filled, largest);
    return !order->cramped;
}

static void append(struct order *order, unsigned slot)
{
    struct memory *memory = order->memory;
    struct entry entry;
    const void *body = lane_take(memory, slot, &order->lanes->cursors[slot], RING_ALL,
                                 (uint32_t)memory->store.geometry.entry_bytes, &entry);
    if (!body)
        return;
    entry.seq = order->next_seq;
    order->next_seq += entry.user_count;
    order->turn_bytes += entry_span(&entry);
    order->filled = spool_write_entry(broadcast_spool(order), order->filled, &entry, body);
    memory->ledger->head = order->filled;
}

bool order_fill(struct order *order)
{
    const struct ledger *ledger = order->memory->ledger;
    uint64_t before = order->filled;
    order->backlogged = false;
    order->cramped &= !order->holder; /* it may have nothing left that needs the room */

    /* Clients take turns by the entry, so a small message passes a large one. The call ends after
     * a quantum, so that sending overlaps appending. */
    for (unsigned idle = 0; idle < order->lanes->busy_count;) {
        unsigned turn = order->next_lane % order->lanes->busy_count;
        unsigned slot = order->lanes->busy[turn];
        if (lane_peek(order->memory, slot, &order->lanes->cursors[slot]) != RING_ALL) {
            idle++;
        } else if (order->filled - before < order->tuning.quantum_bytes && may_append(order)) {
            append(order, slot);
            idle = 0;
        } else {
            order->backlogged = true;
            break;
        }
        order->next_lane = turn + 1;
    }
    if (ledger->count == 1)
        stabilise(order, order->filled, 0);
    return order->filled != before;
}

size_t order_emit(struct order *order, unsigned char *frame, size_t capacity)
{
    const struct ledger *ledger = order->memory->ledger;
    struct order_frame header = {
        .offset = order->sent - ledger->base,
        .stable = order->stable - ledger->base,
        .stable_hops = order->stable_hops,
        .greeting_hops = order->greeting_hops,
    };
    uint64_t unsent = ledger->head - order->sent;
    size_t size = MIN(unsent, capacity - sizeof header);

    bool turn_over = !order->backlogged || order->turn_bytes >= order->tuning.quantum_bytes;
    if (order->holder && order->want_hops > 0 && turn_over && size == unsent) {
        header.token = 1;
        order->holder = false;
    }
    /* A request follows the token round the ring, and cannot overtake it. */
    if (!order->holder) {
        bool ask = order->backlogged && !order->asked;
        header.want_hops = ask ? (uint16_t)ledger->count : order->want_hops;
        order->asked |= ask;
        order->want_hops = 0;
    }
    if (size == 0 && header.stable_hops == 0 && header.want_hops == 0 && header.greeting_hops == 0)
        return 0;

    memcpy(frame, &header, sizeof header);
    spool_read(broadcast_spool(order), order->sent, frame + sizeof header, size);
    order->sent += size;
    order->stable_hops = order->greeting_hops = 0;
    return sizeof header + size;
}

static bool entry_valid(const struct order *order, const struct entry *entry)
{
    return (entry->kind == ENTRY_BATCH || entry->kind == ENTRY_PART) &&
           entry->size <= order->memory->store.geometry.entry_bytes && entry->target == RING_ALL &&
           entry->slot < order->memory->store.geometry.slot_count && entry->seq == order->next_seq;
}

/* Move the head over the entries that have become whole. */
static bool admit_entries(struct order *order)
{
    struct ledger *ledger = order->memory->ledger;
    int32_t right = ledger->members[ring_neighbour(ledger->count, ledger->self, SIDE_RIGHT)].rank;
    uint64_t head = ledger->head;
    uint64_t stable = order->stable;
    while (order->filled - head >= sizeof(struct entry)) {
        struct entry entry = spool_entry(broadcast_spool(order), head);
        if (!entry_valid(order, &entry))
            return false;
        if (order->filled - head < entry_span(&entry))
            break;
        head += entry_span(&entry);
        order->next_seq += entry.user_count;
        /* This entry has been all round; so has everything that its origin held before it. */
        if (entry.origin == right)
            order->sent = stable = head;
    }
    ledger->head = head;
    stabilise(order, stable, (uint16_t)(ledger->count - 1));
    return true;
}

enum absorbed order_absorb(struct order *order, const unsigned char *frame, size_t size)
{
    const struct ledger *ledger = order->memory->ledger;
    struct order_frame header;
    if (size < sizeof header)
        return ABSORB_INVALID;
    memcpy(&header, frame, sizeof header);
    size -= sizeof header;
    /* A frame of mere news may have been overtaken by this node's own appends. */
    bool continues_spool = size > 0 || header.token;
    if (header.stable > ledger->head - ledger->base ||
        (continues_spool && (order->holder || header.offset != order->filled - ledger->base)))
        return ABSORB_INVALID;

    stabilise(order, ledger->base + header.stable, one_less(header.stable_hops));
    order->cramped = !overflow_make_room(order->memory, SPOOL_BROADCAST, order->filled, size);
    if (order->cramped)
        return ABSORB_LATER;
    spool_write(broadcast_spool(order), order->filled, frame + sizeof header, size);
    order->filled += size;
    if (!admit_entries(order) || (header.token && order->filled != ledger->head))
        return ABSORB_INVALID;

    order->want_hops = MAX(order->want_hops, one_less(header.want_hops));
    if (header.greeting_hops > 0) {
        order->greeting_hops = one_less(header.greeting_hops);
        order->formed = order->greeting_hops < ledger->count;
    }
    if (header.token) {
        order->holder = true;
        order->asked = false;
        order->turn_bytes = 0;
    }
    return ABSORBED;
}
