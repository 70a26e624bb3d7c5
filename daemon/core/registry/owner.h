/* The client that an entry, or a place in a queue, ends with. */
#ifndef DAEMON_CORE_REGISTRY_OWNER_H
#define DAEMON_CORE_REGISTRY_OWNER_H

#include <string.h>

#include "daemon/core/view.h"
#include "lib/base/object.h"

struct owner {
    int32_t rank;
    uint64_t since; /* its node's */
    uint64_t client;
};

/* Add the owner's fields to a new object, and return that. */
static inline json_t *owner_mark(json_t *object, struct owner owner)
{
    json_object_update_new(object,
                           json_pack("{s:i, s:I, s:I}", "rank", owner.rank, "since",
                                     (json_int_t)owner.since, "client", (json_int_t)owner.client));
    return object;
}

static inline bool owner_has(struct owner owner, const json_t *object)
{
    return json_object_get(object, "rank") && number_at(object, "rank") == owner.rank &&
           unsigned_at(object, "since") == owner.since &&
           unsigned_at(object, "client") == owner.client;
}

/* Whether the owner's node has been a member ever since. */
static inline bool owner_remains(const struct view *view, const json_t *object)
{
    const struct node_record *node = view_find_rank(view, (int32_t)number_at(object, "rank"));
    return node && node->standing == STANDING_MEMBER && node->since == unsigned_at(object, "since");
}

enum registry_outcome {
    REGISTRY_DONE,
    REGISTRY_ABSENT,
    REGISTRY_TAKEN,     /* or a commit's condition does not hold */
    REGISTRY_NOT_OWNER, /* the entry is another client's */
    REGISTRY_FULL,
    REGISTRY_INVALID,
};

#endif
