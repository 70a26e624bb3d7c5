/* The registry as a replicated state machine. Every member applies the same operations and views in
 * the same order, and so holds the same table.
 *
 * Each also writes its table to disk, and broadcasts "saved" with how far that has come. A revision
 * is *confirmed* once a quorum of the view has said so. At each change of view, members report how
 * far their disks are, and the furthest becomes the view's *floor*. Any two quorums share a member,
 * so no confirmed change lies beyond the floor; and if all memory is lost, the ring resumes only
 * from a copy that reaches it. */
#ifndef DAEMON_CORE_REGISTRY_REGISTRY_H
#define DAEMON_CORE_REGISTRY_REGISTRY_H

#include "daemon/core/registry/journal.h"
#include "daemon/core/registry/legacy.h"
#include "daemon/core/registry/operations.h"
#include "daemon/core/registry/recent.h"
#include "daemon/core/registry/tally.h"
#include "daemon/core/registry/transfer.h"

enum {
    REGISTRY_PROTOCOL = 3, /* the level from which it is on disk, and serves users */
};

enum registry_notice {
    REGISTRY_DIFFERED,   /* this copy is not a quorum's, and is being replaced */
    REGISTRY_MAY_LACK,   /* the ring has resumed from this copy, for want of a better */
    REGISTRY_OWNERS_LOST /* all that this node's clients owned has ended */
};

struct registry_hooks {
    void *context;
    /* `to` is RING_ALL or a rank. If the node takes no messages, a new view will follow. */
    void (*send)(void *context, int to, json_t *message);
    void (*write)(void *context, struct bytes text, uint64_t offset); /* as for a journal */
    void (*applied)(void *context, int32_t from, const json_t *operation,
                    const struct registry_result *result);
    void (*changed)(void *context, const char *key); /* one of ringd's own; NULL for any */
    void (*notice)(void *context, enum registry_notice notice);
};

struct registry_tuning {
    size_t part_bytes;
    uint64_t lease_ms; /* of this node's locks */
    uint64_t check_ms; /* between comparisons of digests, while there are changes */
};

/* A host may read every field, and changes none. It must not be moved. */
struct registry {
    struct registry_hooks hooks;
    struct registry_tuning tuning;
    struct table table;
    struct recent recent;
    struct journal journal;
    struct transfer transfer;
    struct legacy legacy;

    struct view *view;                 /* the latest of which this node was a member, or NULL */
    unsigned self;                     /* its position there */
    uint64_t index;                    /* broadcasts in that view so far */
    bool current;                      /* ringd's own entries are the ring's */
    bool synced;                       /* the whole table is; never below REGISTRY_PROTOCOL */
    struct registry_position position; /* of the table, when it was last synced */
    json_t *held;                      /* [index, from, operation], while a copy is awaited */

    struct member_say *said;
    struct member_say own; /* what this node has said in the view */
    bool cannot_save;
    uint64_t confirmed;
    uint64_t handed; /* the revision that this node, which leaves, has asked the rest to save */
    uint64_t asked;  /* the highest that any leaver has, in the view */

    uint64_t now_ms;
    uint64_t parts_seen;
    uint64_t want_again_ms;
    uint64_t check_index;
    uint64_t checked_revision;
    uint64_t next_check_ms;
    uint64_t lost_in_view; /* of the holders whose leases are being waited out, or 0 */
    uint64_t expire_ms;
};

/* A message travels as one line of JSON, with its "value", if that is a string, after the line and
 * not in it. Every member gets each value, and so has only to copy it, not to parse it.
 * The first returns new bytes, the second a new object, or NULL for what is no message. */
char *registry_encode(json_t *message, size_t *size);
json_t *registry_decode(const char *bytes, size_t size);

/* `file` is what the node with this id last wrote, or NULL. */
enum journal_finding registry_open(struct registry *registry, const struct registry_hooks *hooks,
                                   struct registry_tuning tuning, uint64_t node, const char *file,
                                   size_t size);

/* All zeros may be closed. */
void registry_close(struct registry *registry);

/* Apply a view of which this node is a member, or a message from a member of that view. */
void registry_view(struct registry *registry, const struct view *view);
void registry_deliver(struct registry *registry, int32_t from, bool broadcast, json_t *message);

/* Write and announce what is due. Call it after every event, and again soon if it returns true. */
bool registry_flush(struct registry *registry);

/* The write that was begun is on disk. */
void registry_written(struct registry *registry);

/* Call it each beat, saying whether this node's disk is full or failing. */
void registry_tick(struct registry *registry, uint64_t now_ms, bool cannot_save);

/* Whether this node's copy may be the one that other members are waiting for. */
bool registry_is_needed(const struct registry *registry);

/* Before leaving for good: have the others save all that this node has helped to confirm, and help
 * no more. Call it after every event until it returns true. */
bool registry_hand_over(struct registry *registry);

/* Whether this node may broadcast operations of version 1; or with `synced`, of version 2. */
static inline bool registry_is_current(const struct registry *registry)
{
    return registry->view &&
           (registry->view->protocol < REGISTRY_PROTOCOL ? registry->current : registry->synced);
}

static inline struct owner registry_owner(const struct registry *registry, uint64_t client)
{
    const struct node_record *self = &registry->view->nodes[registry->self];
    return (struct owner){ self->rank, self->since, client };
}

#endif
