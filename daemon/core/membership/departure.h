/* Stepping out in order, for good or until the next start.
 *
 * First the clients that hold the node get time to hand over their work. Then sends are refused,
 * and those under way reach their outcomes. Last, the ring decides a view without this node. */
#ifndef DAEMON_CORE_MEMBERSHIP_DEPARTURE_H
#define DAEMON_CORE_MEMBERSHIP_DEPARTURE_H

#include "daemon/core/membership/membership.h"

struct departure_host {
    void *context;
    bool (*held)(void *context);        /* by a client that is handing over its work */
    void (*drain)(void *context);       /* refuse sends, and report when none is under way */
    bool (*view_unsent)(void *context); /* a view is still queued for some node */
};

enum departure_step {
    DEPARTURE_NONE,
    DEPARTURE_HELD,
    DEPARTURE_DRAINING, /* and then voting */
    DEPARTURE_OVERDUE,  /* voting, whatever is under way */
    DEPARTURE_FAREWELL, /* out, but its word to those that it let go is not yet sent */
};

struct departure {
    struct departure_host host;
    struct membership *membership;
    enum departure_step step;
    enum wish wish;
    uint64_t deadline_ms; /* of the step */
};

/* Why the daemon is to exit. */
enum ending {
    ENDING_NONE,
    ENDING_STOPPED,
    ENDING_UNCONFIRMED, /* it stops, with no word from the ring on its going */
    ENDING_LEFT,
    ENDING_EVICTED,
    ENDING_SUPERSEDED, /* the ring knows a later start of this node: its state is a copy */
};

enum leave_obstacle {
    LEAVE_POSSIBLE,
    LEAVE_NO_RING,     /* there is nobody to agree */
    LEAVE_LAST_MEMBER, /* the absent could never come back */
};

enum leave_obstacle departure_obstacle(const struct departure *departure);

/* Begin, and return true; or if that has been done, stop waiting for holders. */
bool departure_begin(struct departure *departure, uint64_t now_ms, enum wish wish);

/* The engine reports that nothing is under way in a view. */
void departure_drained(struct departure *departure, uint64_t now_ms, uint64_t view);

/* Take whatever steps are due. Call it after every event, until it gives an ending. */
enum ending departure_advance(struct departure *departure, uint64_t now_ms);

#endif
