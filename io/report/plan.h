/* The report of one collective call that is imagined and not run. */
#ifndef IO_REPORT_PLAN_H
#define IO_REPORT_PLAN_H

#include "io/model/record.h"
#include "lib/base/error.h"

struct plan {
    int ranks;
    const char *const *nodes; /* of each rank, as in struct io_opening */
    const char *const *hosts;
    json_t *hints; /* asked for at open: an object of strings */
    enum io_op op;
    int64_t first; /* the call covers all of first..last, at most IO_OFFSET_MAX */
    int64_t last;
    int64_t piece_bytes;  /* dealt to the ranks in turn; at least 1 */
    int64_t stripe_bytes; /* of the file system; 0 if unknown */
};

/* A new report, or NULL with an error, which is also how hints that MPI_File_open would fail on, or
 * would misread, are refused. */
json_t *plan_report(const struct plan *plan, struct error *error);

#endif
