/* Keeping all of a node's logs within their limit, and within half of the space that they could
 * take on their disk. Each agent sees to that by itself. */
#ifndef JOBS_AGENT_LOG_ROOM_H
#define JOBS_AGENT_LOG_ROOM_H

#include <stdint.h>

/* The directory of sweeps' results, beside that of the logs. They and their output give way only to
 * the limit, and not because the disk is short of room. */
#define LOG_ROOM_RESULTS "results"

/* The size for a new segment, by which each running job can exceed the limit. */
uint64_t log_room_segment_bytes(const char *directory, uint64_t limit_bytes);

/* Remove the oldest segments: first those of sites that have no name in `sockets`. */
void log_room_make(const char *directory, const char *sockets, uint64_t limit_bytes);

#endif
