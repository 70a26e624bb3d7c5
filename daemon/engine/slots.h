/* The engine's mappings of its clients' slots, and their bells. */
#ifndef DAEMON_ENGINE_SLOTS_H
#define DAEMON_ENGINE_SLOTS_H

#include "daemon/engine/contract.h"

/* All zeros is none. */
struct slots {
    uint64_t attachments;              /* the ledger's count, when all were last mapped */
    uint64_t serials[STORE_SLOTS_MAX]; /* of what is mapped, or 0 */
    int bells[STORE_SLOTS_MAX];
};

/* Map and unmap until `memory` has the slots that the ledger has, whose lock is held. Returns false
 * if some have yet to come; the core must not run then, and the doorbell rings when they do. */
bool slots_follow(struct slots *slots, struct memory *memory);

/* Wake a slot's client, if it still has one. */
void slots_ring(const struct slots *slots, unsigned slot);

#endif
