/* How messages lie in memory and on MPI links. Fields are little-endian and sizes are padded to
 * 16 bytes. A change here is a change of STORE_VERSION and of the control protocol's version. */
#ifndef STORE_FORMAT_H
#define STORE_FORMAT_H

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "lib/ring/ring.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ringd needs a little-endian machine");

enum outcome {
    OUTCOME_OPEN, /* none yet; or confirmed, in a record that its lane has settled */
    OUTCOME_CONFIRMED,
    OUTCOME_REFUSED,
    OUTCOME_UNKNOWN,
};

/* A record's `to` may also be this: filler up to the end of a lane. */
#define RECORD_FILLER (-4)

/* One message. The channel's name follows with its NUL, then the data. */
struct record {
    uint32_t size; /* of the data */
    int32_t to;    /* RING_ALL, RING_LEFT, RING_RIGHT or a rank */
    uint32_t channel_mask;
    uint8_t channel_size; /* with the NUL */
    uint8_t outcome;
    uint16_t skipped; /* in an overflow only: numbered records left out just before it */
};

enum entry_kind {
    ENTRY_BATCH = 1, /* whole records */
    ENTRY_PART,      /* a slice of one record that is too large for a batch */
    ENTRY_VIEW,      /* local: the ranks of view `seq` follow, as int32_t */
    ENTRY_GAP,       /* local: this node missed messages here */
    ENTRY_ACK,       /* type B only: the target holds the entry with these lane fields */
    ENTRY_CLOSING,   /* type B only: the origin is about to leave */
    ENTRY_CLOSED,    /* type B only: the origin will send the leaver nothing more */
    ENTRY_HOLDS,     /* type B only: all the channels that the origin wants held, as filters */
};

/* The unit of spools and links: a copy of consecutive bytes of one client's lane. */
struct entry {
    uint32_t size; /* of the body that follows */
    uint16_t kind;
    uint16_t slot; /* the sending client, at its node */
    int32_t origin;
    int32_t target;        /* a rank, or RING_ALL */
    uint32_t channel_mask; /* the union of its records' */
    uint16_t count;        /* messages that end in it */
    uint16_t user_count;   /* those not on ringd's own channels, which alone are numbered */
    uint32_t part_offset;  /* where a part begins in its record */
    union {
        uint32_t acked_size;   /* ENTRY_ACK: the size of the entry that it answers */
        uint32_t part_channel; /* ENTRY_PART: its record's channel_hash(), or 0 from level 2 */
    };
    uint64_t lane_offset; /* where its first record begins */
    uint64_t seq; /* type A: its first message's number. Type B: the broadcast spool's visible end
                   * when it arrived, by which readers merge the two spools. */
};

/* Each channel sets one bit of a mask, so that a subscriber is neither woken for most entries of
 * other channels nor copies them. ringd's own channels have two bits: one for those that
 * supervisors read, and one for those between its other programs. */
#define CHANNEL_OWN_PREFIX "ringd."
#define CHANNEL_TOOLS_PREFIX "ringd.tools."
#define CHANNEL_MASK_DAEMON 0x80000000U
#define CHANNEL_MASK_TOOLS 0x40000000U
#define CHANNEL_MASK_USERS 0x3fffffffU

static inline bool channel_is_valid(const char *name)
{
    size_t length = 0;
    while (name[length] > ' ' && name[length] <= '~' && length <= RING_CHANNEL_MAX)
        length++;
    return length >= 1 && length <= RING_CHANNEL_MAX && name[length] == '\0';
}

static inline uint32_t channel_mask(const char *name)
{
    if (strncmp(name, CHANNEL_OWN_PREFIX, sizeof CHANNEL_OWN_PREFIX - 1) == 0)
        return strncmp(name, CHANNEL_TOOLS_PREFIX, sizeof CHANNEL_TOOLS_PREFIX - 1) == 0
                   ? CHANNEL_MASK_TOOLS
                   : CHANNEL_MASK_DAEMON;
    uint32_t hash = 0;
    for (; *name != '\0'; name++)
        hash = hash * 33 + (unsigned char)*name;
    return 1U << (hash % 30);
}

/* Tells apart the channels that share a bit. Never 0. `size` counts the NUL. */
static inline uint32_t channel_hash(const char *name, size_t size)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    return hash != 0 ? hash : 1;
}

/* What a subscriber reads. */
struct filter {
    uint32_t mask;
    uint32_t hash; /* of its one channel, or 0 for all in the mask */
};

/* `channel` is NULL or empty for all in the mask. */
static inline struct filter filter_make(uint32_t mask, const char *channel)
{
    bool named = channel && channel[0] != '\0';
    return (struct filter){ mask, named ? channel_hash(channel, strlen(channel) + 1) : 0 };
}

/* False if an entry's header shows that it has nothing for this subscriber. */
static inline bool filter_admits(struct filter filter, const struct entry *entry)
{
    return (entry->channel_mask & filter.mask) != 0 &&
           (entry->kind != ENTRY_PART || filter.hash == 0 || entry->part_channel == 0 ||
            entry->part_channel == filter.hash);
}

static inline bool record_is_users(const struct record *record)
{
    return (record->channel_mask & CHANNEL_MASK_USERS) != 0;
}

static inline uint64_t format_pad(uint64_t size)
{
    return (size + 15) & ~(uint64_t)15;
}

/* Bytes from a record's start to the next one's. */
static inline uint64_t record_span(const struct record *record)
{
    return format_pad(sizeof *record + record->channel_size + (uint64_t)record->size);
}

#define RECORD_SPAN_MAX (sizeof(struct record) + RING_CHANNEL_MAX + 1 + RING_MESSAGE_MAX)

static inline uint64_t entry_span(const struct entry *entry)
{
    return sizeof *entry + (uint64_t)entry->size;
}

#endif
