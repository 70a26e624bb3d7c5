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

/* Type B from one node, at its target: for each sending slot, the lane offset below which messages
 * have been delivered. A message that is sent again is known by this. */
struct inbox_marks {
    uint64_t delivered[STORE_SLOTS_MAX];
};

struct ledger_member {
    int32_t rank;
    uint16_t row;   /* in `inbox_marks` */
    uint64_t since; /* the view in which it entered */
};

struct ledger_client {
    bool attached;
    bool broken;              /* its lane holds something that is not a record */
    bool awaited;             /* traffic waits rather than overwrite what it has not read */
    uint32_t interest;        /* the channels that it reads */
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
    unsigned count;
    unsigned self; /* a position in `members` */
    struct ledger_member members[MEMBERS_MAX];

    uint64_t base;         /* the broadcast spool's offset at which this view's traffic begins */
    _Atomic uint64_t head; /* the end of the whole entries there, delivered or not */
    _Atomic uint64_t accounted; /* `next_seq` and the lanes reflect the entries before this */
    _Atomic uint64_t next_seq;
    _Atomic uint64_t unmarked; /* 1 + the offset of an inbox entry that the marks may lack, or 0 */

    unsigned client_limit; /* no slot from here on is attached */
    struct ledger_client clients[STORE_SLOTS_MAX];
    struct ledger_counters counters;
    struct inbox_marks inbox_marks[]; /* one row for each possible member */
};

/* A process's handle on both pieces of shared memory. */
struct memory {
    struct store store;
    struct ledger *ledger;
    /* News since ledger_wake_clients(). */
    uint32_t fresh_channels;
    bool fresh_outcomes[STORE_SLOTS_MAX];
};

static inline size_t ledger_size(unsigned members_max)
{
    return sizeof(struct ledger) + members_max * sizeof(struct inbox_marks);
}

/* How much of a view's traffic a node holds: bytes since the view began, and the next number. */
struct holding {
    uint64_t bytes;
    uint64_t next_seq;
};

/* A rank's position among the members, or -1. */
int ledger_position(const struct ledger *ledger, int32_t rank);

/* Bytes that may be written at `offset` of a spool without overrunning a subscriber. */
uint64_t ledger_room(const struct memory *memory, enum spool_id id, uint64_t offset);

/* Deliver the broadcast spool up to `end`, confirming this node's own messages in it. */
void ledger_deliver(struct memory *memory, uint64_t end);

/* The lane offset below which a member's slot has had its type-B messages delivered here. */
uint64_t *ledger_inbox_mark(struct ledger *ledger, unsigned position, unsigned slot);

/* Deliver a type-B entry, for which there is room. */
void ledger_deliver_inbox(struct memory *memory, struct entry entry, const void *body);

/* Stop the traffic of this view for good, and say what the node holds of it. */
struct holding ledger_freeze(struct memory *memory);

/* End a frozen view: deliver its first `cut_bytes`, as far as they are held, and drop the rest. */
void ledger_close_view(struct memory *memory, uint64_t cut_bytes);

/* Tell subscribers that the node has missed messages. */
void ledger_note_gap(struct memory *memory);

/* Begin a view, whose members' ranks and `since` are given in ring order. */
void ledger_open_view(struct memory *memory, uint64_t view, uint64_t next_seq,
                      const struct ledger_member *members, unsigned count, unsigned self);

/* Give a client a slot, or -1 if all are taken. */
int ledger_attach(struct memory *memory);
void ledger_detach(struct memory *memory, unsigned slot);

/* Make traffic wait for a client, from now or from the oldest retained entry. Returns the offset
 * of "now" in the broadcast spool. */
uint64_t ledger_subscribe(struct memory *memory, unsigned slot, uint32_t interest, bool replay);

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
