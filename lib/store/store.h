/* The memory that a node shares with its clients, so that a message costs no system call.
 *
 * The store holds two spools of delivered messages, which clients can only read. Each client also
 * has a slot, a piece of memory that no other client ever sees, with the lane in which it queues
 * what it sends and an overflow for what it is slow to read. Pages exist once they are used. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "lib/base/util.h"
#include "lib/store/spool.h"

enum {
    STORE_VERSION = 2,
    STORE_SLOTS_MAX = 1536,
    STORE_ALIGNMENT = 65536, /* a multiple of every page size */
};

enum spool_id {
    SPOOL_BROADCAST, /* type A, views and gaps */
    SPOOL_INBOX,     /* type B */
    SPOOL_COUNT,
};

/* The simulator runs the same code with far smaller sizes than a daemon has. */
struct store_geometry {
    uint64_t spool_bytes;
    uint64_t lane_bytes;     /* at least the largest record's span */
    uint64_t lane_hot_bytes; /* a lane wraps here when it can, to touch fewer pages */
    uint64_t entry_bytes;    /* the largest body of an entry */
    uint64_t overflow_bytes;
    uint64_t hold_bytes; /* with this much in an overflow, its channel's senders wait */
    uint32_t slot_count;
    uint32_t alignment;
};

struct store_header {
    uint32_t version;
    _Atomic uint32_t accepting; /* 0 while the node refuses sends */
    struct store_geometry geometry;
    struct spool_marks marks[SPOOL_COUNT];
};

enum {
    WAKE_ON_EVENT = 1,
    WAKE_ON_OUTCOME = 2,
};

/* Fields are grouped in cache lines by who writes them. Lane offsets go on growing when a slot's
 * number passes to a new client, so (node, slot, offset) names a message for as long as the daemon
 * runs. */
struct slot {
    alignas(64) _Atomic uint64_t posted;            /* client: the end of its last whole record */
    alignas(64) _Atomic uint64_t read[SPOOL_COUNT]; /* client: how far it has read each spool */
    _Atomic uint64_t messages_read;                 /* client: shows life within a long entry */
    _Atomic uint64_t overflow_read;                 /* client */
    alignas(64) _Atomic uint64_t settled;           /* daemon: records before this have outcomes */
    alignas(64) _Atomic uint32_t dropped;           /* daemon: it serves this client no more */
    _Atomic uint64_t moved[SPOOL_COUNT]; /* daemon: what it needs before here is in the overflow */
    struct spool_marks overflow; /* daemon. The tail moves only when the whole is discarded */
    /* Set by a side that is about to sleep, and cleared by the side that then rings its bell. */
    alignas(64) _Atomic uint32_t wake_client;
    _Atomic uint32_t wake_engine;
    alignas(64) unsigned char lane[]; /* and then the overflow */
};

/* In an overflow, this comes before each entry. Entries are there in the order of reading. */
struct moved_entry {
    uint64_t offset; /* where it was */
    uint32_t span;   /* that it had there */
    uint16_t spool;
    uint16_t sifted; /* other channels' records are left out, and `skipped` counts them */
};

/* One process's view of the store. */
struct store {
    struct store_header *header;
    struct store_geometry geometry; /* a private copy, which nobody else can change */
    struct spool spools[SPOOL_COUNT];
};

uint64_t store_size(const struct store_geometry *geometry);
uint64_t store_slot_size(const struct store_geometry *geometry);

/* Fill in the header of new, zeroed memory. */
void store_format(void *memory, const struct store_geometry *geometry);

/* Point `store` at formatted memory. */
void store_attach(struct store *store, void *memory);

static inline struct spool store_overflow(const struct store *store, struct slot *slot)
{
    return (struct spool){ &slot->overflow, slot->lane + store->geometry.lane_bytes,
                           store->geometry.overflow_bytes };
}

/* The spool whose entry comes next for a reader at `cursor`, or SPOOL_COUNT if neither has one. */
static inline enum spool_id store_next_spool(const struct store *store,
                                             const uint64_t cursor[SPOOL_COUNT])
{
    const struct spool *spools = store->spools;
    /* In this order, so that an inbox entry older than a visible broadcast is seen too. */
    bool broadcast_ready = cursor[SPOOL_BROADCAST] < spools[SPOOL_BROADCAST].marks->visible;
    if (cursor[SPOOL_INBOX] >= spools[SPOOL_INBOX].marks->visible)
        return broadcast_ready ? SPOOL_BROADCAST : SPOOL_COUNT;
    /* An entry that is overwritten comes first, so that the caller finds that out. */
    uint64_t arrival = spool_entry(&spools[SPOOL_INBOX], cursor[SPOOL_INBOX]).seq;
    return arrival <= cursor[SPOOL_BROADCAST] ||
                   !spool_holds(&spools[SPOOL_INBOX], cursor[SPOOL_INBOX])
               ? SPOOL_INBOX
               : SPOOL_BROADCAST;
}

/* The record at a lane offset. Records never wrap. */
static inline struct record *store_record(const struct store *store, struct slot *slot,
                                          uint64_t offset)
{
    return (struct record *)(void *)(slot->lane + offset % store->geometry.lane_bytes);
}

#endif
