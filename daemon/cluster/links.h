/* Having the engine make the MPI links that a view needs, and noticing when one stays broken.
 *
 * MPI_Comm_accept and MPI_Comm_connect spin, so neither end calls until both are ready. The higher
 * rank knocks, on the control channel; the lower answers with its port, fresh keys and a pass,
 * and accepts. */
#ifndef DAEMON_CLUSTER_LINKS_H
#define DAEMON_CLUSTER_LINKS_H

#include <jansson.h>

#include "daemon/core/membership/membership.h"
#include "daemon/engine/contract.h"

struct node;

enum {
    PORT_NAME_SIZE = 256,
    REMEMBERED_MAX = 4,
};

struct link_plan {
    struct link_name name; /* `born` is 0 in a place that is not used */
    struct node_record peer;
    unsigned turn; /* both ends make their links in this order, so that none waits in a circle */
    bool up;
    char port[PORT_NAME_SIZE];
    char death[64]; /* why the engine has given it up, if it has */
    uint64_t frames;
    uint64_t silent_ms;
};

struct links {
    struct link_plan plans[SIDE_COUNT]; /* in a ring of two, only the right is used */
    uint64_t own_engine;                /* that the plans are for */
    unsigned made;                      /* by the present engine */

    bool making;
    struct engine_command command; /* that the engine is carrying out */
    uint64_t making_ms;
    uint64_t unwanted_ms;

    /* A knock can arrive before the view that explains it. */
    struct link_name knocks[REMEMBERED_MAX];
    unsigned next_knock;

    struct trouble {
        uint64_t peer;
        unsigned failures;
        uint64_t latest_ms;
    } troubles[REMEMBERED_MAX];
    unsigned next_trouble;
};

/* Follow a new view. The board is locked. */
void links_plan(struct node *node, const struct handover *handover);

/* Take the next step towards the missing links, if there is one to take. */
void links_advance(struct node *node);

void links_tick(struct node *node, uint64_t elapsed_ms);

/* The engine's reports about links. */
void links_report(struct node *node, const struct engine_report *report);

/* The engine's links have gone with it. */
void links_forget(struct node *node);

/* The node has lost the ring. Its engine is replaced if it has links, for libfabric would build the
 * next ones on their connections, which a cut leaves stalled or half closed. */
void links_abandon(struct node *node);

bool links_making(const struct node *node);

void links_hear_knock(struct node *node, uint64_t from, json_t *message);
void links_hear_enter(struct node *node, uint64_t from, json_t *message);

#endif
