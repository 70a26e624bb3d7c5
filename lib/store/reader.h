/* A subscriber's end of the spools: merges the two and its overflow, joins parts into messages and
 * filters by channel. It never blocks. */
#ifndef STORE_READER_H
#define STORE_READER_H

#include "lib/store/store.h"

enum {
    STORE_SLOT_OF_DAEMON = 0, /* on every node, since its supervisor attaches first */
};

struct assembly;

struct reader {
    const struct store *store;
    struct slot *slot;
    uint64_t cursor[SPOOL_COUNT];
    uint64_t live_from;  /* views before this offset are history, and are not reported */
    uint64_t live_inbox; /* where the inbox ended when reading began */
    uint64_t messages;
    uint64_t overflow_cursor;
    struct filter filter;
    char channel[RING_CHANNEL_MAX + 1]; /* empty for every channel in the filter */

    bool wary; /* may be set: it takes only small, sound messages from slots that are not a daemon's
                */

    struct entry entry; /* the one whose records are being handed out */
    bool sifted;
    unsigned char *body;
    const unsigned char *next; /* into `body` or `finished` */
    const unsigned char *end;
    struct assembly *assemblies; /* messages whose last part is still to come */
    struct assembly *finished;
};

/* Begin at the offsets in the slot's `read`. `channel` is NULL for all that match `interest`.
 * Returns 0 or RING_ENOMEM. */
int reader_open(struct reader *reader, const struct store *store, struct slot *slot,
                uint32_t interest, const char *channel, uint64_t live_from);

/* Accepts a zeroed reader. */
void reader_close(struct reader *reader);

/* Fill in the next event, which lasts until the next call. Returns 0, RING_ETIMEOUT if there is
 * none now, RING_EOVERRUN, RING_ENOMEM or RING_EPROTOCOL. */
int reader_next(struct reader *reader, struct ring_event *event);

#endif
