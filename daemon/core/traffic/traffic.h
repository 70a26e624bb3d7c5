/* Both message types together: all that the worker thread runs of the protocol. */
#ifndef DAEMON_CORE_TRAFFIC_TRAFFIC_H
#define DAEMON_CORE_TRAFFIC_TRAFFIC_H

#include "daemon/core/traffic/relay.h"

enum frame_type {
    FRAME_A,
    FRAME_B,
    FRAME_TYPE_COUNT,
};

struct traffic_tuning {
    struct order_tuning order;
    struct relay_tuning relay;
};

/* Zero it, and set `memory` and `tuning`. Every call needs the ledger's lock. */
struct traffic {
    struct memory *memory;
    struct traffic_tuning tuning;
    uint64_t view; /* that the rest belongs to */
    struct lanes lanes;
    struct order order;
    struct relay relay;
};

/* Follow the ledger into its current view. Call it each time that the lock is taken. Returns
 * whether traffic may move; if not, call only traffic_absorb(). */
bool traffic_resume(struct traffic *traffic);

/* Take what clients have posted. Returns whether anything moved. */
bool traffic_fill(struct traffic *traffic);

/* Write the next frame of a type for a neighbour. Returns its size, or 0 if there is none. */
size_t traffic_emit(struct traffic *traffic, enum side side, enum frame_type type,
                    unsigned char *frame, size_t capacity);

/* Take a frame that was sent in `view`. One from an ended view is dropped, and one from a view
 * that has not begun here must wait. */
enum absorbed traffic_absorb(struct traffic *traffic, uint64_t view, enum frame_type type,
                             const unsigned char *frame, size_t size);

/* Before sleeping: have the clients whose next message could go at once ring when they post it.
 * A traffic_fill() after this sees whatever was posted without a ring. */
void traffic_ask_for_doorbell(struct traffic *traffic);

/* Whether something waits for a subscriber to read on, so that the caller must poll. */
bool traffic_cramped(const struct traffic *traffic);

/* Whether this node is leaving, and can now do so with nothing unsettled. */
bool traffic_drained(const struct traffic *traffic);

void traffic_close(struct traffic *traffic);

#endif
