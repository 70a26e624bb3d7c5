/* Where each rank's data begins in an ordered call. */
#include "io/trace/ordered.h"

void ordered_start(struct ordered *ordered, MPI_Comm comm, MPI_File file, int mode)
{
    int rank = 0;
    int ranks = 0;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &ranks);
    ordered->file = file;
    ordered->first = rank == 0;
    ordered->last = rank == ranks - 1;
    ordered->sequential = mode & MPI_MODE_SEQUENTIAL;
    MPI_Offset size = 0;
    if (ordered->first && ordered->sequential && (mode & MPI_MODE_APPEND))
        PMPI_File_get_size(file, &size);
    ordered->moves = size;
    ordered->pending[0] = ordered->pending[1] = MPI_REQUEST_NULL;
    if (PMPI_Comm_dup(comm, &ordered->comm) != MPI_SUCCESS)
        ordered->comm = MPI_COMM_NULL;
}

static bool complete(struct ordered *ordered)
{
    MPI_Status statuses[2];
    return PMPI_Waitall(2, ordered->pending, statuses) == MPI_SUCCESS;
}

void ordered_stop(struct ordered *ordered)
{
    if (ordered->comm == MPI_COMM_NULL)
        return;
    complete(ordered);
    PMPI_Comm_free(&ordered->comm);
}

void ordered_rewound(struct ordered *ordered)
{
    ordered->moves = ordered->recent_moves = 0;
    ordered->lost = false;
}

void ordered_moved(struct ordered *ordered, int64_t etypes)
{
    ordered->moves += etypes;
    ordered->recent_moves += etypes;
}

void ordered_lost(struct ordered *ordered)
{
    ordered->lost = true;
}

static int64_t read_pointer(const struct ordered *ordered)
{
    MPI_Offset position = 0;
    PMPI_File_get_position_shared(ordered->file, &position);
    return position;
}

void ordered_begin(struct ordered *ordered)
{
    complete(ordered); /* what a failed call left */
    if (ordered->sequential)
        ordered->terms.pointer = ordered->moves;
    else
        ordered->terms.pointer = ordered->first ? read_pointer(ordered) : 0;
}

/* When the last rank's call returns, all have their places, and none has gone on: they wait for
 * this term. The first rank's own moves all come before any place is given. */
static int64_t drift_term(const struct ordered *ordered, int64_t etypes)
{
    if (ordered->sequential)
        return ordered->lost + (ordered->first ? 0 : ordered->recent_moves);
    return (ordered->last ? read_pointer(ordered) : 0) - ordered->terms.pointer - etypes;
}

int64_t ordered_end(struct ordered *ordered, int64_t etypes, bool succeeded)
{
    if (ordered->comm == MPI_COMM_NULL)
        return -1;
    ordered->terms.drift = succeeded ? drift_term(ordered, etypes) : 0;
    if (!succeeded)
        ordered_lost(ordered);
    ordered->etypes = etypes;
    ordered->moves += etypes;
    ordered->recent_moves = 0;
    bool started = PMPI_Iallreduce(&ordered->terms, &ordered->sums, 2, MPI_INT64_T, MPI_SUM,
                                   ordered->comm, &ordered->pending[0]) == MPI_SUCCESS &&
                   PMPI_Iscan(&ordered->etypes, &ordered->through, 1, MPI_INT64_T, MPI_SUM,
                              ordered->comm, &ordered->pending[1]) == MPI_SUCCESS;
    if (!started || !succeeded || !complete(ordered) || ordered->sums.drift != 0)
        return -1;
    return ordered->sums.pointer + ordered->through - etypes;
}
