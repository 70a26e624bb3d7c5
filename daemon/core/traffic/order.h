/* Type A: one order for all, by a token that goes round the ring.
 *
 * Only the token's holder appends to the broadcast spool. Every node passes the spool's new bytes
 * to its right, and the token follows the bytes. Links keep order, so each node's spool is a prefix
 * of the holder's, and a payload crosses each link once. When an entry reaches the left neighbour
 * of its origin, every member holds it: it is stable, and word of that goes round with the frames.
 * Delivery waits for it. A token that nobody wants stays where it is, so an idle ring is silent
 * and a lone sender streams. */
#ifndef DAEMON_CORE_TRAFFIC_ORDER_H
#define DAEMON_CORE_TRAFFIC_ORDER_H

#include "daemon/core/traffic/lane.h"

struct order_tuning {
    uint64_t window_bytes;  /* appended but not yet stable */
    uint64_t quantum_bytes; /* appended in one turn with the token, while others want it */
};

/* What a frame says besides the spool bytes that follow it. Offsets count from the view's start. */
struct order_frame {
    uint64_t offset;
    uint64_t stable;
    uint16_t stable_hops; /* links that the news in `stable` must still cross */
    uint16_t want_hops;   /* links that the token must cross to reach all who want it */
    uint16_t greeting_hops;
    uint16_t token;
};

/* One view's state; all of it may be lost, at the price of a view change. */
struct order {
    struct memory *memory;
    struct lanes *lanes;
    struct order_tuning tuning;

    uint64_t filled; /* spool offsets: the end of the bytes received, whole entries or not */
    uint64_t sent;
    uint64_t stable;
    uint64_t next_seq;
    uint16_t stable_hops;

    bool holder;
    bool backlogged; /* the lanes have more type A than has been appended */
    bool asked;      /* the request for the token is on its way */
    uint16_t want_hops;
    uint64_t turn_bytes;
    unsigned next_lane;

    /* The first member greets round the ring twice, so that each learns that all links work. */
    uint16_t greeting_hops;
    bool formed;
    bool cramped; /* waiting for room in the spool, which rings no bell */
};

enum absorbed {
    ABSORBED,
    ABSORB_LATER,   /* no room yet: offer the same frame again */
    ABSORB_INVALID, /* no correct peer sends this */
};

/* Begin the ledger's current view. */
void order_init(struct order *order, struct memory *memory, struct lanes *lanes,
                struct order_tuning tuning);

/* Append what the lanes hold, if this node may. Returns whether it appended anything. */
bool order_fill(struct order *order);

/* Write the next frame for the right neighbour. Returns its size, or 0 if there is none. */
size_t order_emit(struct order *order, unsigned char *frame, size_t capacity);

/* Take a frame from the left neighbour. */
enum absorbed order_absorb(struct order *order, const unsigned char *frame, size_t size);

#endif
