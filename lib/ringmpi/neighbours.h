/* A process's two neighbours in its job: the struct ringmpi_link to each, and those that the latest
 * change replaced. These join a job's processes, and have nothing to do with the links of nodes. */
#ifndef RINGMPI_NEIGHBOURS_H
#define RINGMPI_NEIGHBOURS_H

#include <stdbool.h>

#include "lib/ringmpi/ringmpi.h"

enum {
    NEIGHBOUR_SIDES = 2,
};

struct retired_link {
    struct ringmpi_link link; /* its comm is MPI_COMM_NULL if this side has none */
    int old_rank;             /* the neighbour's, in `control` */
    MPI_Request end_sent;
    bool ended; /* the neighbour's end mark has been received */
};

struct neighbours {
    struct ringmpi_link current[NEIGHBOUR_SIDES];
    struct retired_link retired[NEIGHBOUR_SIDES];
    MPI_Comm control; /* borrowed from neighbours_update() */
    bool draining;
};

void neighbours_init(struct neighbours *neighbours);

/* Make the links that a change calls for, and retire those that it replaces. `control` holds the
 * `count` processes of `moves`, and must last until neighbours_release_retired(). Only the two ends
 * of a new link wait for each other. Sets *relinked as in struct ringmpi_change. */
int neighbours_update(struct neighbours *neighbours, MPI_Comm control,
                      const struct ringmpi_move *moves, int count, MPI_Errhandler handler,
                      int *relinked);

/* As ringmpi_drain(). */
int neighbours_drain(struct neighbours *neighbours, struct ringmpi_link *link, MPI_Status *status);

/* Whether a message of the program's is known to wait on a retired link. */
bool neighbours_hold_unread(struct neighbours *neighbours);

void neighbours_release_retired(struct neighbours *neighbours);
void neighbours_release(struct neighbours *neighbours);

static inline int neighbours_index(enum ringmpi_side side)
{
    return side == RINGMPI_RIGHT;
}

#endif
