/* Where each rank's data begins in an ordered call, such as MPI_File_write_ordered: at the shared
 * pointer, after the data of all lower ranks. Positions and sizes are in etypes.
 *
 * ROMIO gives each rank its place as it arrives, so an independent call that moves the pointer
 * meanwhile shifts some of them. The places are then unknown.
 *
 * Rank 0 adds up what each rank sends it. That is no slower than the call itself, which passes a
 * token along the ranks, and unlike a collective it needs no communicator of its own. */
#ifndef IO_TRACE_ORDERED_H
#define IO_TRACE_ORDERED_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

struct ordered_terms {
    int64_t pointer; /* before the call */
    int64_t drift;   /* how far other calls may have moved it during this one */
    int64_t etypes;
};

struct ordered {
    MPI_File file;
    MPI_Comm comm;
    int rank, ranks;

    /* MPI will not tell a sequential file's pointer. It is the sum of all ranks' moves. */
    bool sequential;
    _Atomic int64_t moves;
    _Atomic int64_t recent_moves; /* by independent calls, since the last ordered one */
    _Atomic bool lost;            /* by a call that failed, before or after it moved the pointer */

    /* This rank's own come first. Only rank 0 has those of the others. */
    struct ordered_terms *terms;
    int64_t *positions;
    MPI_Request *pending; /* two for each */
};

/* Returns false if memory runs out. ordered_clear() follows either way. */
bool ordered_prepare(struct ordered *ordered, MPI_File file, int rank, int ranks);
void ordered_start(struct ordered *ordered, MPI_Comm comm, int mode);
void ordered_clear(struct ordered *ordered);

/* A new view has put the pointer at 0, or an independent call has moved it on, or has failed. */
void ordered_rewound(struct ordered *ordered);
void ordered_moved(struct ordered *ordered, int64_t etypes);
void ordered_lost(struct ordered *ordered);

/* Around an ordered call, of which the second returns this rank's position, or -1. It is
 * collective, but a rank whose call failed waits for nobody: the others may be stuck in theirs. */
void ordered_begin(struct ordered *ordered);
int64_t ordered_end(struct ordered *ordered, int64_t etypes, bool succeeded);

#endif
