/* Handing records to the local daemon. A thread of the tracer's own does that, and never calls
 * MPI, so a daemon that is slow or gone costs the program's I/O nothing. */
#ifndef IO_TRACE_PUBLISH_H
#define IO_TRACE_PUBLISH_H

#include "io/model/record.h"

struct report; /* a record on its way to the ring */

/* Call first. `started_ns` is when the process did. */
void publish_prepare(int64_t started_ns);

/* Whether this process belongs to a job, and so has somewhere to publish. */
bool publish_is_possible(void);

/* The ring's name for this node, or "". */
const char *publish_node(void);

/* Take over a record and keep the ring's copy of it up to date. Returns NULL, and destroys the
 * record, if that is NULL or memory runs out. */
struct report *publish_open(struct io_record *record);

/* The record may be changed only between these two calls. */
struct io_record *publish_edit(struct report *report);
void publish_edited(struct report *report);

/* Replace a rank's tally, and count what is new in it as its node's traffic. Accepts NULL. */
void publish_tally(struct report *report, int rank, const struct io_tally *tally);

/* Mark the record closed and give it up; it is kept until the daemon has it. Accepts NULL. */
void publish_close(struct report *report);

/* Count a file that is not traced. `reason` is one of those that man/ringd-io.7 lists. */
void publish_untraced(const char *reason);

/* Offer every change to the daemon now, so that a flush which follows has less to wait for. */
void publish_hurry(void);

/* Wait, for a bounded time, until every change has been offered to the daemon. */
void publish_flush(void);

#endif
