/* Which MPI links a view needs, when each is made, and what to do about one that fails.
 *
 * MPI_Comm_accept and MPI_Comm_connect spin, so neither end calls until both are ready. The higher
 * rank sends a link request. The lower accepts, and answers with a link offer; the
 * higher connects. */
#ifndef DAEMON_CORE_MEMBERSHIP_LINKS_H
#define DAEMON_CORE_MEMBERSHIP_LINKS_H

#include "daemon/core/membership/engine_watch.h"

enum {
    LINK_TIMEOUT_S = 2, /* for MPI_Comm_accept and MPI_Comm_connect */
    LINKS_REMEMBERED_MAX = 4,
};

/* A link lasts while the same two engines are neighbours, and is named for the view that made
 * them so. */
struct link_name {
    int32_t peer;  /* a rank */
    uint64_t born; /* 0 for no link */
};

static inline bool link_name_equal(struct link_name a, struct link_name b)
{
    return a.born != 0 && a.born == b.born && a.peer == b.peer;
}

struct link_plan {
    struct link_name name; /* `born` is 0 in a place that is not used */
    struct node_record peer;
    unsigned turn; /* both ends make their links in this order, so that none waits in a circle */
    bool up;
    char death[64]; /* why the engine has given it up, if it has */
    uint64_t frames;
    uint64_t silent_ms;
};

/* Messages may be lost; requests are repeated, and each is answered with the offer. */
struct link_host {
    void *context;
    void (*request)(void *context, const struct link_plan *plan);
    void (*accept)(void *context, const struct link_plan *plan); /* have the engine wait for it */
    void (*offer)(void *context, const struct link_plan *plan);  /* of the link being accepted */
};

struct link_trouble {
    uint64_t peer; /* a node's id */
    unsigned failures;
    uint64_t latest_ms;
};

/* The time is the membership's. */
struct links {
    struct link_host host;
    struct membership *membership;
    struct engine_watch *engine;

    struct link_plan plans[SIDE_COUNT]; /* in a ring of two, only the right is used */
    uint64_t own_engine;                /* that the plans are for */
    unsigned made;                      /* by the present engine */

    struct link_name making; /* one at a time, or none */
    uint64_t making_ms;
    uint64_t unformed_ms; /* for which the view has carried nothing */
    uint64_t unwanted_ms;

    /* A request can arrive before the view that explains it. */
    struct link_name requests[LINKS_REMEMBERED_MAX];
    unsigned next_request;
    struct link_trouble troubles[LINKS_REMEMBERED_MAX];
    unsigned next_trouble;
};

static inline bool links_making(const struct links *links)
{
    return links->making.born != 0;
}

/* Follow a new view, and say which link the engine is to use on each side. */
void links_plan(struct links *links, const struct handover *handover,
                struct link_name wanted[SIDE_COUNT]);

/* Take the next step towards the missing links, if there is one to take. */
void links_advance(struct links *links);

void links_hear_request(struct links *links, uint64_t from, struct link_name name);

/* Returns the plan of the link that the engine is now to connect, or NULL to ignore the offer. */
const struct link_plan *links_hear_offer(struct links *links, uint64_t from, uint64_t born);

/* What the engine reports. A dead link's peer has usually died, and a new view will say so; it is
 * given up only once it has been silent for long. */
void links_made(struct links *links, struct link_name name);
void links_not_made(struct links *links, struct link_name name, const char *cause);
void links_died(struct links *links, struct link_name name, const char *cause);

void links_tick(struct links *links, uint64_t elapsed_ms, const uint64_t frames[SIDE_COUNT]);

/* The engine's links have gone with it. */
void links_forget(struct links *links);

/* The node has lost the ring. Its engine is replaced if it has links, for libfabric would build the
 * next ones on their connections, which a cut leaves stalled or half closed. */
void links_abandon(struct links *links);

#endif
