/* What one rank is seen to do with a file. These structures travel between ranks as bytes. */
#ifndef IO_MODEL_TALLY_H
#define IO_MODEL_TALLY_H

#include "io/model/domains.h"
#include "io/model/lane.h"

/* What an MPI call does to a file. Waiting for a request counts as the call that made it. */
enum io_activity {
    IO_COLLECTIVE, /* reads and writes */
    IO_INDEPENDENT,
    IO_OPENING,
    IO_CLOSING,
    IO_SYNCING,
    IO_SETTING, /* a view, hints, the size or a pointer */
    IO_ACTIVITIES,
};

enum {
    IO_MANNERS = IO_INDEPENDENT + 1, /* the activities that read and write */
};

/* The reads, or the writes, of one manner. */
struct io_transfers {
    int64_t calls;
    int64_t bytes; /* that the program asked for */
    int64_t system_calls;
    int64_t moved_bytes;     /* by those, in the direction asked for */
    int64_t read_back_bytes; /* read in order to write */
    int64_t mpi_ns;
    int64_t disk_ns;
};

/* Everything since the file was opened. Time in which threads overlap counts once. */
struct io_tally {
    struct io_load moved[IO_OPS];
    int64_t system_calls; /* that read or write */
    int64_t mpi_ns[IO_ACTIVITIES];
    int64_t disk_ns[IO_ACTIVITIES]; /* of that, with a system call on the file under way */
    struct io_transfers transfers[IO_MANNERS][IO_OPS];
    struct io_lane mpi_lane;
    struct io_lane disk_lane;
};

/* How far the bytes that moved during a call are that call's. */
enum io_sight {
    IO_SIGHT_NONE,  /* the call is not known at all */
    IO_SIGHT_MIXED, /* other calls were under way, or it left work for later */
    IO_SIGHT_SHORT, /* they are, but a read met the end of the file */
    IO_SIGHT_WHOLE,
};

/* One rank's part in a meeting: a call that all ranks make, and in which one may wait for another.
 */
struct io_measure {
    int64_t sight;
    int64_t entered_ns;
    int64_t left_ns;
    int64_t disk_ns;
    int64_t earlier_disk_ns; /* since the meeting before */
    struct io_load moved;    /* in the call's own direction */
};

#endif
