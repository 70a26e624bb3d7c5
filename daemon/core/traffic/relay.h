/* Type B: to one node, by the shorter way round.
 *
 * Within a view the way is fixed and links keep order, so nothing is lost or reordered. In a new
 * view the origin sends again whatever was not acknowledged, and the target skips what it has.
 * Each origin limits its unacknowledged bytes. That bounds the queues of the nodes on the way, so
 * they never have to refuse a frame, and the ring cannot deadlock. */
#ifndef DAEMON_CORE_TRAFFIC_RELAY_H
#define DAEMON_CORE_TRAFFIC_RELAY_H

#include "daemon/core/traffic/order.h"
#include "lib/base/bytes.h"

struct relay_tuning {
    uint32_t entry_bytes;         /* a body, such that its entry fits a frame */
    uint64_t target_window_bytes; /* unacknowledged, to one target */
    uint64_t ring_window_bytes;   /* unacknowledged in the whole ring: each member has a share */
};

enum farewell {
    FAREWELL_NONE,
    FAREWELL_HEARD,    /* that member is leaving: refuse new messages for it */
    FAREWELL_ANSWERED, /* and it knows that none is on the way */
};

/* One view's state. Arrays are by position in the view. */
struct relay {
    struct memory *memory;
    struct lanes *lanes;
    struct relay_tuning tuning;

    struct bytes outgoing[SIDE_COUNT];
    struct bytes arrived; /* for this node, waiting for room in its inbox */
    uint64_t in_flight[MEMBERS_MAX];
    uint64_t in_flight_total;
    unsigned next_lane;
    bool told_holds;

    uint8_t farewells[MEMBERS_MAX];
    unsigned farewells_unanswered;
    bool said_farewell;
    unsigned farewell_answers;
};

void relay_init(struct relay *relay, struct memory *memory, struct lanes *lanes,
                struct relay_tuning tuning);

/* Accepts a zeroed relay. */
void relay_close(struct relay *relay);

/* Take from the lanes and deliver what has arrived. Returns whether anything moved. */
bool relay_fill(struct relay *relay);

/* Write the next frame for a neighbour. Returns its size, or 0 if there is none. */
size_t relay_emit(struct relay *relay, enum side side, unsigned char *frame, size_t capacity);

/* Take a frame from either neighbour. Never ABSORB_LATER. */
enum absorbed relay_absorb(struct relay *relay, const unsigned char *frame, size_t size);

/* Whether this node is leaving and nothing is on its way here. */
bool relay_farewell_done(const struct relay *relay);

#endif
