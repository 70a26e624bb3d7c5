/* Bringing together the ranks' parts in a file's meetings: its collective reads and writes, and the
 * other calls that all ranks make.
 *
 * Each rank queues its own part. A round takes a batch of calls through two steps of nonblocking
 * collectives. The requests are gathered to all, so that each rank can work out the domains and its
 * own bytes in each. Those are summed, and the measures gathered, at rank 0, which keeps the
 * record. A rank's view never travels. One round runs at a time, and it also settles the size of
 * the next, so all ranks make the same collectives in the same order however far apart they are. */
#ifndef IO_TRACE_EXCHANGE_H
#define IO_TRACE_EXCHANGE_H

#include <mpi.h>

#include "io/model/view.h"
#include "io/trace/publish.h"
#include "io/trace/skew.h"

/* This rank's part in one call. */
struct exchange_part {
    enum io_activity activity;
    struct io_measure measure; /* by this rank's own clock */

    /* The rest is for a read or write. */
    const char *function;
    enum io_op op;
    struct io_rules rules;
    struct io_request request;
    struct io_view *view; /* may be NULL if the request has no data */
    int64_t skipped;      /* visible bytes before the request */
};

struct exchange;

/* Takes all the memory that will be needed, or returns NULL. Not collective. */
struct exchange *exchange_create(int rank, int ranks, int aggregators);

/* Begin, on a communicator that has no other collectives from now on. `report` is for rank
 * 0 alone. Both are borrowed. The record's times count from the end of `latest`, a collective. */
void exchange_start(struct exchange *exchange, MPI_Comm comm, struct report *report,
                    struct skew_span latest);

/* Queue the next call, holding its view. If there is no room, the call is only counted. */
void exchange_add(struct exchange *exchange, const struct exchange_part *part);

/* Whether to wait now, even in a call that does not synchronise the ranks. */
bool exchange_needs_room(const struct exchange *exchange);

/* Work through the batches that are complete, and wait so long for their rounds to end. That takes
 * other ranks' help, which may not come, as when a call has failed. A rank that has waited in vain
 * does not wait here again. */
void exchange_advance(struct exchange *exchange, int patience_ms);

/* No more calls will come. Repeat this until it is true: every call of every rank is recorded. */
bool exchange_finish(struct exchange *exchange);

/* Only before exchange_start() or once finished. Accepts NULL. */
void exchange_destroy(struct exchange *exchange);

#endif
