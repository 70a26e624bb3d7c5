/* Where this rank's part of a call lies under MPICH: its view of the file, and its two pointers. */
#include "io/trace/locator.h"

#include <stdlib.h>

#include "io/trace/decode.h"
#include "io/trace/ordered.h"

enum {
    UNKNOWN = -1, /* as a position */
};

struct locator {
    MPI_File file;
    bool has_pointer; /* the same on every rank: the driver is one that keeps a shared pointer */
    struct io_view *view; /* NULL if it could not be decoded */
    int64_t etype_bytes;
    /* The individual pointer, or UNKNOWN. ROMIO finds it by stepping through every filetype up to
     * there, so asking at each call would make a long run quadratic. */
    _Atomic int64_t position;
    struct ordered ordered;
};

const char *locator_library(void)
{
    return "MPICH";
}

struct io_rules locator_rules(json_t *hints)
{
    return io_rules_from_hints(io_json_hint, hints);
}

struct locator *locator_create(MPI_File file, int rank, int ranks)
{
    struct locator *locator = calloc(1, sizeof *locator);
    if (locator == NULL)
        return NULL;
    locator->file = file;
    locator->view = decode_view(0, MPI_BYTE);
    locator->etype_bytes = 1;
    locator->position = UNKNOWN;
    if (ordered_prepare(&locator->ordered, file, rank, ranks))
        return locator;
    locator_destroy(locator);
    return NULL;
}

void locator_start(struct locator *locator, MPI_Comm comm, int mode, bool modelled)
{
    ordered_start(&locator->ordered, comm, mode);
    locator->has_pointer = modelled;
}

void locator_destroy(struct locator *locator)
{
    if (locator == NULL)
        return;
    ordered_clear(&locator->ordered);
    io_view_release(locator->view);
    free(locator);
}

static void set_view(struct locator *locator, int64_t displacement, MPI_Datatype etype,
                     MPI_Datatype filetype)
{
    MPI_Count etype_bytes = 0;
    PMPI_Type_size_c(etype, &etype_bytes);
    io_view_release(locator->view);
    locator->view = etype_bytes > 0 ? decode_view(displacement, filetype) : NULL;
    locator->etype_bytes = MAX(etype_bytes, 1);
}

static void read_view(struct locator *locator)
{
    MPI_Offset displacement;
    MPI_Datatype etype;
    MPI_Datatype filetype;
    char representation[MPI_MAX_DATAREP_STRING + 1];
    if (PMPI_File_get_view(locator->file, &displacement, &etype, &filetype, representation) !=
        MPI_SUCCESS)
        return;
    set_view(locator, displacement, etype, filetype);
    decode_release(etype);
    decode_release(filetype);
}

static void end_set_view(struct locator *locator, const struct trace_call *call, bool succeeded)
{
    if (!succeeded) {
        /* ROMIO may have got any way into the change, and is not safe to ask. */
        io_view_release(locator->view);
        locator->view = NULL;
        return;
    }
    if (call->position == MPI_DISPLACEMENT_CURRENT)
        read_view(locator);
    else
        set_view(locator, call->position, (MPI_Datatype)call->etype, (MPI_Datatype)call->type);
    locator->position = 0;
    ordered_rewound(&locator->ordered);
}

static int64_t individual_position(const struct locator *locator)
{
    if (locator->ordered.sequential || locator->view == NULL)
        return UNKNOWN;
    /* A contiguous read stops at the end of the file, but then asking is cheap. */
    MPI_Offset position = locator->position;
    if (position == UNKNOWN || io_view_is_contiguous(locator->view))
        PMPI_File_get_position(locator->file, &position);
    return position;
}

/* A driver that is not modelled may have no shared pointer, and asking for it would be an error. */
static bool follows_shared_pointer(const struct locator *locator, const struct trace_call *call)
{
    return call->pointer == TRACE_SHARED && locator->has_pointer;
}

void locator_begin(struct locator *locator, struct trace_call *call)
{
    if (call->kind != TRACE_COLLECTIVE)
        return;
    if (call->pointer != TRACE_EXPLICIT)
        call->position = call->pointer == TRACE_INDIVIDUAL ? individual_position(locator) : UNKNOWN;
    if (follows_shared_pointer(locator, call))
        ordered_begin(&locator->ordered);
}

static void end_collective(struct locator *locator, const struct trace_call *call, bool succeeded,
                           int64_t bytes, struct exchange_part *part)
{
    int64_t etypes = bytes / locator->etype_bytes;
    int64_t position = call->position;
    if (follows_shared_pointer(locator, call))
        position = ordered_end(&locator->ordered, etypes, succeeded);
    if (call->pointer == TRACE_INDIVIDUAL)
        locator->position = succeeded && position != UNKNOWN ? position + etypes : UNKNOWN;

    part->request.bytes = succeeded ? IO_REQUEST_UNKNOWN : IO_REQUEST_FAILED;
    part->view = locator->view;
    if (succeeded && locator->view != NULL && position >= 0 &&
        position <= IO_OFFSET_MAX / locator->etype_bytes) {
        part->skipped = position * locator->etype_bytes;
        part->request = io_view_request(locator->view, part->skipped, bytes);
    }
}

/* Any other call matters only if it moves a pointer. */
void locator_end(struct locator *locator, const struct trace_call *call, bool succeeded,
                 int64_t bytes, struct exchange_part *part)
{
    if (call->kind == TRACE_COLLECTIVE)
        end_collective(locator, call, succeeded, bytes, part);
    else if (call->kind == TRACE_SET_VIEW)
        end_set_view(locator, call, succeeded);
    else if (call->pointer == TRACE_INDIVIDUAL)
        locator->position = UNKNOWN;
    else if (call->pointer == TRACE_SHARED && succeeded)
        ordered_moved(&locator->ordered, bytes / locator->etype_bytes);
    else if (call->pointer == TRACE_SHARED)
        ordered_lost(&locator->ordered);
}
