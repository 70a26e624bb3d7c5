/* Neighbour links. Each is a communicator of its own, with its left end at rank 0, so a change
 * elsewhere in the job leaves it and the receives posted on it alone.
 *
 * A replaced link is drained by an end mark from each end, which MPI delivers after everything
 * that end sent before. The marks are sent only when both ends have said, on another
 * communicator, that no receive is posted that could swallow them. */
#include "lib/ringmpi/neighbours.h"

#include "lib/ringmpi/fail.h"

enum {
    TAG_CREATE = 1,
    TAG_DRAINING = 2,
};

static const enum ringmpi_side sides[NEIGHBOUR_SIDES] = { RINGMPI_LEFT, RINGMPI_RIGHT };

static struct ringmpi_link no_link(enum ringmpi_side side)
{
    return (struct ringmpi_link){ MPI_COMM_NULL, MPI_PROC_NULL, -1, side };
}

void neighbours_init(struct neighbours *neighbours)
{
    *neighbours = (struct neighbours){ .control = MPI_COMM_NULL };
    for (int i = 0; i < NEIGHBOUR_SIDES; i++) {
        neighbours->current[i] = no_link(sides[i]);
        neighbours->retired[i] =
            (struct retired_link){ no_link(sides[i]), -1, MPI_REQUEST_NULL, true };
    }
}

/* The place in `moves` of a process's neighbour, before or after the change; -1 if the process
 * itself is not in the job then. */
static int neighbour(const struct ringmpi_move *moves, int count, int self, enum ringmpi_side side,
                     bool after)
{
    int step = side == RINGMPI_RIGHT ? 1 : count - 1;
    if ((after ? moves[self].new_rank : moves[self].old_rank) < 0)
        return -1;
    int place = (self + step) % count;
    while ((after ? moves[place].new_rank : moves[place].old_rank) < 0)
        place = (place + step) % count;
    return place;
}

static int create(MPI_Comm control, int left_end, int right_end, MPI_Errhandler handler,
                  MPI_Comm *comm)
{
    MPI_Group all, pair;
    MPI_Comm_group(control, &all);
    MPI_Group_incl(all, left_end == right_end ? 1 : 2, (int[]){ left_end, right_end }, &pair);
    int result = TRY_MPI(MPI_Comm_create_group, control, pair, TAG_CREATE, comm);
    MPI_Group_free(&pair);
    MPI_Group_free(&all);
    if (!result)
        MPI_Comm_set_errhandler(*comm, handler);
    return result;
}

int neighbours_update(struct neighbours *neighbours, MPI_Comm control,
                      const struct ringmpi_move *moves, int count, MPI_Errhandler handler,
                      int *relinked)
{
    int self;
    MPI_Comm_rank(control, &self);
    neighbours->control = control;
    *relinked = 0;

    /* Even ranks make their right link first and odd ranks their left, so that links are made in
     * pairs and not in a chain. Rank 1 never waits for its right, which rules out a cycle. */
    int first = neighbours_index(moves[self].new_rank % 2 ? RINGMPI_LEFT : RINGMPI_RIGHT);
    for (int turn = 0; turn < NEIGHBOUR_SIDES; turn++) {
        int i = (first + turn) % NEIGHBOUR_SIDES;
        enum ringmpi_side side = sides[i];
        int before = neighbour(moves, count, self, side, false);
        int after = neighbour(moves, count, self, side, true);
        if (before == after)
            continue;
        *relinked |= (int)side;

        /* A lone process's one link is kept, and retired, on the right. */
        if (before >= 0 && (before != self || side == RINGMPI_RIGHT))
            neighbours->retired[i] =
                (struct retired_link){ neighbours->current[i], before, MPI_REQUEST_NULL, false };
        struct ringmpi_link *link = &neighbours->current[i];
        *link = no_link(side);
        if (after < 0)
            continue;
        link->id = moves[after].id;
        link->peer = after != self && side == RINGMPI_RIGHT;
        int result = 0;
        if (side == RINGMPI_RIGHT)
            result = create(control, self, after, handler, &link->comm);
        else if (after == self)
            link->comm = neighbours->current[neighbours_index(RINGMPI_RIGHT)].comm;
        else
            result = create(control, after, self, handler, &link->comm);
        if (result)
            return result;
    }
    return 0;
}

static int end_tag(void)
{
    int *upper_bound, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &upper_bound, &found);
    return *upper_bound;
}

static int start_draining(struct neighbours *neighbours)
{
    MPI_Request requests[2 * NEIGHBOUR_SIDES];
    MPI_Status statuses[2 * NEIGHBOUR_SIDES];
    int count = 0, result = 0;
    neighbours->draining = true;
    for (int i = 0; i < NEIGHBOUR_SIDES; i++) {
        const struct retired_link *old = &neighbours->retired[i];
        if (old->ended)
            continue;
        MPI_Irecv(NULL, 0, MPI_BYTE, old->old_rank, TAG_DRAINING, neighbours->control,
                  &requests[count++]);
        MPI_Isend(NULL, 0, MPI_BYTE, old->old_rank, TAG_DRAINING, neighbours->control,
                  &requests[count++]);
    }
    result = TRY_MPI(MPI_Waitall, count, requests, statuses);
    for (int i = 0; i < NEIGHBOUR_SIDES && !result; i++) {
        struct retired_link *old = &neighbours->retired[i];
        if (!old->ended)
            result = TRY_MPI(MPI_Isend, NULL, 0, MPI_BYTE, old->link.peer, end_tag(),
                             old->link.comm, &old->end_sent);
    }
    return result;
}

int neighbours_drain(struct neighbours *neighbours, struct ringmpi_link *link, MPI_Status *status)
{
    *link = no_link(RINGMPI_LEFT);
    int result = neighbours->draining ? 0 : start_draining(neighbours);
    for (int i = 0; i < NEIGHBOUR_SIDES && !result; i++) {
        struct retired_link *old = &neighbours->retired[i];
        if (old->ended)
            continue;
        result = TRY_MPI(MPI_Probe, old->link.peer, MPI_ANY_TAG, old->link.comm, status);
        if (!result && status->MPI_TAG != end_tag()) {
            *link = old->link;
            break;
        }
        old->ended = true;
        if (!result)
            result = TRY_MPI(MPI_Recv, NULL, 0, MPI_BYTE, old->link.peer, end_tag(), old->link.comm,
                             MPI_STATUS_IGNORE);
    }
    return result;
}

bool neighbours_hold_unread(struct neighbours *neighbours)
{
    MPI_Status status;
    if (neighbours->draining) {
        struct ringmpi_link link;
        return neighbours_drain(neighbours, &link, &status) == 0 && link.comm != MPI_COMM_NULL;
    }
    int found = 0;
    for (int i = 0; i < NEIGHBOUR_SIDES && !found; i++) {
        const struct retired_link *old = &neighbours->retired[i];
        if (!old->ended)
            MPI_Iprobe(old->link.peer, MPI_ANY_TAG, old->link.comm, &found, &status);
    }
    return found;
}

void neighbours_release_retired(struct neighbours *neighbours)
{
    for (int i = 0; i < NEIGHBOUR_SIDES; i++) {
        struct retired_link *old = &neighbours->retired[i];
        MPI_Wait(&old->end_sent, MPI_STATUS_IGNORE);
        if (old->link.comm != MPI_COMM_NULL)
            MPI_Comm_free(&old->link.comm);
        old->ended = true;
    }
    neighbours->draining = false;
}

void neighbours_release(struct neighbours *neighbours)
{
    neighbours_release_retired(neighbours);
    MPI_Comm left = neighbours->current[0].comm, right = neighbours->current[1].comm;
    if (left != MPI_COMM_NULL && left != right)
        MPI_Comm_free(&left);
    if (right != MPI_COMM_NULL)
        MPI_Comm_free(&right);
    neighbours_init(neighbours);
}
