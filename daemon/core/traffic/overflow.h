/* Keeping slow subscribers out of the way.
 *
 * Before a spool overwrites what a subscriber has yet to read, the entries of that subscriber's
 * channel are moved to the overflow in its slot. holds.h then stops more from coming. */
#ifndef DAEMON_CORE_TRAFFIC_OVERFLOW_H
#define DAEMON_CORE_TRAFFIC_OVERFLOW_H

#include "daemon/core/traffic/ledger.h"

enum {
    /* A node's overflows together hold as much as this many full ones. A subscriber that needs
     * more than its `hold_bytes` beyond that is given up. */
    OVERFLOW_BUDGET = 5,
};

/* The slow half of overflow_make_room(). */
bool overflow_clear(struct memory *memory, enum spool_id id, uint64_t floor);

/* Whether `size` bytes may be written at `offset` of a spool. If not, ask again soon: one call
 * moves only so much, and below LEDGER_LEVEL_HOLDS the subscribers must read on. */
static inline bool overflow_make_room(struct memory *memory, enum spool_id id, uint64_t offset,
                                      uint64_t size)
{
    const struct store_geometry *geometry = &memory->store.geometry;
    uint64_t end = offset + size + LEDGER_RESERVE_BYTES(geometry);
    return end <= memory->ledger->floor[id] + geometry->spool_bytes ||
           overflow_clear(memory, id, end - geometry->spool_bytes);
}

/* Whether senders may be made to wait for such a subscriber. Supervisors never are. */
static inline bool overflow_may_hold(struct filter filter)
{
    return (filter.mask & CHANNEL_MASK_DAEMON) == 0;
}

/* The bytes that a subscriber has yet to read in its overflow. */
uint64_t overflow_unread(const struct memory *memory, unsigned slot);

/* Whether a spool has overwritten something that a subscriber needed. */
bool overflow_is_overrun(const struct memory *memory, unsigned slot);

#endif
