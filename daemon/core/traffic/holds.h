/* Flow control by channel.
 *
 * A node *holds* the channel of each subscriber whose overflow is filling, and tells every member
 * its whole list whenever that changes, and again in each view. Members then leave that channel's
 * broadcasts, and its type B for that node, in their lanes. The lists are in the ledger, so a
 * change of view lets nothing through. */
#ifndef DAEMON_CORE_TRAFFIC_HOLDS_H
#define DAEMON_CORE_TRAFFIC_HOLDS_H

#include "daemon/core/traffic/ledger.h"

/* Work out this node's list anew. Returns whether it has changed. */
bool holds_review(struct memory *memory);

/* Replace a member's list by `count` filters, at most one for each slot. */
void holds_set(struct memory *memory, unsigned position, const void *filters, uint32_t count);

/* Work out the ledger's `held_mask`, for a new view. */
void holds_sum_up(struct ledger *ledger);

#endif
