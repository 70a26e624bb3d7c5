/* Where each rank's data begins in an ordered call. */
#include "io/trace/ordered.h"

#include <stdlib.h>

#include "io/trace/tags.h"

static int count_kept(const struct ordered *ordered)
{
    return ordered->rank == 0 ? ordered->ranks : 1;
}

bool ordered_prepare(struct ordered *ordered, MPI_File file, int rank, int ranks)
{
    ordered->file = file;
    ordered->rank = rank;
    ordered->ranks = ranks;
    size_t count = (size_t)count_kept(ordered);
    ordered->terms = calloc(count, sizeof *ordered->terms);
    ordered->positions = calloc(count, sizeof *ordered->positions);
    ordered->pending = calloc(2 * count, sizeof *ordered->pending);
    for (size_t i = 0; ordered->pending != NULL && i < 2 * count; i++)
        ordered->pending[i] = MPI_REQUEST_NULL;
    return ordered->terms != NULL && ordered->positions != NULL && ordered->pending != NULL;
}

void ordered_start(struct ordered *ordered, MPI_Comm comm, int mode)
{
    ordered->comm = comm;
    ordered->sequential = mode & MPI_MODE_SEQUENTIAL;
    MPI_Offset size = 0;
    if (ordered->rank == 0 && ordered->sequential && (mode & MPI_MODE_APPEND))
        PMPI_File_get_size(ordered->file, &size);
    ordered->moves = size;
}

static bool complete(struct ordered *ordered)
{
    bool completed = true;
    for (int i = 0; i < 2 * count_kept(ordered); i++)
        completed &= PMPI_Wait(&ordered->pending[i], MPI_STATUS_IGNORE) == MPI_SUCCESS;
    return completed;
}

void ordered_clear(struct ordered *ordered)
{
    if (ordered->pending != NULL)
        complete(ordered);
    free(ordered->terms);
    free(ordered->positions);
    free(ordered->pending);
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
        ordered->terms->pointer = ordered->moves;
    else
        ordered->terms->pointer = ordered->rank == 0 ? read_pointer(ordered) : 0;
}

/* When the last rank's call returns, all have their places, and none has gone on: they wait for
 * this term. The first rank's own moves all come before any place is given. */
static int64_t drift_term(const struct ordered *ordered, int64_t etypes)
{
    if (ordered->sequential)
        return ordered->lost + (ordered->rank == 0 ? 0 : ordered->recent_moves);
    return (ordered->rank == ordered->ranks - 1 ? read_pointer(ordered) : 0) -
           ordered->terms->pointer - etypes;
}

static int64_t ask_rank_0(struct ordered *ordered, bool succeeded)
{
    PMPI_Isend(ordered->terms, sizeof *ordered->terms, MPI_BYTE, 0, TAG_ORDERED, ordered->comm,
               &ordered->pending[0]);
    PMPI_Irecv(ordered->positions, 1, MPI_INT64_T, 0, TAG_ORDERED, ordered->comm,
               &ordered->pending[1]);
    return succeeded && complete(ordered) ? ordered->positions[0] : -1;
}

static int64_t answer_others(struct ordered *ordered, bool succeeded)
{
    for (int rank = 1; rank < ordered->ranks; rank++)
        PMPI_Irecv(&ordered->terms[rank], sizeof *ordered->terms, MPI_BYTE, rank, TAG_ORDERED,
                   ordered->comm, &ordered->pending[rank]);
    bool known = succeeded && complete(ordered);
    int64_t position = 0;
    int64_t drift = 0;
    for (int rank = 0; known && rank < ordered->ranks; rank++) {
        position += ordered->terms[rank].pointer;
        drift += ordered->terms[rank].drift;
    }
    for (int rank = 0; rank < ordered->ranks; rank++) {
        ordered->positions[rank] = known && drift == 0 ? position : -1;
        position += known ? ordered->terms[rank].etypes : 0;
        if (rank > 0)
            PMPI_Isend(&ordered->positions[rank], 1, MPI_INT64_T, rank, TAG_ORDERED, ordered->comm,
                       &ordered->pending[ordered->ranks + rank]);
    }
    if (succeeded)
        complete(ordered);
    return ordered->positions[0];
}

int64_t ordered_end(struct ordered *ordered, int64_t etypes, bool succeeded)
{
    ordered->terms->drift = succeeded ? drift_term(ordered, etypes) : 0;
    ordered->terms->etypes = etypes;
    if (!succeeded)
        ordered_lost(ordered);
    ordered->moves += etypes;
    ordered->recent_moves = 0;
    return ordered->rank == 0 ? answer_others(ordered, succeeded) : ask_rank_0(ordered, succeeded);
}
