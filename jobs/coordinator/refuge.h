/* Where the ranks of a job's next attempt go, and its spare site.
 *
 * A rank keeps its node if that is a member. Otherwise a job that follows the ring does without it,
 * and any other finds it a member that has its labels and GPUs, and is not among those to "avoid".
 */
#ifndef JOBS_COORDINATOR_REFUGE_H
#define JOBS_COORDINATOR_REFUGE_H

#include "jobs/coordinator/worlds.h"
#include "jobs/core/capacity.h"

enum refuge_result {
    REFUGE_FOUND,
    REFUGE_NONE,    /* no member will do, or the recorder has resigned */
    REFUGE_REFUSED, /* those that would cannot take the job */
};

struct refuge {
    struct placement placement; /* each of whose nodes has a site */

    struct worlds *worlds;
    struct ring_members *members;
    struct capacity capacity; /* once it is needed */
    json_t *needs;
    bool refused;
};

/* Both set an error unless they find. Call refuge_close() after the first either way. */
enum refuge_result refuge_place(struct refuge *refuge, struct worlds *worlds, struct error *error);
enum refuge_result refuge_make_spare(struct worlds *worlds, const struct job_site *only,
                                     struct error *error);

void refuge_close(struct refuge *refuge);

#endif
