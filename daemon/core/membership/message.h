/* What the membership protocol says on control connections. */
#ifndef DAEMON_CORE_MEMBERSHIP_MESSAGE_H
#define DAEMON_CORE_MEMBERSHIP_MESSAGE_H

#include "daemon/core/traffic/ledger.h"
#include "daemon/core/view.h"

enum message_type {
    MESSAGE_HEARTBEAT,
    MESSAGE_PROBE, /* a heartbeat that asks for an answer */
    MESSAGE_VIEW,  /* a decided view */
    MESSAGE_JOIN,
    MESSAGE_REFUSE, /* a join */
    MESSAGE_PREPARE,
    MESSAGE_PROMISE,
    MESSAGE_ACCEPT,
    MESSAGE_ACCEPTED,
    MESSAGE_REJECT, /* a ballot; `ballot` is the higher one that the sender has promised */
    MESSAGE_REPORT, /* all that a promise tells, from a member whose vote is not on its disk yet */
    MESSAGE_WAIT,   /* from a proposer: its round is slow, but alive */
    MESSAGE_ALARM,  /* the sender has seen a failure, and asks the receiver to propose */
    MESSAGE_TYPE_COUNT,
};

enum refusal {
    REFUSAL_NOT_WORKING, /* the member that was asked is not in a working ring; ask again */
    REFUSAL_NAME_TAKEN,
    REFUSAL_RING_FULL,
    REFUSAL_NEEDS_IPV4, /* MPI cannot link an IPv4 address to an IPv6 one */
    REFUSAL_NEEDS_IPV6,
    REFUSAL_PROTOCOL, /* it shares no level with some member */
    REFUSAL_COUNT,
};

enum wish {
    WISH_STAY,
    WISH_STOP,  /* become absent, keeping the rank */
    WISH_LEAVE, /* be forgotten */
    WISH_COUNT,
};

/* What a member tells the proposer. Whoever wins the ballot can then serve everyone's needs. */
struct report {
    bool live; /* it holds the traffic of the view that is ending */
    struct holding holding;
    struct registry_position kept; /* of the registry, on its disk */
    enum wish wish;
    uint64_t suspects[SIDE_COUNT]; /* neighbours that have gone silent, or 0 */
    uint64_t unlinked;             /* a neighbour to which its link stays broken; itself; or 0 */
    uint64_t troubled_links;       /* how many of its links have failed lately */
    uint64_t key; /* the id of a next key that it has on disk, for the next view only; or 0 */
};

enum {
    MISSING_MAX = 8,
};

/* The first few members that did not answer a round which found no quorum. */
struct missing {
    unsigned count;
    int32_t ranks[MISSING_MAX];
};

struct message {
    enum message_type type;
    uint64_t ring; /* the sender's, and its view's number; both 0 before it is admitted */
    uint64_t number;
    uint64_t digest; /* of that view; 0 from a node that takes no differences */
    uint64_t ballot;
    uint64_t accepted_ballot; /* PROMISE: of `view` */
    struct view *view;        /* VIEW, ACCEPT; PROMISE, if a value was accepted */
    struct view *base;        /* if set, the receiver has it, and is sent only the difference */
    struct node_record node;  /* JOIN, PROMISE, REPORT: the sender */
    struct report report;     /* PROMISE, REPORT */
    struct missing missing;   /* PREPARE */
    enum refusal refusal;
};

#endif
