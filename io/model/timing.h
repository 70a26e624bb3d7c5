/* The part of a file's record that is seen and not computed: each rank's bytes and times. */
#ifndef IO_MODEL_TIMING_H
#define IO_MODEL_TIMING_H

#include <jansson.h>

#include "io/model/meeting.h"

struct io_timing;

/* `nodes` numbers each rank's node, from 0, and `pids` has its process. NULL if memory runs out. */
struct io_timing *io_timing_create(int ranks, const int *nodes, const int *pids);
void io_timing_destroy(struct io_timing *timing);

/* As io_meeting_add(). */
bool io_timing_meet(struct io_timing *timing, enum io_activity activity,
                    const struct io_measure *measures, struct io_split *split);

/* The latest that a rank has told, which the caller replaces. */
struct io_tally *io_timing_tally(struct io_timing *timing, int rank);

/* A new object in the stored form, of about `room` bytes at most: the timeline is as fine as fits.
 * `room` is reduced by its size. */
json_t *io_timing_json(const struct io_timing *timing, int64_t *room);

#endif
