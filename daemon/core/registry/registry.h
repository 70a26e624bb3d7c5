/* The registry as a replicated state machine. Every member applies the same messages and views in
 * the same order, and so holds the same entries and reaches the same outcomes.
 *
 * A node that enters the ring starts from a snapshot. After a view with entrants, and after each
 * later view until a snapshot has been delivered whole, the eldest member broadcasts its state as
 * of that view. An entrant holds back the operations that follow the view, adopts only a snapshot
 * of the current view, and then applies them. If even the eldest is an entrant, nobody has the
 * state, and what it remembers from before is the new start. */
#ifndef DAEMON_CORE_REGISTRY_REGISTRY_H
#define DAEMON_CORE_REGISTRY_REGISTRY_H

#include <jansson.h>

#include "daemon/core/view.h"

enum {
    /* Operations of another version are dropped, so a new one needs a new PROTOCOL_NEWEST. */
    REGISTRY_VERSION = 1,
    REGISTRY_OWNED_MAX = 16384,
    REGISTRY_OWNED_BYTES = 4 * 1024 * 1024,
    REGISTRY_HISTORY_MAX = 8192,
    REGISTRY_HISTORY_BYTES = 16 * 1024 * 1024,
    REGISTRY_PINNED_MAX = 4096,         /* of the history; beyond it the oldest give way too */
    REGISTRY_PINNED_ENTRY_BYTES = 1024, /* a larger entry is not pinned */
    REGISTRY_COUNTERS_MAX = 1024,
};

enum registry_outcome {
    REGISTRY_DONE,
    REGISTRY_ABSENT,
    REGISTRY_TAKEN,
    REGISTRY_FULL,
    REGISTRY_INVALID,
};

/* The flags of a put, as the protocol spells them. lib/ring/registry.h says what they mean. */
#define REGISTRY_FLAG_HISTORY "durable"
#define REGISTRY_FLAG_IF_ABSENT "if_absent"
#define REGISTRY_FLAG_PINNED "spared"

/* An operation is {"version", "op", ...}, and may have members that only its sender reads:
 *   put      key, value (a string), client, and the flags above
 *   delete   key
 *   count    key
 *   release  client: drop the entries that are owned by it
 *   read     nothing: it marks a place in the order */
struct registry_hooks {
    void *context;
    void (*broadcast)(void *context, json_t *message);
    void (*applied)(void *context, int32_t from, const json_t *operation,
                    enum registry_outcome outcome);
    void (*changed)(void *context, const char *key);
};

/* A message travels as one line of JSON, with its "value", if that is a string, after the line and
 * not in it. Every member gets each value, and so has only to copy it, not to parse it.
 * The first returns new bytes, the second a new object, or NULL for what is no message. */
char *registry_encode(json_t *message, size_t *size);
json_t *registry_decode(const char *bytes, size_t size);

struct registry;

struct registry *registry_create(const struct registry_hooks *hooks);
void registry_destroy(struct registry *registry);

/* Apply a view of which the node `self` is a member, or a message from a member of that view. */
void registry_view(struct registry *registry, const struct view *view, uint64_t self);
void registry_deliver(struct registry *registry, int32_t from, json_t *message);

/* Whether this copy is current. Until it is, the node must not broadcast operations. */
bool registry_is_synced(const struct registry *registry);

/* Grows with every change to this copy. */
uint64_t registry_revision(const struct registry *registry);

uint64_t registry_counter(const struct registry *registry, const char *key);

/* The value of a key, borrowed, or NULL. */
json_t *registry_get(const struct registry *registry, const char *key);

/* A new object of the keys with a prefix and their values, the least recently written first. */
json_t *registry_list(const struct registry *registry, const char *prefix);

#endif
