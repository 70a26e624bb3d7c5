/* MPI_Comm_split that is entered only once every member has come with a valid colour. */
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/fail.h"

/* Give the callers that MPI_Comm_split left without a partner a communicator for each colour.
 * Such a colour exists on one side only, so splitting both sides as one never mixes them. */
static int group_unmatched(MPI_Comm inter, int colour, int key, MPI_Comm *part)
{
    MPI_Comm both;
    int result = TRY_MPI(MPI_Intercomm_merge, inter, 0, &both);
    if (result)
        return result;
    bool matched = *part != MPI_COMM_NULL;
    MPI_Comm none;
    result = TRY_MPI(MPI_Comm_split, both, matched ? MPI_UNDEFINED : colour, key,
                     matched ? &none : part);
    MPI_Comm_free(&both);
    return result;
}

/* MPI_Intercomm_merge does not pass on the error handler as MPI_Comm_split does. */
static void inherit_error_handler(MPI_Comm from, MPI_Comm to)
{
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(from, &handler);
    MPI_Comm_set_errhandler(to, handler);
    MPI_Errhandler_free(&handler);
}

static int check_arguments(MPI_Comm comm, int colour, bool has_outputs)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    if (colour < 0 && colour != MPI_UNDEFINED)
        return fail(RINGMPI_EINVAL, "rank %d gave the colour %d; use 0 or more, or MPI_UNDEFINED",
                    rank, colour);
    if (!has_outputs)
        return fail(RINGMPI_EINVAL, "rank %d gave NULL for the part or the outcome", rank);
    return 0;
}

int ringmpi_split(MPI_Comm comm, int colour, int key, int timeout_ms, MPI_Comm *part,
                  enum ringmpi_outcome *outcome)
{
    if (part)
        *part = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL)
        return fail(RINGMPI_EINVAL, "the communicator is MPI_COMM_NULL");

    int result = agree_within(comm, check_arguments(comm, colour, part && outcome), timeout_ms);
    if (result || !part || !outcome)
        return result;
    result = TRY_MPI(MPI_Comm_split, comm, colour, key, part);
    if (result)
        return result;

    int inter;
    MPI_Comm_test_inter(comm, &inter);
    bool matched = *part != MPI_COMM_NULL;
    if (inter) {
        result = group_unmatched(comm, colour, key, part);
    } else if (matched) {
        int size;
        MPI_Comm_size(*part, &size);
        matched = size > 1;
    }
    if (*part == MPI_COMM_NULL) {
        *outcome = RINGMPI_OPTED_OUT;
    } else if (result) {
        MPI_Comm_free(part);
    } else {
        *outcome = matched ? RINGMPI_MATCHED : RINGMPI_NO_PARTNER;
        inherit_error_handler(comm, *part);
    }
    return result;
}
