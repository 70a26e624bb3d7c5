/* What a node must remember about its traffic when its engine dies.
 *
 * The ledger lies in memory that the supervisor and the engine share. Either may use it, and write
 * to the store, only while it holds the lock that goes with it. The engine moves traffic while
 * `running` is set. Between views the supervisor clears that, and settles accounts with the calls
 * below. Every change is ordered so that an engine killed at any instruction leaves it usable. */
#ifndef DAEMON_CORE_TRAFFIC_LEDGER_H
#define DAEMON_CORE_TRAFFIC_LEDGER_H

#include "lib/base/bounds.h"
#include "lib/store/store.h"

/* Room that traffic leaves in each spool, for the views that the supervisor appends. */
#define LEDGER_RESERVE_BYTES(geometry) ((geometry)->entry_bytes * 2)

enum {
    /* From this protocol level on, nodes know ENTRY_HOLDS and take entries from every slot. */
    LEDGER_LEVEL_HOLDS = 3,
    LEDGER_OLD_SLOTS = 128,     /* that may send below that level */
    LEDGER_OLD_SLOTS_KEPT = 16, /* the last of those, which users never get */
};

struct ledger_member {
    int32_t rank;
    uint16_t row;   /* in `rows` */
    uint64_t since; /* the view in which it entered */
    uint32_t hold_count;
    uint32_t held_mask; /* the union of its holds' */
};

struct ledger_client {
    bool attached;
    bool broken;              /* its lane holds something that is not a record */
    bool awaited;             /* what it has not read must not be lost */
    bool essential;           /* the supervisor's own, which is never given up */
    bool overflowing;         /* its overflow may have something unread */
    bool holding;             /* so much that its channel's senders are to wait */
    struct filter filter;     /* the channels that it reads */
    uint64_t serial;          /* `attachments` when it attached */
    _Atomic uint64_t taken;   /* records before this lane offset may have left the node */
    _Atomic uint64_t settled; /* the slot has only a copy, since its client can write there */
};

/* Of clients' messages: what only supervisors say to each other is not counted. */
struct ledger_counters {
    uint64_t sent[SPOOL_COUNT]; /* and confirmed */
    uint64_t delivered[SPOOL_COUNT];
    uint64_t delivered_bytes[SPOOL_COUNT];
};

struct ledger {
    bool running;
    bool leaving; /* tell the others to send no more type B here, and report when all is settled */

    uint64_t view;
    unsigned level; /* of the protocol, in this view */
    unsigned count;
    unsigned self; /* a position in `members` */
    struct ledger_member members[MEMBERS_MAX];

    uint64_t base;         /* the broadcast spool's offset at which this view's traffic begins */
    _Atomic uint64_t head; /* the end of the whole entries there, delivered or not */
    _Atomic uint64_t accounted; /* `next_seq` and the lanes reflect the entries before this */
    _Atomic uint64_t next_seq;
    _Atomic uint64_t unmarked; /* 1 + the offset of an inbox entry that the marks may lack, or 0 */

    uint64_t floor[SPOOL_COUNT]; /* no awaited subscriber needs anything before this */
    bool overflowing;            /* some client may be */
    bool has_held;               /* ever, so that others may remember holds of this node's */
    uint32_t held_mask;          /* the union of all members' */

    uint64_t attachments;  /* counts each attaching and detaching */
    unsigned client_limit; /* no slot from here on is attached */
    struct ledger_client clients[STORE_SLOTS_MAX];
    struct ledger_counters counters;
    /* A row for each possible member: for each of its slots an inbox mark, and then as many places
     * for holds. */
    uint64_t rows[];
};

/* A process's handle on the shared memory. */
struct memory {
    struct store store;
    struct ledger *ledger;
    struct slot *slots[STORE_SLOTS_MAX]; /* every attached one must be mapped */
    uint64_t nudged; /* the sum of the spools' ends when idle subscribers were last looked at */
    /* News since ledger_wake_clients(). */
    uint32_t fresh_channels;
    bool any_fresh_outcome;
    bool fresh_outcomes[STORE_SLOTS_MAX];
};

static inline size_t ledger_size(const struct store_geometry *geometry, unsigned members_max)
{
    return sizeof(struct ledger) +
           (size_t)members_max * geometry->slot_count * (sizeof(uint64_t) + sizeof(struct filter));
}

/* For each of a member's slots, the lane offset below which its type-B messages have been delivered
 * here. A message that is sent again is known by this. */
static inline uint64_t *ledger_inbox_marks(const struct memory *memory, unsigned row)
{
    return memory->ledger->rows + (size_t)row * 2 * memory->store.geometry.slot_count;
}

/* The channels that a member wants held. */
static inline struct filter *ledger_holds(const struct memory *memory, unsigned row)
{
    return (void *)(ledger_inbox_marks(memory, row) + memory->store.geometry.slot_count);
}

/* How much of a view's traffic a node holds: bytes since the view began, and the next number. */
struct holding {
    uint64_t bytes;
    uint64_t next_seq;
};

/* A rank's position among the members, or -1. */
int ledger_position(const struct ledger *ledger, int32_t rank);

/* Deliver the broadcast spool up to `end`, confirming this node's own messages in it. */
void ledger_deliver(struct memory *memory, uint64_t end);

/* The lane offset below which a member's slot has had its type-B messages delivered here. */
uint64_t *ledger_inbox_mark(const struct memory *memory, unsigned position, unsigned slot);

/* Deliver a type-B entry, for which there is room. */
void ledger_deliver_inbox(struct memory *memory, struct entry entry, const void *body);

/* Stop the traffic of this view for good, and say what the node holds of it. */
struct holding ledger_freeze(struct memory *memory);

/* End a frozen view: deliver its first `cut_bytes`, as far as they are held, and drop the rest. */
void ledger_close_view(struct memory *memory, uint64_t cut_bytes);

/* Tell subscribers that the node has missed messages. */
void ledger_note_gap(struct memory *memory);

/* Begin a view, whose members' ranks and `since` are given in ring order. */
void ledger_open_view(struct memory *memory, uint64_t view, unsigned level, uint64_t next_seq,
                      const struct ledger_member *members, unsigned count, unsigned self);

/* A free slot for a user or for control, which can send at the present level; or -1. */
int ledger_vacancy(const struct memory *memory, bool control);

/* Give a free slot to a client, with new, zeroed memory that stays the caller's. */
void ledger_attach(struct memory *memory, unsigned slot, struct slot *shared);
void ledger_detach(struct memory *memory, unsigned slot);

/* Keep messages for a client, from now or from the oldest retained entry. Returns the offset
 * of "now" in the broadcast spool. */
uint64_t ledger_subscribe(struct memory *memory, unsigned slot, struct filter filter, bool replay);

/* Begin, or cease, to keep what a subscriber has yet to read. */
void ledger_await(struct memory *memory, unsigned slot, bool awaited);

/* The offset from which a subscriber still needs a spool. Its client can write anything there. */
static inline uint64_t ledger_needed(const struct memory *memory, unsigned slot, enum spool_id id)
{
    uint64_t read = memory->slots[slot]->read[id];
    uint64_t moved = memory->slots[slot]->moved[id];
    return MAX(read, moved);
}

/* The bytes that a subscriber has yet to read, in whichever spool has more. */
uint64_t ledger_backlog(const struct memory *memory, unsigned slot);

/* A subscriber to quiet channels may sleep through this much other traffic. Then it is woken to
 * step over it, before it is in the way. */
static inline uint64_t ledger_lazy_bytes(const struct memory *memory)
{
    return memory->store.geometry.spool_bytes / 4;
}

/* Call `ring` for each sleeping client that has had news since the last call. */
void ledger_wake_clients(struct memory *memory, void (*ring)(void *context, unsigned slot),
                         void *context);

#endif
