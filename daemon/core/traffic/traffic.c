/* Both message types together. */
#include "daemon/core/traffic/traffic.h"

#include "daemon/core/traffic/holds.h"

enum {
    LANES_POLLED = 32, /* in a step, so that many idle clients cost little */
};

bool traffic_resume(struct traffic *traffic)
{
    const struct ledger *ledger = traffic->memory->ledger;
    if (ledger->running && traffic->view != ledger->view) {
        traffic->view = ledger->view;
        memset(traffic->lanes.cursors, 0,
               traffic->memory->store.geometry.slot_count * sizeof(struct lane_cursor));
        holds_sum_up(traffic->memory->ledger);
        order_init(&traffic->order, traffic->memory, &traffic->lanes, traffic->tuning.order);
        relay_close(&traffic->relay);
        relay_init(&traffic->relay, traffic->memory, &traffic->lanes, traffic->tuning.relay);
    }
    return ledger->running;
}

bool traffic_fill(struct traffic *traffic)
{
    lanes_poll(&traffic->lanes, traffic->memory, LANES_POLLED);
    bool relayed = relay_fill(&traffic->relay);
    return order_fill(&traffic->order) || relayed;
}

size_t traffic_emit(struct traffic *traffic, enum side side, enum frame_type type,
                    unsigned char *frame, size_t capacity)
{
    if (type == FRAME_B)
        return relay_emit(&traffic->relay, side, frame, capacity);
    return side == SIDE_RIGHT ? order_emit(&traffic->order, frame, capacity) : 0;
}

enum absorbed traffic_absorb(struct traffic *traffic, uint64_t view, enum frame_type type,
                             const unsigned char *frame, size_t size)
{
    const struct ledger *ledger = traffic->memory->ledger;
    if (view > ledger->view)
        return ABSORB_LATER;
    if (view < ledger->view || !ledger->running)
        return ABSORBED;
    return type == FRAME_A ? order_absorb(&traffic->order, frame, size)
                           : relay_absorb(&traffic->relay, frame, size);
}

void traffic_ask_for_doorbell(struct traffic *traffic)
{
    struct memory *memory = traffic->memory;
    for (unsigned i = 0; i < memory->ledger->client_limit; i++) {
        if (memory->ledger->clients[i].attached && !memory->slots[i]->wake_engine &&
            lane_peek(memory, i, &traffic->lanes.cursors[i]) == LANE_EMPTY)
            memory->slots[i]->wake_engine = 1;
    }
    lanes_poll(&traffic->lanes, memory, STORE_SLOTS_MAX);
}

bool traffic_cramped(const struct traffic *traffic)
{
    const struct ledger *ledger = traffic->memory->ledger;
    return ledger->members[ledger->self].hold_count > 0 || traffic->order.cramped ||
           traffic->relay.arrived.size > 0;
}

bool traffic_drained(const struct traffic *traffic)
{
    const struct ledger *ledger = traffic->memory->ledger;
    if (!ledger->leaving || !relay_farewell_done(&traffic->relay))
        return false;
    for (unsigned i = 0; i < ledger->client_limit; i++) {
        if (!lane_settled(traffic->memory, i))
            return false;
    }
    return true;
}

void traffic_close(struct traffic *traffic)
{
    relay_close(&traffic->relay);
}
