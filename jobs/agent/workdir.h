/* Where a job runs on this node: in the caller's directory, or in one below "work" in the state
 * directory. */
#ifndef JOBS_AGENT_WORKDIR_H
#define JOBS_AGENT_WORKDIR_H

#include <limits.h>

#include "jobs/agent/spread.h"
#include "jobs/protocol/supply.h"

/* Set the first two, and the third unless it is for a batch of a sweep's tasks. */
struct workdir {
    const char *state_dir; /* the daemon's */
    uint64_t job;          /* the job's number */
    const char *site;

    char path[PATH_MAX]; /* the site's or the batch's own, or "" until it needs one */
    char *program;       /* the copied program, or NULL */
    struct spread spread;
    bool has_chosen;
    struct error why_not; /* the caller's directory; "" if that will do */
};

/* Enter the caller's directory, and return 0, if this node can and finds every copied input in it.
 * Otherwise enter the work directory, and return 1 with words for the user; or -1 with an error. */
int workdir_enter(struct workdir *workdir, const struct copy_list *copies, const char *wanted,
                  struct pulse *pulse, struct error *words);

/* The same before each task of a batch, whose supply is a deposit. The choice is made once for the
 * batch. Large copies are shared with other batches, and are read-only. */
int workdir_begin_task(struct workdir *workdir, const struct supply *supply, const char *wanted,
                       uint64_t batch, struct error *words);

/* Set aside what the task wrote in the work directory, so that the next starts clean. Returns
 * whether it left any files. */
bool workdir_end_task(struct workdir *workdir, uint64_t task, uint64_t batch);

/* The same for an attempt that does not count: remove what it wrote there. */
void workdir_drop_task(struct workdir *workdir);

/* Set `path` to the copied program of this name. */
void workdir_find_program(const struct workdir *workdir, const char *name, char path[PATH_MAX]);

/* At the end of a site or a batch: remove the copies that were left as they were, and the work
 * directory if that empties it. Returns whether files remain in `path`. */
bool workdir_clean(struct workdir *workdir);

#endif
