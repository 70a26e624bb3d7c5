/* Why a call that all ranks make took as long as it did, and who is to blame.
 *
 * A rank *waits* from its own arrival until the last rank's. It is then *held* while the rank with
 * the most disk time does that work. The rest, but for its own disk time, is MPI's. A rank that is
 * late because it was longer at the disk beforehand holds the others: its cause is the disk. */
#ifndef IO_MODEL_MEETING_H
#define IO_MODEL_MEETING_H

#include "io/model/tally.h"

/* For how long others were kept by a rank or node alone: its lead over the next worst. */
struct io_blame {
    int64_t late_ns;
    int64_t slow_ns; /* at the disk */
};

/* What all meetings so far add up to for one rank. */
struct io_party {
    int node; /* the same number for the ranks of one node */
    int64_t wait_ns[IO_ACTIVITIES];
    int64_t held_ns[IO_ACTIVITIES];
    int64_t last_disk_ns; /* own and held, in the latest meeting */
    struct io_blame blame;
    struct io_lane wait_lane;
};

/* One meeting, as it was for the rank that spent longest in it. */
struct io_split {
    int64_t start_ns; /* of the first rank */
    int64_t wait_ns;
    int64_t exchange_ns;
    int64_t disk_ns;
    int last_rank; /* to arrive */
};

/* Add a meeting to `parties`, by rank, and to `nodes`. The measures' times are on one clock, which
 * starts at the file's opening. Returns false, and adds nothing, if some rank's is missing. */
bool io_meeting_add(enum io_activity activity, const struct io_measure *measures, int ranks,
                    struct io_party *parties, struct io_blame *nodes, struct io_split *split);

#endif
