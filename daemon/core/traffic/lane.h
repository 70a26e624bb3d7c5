/* The daemon's end of a client's lane: cuts records into entries, and writes their outcomes.
 *
 * A record stays in its lane until it has an outcome, so sending again in a new view is only a
 * matter of moving a cursor back. Clients write lanes, so nothing in one is trusted. */
#ifndef DAEMON_CORE_TRAFFIC_LANE_H
#define DAEMON_CORE_TRAFFIC_LANE_H

#include "daemon/core/traffic/ledger.h"

/* How far a lane has been sent in this view. Zeroed, it begins at the first unsettled record. */
struct lane_cursor {
    uint64_t offset;
    uint32_t part_offset;
};

/* An engine's place in every lane, and the few that are worth a look in every step. */
struct lanes {
    struct lane_cursor cursors[STORE_SLOTS_MAX];
    uint16_t busy[STORE_SLOTS_MAX]; /* slots */
    unsigned busy_count;
    uint16_t places[STORE_SLOTS_MAX]; /* for each slot, 1 + its index in `busy`, or 0 */
    unsigned next_polled;
};

#define LANE_EMPTY INT32_MIN
#define LANE_HELD (INT32_MIN + 1)

/* Look at the next `count` lanes in turn, and bring `busy` up to date for them. */
void lanes_poll(struct lanes *lanes, const struct memory *memory, unsigned count);

/* The lane offset at which an entry's bytes end. */
static inline uint64_t lane_end(const struct entry *entry)
{
    return entry->lane_offset + entry->part_offset + entry->size;
}

/* Where the next record goes: RING_ALL or a rank, which need not be a member's; or LANE_EMPTY, or
 * LANE_HELD if it must wait for a subscriber. */
int32_t lane_peek(struct memory *memory, unsigned slot, struct lane_cursor *cursor);

/* Whether the record at the cursor has been sent before, in whole or in part. */
bool lane_resending(const struct memory *memory, unsigned slot, const struct lane_cursor *cursor);

/* Cut the next entry, of at most `max_bytes`, for the `target` that lane_peek() just gave. Returns
 * its body, or NULL if the client has overwritten the record since. */
const void *lane_take(struct memory *memory, unsigned slot, struct lane_cursor *cursor,
                      int32_t target, uint32_t max_bytes, struct entry *entry);

/* Refuse the record that lane_peek() just found. */
void lane_refuse(struct memory *memory, unsigned slot, struct lane_cursor *cursor);

/* Confirm the messages that end in an entry which came from this node. */
void lane_confirm(struct memory *memory, const struct entry *entry);

/* Whether a record that has been sent to a rank, in this view or an earlier, still lacks its
 * outcome. */
bool lane_awaits(struct memory *memory, unsigned slot, int32_t rank);

/* In a new view, give up the type-B messages whose target has gone since they were sent. */
void lane_review(struct memory *memory, unsigned slot);

/* The node is out of the ring: end every record, as unknown if it was sent and else as refused. */
void lane_sweep(struct memory *memory, unsigned slot);

/* Whether every record has its outcome, or never can have. */
bool lane_settled(const struct memory *memory, unsigned slot);

#endif
