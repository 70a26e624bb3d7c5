/* Scatter and gather of arrays, and of the columns of a matrix. */
#include "lib/ringmpi/transfer.h"

/* Describe what this caller sends: all the items of a scatter, or its own for a gather. */
static void offer(struct transfer *transfer, const void *data, size_t count, const size_t *counts)
{
    if (!transfer_sends(transfer))
        return;
    transfer_check_data(transfer, data, count);
    if (transfer_scatters(transfer))
        transfer_divide(transfer, count, counts);
    else
        transfer->mine.count = transfer->mine.units = (MPI_Count)count;
}

static int move_items(enum transfer_kind kind, const void *items, size_t count,
                      const size_t *counts, MPI_Datatype type, int root, MPI_Comm comm,
                      struct ringmpi_share *out)
{
    struct transfer transfer;
    int result = transfer_open(&transfer, kind, type, root, comm, out);
    if (result)
        return result;
    offer(&transfer, items, count, counts);
    if (transfer_plan(&transfer)) {
        /* A copy can be committed, in case the caller forgot, without touching the original. */
        MPI_Datatype committed;
        MPI_Type_dup(transfer.is_root || transfer.is_peer ? type : MPI_BYTE, &committed);
        MPI_Type_commit(&committed);
        transfer_allocate(&transfer, (size_t)transfer_received(&transfer).count,
                          transfer.shape.extent);
        transfer_move(&transfer, items, committed, transfer.share.data, committed);
        MPI_Type_free(&committed);
    }
    return transfer_close(&transfer);
}

int ringmpi_scatter(const void *items, size_t total, const size_t *counts, MPI_Datatype type,
                    int root, MPI_Comm comm, struct ringmpi_share *mine)
{
    return move_items(TRANSFER_SCATTER_ITEMS, items, total, counts, type, root, comm, mine);
}

int ringmpi_gather(const void *items, size_t count, MPI_Datatype type, int root, MPI_Comm comm,
                   struct ringmpi_share *whole)
{
    return move_items(TRANSFER_GATHER_ITEMS, items, count, NULL, type, root, comm, whole);
}

/* The type of a column in a matrix `width` wide, or MPI_BYTE where none is needed. */
static MPI_Datatype column_type(struct transfer *transfer, bool needed, MPI_Datatype element,
                                size_t width)
{
    MPI_Datatype column = MPI_BYTE;
    if (needed && !transfer->result)
        transfer->result =
            datatype_column(element, transfer->shape.extent, transfer->rows, width, &column);
    return transfer->result ? MPI_BYTE : column;
}

static int move_columns(enum transfer_kind kind, const void *matrix, size_t rows, size_t columns,
                        const size_t *counts, MPI_Datatype element, int root, MPI_Comm comm,
                        struct ringmpi_share *out)
{
    struct transfer transfer;
    int result = transfer_open(&transfer, kind, element, root, comm, out);
    if (result)
        return result;
    transfer.rows = rows;
    offer(&transfer, matrix, columns, counts);
    if (!transfer_plan(&transfer))
        return transfer_close(&transfer);

    /* The two ends' matrices differ in width, so each end has a column type of its own. */
    size_t width = (size_t)transfer_received(&transfer).count;
    transfer_allocate(&transfer, width, transfer.rows * transfer.shape.extent);
    MPI_Datatype from = column_type(&transfer, transfer_sends(&transfer), element, columns);
    MPI_Datatype to = column_type(&transfer, transfer_receives(&transfer), element, width);
    if (transfer_move(&transfer, matrix, from, transfer.share.data, to) && transfer.share.data)
        transfer.share.rows = transfer.rows;
    if (to != MPI_BYTE)
        MPI_Type_free(&to);
    if (from != MPI_BYTE)
        MPI_Type_free(&from);
    return transfer_close(&transfer);
}

int ringmpi_scatter_columns(const void *matrix, size_t rows, size_t columns, const size_t *counts,
                            MPI_Datatype type, int root, MPI_Comm comm, struct ringmpi_share *mine)
{
    return move_columns(TRANSFER_SCATTER_COLUMNS, matrix, rows, columns, counts, type, root, comm,
                        mine);
}

int ringmpi_gather_columns(const void *matrix, size_t rows, size_t columns, MPI_Datatype type,
                           int root, MPI_Comm comm, struct ringmpi_share *whole)
{
    return move_columns(TRANSFER_GATHER_COLUMNS, matrix, rows, columns, NULL, type, root, comm,
                        whole);
}
