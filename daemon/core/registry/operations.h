/* What each operation does to a table. Every member runs this on the same operations and views, in
 * the same order, so it depends on nothing else.
 *
 * An operation is {"version", "op", "client", ...}, and may have members that only its sender
 * reads.
 *
 * Version 1 is what protocol level 2 knows:
 *   put        key, value, and the flags of table.h
 *   delete     key; force, for another client's entry
 *   count      key
 *   release    end all that the client owns
 *   read       nothing: it marks a place in the order
 * From level 3 on, put also heeds "guard", "clears" and "saved", as in lib/ring/registry.h.
 * Version 2:
 *   commit     steps, as in REQUEST_KV_COMMIT
 *   lock       key, value, lease_ms, at_once
 *   barrier    key, count
 *   unlock, unbarrier   key
 *   expire     view: the leases of the holders that were lost up to then are over */
#ifndef DAEMON_CORE_REGISTRY_OPERATIONS_H
#define DAEMON_CORE_REGISTRY_OPERATIONS_H

#include "daemon/core/registry/queues.h"
#include "lib/base/util.h"

enum {
    REGISTRY_STORED_MAX = 65536,
    REGISTRY_STORED_BYTES = 32 * MIB,
    REGISTRY_OWNED_MAX = 16384, /* and as many leased */
    REGISTRY_OWNED_BYTES = 4 * MIB,
    REGISTRY_HISTORY_MAX = 8192,
    REGISTRY_HISTORY_BYTES = 16 * MIB,
    REGISTRY_PINNED_MAX = 32768, /* besides that history */
    REGISTRY_PINNED_BYTES = 16 * MIB,
    /* At level 2 they are part of it, and beyond these they give way like the rest. */
    REGISTRY_LEVEL2_PINNED_MAX = 4096,
    REGISTRY_LEVEL2_PINNED_ENTRY_BYTES = 1024,
    REGISTRY_COUNTERS_MAX = 1024,
};

struct registry_result {
    enum registry_outcome outcome;
    const char *key;   /* of the step that a commit failed at; borrowed from the operation */
    uint64_t revision; /* that key's */
    unsigned deleted;
    json_t *passed; /* the queue of a barrier that is now complete; the caller releases it */
};

struct registry_result operations_perform(struct table *table, const struct view *view,
                                          int32_t from, const json_t *operation);

/* End what belongs to nodes that are no longer members. */
void operations_follow_view(struct table *table, const struct view *view);

/* The entry with one of ringd's own keys, or with a user's; or NULL. */
json_t *operations_find_own(const struct table *table, const char *key);
json_t *operations_find_value(const struct table *table, const char *key);

#endif
