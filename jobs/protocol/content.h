/* The bytes of a file: hashing, comparing and copying them. */
#ifndef JOBS_PROTOCOL_CONTENT_H
#define JOBS_PROTOCOL_CONTENT_H

#include <sys/types.h>

#include "jobs/protocol/wire.h"

enum {
    CONTENT_HASH_SIZE = 65, /* BLAKE2b-256, in hex */
};

/* Tells whoever waits at a wire that long work goes on. Wherever one is taken, it may be NULL. */
struct pulse {
    struct wire *wire;
    uint64_t due_ms;
};

/* Send AGENT_BUSY if that is due. */
void pulse_beat(struct pulse *pulse);

void content_hash(const struct bytes *bytes, char hash[CONTENT_HASH_SIZE]);
bool content_is_hash(const char *text);

struct content_sink {
    int (*write)(void *context, const struct bytes *data);
    void *context;
};

/* These return 0, or -1 with errno set: ENODATA if the file is shorter than `size`. */

/* Hash a file's first bytes, and also give them to a sink unless that is NULL. */
int content_read(int from, off_t size, const struct content_sink *sink,
                 char hash[CONTENT_HASH_SIZE], struct pulse *pulse);
int content_copy(int from, off_t size, int to, struct pulse *pulse);
int content_write(int to, const void *data, size_t size);

/* A descriptor for a regular file of this size, or -1. */
int content_open(const char *path, off_t size);

/* Whether a path leads to a regular file of this size and hash. */
bool content_is_at(const char *path, off_t size, const char *hash, struct pulse *pulse);

#endif
