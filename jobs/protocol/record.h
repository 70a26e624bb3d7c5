/* Jobs in the registry. "job/N" is a history record, and "job/N/live" a copy that is owned by the
 * coordinator; so a record that says "running" and has no such copy has lost its coordinator. */
#ifndef JOBS_PROTOCOL_RECORD_H
#define JOBS_PROTOCOL_RECORD_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/object.h"

/* Before each published service name, whose value is {"port", "job", "node"}. */
#define RECORD_NAMES "name/"

enum {
    RECORD_KEY_SIZE = 32,
};

/* Set `key`, of RECORD_KEY_SIZE bytes, to that of a job's record or of its live copy. */
static inline void record_key(uint64_t job, bool live, char *key)
{
    snprintf(key, RECORD_KEY_SIZE, "job/%" PRIu64 "%s", job, live ? "/live" : "");
}

static inline uint64_t record_number(const json_t *record)
{
    return unsigned_at(record, "job");
}

static inline bool record_is_running(const json_t *record)
{
    return strcmp(text_at(record, "state"), "running") == 0;
}

#endif
