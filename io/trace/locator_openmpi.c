/* Under Open MPI there is no model, so of a request only its size matters. */
#include "io/trace/locator.h"

#include "io/trace/watch.h"

struct locator {
    char nothing;
};

/* It will not say which of its two does the I/O. */
const char *locator_library(void)
{
    return watch_has_seen_romio() ? "Open MPI with ROMIO" : IO_LIBRARY_OMPIO;
}

struct io_rules locator_rules(json_t *hints)
{
    (void)hints;
    return (struct io_rules){ .modelled = false };
}

struct locator *locator_create(MPI_File file, int rank, int ranks)
{
    static struct locator shared;
    (void)file, (void)rank, (void)ranks;
    return &shared;
}

void locator_start(struct locator *locator, MPI_Comm comm, int mode, bool modelled)
{
    (void)locator, (void)comm, (void)mode, (void)modelled;
}

void locator_destroy(struct locator *locator)
{
    (void)locator;
}

void locator_begin(struct locator *locator, struct trace_call *call)
{
    (void)locator, (void)call;
}

void locator_end(struct locator *locator, const struct trace_call *call, bool succeeded,
                 int64_t bytes, struct exchange_part *part)
{
    (void)locator;
    if (call->kind == TRACE_COLLECTIVE)
        part->request = (struct io_request){ .bytes = succeeded ? bytes : IO_REQUEST_FAILED };
}
