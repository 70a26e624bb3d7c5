/* Who is in the ring: joining, noticing failures, and agreeing on each view.
 *
 * Each call applies one event at time `now_ms`, and acts through the host's callbacks; the code has
 * no clock, socket or file of its own. Callbacks finish their work before they return, and never
 * call back in. docs/protocol.md gives the rules and why they suffice. */
#ifndef DAEMON_CORE_MEMBERSHIP_MEMBERSHIP_H
#define DAEMON_CORE_MEMBERSHIP_MEMBERSHIP_H

#include "daemon/core/membership/message.h"
#include "daemon/core/traffic/handover.h"

/* What must be on disk before any message that depends on it is sent. */
struct saved_state {
    struct view *view; /* NULL until the node is admitted */
    uint64_t promised; /* ballots are for the view after `view`; 0 is none */
    uint64_t accepted_ballot;
    struct view *accepted;
};

static inline void saved_state_clear(struct saved_state *saved)
{
    view_release(saved->view);
    view_release(saved->accepted);
    *saved = (struct saved_state){ 0 };
}

enum notice {
    NOTICE_REFUSED, /* a join; the detail is the enum refusal */
    NOTICE_FOREIGN, /* that peer belongs to another ring */
};

struct membership_host {
    void *context;
    /* Best effort: a message may be lost, but not overtaken. `address` is NULL in replies. */
    void (*send)(void *context, uint64_t id, const char *address, const struct message *message);
    /* Begin to write the state, and call membership_saved() with `serial` once it is safe on disk.
     * A later state may take the place of one whose writing has not begun. */
    void (*save)(void *context, const struct saved_state *saved, uint64_t serial);
    struct holding (*freeze)(void *context);
    /* Whether links to a member are known to work. Asked again each beat until they are. */
    bool (*reaches)(void *context, const struct node_record *member);
    void (*notice)(void *context, enum notice notice, uint64_t peer, int detail);
    int64_t (*date)(void *context); /* seconds since 1970; it only labels absent nodes */
};

/* What the rest of the core must follow. */
struct membership_listener {
    void *context;
    void (*view)(void *context, const struct handover *handover);
    void (*stall)(void *context); /* no view could be decided in time */
};

struct membership_timing {
    uint64_t heartbeat_ms;
    uint64_t failure_ms; /* of silence, after which a neighbour is suspected */
};

enum phase {
    PHASE_JOINING,   /* never admitted */
    PHASE_WORKING,   /* in a view */
    PHASE_CHANGING,  /* between views */
    PHASE_STALLED,   /* a member, but without a quorum */
    PHASE_RETURNING, /* absent, and asking to come back */
    /* The rest are final. */
    PHASE_STOPPED,
    PHASE_LEFT,
    PHASE_EVICTED,
    PHASE_SUPERSEDED, /* the ring knows a later start of this node: its state is a copy */
};

enum {
    JOINERS_MAX = 64, /* that wait at one member */
    EVICTIONS_MAX = 16,
};

struct answer {
    bool reported; /* `node` and `report` are known, so it can be a member of the next view */
    bool promised;
    bool accepted;
    bool given_up;
    uint64_t saving_ms; /* when it last said that its vote in this step waits for its disk, or 0 */
    uint64_t asked_ms;  /* for that vote, or 0 */
    uint64_t digest;    /* of its view, once it has reported */
    struct node_record node;
    struct report report;
};

/* This node's attempt to have the next view decided. */
struct round {
    struct answer *answers; /* by position; NULL while there is no round */
    uint64_t ballot;
    uint64_t began_ms;    /* of the present step */
    uint64_t progress_ms; /* its latest new answer */
    uint64_t alive_ms;    /* the same, or when a quorum was last only waiting for its disks */
    bool accepting;
    uint64_t value_ballot;
    struct view *value;
};

/* A vote that is sent once it is on disk. */
struct owed_vote {
    uint64_t ballot; /* 0 for none */
    enum message_type type;
    unsigned position; /* of the proposer */
    uint64_t digest;   /* of the proposer's view */
};

struct watch {
    uint64_t id; /* of the neighbour; 0 if there is none */
    uint64_t heard_ms;
    bool suspected;
};

struct joiner {
    struct node_record node;
    uint64_t expires_ms;
    uint64_t checked; /* the digest of the last view that was found to have a place for it */
};

struct membership {
    struct membership_host host;
    struct membership_listener listener;
    struct membership_timing timing;
    struct node_record self;  /* as it is now, which the view may not know yet */
    struct saved_state saved; /* as it is in memory */
    uint64_t save_serial;     /* of the latest state that was given to the host */
    uint64_t disk_serial;     /* of the one on disk */
    uint64_t view_serial;     /* of the first that had the present view */
    struct view *previous;    /* the view before, which others may still have */
    struct view *undismissed; /* a view whose leavers wait until this node has saved a later one */
    uint64_t random;
    uint64_t now_ms;
    uint64_t next_beat_ms;

    bool started;   /* until then it neither speaks nor listens */
    int position;   /* among the members, or -1 */
    bool live;      /* this process carries the view's traffic */
    bool formed;    /* all of the view's links work */
    bool changing;  /* the view's traffic is over here, and a new view must follow */
    bool stalled;   /* for too long */
    bool dismissed; /* a member of a view without this node is known to have it */
    bool superseded;
    uint64_t changing_since_ms;
    bool came_slowly;    /* the change that made this view took over two failure timeouts */
    uint64_t hopeful_ms; /* when a round was last known to be alive, or else the same */
    struct missing missing;

    struct watch watches[SIDE_COUNT];
    struct report needs; /* its wish, its trouble with links, and its next key */
    bool wants_key;      /* it knows that every member holds that key */
    uint64_t drained;
    struct joiner joiners[JOINERS_MAX];
    unsigned joiner_count;
    uint64_t evictions[EVICTIONS_MAX];
    unsigned eviction_count;

    struct round round;
    struct owed_vote owed;
    uint64_t highest_ballot;
    unsigned setbacks; /* rounds, its own or others', that this view has outlived */
    unsigned alarms;   /* that it has sent since it last heard of a round */
    bool alarmed;      /* another member has asked it to propose */
    uint64_t proposer; /* whose round it awaits, or has asked for, until `yield_until_ms` */
    uint64_t yield_until_ms;

    bool ready; /* its engine is, so that admitting it would not keep the ring waiting */
    unsigned next_probe;
    uint64_t return_after_ms;
    uint64_t return_delay_ms;
};

/* Takes over `saved`'s references. */
void membership_init(struct membership *membership, const struct membership_host *host,
                     const struct membership_listener *listener, struct membership_timing timing,
                     const struct node_record *self, struct saved_state saved, uint64_t now_ms);
void membership_close(struct membership *membership);

void membership_start(struct membership *membership, uint64_t now_ms);

/* Start a ring of one. */
void membership_found(struct membership *membership, uint64_t now_ms, uint64_t ring);

/* Time has passed. Call it by membership_deadline_ms(), which any call may bring forward. */
void membership_tick(struct membership *membership, uint64_t now_ms);
uint64_t membership_deadline_ms(const struct membership *membership);

/* Beat now: something that the node was waiting for, such as `reaches`, has come true. */
void membership_hurry(struct membership *membership, uint64_t now_ms);

void membership_receive(struct membership *membership, uint64_t now_ms, uint64_t from,
                        const struct message *message);

/* The state with this serial is on disk. */
void membership_saved(struct membership *membership, uint64_t now_ms, uint64_t serial);

static inline bool membership_saving(const struct membership *membership)
{
    return membership->disk_serial != membership->save_serial;
}

/* A connection to a node has closed; or, if `certain`, nothing listens at its address. */
void membership_disconnected(struct membership *membership, uint64_t now_ms, uint64_t id,
                             bool certain);

/* Ask a node that the user named to admit this one, or to say which view it has. */
void membership_greet(struct membership *membership, uint64_t now_ms, uint64_t id);

/* The engine has died or been replaced, can be relied on, or has seen all links of a view work.
 * `engine` is its successor, or 0 if there is none yet. A node whose engines are `failing` steps
 * out until one can be relied on. */
void membership_engine_replaced(struct membership *membership, uint64_t now_ms, uint64_t engine,
                                bool failing);
void membership_engine_ready(struct membership *membership, uint64_t now_ms);
void membership_formed(struct membership *membership, uint64_t now_ms, uint64_t number);

/* What the next view is to know: this node's new address; how many of its links have failed lately,
 * and unless it is 0, the neighbour to which one stays broken. */
void membership_move(struct membership *membership, const char *address);
void membership_note_links(struct membership *membership, unsigned troubled, uint64_t unlinked);

/* Say this before the registry tells anyone that its disk has come so far. */
void membership_note_registry(struct membership *membership, struct registry_position kept);

/* Whether the node may take a next key. Not once it has reported, since the next view may name the
 * key that it had then; nor before its view is saved, since a restart must know which views are
 * later. */
static inline bool membership_may_hold_key(const struct membership *membership)
{
    return membership->live && !membership->changing &&
           membership->disk_serial >= membership->view_serial;
}

/* The key with this id is on disk, or for 0 none is. If every member reports the same, the next
 * view makes it the ring's. The second call also asks for that view. */
void membership_hold_key(struct membership *membership, uint64_t id);
void membership_propose_key(struct membership *membership, uint64_t now_ms, uint64_t id);

/* Step out, now that nothing is under way in view `drained`. If another view comes first, this must
 * be called again for that one; UINT64_MAX stands for all. The phase becomes STOPPED or LEFT once
 * the ring can do without this node. */
void membership_depart(struct membership *membership, uint64_t now_ms, enum wish wish,
                       uint64_t drained);

/* What this node asks of the next view. */
static inline enum wish membership_wish(const struct membership *membership)
{
    bool ready = !membership->live || membership->drained >= membership->saved.view->number;
    return ready ? membership->needs.wish : WISH_STAY;
}

/* Have another node forgotten. Returns false if too many evictions wait already. */
bool membership_evict(struct membership *membership, uint64_t now_ms, uint64_t id);

/* Forget another node with nobody's agreement, by making a new ring of the rest. */
void membership_force(struct membership *membership, uint64_t now_ms, uint64_t id, uint64_t ring);

enum phase membership_phase(const struct membership *membership);

/* Whether the node is in a working ring, counting the moments between two views. */
static inline bool membership_quorate(const struct membership *membership)
{
    return membership->live && !membership->stalled;
}

/* Whether a view change is taking long, but is alive. */
static inline bool membership_slow(const struct membership *membership)
{
    return membership->hopeful_ms > membership->changing_since_ms && !membership->stalled;
}

/* Whether it is in a view whose links are all made. */
static inline bool membership_working(const struct membership *membership)
{
    return membership->formed && membership_phase(membership) == PHASE_WORKING;
}

#endif
