/* Keeping in a node's depot what jobs need, and the rest within limits. */
#ifndef JOBS_FILES_TIDY_H
#define JOBS_FILES_TIDY_H

#include "jobs/protocol/fields.h"

/* On spare deposits, and on the cache. Neither may take more than a quarter of the room that it
 * could have on its disk. */
struct tidy_limits {
    uint64_t deposit_bytes;
    size_t deposits;
    uint64_t content_bytes;
    size_t contents;
};

/* `node` has the daemon's fields state and socket. */

/* Drop the oldest of what is beyond the limits, and what killed processes have left. */
void tidy_within(const struct bytes *node, const struct tidy_limits *limits);

/* The same with the usual limits, after a use of the depot that brought so many bytes. Unless they
 * are many, this looks at the depot only once a minute. */
void tidy_after_use(const struct bytes *node, uint64_t bytes);

/* For a node that has just entered the ring: get the deposits of the jobs that have not ended. */
void tidy_restock(const struct bytes *node);

/* For a disk that is too full: also empty the cache. */
void tidy_in_need(const struct bytes *node);

#endif
