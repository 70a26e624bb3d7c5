/* Where each rank's data begins in an ordered call. */
#include "iotrace/ordered.h"

#include "iotrace/pmpi.h"

void ordered_start(struct ordered *ordered, MPI_Comm comm)
{
    pmpi.Comm_dup(comm, &ordered->comm);
    ordered->pending[0] = ordered->pending[1] = MPI_REQUEST_NULL;
}

static bool complete(struct ordered *ordered)
{
    MPI_Status statuses[2];
    return pmpi.Waitall(2, ordered->pending, statuses) == MPI_SUCCESS;
}

void ordered_stop(struct ordered *ordered)
{
    if (ordered->comm == MPI_COMM_NULL)
        return;
    complete(ordered);
    pmpi.Comm_free(&ordered->comm);
}

int64_t ordered_position(struct ordered *ordered, int64_t term, int64_t etypes, bool succeeded)
{
    complete(ordered); /* what a failed call left */
    ordered->term = term;
    ordered->etypes = etypes;
    bool started = pmpi.Iallreduce(&ordered->term, &ordered->pointer, 1, MPI_INT64_T, MPI_SUM,
                                   ordered->comm, &ordered->pending[0]) == MPI_SUCCESS &&
                   pmpi.Iscan(&ordered->etypes, &ordered->through, 1, MPI_INT64_T, MPI_SUM,
                              ordered->comm, &ordered->pending[1]) == MPI_SUCCESS;
    if (!started || !succeeded || !complete(ordered))
        return -1;
    return ordered->pointer + ordered->through - etypes;
}
