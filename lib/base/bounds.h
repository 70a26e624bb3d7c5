/* The sizes that the protocol is built for. */
#ifndef BASE_BOUNDS_H
#define BASE_BOUNDS_H

enum {
    MEMBERS_MAX = 1024, /* nodes in the ring at one time */
    NODES_MAX = 2048,   /* members and absent nodes together */
};

/* What one node can offer to the queue. */
enum {
    OFFER_SLOTS_MAX = 4096,
    OFFER_GPUS_MAX = 64,
    OFFER_LABELS_MAX = 32,
    OFFER_LABEL_BYTES_MAX = 63,
};

enum side {
    SIDE_LEFT,
    SIDE_RIGHT,
    SIDE_COUNT,
};

/* The position next to `position` in a ring of `count`. */
static inline unsigned ring_neighbour(unsigned count, unsigned position, enum side side)
{
    return (position + (side == SIDE_RIGHT ? 1 : count - 1)) % count;
}

#endif
