/* A process's links to its two neighbours, and the ones that the latest change replaced. */
#ifndef RINGMPI_LINKS_H
#define RINGMPI_LINKS_H

#include <stdbool.h>

#include "lib/ringmpi/ringmpi.h"

enum {
    LINKS_SIDES = 2,
};

struct retired_link {
    struct ringmpi_link link; /* its comm is MPI_COMM_NULL if this side has none */
    int old_rank;             /* the neighbour's, in `control` */
    MPI_Request end_sent;
    bool ended; /* the neighbour's end mark has been received */
};

struct links {
    struct ringmpi_link current[LINKS_SIDES];
    struct retired_link retired[LINKS_SIDES];
    MPI_Comm control; /* borrowed from links_update() */
    bool draining;
};

void links_init(struct links *links);

/* Make the links that a change calls for, and retire those that it replaces. `control` holds the
 * `count` processes of `moves`, and must last until links_release_retired(). Only the two ends of
 * a new link wait for each other. Sets *relinked as in struct ringmpi_change. */
int links_update(struct links *links, MPI_Comm control, const struct ringmpi_move *moves, int count,
                 MPI_Errhandler handler, int *relinked);

/* As ringmpi_drain(). */
int links_drain(struct links *links, struct ringmpi_link *link, MPI_Status *status);

/* Whether a message of the program's is known to wait on a retired link. */
bool links_hold_unread(struct links *links);

void links_release_retired(struct links *links);
void links_release(struct links *links);

static inline int links_index(enum ringmpi_side side)
{
    return side == RINGMPI_RIGHT;
}

#endif
