/* A job's copies, spread out in a work directory; and telling them from what the job then writes.
 */
#ifndef JOBS_AGENT_SPREAD_H
#define JOBS_AGENT_SPREAD_H

#include "jobs/protocol/copy.h"

/* All zeros is none. */
struct spread {
    struct bytes entries; /* each as it was made, the directory itself first */
};

/* Fill a new directory. A large program is a read-only link to the depot, and with `shares` so is
 * every large file. Returns 0, or -1 with an error. */
int spread_out(struct spread *spread, const char *directory, const struct copy_list *copies,
               bool shares, struct pulse *pulse, struct error *error);

/* Whether nothing has been changed, added or removed. */
bool spread_is_untouched(const struct spread *spread);

/* Remove the copies that are as they were, and the directories that this empties. Returns whether
 * anything remains. */
bool spread_clear(struct spread *spread);

#endif
