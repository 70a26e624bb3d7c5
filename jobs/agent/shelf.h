/* The files of a site's pieces; see jobs/protocol/piece.h. */
#ifndef JOBS_AGENT_SHELF_H
#define JOBS_AGENT_SHELF_H

#include <limits.h>

#include "jobs/protocol/piece.h"
#include "jobs/protocol/wire.h"

struct shelf {
    const char *socket; /* the daemon's */
    const char *site;
    char saves[PATH_MAX]; /* a den, once it is made */
    char files[PATH_MAX];
};

/* `node` has the daemon's fields site, state and socket. */
void shelf_find(struct shelf *shelf, const struct bytes *node);

/* Returns 0, or -1 with an error. */
int shelf_make(struct shelf *shelf, struct error *error);
void shelf_remove(const struct shelf *shelf);

/* A new array of the ids of its pieces. */
json_t *shelf_list(const struct shelf *shelf);

/* The memory of a save's piece is left for the next to use. */
void shelf_drop(const struct shelf *shelf, const char *id);

/* Remove what is there besides pieces: all, or only such memory. */
void shelf_sweep(const struct shelf *shelf, bool all);

/* Write the file "where", or with NULL remove it. Returns 0, or -1 with an error. */
int shelf_tell_where(const struct shelf *shelf, const json_t *where, struct error *error);

/* Answer an AGENT_PIECE. */
void shelf_serve(const struct shelf *shelf, struct wire *wire, const struct frame *frame);

/* The rest are for a porter, since they may take long. They return 0, or -1 with an error. */

/* Get each piece of an object that has its holders by its id. */
int shelf_fetch(const struct shelf *shelf, json_t *wanted, struct error *error);

/* Make a piece of a checkpoint file, and set *entry to a new {"piece", "mode", "mtime"}. That is
 * left NULL if the file has gone or is being written. */
int shelf_take_file(const struct shelf *shelf, const char *name, uint64_t version, json_t **entry,
                    struct error *error);

/* Put such a file in place. */
int shelf_restore_file(const struct shelf *shelf, const char *name, const json_t *entry,
                       struct error *error);

#endif
