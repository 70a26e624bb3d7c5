/* Why a call that all ranks make took as long as it did, and who is to blame. */
#include "io/model/meeting.h"

#include "lib/base/util.h"

#define NOBODY INT64_MIN

struct meeting {
    const struct io_measure *measures;
    struct io_party *parties;
    int ranks;
};

/* The rank with the greatest of some figure, and its lead over the others, and over those on other
 * nodes. There is no lead over nobody. */
struct leader {
    int rank;
    int64_t over_ranks;
    int64_t over_nodes;
};

static int64_t arrival(const struct io_measure *measure)
{
    return measure->entered_ns;
}

static int64_t disk_work(const struct io_measure *measure)
{
    int64_t work_ns = measure->earlier_disk_ns + measure->disk_ns;
    return work_ns > 0 ? work_ns : NOBODY;
}

static struct leader find_leader(const struct meeting *meeting,
                                 int64_t (*figure)(const struct io_measure *))
{
    int leader = 0;
    for (int rank = 1; rank < meeting->ranks; rank++) {
        if (figure(&meeting->measures[rank]) > figure(&meeting->measures[leader]))
            leader = rank;
    }
    int64_t next = NOBODY;
    int64_t next_elsewhere = NOBODY;
    for (int rank = 0; rank < meeting->ranks; rank++) {
        if (rank != leader)
            next = MAX(next, figure(&meeting->measures[rank]));
        if (meeting->parties[rank].node != meeting->parties[leader].node)
            next_elsewhere = MAX(next_elsewhere, figure(&meeting->measures[rank]));
    }
    int64_t most = figure(&meeting->measures[leader]);
    return (struct leader){ leader, next == NOBODY ? 0 : most - next,
                            next_elsewhere == NOBODY ? 0 : most - next_elsewhere };
}

static int64_t clamp(int64_t value, int64_t most)
{
    return MAX(MIN(value, most), 0);
}

/* Disk time from a rank's arrival at the meeting before until its arrival at this one. */
static int64_t disk_beforehand(const struct meeting *meeting, int rank)
{
    return meeting->parties[rank].last_disk_ns + meeting->measures[rank].earlier_disk_ns;
}

bool io_meeting_add(enum io_activity activity, const struct io_measure *measures, int ranks,
                    struct io_party *parties, struct io_blame *nodes, struct io_split *split)
{
    int64_t start_ns = INT64_MAX;
    int64_t most_disk_ns = 0;
    for (int rank = 0; rank < ranks; rank++) {
        if (measures[rank].sight == IO_SIGHT_NONE)
            return false;
        start_ns = MIN(start_ns, measures[rank].entered_ns);
        most_disk_ns = MAX(most_disk_ns, measures[rank].disk_ns);
    }
    const struct meeting meeting = { measures, parties, ranks };
    struct leader last = find_leader(&meeting, arrival);
    int64_t complete_ns = measures[last.rank].entered_ns;
    int64_t excuse_ns = disk_beforehand(&meeting, last.rank);
    int64_t longest_ns = -1;
    int64_t most_wait_ns = 0;
    for (int rank = 0; rank < ranks; rank++) {
        const struct io_measure *own = &measures[rank];
        struct io_party *party = &parties[rank];
        int64_t took_ns = own->left_ns - own->entered_ns;
        /* One that left before the last rank came cannot have waited for it. */
        int64_t early_ns = own->left_ns < complete_ns
                               ? 0
                               : clamp(complete_ns - own->entered_ns, took_ns - own->disk_ns);
        int64_t excused_ns = clamp(excuse_ns - disk_beforehand(&meeting, rank), early_ns);
        int64_t wait_ns = early_ns - excused_ns;
        int64_t disk_ns = MAX(MIN(most_disk_ns, took_ns - early_ns), own->disk_ns);

        party->wait_ns[activity] += wait_ns;
        party->held_ns[activity] += excused_ns + disk_ns - own->disk_ns;
        party->last_disk_ns = disk_ns;
        io_lane_add(&party->wait_lane, own->entered_ns, own->entered_ns + wait_ns);
        most_wait_ns = MAX(most_wait_ns, wait_ns);
        if (took_ns > longest_ns)
            *split = (struct io_split){ start_ns, wait_ns, took_ns - early_ns - disk_ns,
                                        excused_ns + disk_ns, last.rank };
        longest_ns = MAX(longest_ns, took_ns);
    }
    parties[last.rank].blame.late_ns += MIN(last.over_ranks, most_wait_ns);
    nodes[parties[last.rank].node].late_ns += MIN(last.over_nodes, most_wait_ns);
    struct leader slowest = find_leader(&meeting, disk_work);
    parties[slowest.rank].blame.slow_ns += slowest.over_ranks;
    nodes[parties[slowest.rank].node].slow_ns += slowest.over_nodes;
    return true;
}
