/* Bringing a copy to the members that lack one.
 *
 * Each such member broadcasts "want" in each view, with the position of what it has. All see the
 * same wants at the same places in the order, and so agree on the rest without a word more. The
 * eldest member that does not want sends its table as it is at that place, in parts, by type B, as
 * fast as they are taken. If every member wants, the one with the newest copy resumes from it, and
 * sends that. A new view begins it all again. */
#ifndef DAEMON_CORE_REGISTRY_TRANSFER_H
#define DAEMON_CORE_REGISTRY_TRANSFER_H

#include "daemon/core/registry/image.h"

struct transfer_hooks {
    void *context;
    void (*send)(void *context, int to, json_t *message); /* takes the reference */
    /* Nobody has the table: make this node's copy it. `whole` is false if confirmed changes may be
     * missing. */
    void (*resume)(void *context, bool whole);
    /* The table as of `cut` has come. `table` and `image` are taken over; both are empty if they
     * would be the same as this node's, apart from what `last` says. */
    void (*adopt)(void *context, struct table *table, struct bytes image, const json_t *last,
                  uint64_t cut);
};

struct member_copy {
    bool has_asked; /* in this view */
    bool wants;
    struct registry_position position;
    uint64_t digest;
    int donor; /* a position among the members, or -1 */

    /* What this node is sending it. */
    struct image_writer writer;
    struct bytes unsent;
    uint64_t cut;
};

/* The owner sets the first four. */
struct transfer {
    struct transfer_hooks hooks;
    const struct table *table;
    const bool *synced; /* whether that is the ring's table */
    size_t part_bytes;

    const struct view *view;
    unsigned self;
    struct member_copy *members;
    bool stuck; /* all want, and the newest copy may be on an absent node */

    /* What this node is receiving. */
    uint64_t cut;
    struct table arriving;
    struct bytes image;
    size_t read;    /* of `image`, into `arriving` */
    json_t *last;   /* the part that completed it */
    uint64_t parts; /* ever, as a sign of progress */
};

/* Forget all that was under way. `view` is borrowed until the next call, and NULL closes. */
void transfer_view(struct transfer *transfer, const struct view *view, unsigned self);

/* Ask for the table. A `digest` of 0 matches none. */
void transfer_want(struct transfer *transfer, struct registry_position position, uint64_t digest);

/* Take a message of this view. `index` counts the view's broadcasts so far, and
 * `confirmed` is passed on to whoever gets the table. */
void transfer_hear(struct transfer *transfer, unsigned from, const json_t *message, uint64_t index,
                   uint64_t confirmed);

/* Adopt a table that is complete, once the order has reached its cut. */
void transfer_finish(struct transfer *transfer, uint64_t index);

/* The position of the eldest member that has the table, or -1. */
int transfer_donor(const struct transfer *transfer);

#endif
