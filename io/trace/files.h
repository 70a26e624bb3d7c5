/* The files that this process traces: what is kept for each, from its opening to its end. */
#ifndef IO_TRACE_FILES_H
#define IO_TRACE_FILES_H

#include "io/trace/courier.h"
#include "io/trace/hints.h"
#include "io/trace/locator.h"

/* MPI has the program order the collective calls on one file, so these need no lock. */
struct traced_file {
    void *_Atomic handle; /* NULL once it is being closed, when MPI may use that again */
    MPI_Comm comm;        /* the tracer's own */
    int rank;
    struct io_rules rules;
    bool complete_list; /* whether every aggregator is known */
    struct watch *watch;
    struct locator *locator;
    struct exchange *exchange;
    struct courier courier;
    struct report *report; /* at rank 0 */

    json_t *hints; /* in effect, as last read */
    /* The hints last asked for, if they changed nothing: asking again will not either. HDF5 repeats
     * its hints twice for each call, and reading those in effect costs a tenth of a 1 MiB write. */
    struct hints_memo idle_hints;
};

/* Begin to trace what `call` has just opened, taking over `watch`, which may be NULL. Collective.
 * Returns NULL, on every rank, if the file is not traced. */
struct traced_file *files_add(const struct trace_call *call, struct watch *watch);

struct traced_file *files_find(const void *handle);

/* Note the hints in effect, now that `when` has been given `info`. */
void files_read_hints(struct traced_file *file, MPI_Info info, const char *when);

/* Complete the record of one file, or of all, and give it up. Collective. */
void files_finish(struct traced_file *file);
void files_finish_all(void);

#endif
