/* What the members offer to the queue, what jobs use of that, and where more would fit. */
#ifndef JOBS_CORE_CAPACITY_H
#define JOBS_CORE_CAPACITY_H

#include "jobs/core/record.h"
#include "lib/base/bounds.h"
#include "lib/ring/ring.h"

enum {
    CAPACITY_BRIEF_MS = 600000, /* work with a time limit up to this may fill gaps */
};

struct amount {
    uint64_t slots, gpus, memory;
};

/* A record's "needs": {"processes", and for each "cores", "gpus" and "memory"; "time_ms"; "after",
 * a job; "labels"; ranks in "only" or "avoid"; or "places", the rank of each process's node}. */
struct needs {
    const json_t *json;
    uint64_t processes;
    struct amount each;
    bool brief;
};

struct needs needs_of(const json_t *record);

struct capacity_node {
    const struct ring_member *member;
    json_t *machine; /* its entries in the registry; either may be NULL */
    json_t *drain;
    bool disk_is_full;
    struct amount offer;
    struct amount used;
    struct amount lasting;  /* what is used by work that is not brief */
    struct amount reserved; /* for jobs that wait */
    struct amount firm;     /* what is reserved even against brief work */
    struct amount load;     /* the used slots and GPUs that the queue has not given out */
    uint64_t slots_taken[OFFER_SLOTS_MAX / 64];
    uint64_t gpus_taken;

    uint64_t count; /* of processes, as capacity_fit() last placed them */
};

struct capacity {
    size_t count;
    struct capacity_node *nodes;
};

/* Each asks more than the one before. */
enum room {
    ROOM_EVER,       /* were the ring idle */
    ROOM_OFFERED,    /* and without nodes that are drained, or whose disk is full */
    ROOM_UNRESERVED, /* and without what is reserved */
    ROOM_SOON,       /* and were only brief work to end */
    ROOM_FREE,       /* now, though it be reserved */
    ROOM_OPEN,       /* now, for this work to take */
};

/* Borrows the members. */
void capacity_open(struct capacity *capacity, const struct ring_member *members, size_t count,
                   const struct record_source *source);
void capacity_close(struct capacity *capacity);

/* Take note of what a job uses. */
void capacity_add_job(struct capacity *capacity, const json_t *record);

bool capacity_has_labels(const struct capacity_node *node, const json_t *labels);

/* What there is of a kind of room, on the nodes that these needs allow; or with NULL, on all. */
struct amount capacity_sum(const struct capacity *capacity, const struct needs *needs,
                           enum room room);

/* Whether there is such room. If so, each node's `count` says where. */
bool capacity_fit(struct capacity *capacity, const struct needs *needs, enum room room);

/* Keep later work from what a job that has to wait will need. What earlier ones have not left of
 * that, it gets after them. Returns false if they have left nothing, or it could not run anyway. */
bool capacity_reserve(struct capacity *capacity, const struct needs *needs);

/* Where one process goes that cannot wait: to the node with the most free slots, or else to the
 * least crowded, and to one that takes no queued work only if no other will do. Or NULL. */
struct capacity_node *capacity_find_refuge(const struct capacity *capacity,
                                           const struct needs *needs);

/* Take note of one process that the queue has not placed. */
void capacity_add_process(struct capacity_node *node, const struct needs *needs);

/* Give out a node's share of what has just fitted. Returns a new site, without its id. */
json_t *capacity_take(struct capacity_node *node, const struct needs *needs);

#endif
