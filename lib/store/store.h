/* The memory that a node shares with its clients, so that a message costs no system call.
 *
 * It holds two spools of delivered messages, which clients only read, and a slot for each client,
 * with the lane in which that client queues what it sends. It is sparse: pages exist once used. */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "lib/base/util.h"
#include "lib/store/spool.h"

enum {
    STORE_VERSION = 1,
    STORE_SLOTS_MAX = 128,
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

/* Fields are grouped in cache lines by who writes them. Offsets go on growing when a slot passes
 * to a new client, so (node, slot, offset) names a message for as long as the daemon runs. */
struct slot {
    alignas(64) _Atomic uint64_t posted;            /* client: the end of its last whole record */
    alignas(64) _Atomic uint64_t read[SPOOL_COUNT]; /* client: how far it has read each spool */
    _Atomic uint64_t messages_read;                 /* client: shows life within a long entry */
    alignas(64) _Atomic uint64_t settled;           /* daemon: records before this have outcomes */
    /* Set by a side that is about to sleep, and cleared by the side that then rings its bell. */
    alignas(64) _Atomic uint32_t wake_client;
    _Atomic uint32_t wake_engine;
    alignas(64) unsigned char lane[];
};

/* One process's view of the store. */
struct store {
    struct store_header *header;
    struct store_geometry geometry; /* a private copy, which nobody else can change */
    struct spool spools[SPOOL_COUNT];
    unsigned char *slots;
    uint64_t slot_bytes;
};

/* Where a slot begins. Slot 0's offset is the size of header and spools; that of slot `slot_count`
 * is the size of the whole. */
uint64_t store_slot_offset(const struct store_geometry *geometry, unsigned slot);

/* Fill in the header of new, zeroed memory. */
void store_format(void *memory, const struct store_geometry *geometry);

/* Point `store` at formatted memory. */
void store_attach(struct store *store, void *memory);

static inline struct slot *store_slot(const struct store *store, unsigned slot)
{
    return (struct slot *)(void *)(store->slots + slot * store->slot_bytes);
}

/* The record at a lane offset. Records never wrap. */
static inline struct record *store_record(const struct store *store, struct slot *slot,
                                          uint64_t offset)
{
    return (struct record *)(void *)(slot->lane + offset % store->geometry.lane_bytes);
}

#endif
