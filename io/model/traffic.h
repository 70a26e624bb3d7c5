/* What running jobs have read and written on each node, for "ringctl top" and "ringctl metrics".
 *
 * Each process that is a file's rank 0 owns one entry in the registry, which goes when it ends:
 * {"version", "job", "nodes": {NAME: FIGURES}}. FIGURES has "bytes_written" and "bytes_read", and
 * "bytes_written_per_second" and "bytes_read_per_second" since the entry before. */
#ifndef IO_MODEL_TRAFFIC_H
#define IO_MODEL_TRAFFIC_H

#include <jansson.h>

#include "io/model/domains.h"

#define IO_KEY_TRAFFIC "io/traffic/"

enum {
    IO_TRAFFIC_VERSION = 1,
};

/* Add to the bytes of one of `nodes`. */
void io_traffic_add(json_t *nodes, const char *node, const int64_t bytes[IO_OPS]);

/* A new entry for `nodes`, which were as in the entry `before`, or NULL, so long ago. */
json_t *io_traffic_entry(json_int_t job, json_t *nodes, const json_t *before, int64_t elapsed_ms);

/* New FIGURES of a job, on one node or with NULL on all; or NULL if `entries` have none. */
json_t *io_traffic_sum(json_t *entries, json_int_t job, const char *node);

#endif
