/* What every scatter and gather goes through: who plays which part, and who gets how much.
 *
 * A transfer is a fixed series of collective steps. A caller that meets a mistake notes it in
 * `result` and carries on; the next step that agrees makes it everyone's, and later steps do
 * nothing. So no caller is ever left waiting for one that has returned. */
#ifndef RINGMPI_TRANSFER_H
#define RINGMPI_TRANSFER_H

#include <stdbool.h>

#include "lib/ringmpi/datatype.h"

enum transfer_kind {
    TRANSFER_SCATTER_ITEMS,
    TRANSFER_SCATTER_STRINGS,
    TRANSFER_SCATTER_COLUMNS,
    TRANSFER_GATHER_ITEMS,
    TRANSFER_GATHER_STRINGS,
    TRANSFER_GATHER_COLUMNS,
};

/* A run of the whole, counted in the caller's items and in units of the datatype that is sent.
 * The two differ for strings, which are sent as characters. */
struct transfer_span {
    MPI_Count first;
    MPI_Count count;
    MPI_Count first_unit;
    MPI_Count units;
};

struct transfer {
    enum transfer_kind kind;
    MPI_Comm comm;
    int root;
    int result;

    bool is_root;
    bool is_peer; /* has a share; on an intracommunicator the root does too */
    int peers;    /* at the root, how many have one */

    struct datatype_shape shape; /* of one item or element */
    size_t rows;                 /* of a matrix; 1 for anything else */
    struct transfer_span whole;
    struct transfer_span mine;

    struct transfer_span *spans; /* at the root, one for each peer */
    MPI_Count *units;            /* the same, as MPI wants them */
    MPI_Aint *first_units;

    struct ringmpi_share *out;
    struct ringmpi_share share; /* becomes *out on success */
};

/* Work out this caller's part. Fails only if there is no communicator to share a failure on. */
int transfer_open(struct transfer *transfer, enum transfer_kind kind, MPI_Datatype type, int root,
                  MPI_Comm comm, struct ringmpi_share *out);

/* Note a mistake of this caller's, unless it has made one already. */
void transfer_fail(struct transfer *transfer, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Note a mistake unless `data` could be `count` items, or columns, of the transfer's type. */
void transfer_check_data(struct transfer *transfer, const void *data, size_t count);

/* At the root of a scatter: fill `spans`, with one unit for each item. */
void transfer_divide(struct transfer *transfer, size_t total, const size_t *counts);

/* Agree, then tell each peer of a scatter its span, or the root of a gather every peer's. Returns
 * whether the transfer goes on; that is the same for all. */
bool transfer_plan(struct transfer *transfer);

/* Give a caller that receives a zeroed share.data, of `size` bytes for each of `count`. */
void transfer_allocate(struct transfer *transfer, size_t count, size_t size);

/* Agree that every caller is ready, then move the data. Returns whether it arrived. */
bool transfer_move(struct transfer *transfer, const void *from, MPI_Datatype from_type, void *to,
                   MPI_Datatype to_type);

/* Hand over the share or drop it, release the rest, and return the result. */
int transfer_close(struct transfer *transfer);

static inline bool transfer_scatters(const struct transfer *transfer)
{
    return transfer->kind < TRANSFER_GATHER_ITEMS;
}

static inline bool transfer_sends(const struct transfer *transfer)
{
    return transfer_scatters(transfer) ? transfer->is_root : transfer->is_peer;
}

static inline bool transfer_receives(const struct transfer *transfer)
{
    return transfer_scatters(transfer) ? transfer->is_peer : transfer->is_root;
}

/* What this caller receives; empty if nothing. */
static inline struct transfer_span transfer_received(const struct transfer *transfer)
{
    if (!transfer_receives(transfer))
        return (struct transfer_span){ 0 };
    return transfer_scatters(transfer) ? transfer->mine : transfer->whole;
}

#endif
