/* The part of a file's record that is seen and not computed. */
#include "io/model/timing.h"

#include <stdlib.h>

#include "io/model/table.h"

enum {
    LANE_KINDS = 3,
    LANE_BYTES = 20, /* beside its digits */
    TIMELINE_BYTES_MAX = 256 * 1024,
};

struct io_timing {
    int ranks;
    int node_count;
    int *pids;
    struct io_tally *tallies;
    struct io_party *parties;
    struct io_blame *nodes;
};

struct io_timing *io_timing_create(int ranks, const int *nodes, const int *pids)
{
    struct io_timing *timing = calloc(1, sizeof *timing);
    if (timing == NULL)
        return NULL;
    timing->ranks = ranks;
    timing->pids = calloc((size_t)ranks, sizeof *timing->pids);
    timing->tallies = calloc((size_t)ranks, sizeof *timing->tallies);
    timing->parties = calloc((size_t)ranks, sizeof *timing->parties);
    timing->nodes = calloc((size_t)ranks, sizeof *timing->nodes);
    if (!timing->pids || !timing->tallies || !timing->parties || !timing->nodes) {
        io_timing_destroy(timing);
        return NULL;
    }
    for (int rank = 0; rank < ranks; rank++) {
        timing->pids[rank] = pids[rank];
        timing->parties[rank].node = nodes[rank];
        timing->node_count = MAX(timing->node_count, nodes[rank] + 1);
    }
    return timing;
}

void io_timing_destroy(struct io_timing *timing)
{
    if (timing == NULL)
        return;
    free(timing->pids);
    free(timing->tallies);
    free(timing->parties);
    free(timing->nodes);
    free(timing);
}

bool io_timing_meet(struct io_timing *timing, enum io_activity activity,
                    const struct io_measure *measures, struct io_split *split)
{
    return io_meeting_add(activity, measures, timing->ranks, timing->parties, timing->nodes, split);
}

struct io_tally *io_timing_tally(struct io_timing *timing, int rank)
{
    return &timing->tallies[rank];
}

static int64_t sum(const int64_t by_activity[IO_ACTIVITIES])
{
    int64_t total = 0;
    for (enum io_activity activity = 0; activity < IO_ACTIVITIES; activity++)
        total += by_activity[activity];
    return total;
}

static struct io_load all_moved(const struct io_tally *tally)
{
    struct io_load moved = tally->moved[IO_WRITE];
    io_load_add(&moved, tally->moved[IO_READ]);
    return moved;
}

/* The columns are IO_OBSERVED_COLUMNS. */
static void add_observed(struct io_table *table, int rank, const struct io_tally *tally)
{
    struct io_load moved = all_moved(tally);
    if (moved.bytes > 0)
        IO_TABLE_ADD(table, rank, moved.first, moved.last, tally->moved[IO_WRITE].bytes,
                     tally->moved[IO_READ].bytes,
                     tally->transfers[IO_COLLECTIVE][IO_WRITE].read_back_bytes +
                         tally->transfers[IO_INDEPENDENT][IO_WRITE].read_back_bytes,
                     tally->system_calls, io_table_time(sum(tally->disk_ns)),
                     io_table_time(sum(tally->mpi_ns)));
}

/* The columns are IO_TIMES_COLUMNS. The parts add up to the rank's time in MPI. While the file is
 * open its tally may be older than its meetings, which then count only as far as it goes. */
static void add_times(struct io_table *table, int pid, const struct io_tally *tally,
                      const struct io_party *party)
{
    int64_t rest_ns[IO_ACTIVITIES];
    int64_t wait_ns = 0;
    int64_t disk_ns = 0;
    for (enum io_activity activity = 0; activity < IO_ACTIVITIES; activity++) {
        int64_t own_ns = activity == IO_SYNCING ? 0 : tally->disk_ns[activity];
        int64_t idle_ns = tally->mpi_ns[activity] - own_ns;
        int64_t waited_ns = MIN(party->wait_ns[activity], idle_ns);
        int64_t held_ns = MIN(party->held_ns[activity], idle_ns - waited_ns);
        wait_ns += waited_ns;
        disk_ns += own_ns + held_ns;
        rest_ns[activity] = idle_ns - waited_ns - held_ns;
    }
    IO_TABLE_ADD(table, pid, io_table_time(wait_ns), io_table_time(rest_ns[IO_COLLECTIVE]),
                 io_table_time(disk_ns), io_table_time(rest_ns[IO_OPENING]),
                 io_table_time(rest_ns[IO_SYNCING]), io_table_time(rest_ns[IO_CLOSING]),
                 io_table_time(rest_ns[IO_INDEPENDENT] + rest_ns[IO_SETTING]),
                 io_table_time(party->blame.late_ns), io_table_time(party->blame.slow_ns));
}

/* The columns are IO_TRANSFERS_COLUMNS: counts are of all ranks, and times of the slowest. */
static void add_transfers(struct io_table *table, const struct io_timing *timing, int manner,
                          enum io_op op)
{
    struct io_transfers all = { 0 };
    int ranks = 0;
    for (int rank = 0; rank < timing->ranks; rank++) {
        const struct io_transfers *own = &timing->tallies[rank].transfers[manner][op];
        ranks += own->moved_bytes > 0;
        all.calls += own->calls;
        all.bytes += own->bytes;
        all.system_calls += own->system_calls;
        all.moved_bytes += own->moved_bytes;
        all.read_back_bytes += own->read_back_bytes;
        all.mpi_ns = MAX(all.mpi_ns, own->mpi_ns);
        all.disk_ns = MAX(all.disk_ns, own->disk_ns);
    }
    if (all.calls > 0)
        IO_TABLE_ADD(table, manner == IO_COLLECTIVE, op, all.calls, all.bytes, ranks,
                     all.system_calls, all.moved_bytes, all.read_back_bytes,
                     io_table_time(all.mpi_ns), io_table_time(all.disk_ns));
}

/* A digit for each cell: the ninths of it that were taken. With `faint_shows`, only none is 0. */
static json_t *lane_json(struct io_lane lane, int64_t shift, int64_t cells, bool faint_shows)
{
    char digits[IO_LANE_CELLS];
    io_lane_coarsen(&lane, shift);
    for (int64_t i = 0; i < cells; i++) {
        int64_t ninths = (9 * lane.cells_ns[i] + (INT64_C(1) << shift) / 2) >> shift;
        digits[i] = (char)('0' + MIN(MAX(ninths, faint_shows && lane.cells_ns[i] > 0), 9));
    }
    return json_stringn_nocheck(digits, (size_t)cells);
}

static json_t *timeline_json(const struct io_timing *timing, int64_t *room)
{
    int64_t lanes = 0;
    int64_t shift = 0;
    int64_t end_ns = 1;
    for (int rank = 0; rank < timing->ranks; rank++) {
        const struct io_tally *tally = &timing->tallies[rank];
        lanes += all_moved(tally).bytes > 0;
        shift = MAX(shift, MAX(tally->mpi_lane.shift, timing->parties[rank].wait_lane.shift));
        end_ns = MAX(end_ns, io_lane_end_ns(&tally->mpi_lane));
    }
    int64_t fitting = (MIN(*room, TIMELINE_BYTES_MAX) / MAX(lanes, 1) - LANE_BYTES) / LANE_KINDS;
    while ((end_ns - 1) >> shift >= MAX(fitting, 1))
        shift++;
    int64_t cells = ((end_ns - 1) >> shift) + 1;

    json_t *rows = json_array();
    for (int rank = 0; rank < timing->ranks && fitting > 0; rank++) {
        const struct io_tally *tally = &timing->tallies[rank];
        if (all_moved(tally).bytes == 0)
            continue;
        json_array_append_new(
            rows, json_pack("[i, o, o, o]", rank, lane_json(tally->mpi_lane, shift, cells, true),
                            lane_json(tally->disk_lane, shift, cells, false),
                            lane_json(timing->parties[rank].wait_lane, shift, cells, false)));
        *room -= LANE_BYTES + LANE_KINDS * cells;
    }
    return json_pack("{s:I, s:o}", "cell_ns", (json_int_t)1 << shift, "lanes", rows);
}

json_t *io_timing_json(const struct io_timing *timing, int64_t *room)
{
    struct io_table observed = { 0 }, times = { 0 }, nodes = { 0 }, transfers = { 0 };
    for (int rank = 0; rank < timing->ranks; rank++) {
        add_observed(&observed, rank, &timing->tallies[rank]);
        add_times(&times, timing->pids[rank], &timing->tallies[rank], &timing->parties[rank]);
    }
    for (int node = 0; node < timing->node_count; node++)
        IO_TABLE_ADD(&nodes, io_table_time(timing->nodes[node].late_ns),
                     io_table_time(timing->nodes[node].slow_ns));
    for (int manner = 0; manner < IO_MANNERS; manner++) {
        for (enum io_op op = 0; op < IO_OPS; op++)
            add_transfers(&transfers, timing, manner, op);
    }
    *room -= (int64_t)(observed.size + times.size + nodes.size + transfers.size);
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "observed", io_table_finish(&observed), "times",
                     io_table_finish(&times), "nodes", io_table_finish(&nodes), "transfers",
                     io_table_finish(&transfers), "timeline", timeline_json(timing, room));
}
