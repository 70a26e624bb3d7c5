/* When a rank did one kind of thing, in fixed memory. */
#include "io/model/lane.h"

#include "lib/base/util.h"

void io_lane_coarsen(struct io_lane *lane, int64_t shift)
{
    for (; lane->shift < shift; lane->shift++) {
        for (size_t i = 0; i < IO_LANE_CELLS; i++)
            lane->cells_ns[i] =
                i < IO_LANE_CELLS / 2 ? lane->cells_ns[2 * i] + lane->cells_ns[2 * i + 1] : 0;
    }
}

void io_lane_add(struct io_lane *lane, int64_t from_ns, int64_t to_ns)
{
    from_ns = MAX(from_ns, 0);
    while (from_ns < to_ns && (to_ns - 1) >> lane->shift >= IO_LANE_CELLS)
        io_lane_coarsen(lane, lane->shift + 1);
    while (from_ns < to_ns) {
        int64_t cell = from_ns >> lane->shift;
        int64_t until_ns = MIN(to_ns, (cell + 1) << lane->shift);
        lane->cells_ns[cell] += until_ns - from_ns;
        from_ns = until_ns;
    }
}

int64_t io_lane_end_ns(const struct io_lane *lane)
{
    int64_t used = IO_LANE_CELLS;
    while (used > 0 && lane->cells_ns[used - 1] == 0)
        used--;
    return used << lane->shift;
}
