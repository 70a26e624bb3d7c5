/* The collective steps of a scatter or gather, on MPI's large-count calls. */
#include "lib/ringmpi/transfer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/error.h"
#include "lib/base/util.h"
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/fail.h"

/* No share may be larger, so that sums over any number of peers cannot overflow unnoticed. */
#define BYTES_MAX ((size_t)PTRDIFF_MAX / 2)

enum {
    SPAN_LENGTH = sizeof(struct transfer_span) / sizeof(MPI_Count),
};

/* The parts that a group of an intercommunicator plays, as bits. */
enum {
    PLAYS_ROOT = 1,
    PLAYS_BYSTANDER = 2,
    PLAYS_PEER = 4,
};

size_t ringmpi_even_share(size_t total, int parts, int part)
{
    return (size_t)part * (total / (size_t)parts) + MIN((size_t)part, total % (size_t)parts);
}

void transfer_fail(struct transfer *transfer, int code, const char *format, ...)
{
    if (transfer->result)
        return;
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof(error.text), format, arguments);
    va_end(arguments);
    int rank;
    MPI_Comm_rank(transfer->comm, &rank);
    transfer->result = fail(code, "rank %d: %s", rank, error.text);
}

static void cast_intra(struct transfer *transfer)
{
    int rank;
    MPI_Comm_rank(transfer->comm, &rank);
    MPI_Comm_size(transfer->comm, &transfer->peers);
    transfer->is_root = rank == transfer->root;
    transfer->is_peer = true;
    if (transfer->root < 0 || transfer->root >= transfer->peers)
        transfer_fail(transfer, RINGMPI_EINVAL, "the root is %d; use a rank from 0 to %d",
                      transfer->root, transfer->peers - 1);
}

static void cast_inter(struct transfer *transfer)
{
    MPI_Comm_remote_size(transfer->comm, &transfer->peers);
    transfer->is_root = transfer->root == MPI_ROOT;
    transfer->is_peer = !transfer->is_root && transfer->root != MPI_PROC_NULL;

    int plays = transfer->is_root ? PLAYS_ROOT : transfer->is_peer ? PLAYS_PEER : PLAYS_BYSTANDER;
    int others_play = 0;
    transfer->result =
        TRY_MPI(MPI_Allreduce, &plays, &others_play, 1, MPI_INT, MPI_BOR, transfer->comm);
    if (transfer->is_peer ? (others_play & ~PLAYS_BYSTANDER) != PLAYS_ROOT
                          : others_play != PLAYS_PEER)
        transfer_fail(transfer, RINGMPI_EINVAL,
                      "on an intercommunicator the root passes MPI_ROOT, the rest of its group "
                      "MPI_PROC_NULL, and all of the other group the root's rank");
    if (transfer->is_peer && (transfer->root < 0 || transfer->root >= transfer->peers))
        transfer_fail(transfer, RINGMPI_EINVAL,
                      "the root is %d; use a rank of the other group, from 0 to %d", transfer->root,
                      transfer->peers - 1);
}

int transfer_open(struct transfer *transfer, enum transfer_kind kind, MPI_Datatype type, int root,
                  MPI_Comm comm, struct ringmpi_share *out)
{
    *transfer =
        (struct transfer){ .kind = kind, .comm = comm, .root = root, .rows = 1, .out = out };
    if (comm == MPI_COMM_NULL) {
        transfer->result = fail(RINGMPI_EINVAL, "the communicator is MPI_COMM_NULL");
        return transfer_close(transfer);
    }
    int inter;
    MPI_Comm_test_inter(comm, &inter);
    if (inter)
        cast_inter(transfer);
    else
        cast_intra(transfer);

    if (!transfer->result && (transfer->is_root || transfer->is_peer)) {
        int result = datatype_measure(type, &transfer->shape);
        if (result)
            transfer_fail(transfer, result, "%s", ringmpi_error_text());
    }
    if (transfer_receives(transfer) && !out)
        transfer_fail(transfer, RINGMPI_EINVAL, "it receives, but its share is NULL");
    if (transfer->is_root) {
        size_t peers = (size_t)transfer->peers;
        transfer->spans = calloc(peers, sizeof(*transfer->spans));
        transfer->units = calloc(peers, sizeof(*transfer->units));
        transfer->first_units = calloc(peers, sizeof(*transfer->first_units));
        if (!transfer->spans || !transfer->units || !transfer->first_units)
            transfer_fail(transfer, RINGMPI_ENOMEM, "out of memory");
    }
    return 0;
}

void transfer_check_data(struct transfer *transfer, const void *data, size_t count)
{
    if (transfer->result)
        return;
    size_t items_max = BYTES_MAX / transfer->shape.extent;
    if (transfer->rows > items_max || count > items_max / MAX(transfer->rows, 1))
        transfer_fail(transfer, RINGMPI_EINVAL,
                      "its data would be larger than any memory; was a count negative?");
    else if (!data && count > 0 && transfer->rows > 0)
        transfer_fail(transfer, RINGMPI_EINVAL, "its data is NULL, but its count is %zu", count);
}

void transfer_divide(struct transfer *transfer, size_t total, const size_t *counts)
{
    size_t first = 0;
    for (int i = 0; i < transfer->peers && !transfer->result; i++) {
        size_t count =
            counts ? counts[i] : ringmpi_even_share(total, transfer->peers, i + 1) - first;
        if (count > total - first)
            transfer_fail(transfer, RINGMPI_EINVAL, "the counts add up to more than the total, %zu",
                          total);
        transfer->spans[i] = (struct transfer_span){ (MPI_Count)first, (MPI_Count)count,
                                                     (MPI_Count)first, (MPI_Count)count };
        first += count;
    }
    if (first != total)
        transfer_fail(transfer, RINGMPI_EINVAL, "the counts add up to %zu, but the total is %zu",
                      first, total);
    transfer->whole.count = (MPI_Count)total;
}

static int agree_on_arguments(struct transfer *transfer)
{
    int rank;
    MPI_Comm_rank(transfer->comm, &rank);
    bool takes_part = transfer->is_root || transfer->is_peer;
    /* In the order in which a disagreement is best explained. */
    enum {
        KIND,
        ROOT,
        ITEM_SIZE,
        ROWS,
        TOTAL,
    };
    struct fact facts[] = {
        [KIND] = { "which kind of scatter or gather this is", true, transfer->kind },
        [ROOT] = { "the root", takes_part, (uint64_t)(transfer->is_root ? rank : transfer->root) },
        [ITEM_SIZE] = { "the bytes in the datatype", takes_part, transfer->shape.size },
        [ROWS] = { "the number of rows", transfer_sends(transfer), transfer->rows },
        [TOTAL] = { "the total", transfer->is_root, (uint64_t)transfer->whole.count },
    };
    int result = agree_on(transfer->comm, transfer->result, facts, COUNT_OF(facts));
    transfer->rows = facts[ROWS].value;
    transfer->whole.count = (MPI_Count)facts[TOTAL].value;
    return result;
}

/* At the root of a gather: lay the peers' spans end to end. */
static void add_up_spans(struct transfer *transfer)
{
    struct transfer_span *whole = &transfer->whole;
    for (int i = 0; i < transfer->peers; i++) {
        struct transfer_span *span = &transfer->spans[i];
        span->first = whole->count;
        span->first_unit = whole->units;
        whole->count += span->count;
        whole->units += span->units;
        if ((size_t)whole->units > BYTES_MAX) {
            transfer_fail(transfer, RINGMPI_ENOMEM, "the whole would be larger than any memory");
            return;
        }
    }
}

bool transfer_plan(struct transfer *transfer)
{
    transfer->result = agree_on_arguments(transfer);
    if (transfer->result)
        return false;
    if (transfer_scatters(transfer))
        transfer->result =
            TRY_MPI(MPI_Scatter, transfer->spans, SPAN_LENGTH, MPI_COUNT, &transfer->mine,
                    SPAN_LENGTH, MPI_COUNT, transfer->root, transfer->comm);
    else
        transfer->result =
            TRY_MPI(MPI_Gather, &transfer->mine, SPAN_LENGTH, MPI_COUNT, transfer->spans,
                    SPAN_LENGTH, MPI_COUNT, transfer->root, transfer->comm);
    if (transfer->is_root && !transfer_scatters(transfer))
        add_up_spans(transfer);
    return true;
}

void transfer_allocate(struct transfer *transfer, size_t count, size_t size)
{
    if (transfer->result || !transfer_receives(transfer))
        return;
    struct transfer_span span = transfer_received(transfer);
    transfer->share = (struct ringmpi_share){
        .data = calloc(MAX(count, 1), MAX(size, 1)),
        .count = (size_t)span.count,
        .first = (size_t)span.first,
        .total = (size_t)transfer->whole.count,
    };
    if (!transfer->share.data)
        transfer_fail(transfer, RINGMPI_ENOMEM, "out of memory for %zu times %zu bytes", count,
                      size);
}

bool transfer_move(struct transfer *transfer, const void *from, MPI_Datatype from_type, void *to,
                   MPI_Datatype to_type)
{
    transfer->result = agree(transfer->comm, transfer->result);
    if (transfer->result)
        return false;
    for (int i = 0; transfer->is_root && i < transfer->peers; i++) {
        transfer->units[i] = transfer->spans[i].units;
        transfer->first_units[i] = transfer->spans[i].first_unit;
    }
    if (transfer_scatters(transfer))
        transfer->result =
            TRY_MPI(MPI_Scatterv_c, from, transfer->units, transfer->first_units, from_type, to,
                    transfer->mine.units, to_type, transfer->root, transfer->comm);
    else
        transfer->result =
            TRY_MPI(MPI_Gatherv_c, from, transfer->mine.units, from_type, to, transfer->units,
                    transfer->first_units, to_type, transfer->root, transfer->comm);
    return !transfer->result;
}

int transfer_close(struct transfer *transfer)
{
    if (transfer->result) {
        free(transfer->share.data);
        transfer->share = (struct ringmpi_share){ 0 };
    }
    if (transfer->out)
        *transfer->out = transfer->share;
    free(transfer->first_units);
    free(transfer->units);
    free(transfer->spans);
    return transfer->result;
}
