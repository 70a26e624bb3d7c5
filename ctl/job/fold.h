/* The standard output of exec's nodes, kept to the end, and then written once for all that gave the
 * same. */
#ifndef CTL_JOB_FOLD_H
#define CTL_JOB_FOLD_H

#include <jansson.h>

#include "ctl/job/output.h"
#include "jobs/core/table.h"

enum {
    FOLD_BYTES_MAX = 4 * 1024 * 1024, /* from one node */
};

/* All zeros is one that has nothing. */
struct fold {
    struct table texts; /* by process */
};

/* Keep more of a node's output. Beyond the limit, all of it goes to `source` instead, as it comes.
 */
void fold_add(struct fold *fold, size_t process, const struct bytes *data, struct output *output,
              struct output_source *source);

/* Queue what is kept, under the names in `nodes`, which has one for each process; and release it.
 */
void fold_end(struct fold *fold, const json_t *nodes, struct output *output);

#endif
