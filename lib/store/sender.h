/* A client's end of its lane: queues records and counts their outcomes. It never blocks. */
#ifndef STORE_SENDER_H
#define STORE_SENDER_H

#include "lib/store/store.h"

struct sender {
    const struct store *store;
    struct slot *slot;
    uint64_t posted;
    uint64_t latest_offset; /* of the last message posted */
    uint64_t reaped;        /* outcomes before this are counted, and their room is free */
    struct ring_tally tally;
    enum outcome first_failure; /* of those in the tally */
    enum outcome latest;        /* of the last message reaped */
};

void sender_init(struct sender *sender, const struct store *store, struct slot *slot);

/* Queue a message whose arguments are valid. Returns false if there is no room for it yet. */
bool sender_post(struct sender *sender, int to, const char *channel, const void *data, size_t size);

/* Count the outcomes of the records before `end`, as far as they have one. With `abandon` the rest
 * count as unknown, for the daemon has gone. */
void sender_reap(struct sender *sender, uint64_t end, bool abandon);

/* Whether the engine sleeps and this caller is the one to ring its bell. Ask after posting. */
bool sender_must_ring(struct sender *sender);

#endif
