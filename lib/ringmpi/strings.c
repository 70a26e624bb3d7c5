/* Scatter and gather of strings. They travel end to end as characters, each with its NUL, and
 * the receiver gets one block: the array of pointers, and behind it the text. */
#include <stdlib.h>
#include <string.h>

#include "lib/ringmpi/transfer.h"

static MPI_Count packed_size(const char *const *strings, MPI_Count count)
{
    size_t size = 0;
    for (MPI_Count i = 0; i < count; i++)
        size += strlen(strings[i]) + 1;
    return (MPI_Count)size;
}

/* Describe what this caller sends, and return it packed; NULL after a mistake. */
static char *offer(struct transfer *transfer, const char *const *strings, size_t count,
                   const size_t *counts)
{
    transfer_check_data(transfer, strings, count);
    for (size_t i = 0; !transfer->result && i < count; i++) {
        if (!strings[i])
            transfer_fail(transfer, RINGMPI_EINVAL, "string %zu is NULL; use \"\" for an empty one",
                          i);
    }
    if (transfer_scatters(transfer))
        transfer_divide(transfer, count, counts);
    else
        transfer->mine.count = (MPI_Count)count;
    if (transfer->result)
        return NULL;

    struct transfer_span *spans = transfer_scatters(transfer) ? transfer->spans : &transfer->mine;
    int span_count = transfer_scatters(transfer) ? transfer->peers : 1;
    MPI_Count size = 0;
    for (int i = 0; i < span_count; i++) {
        spans[i].first_unit = size;
        spans[i].units = spans[i].count ? packed_size(strings + spans[i].first, spans[i].count) : 0;
        size += spans[i].units;
    }
    char *packed = malloc((size_t)size + 1);
    if (!packed) {
        transfer_fail(transfer, RINGMPI_ENOMEM, "out of memory for %lld bytes", (long long)size);
        return NULL;
    }
    char *end = packed;
    for (size_t i = 0; i < count; i++) /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker) */
        end = stpcpy(end, strings[i]) + 1;
    return packed;
}

static void receive(struct transfer *transfer, const char *packed)
{
    struct transfer_span span = transfer_received(transfer);
    size_t count = (size_t)span.count;
    transfer_allocate(transfer, 1, (count + 1) * sizeof(char *) + (size_t)span.units);
    char **strings = transfer->share.data;
    char *text = strings ? (char *)(strings + count + 1) : NULL;
    if (!transfer_move(transfer, packed, MPI_CHAR, text, MPI_CHAR) || !strings)
        return;
    for (size_t i = 0; i < count; i++) {
        strings[i] = text;
        text += strlen(text) + 1;
    }
    transfer->share.strings = strings;
}

static int move_strings(enum transfer_kind kind, const char *const *strings, size_t count,
                        const size_t *counts, int root, MPI_Comm comm, struct ringmpi_share *out)
{
    struct transfer transfer;
    int result = transfer_open(&transfer, kind, MPI_CHAR, root, comm, out);
    if (result)
        return result;
    char *packed = transfer_sends(&transfer) ? offer(&transfer, strings, count, counts) : NULL;
    if (transfer_plan(&transfer))
        receive(&transfer, packed);
    free(packed);
    return transfer_close(&transfer);
}

int ringmpi_scatter_strings(const char *const *strings, size_t total, const size_t *counts,
                            int root, MPI_Comm comm, struct ringmpi_share *mine)
{
    return move_strings(TRANSFER_SCATTER_STRINGS, strings, total, counts, root, comm, mine);
}

int ringmpi_gather_strings(const char *const *strings, size_t count, int root, MPI_Comm comm,
                           struct ringmpi_share *whole)
{
    return move_strings(TRANSFER_GATHER_STRINGS, strings, count, NULL, root, comm, whole);
}
