/* Where a job runs on this node, and the files that were copied there for it. */
#ifndef JOBS_AGENT_WORKDIR_H
#define JOBS_AGENT_WORKDIR_H

#include <limits.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

struct copy;

struct workdir {
    const char *state_dir;     /* the daemon's */
    uint64_t job;              /* the job's number */
    char path[PATH_MAX];       /* the job's own, or "" until it needs one */
    char *program;             /* the copied program, or NULL */
    SLIST_HEAD(, copy) copies; /* the latest first */
};

/* These return 0, or -1 with an error. */

/* Begin the copy that an AGENT_FILE frame's fields describe, and add bytes to it. */
int workdir_begin_copy(struct workdir *workdir, const struct bytes *fields, struct error *error);
int workdir_write_copy(struct workdir *workdir, const struct bytes *data, struct error *error);

/* Once all copies are here, enter the caller's directory if this node can and finds every copied
 * input in it. Otherwise enter the work directory, and return 1 with words for the user. */
int workdir_enter(struct workdir *workdir, const char *wanted, struct error *words);

/* Keep the inputs as they are now, for nodes that the job reaches later, since it can change those
 * in its work directory. */
int workdir_keep_originals(struct workdir *workdir, struct error *error);

/* Add the fields of AGENT_SUPPLY that are about the copies. */
void workdir_describe(const struct workdir *workdir, struct bytes *fields);

/* Remove the copies that the job left as they were, and the work directory if that empties it.
 * Returns whether files remain there. */
bool workdir_clean(struct workdir *workdir);

#endif
