/* Locks and barriers. Each is a queue of clients in the order of their asking, and the first in a
 * lock's queue holds it.
 *
 * A holder whose node has been lost may not know yet. So it stays at the head, marked "lost" with
 * that view's number, until an operation says that its lease is over. The lock named "" stands for
 * all, when nobody remembers who held what. */
#ifndef DAEMON_CORE_REGISTRY_QUEUES_H
#define DAEMON_CORE_REGISTRY_QUEUES_H

#include "daemon/core/registry/owner.h"
#include "daemon/core/registry/table.h"

/* A place has "fence", "note" and "lease_ms". Asking again keeps it. */
enum registry_outcome queue_lock(struct table *table, struct owner owner, const json_t *operation);

/* If this completes the barrier, *passed is a new reference to its queue. Another count than the
 * waiters' is REGISTRY_TAKEN. */
enum registry_outcome queue_barrier(struct table *table, struct owner owner,
                                    const json_t *operation, json_t **passed);

enum registry_outcome queue_leave(struct table *table, enum table_kind kind, const char *name,
                                  struct owner owner);

/* Leave every queue. */
void queue_release(struct table *table, struct owner owner);

/* Drop or mark those whose nodes are no longer members. */
void queue_follow_view(struct table *table, const struct view *view);

/* Hold back all locks, as if a holder of each had been lost in this view. */
void queue_distrust(struct table *table, uint64_t view, uint64_t lease_ms);

/* Of the locks that there are, or were when the table was saved; 0 if none. */
uint64_t queue_longest_lease_ms(const struct table *table);

/* The place of a lock's holder, or NULL. */
const json_t *queue_holder(const struct table *table, const char *name);

/* The latest view in which a holder was lost, or 0; and the longest of their leases. */
uint64_t queue_latest_loss(const struct table *table, uint64_t *lease_ms);

/* Drop the holders that were lost up to that view. */
void queue_expire(struct table *table, uint64_t view);

/* A client's place in a queue, or NULL. *holds is whether it is the holder. */
const json_t *queue_find(const struct table *table, enum table_kind kind, const char *name,
                         struct owner owner, bool *holds);

#endif
