/* The state behind a struct ringmpi. */
#ifndef RINGMPI_JOB_H
#define RINGMPI_JOB_H

#include "lib/ringmpi/neighbours.h"
#include "lib/ringmpi/presence.h"
#include "lib/ringmpi/saves.h"

/* Rank 0 of comm_all is the leader: it reads the roster and opens ports for newcomers. */
enum {
    JOB_LEADER = 0,
};

/* The counters that every process keeps, since any may become the leader. */
struct job_counters {
    int next_id;
    int invitations;
};

struct ringmpi {
    MPI_Comm all;     /* the program's comm_all */
    MPI_Comm control; /* the same processes, for the library's own messages; it returns errors */
    int id;
    struct job_counters counters;
    bool wants_to_leave;
    bool broken; /* a change failed midway, so no more collectives are safe */

    /* What the latest change left behind, until the next sync. */
    struct ringmpi_change change;
    struct ringmpi_move *moves;
    MPI_Comm old_all;
    MPI_Comm old_control; /* the processes of change.handover */

    struct neighbours neighbours;
    struct presence presence;
    struct saves saves;
};

#endif
