/* What the sites of a job that may restart hold for its next attempt. A *piece* is one process's
 * part of a save, or one version of a checkpoint file. It never changes, and is a file named by its
 * id:
 *
 *     sVERSION.RANK      in the site's directory of saves, which is in memory
 *     fVERSION.RANDOM    in "kept/SITE" in the state directory
 *
 * A version is 16 hex digits: the attempt, and then the time. The directory of saves also has
 *
 *     .ID        a piece that is being written
 *     free.RANK  the memory of an old piece, for the next save to use again
 *     where      {"save": the version that this attempt starts from, "holders": for each of its
 *                pieces, [{"rank", "id"} of a site...]}, for as long as that save is the latest
 *
 * jobs/coordinator/custody.h says how a piece comes to count. None outlives its site. */
#ifndef JOBS_PROTOCOL_PIECE_H
#define JOBS_PROTOCOL_PIECE_H

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/protocol/ask.h"
#include "lib/ring/ring.h"

/* Has the directory of saves, in a job that may restart. */
#define PIECE_ENV_DIRECTORY "RING_SAVES"
#define PIECE_ENV_ATTEMPT "RING_ATTEMPT"

#define PIECE_WHERE "where"
#define PIECE_FREE "free."

enum {
    PIECE_SAVE = 's',
    PIECE_FILE = 'f',
    PIECE_TIME_BITS = 52,
    PIECE_SLICE_BYTES = 1024 * 1024, /* of one AGENT_REPLY */
    PIECE_FILES_MAX = 4096,          /* a job's checkpoint files */
    PIECE_STDIN_MAX = 1024 * 1024,   /* of a file that each attempt gets as standard input */
};

struct piece_id {
    char text[32];
};

static inline struct piece_id piece_id(char kind, uint64_t version, uint32_t number)
{
    struct piece_id id;
    snprintf(id.text, sizeof id.text, "%c%016" PRIx64 ".%" PRIu32, kind, version, number);
    return id;
}

static inline uint64_t piece_version_of(const char *id)
{
    return id[0] != '\0' ? strtoull(id + 1, NULL, 16) : 0;
}

static inline bool piece_is_id(const char *text)
{
    return (text[0] == PIECE_SAVE || text[0] == PIECE_FILE) &&
           strspn(text + 1, "0123456789abcdef.") == strlen(text + 1) &&
           strlen(text) < sizeof(struct piece_id);
}

/* A new version, above `last` whatever the clock does. */
uint64_t piece_next_version(uint64_t attempt, uint64_t last);

/* Takes the slice at `offset` of a piece of `total` bytes, by ask_read() of `size` from `fd`. It is
 * called for an empty piece too. Returns 0, or -1 with an error. */
typedef int piece_sink(void *context, int fd, uint64_t offset, size_t size, uint64_t total,
                       struct error *error);

/* Get a piece from the first of `holders` that gives it all. Returns 0, or -1 with an error. */
int piece_fetch(struct ring_client *client, const json_t *holders, const char *id, piece_sink *sink,
                void *context, struct error *error);

#endif
