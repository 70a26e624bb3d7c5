/* When a rank did one kind of thing, in fixed memory: the cells grow longer as time goes on. */
#ifndef IO_MODEL_LANE_H
#define IO_MODEL_LANE_H

#include <stdint.h>

enum {
    IO_LANE_CELLS = 128,
};

/* All zeros is an empty lane. Times are from the file's opening. */
struct io_lane {
    int64_t shift; /* a cell lasts 2^shift ns */
    int64_t cells_ns[IO_LANE_CELLS];
};

/* Add the time from `from_ns` until `to_ns`, as far as it lies after 0. */
void io_lane_add(struct io_lane *lane, int64_t from_ns, int64_t to_ns);

/* Join cells until each lasts 2^shift ns, unless they are longer already. */
void io_lane_coarsen(struct io_lane *lane, int64_t shift);

/* When the last cell that is in use ends. */
int64_t io_lane_end_ns(const struct io_lane *lane);

#endif
