/* Adding worlds to a job, and starting their processes.
 *
 * A process starts only once its world is in a plan that is on disk. So every successor knows of
 * it, asks the same agent for it, and is ignored there if it has been started already. */
#ifndef JOBS_COORDINATOR_WORLDS_H
#define JOBS_COORDINATOR_WORLDS_H

#include "jobs/coordinator/tunnels.h"
#include "jobs/core/placement.h"

struct worlds {
    struct life *life;
    struct recorder *recorder;
    struct tunnels *tunnels;
    /* Add the fields of AGENT_START that a process of an MPI job needs. */
    void (*describe)(void *context, const struct job_process *process, struct bytes *fields);
    void *context;
    size_t recorded; /* how many worlds may start */
    bool held;       /* none may, until the sites have what its attempt starts from */
};

/* One program of a world. */
struct job_program {
    const struct placement *placement;
    const struct bytes *fields; /* of AGENT_START: any arg..., env... and directory */
};

/* Whether a world can be added now. Otherwise a successor will, or this coordinator later. */
bool worlds_can_add(const struct worlds *worlds);

/* Make the sites that a world lacks, and add it to the life and the plan. Returns NULL with an
 * error, or having resigned. The caller may then add to both, and calls worlds_commit(). */
const struct job_world *worlds_add(struct worlds *worlds, const struct job_program *programs,
                                   size_t count, struct error *error);

/* Record the latest world, and start it. */
void worlds_commit(struct worlds *worlds);

/* Add and commit the first world of a later attempt. Its nodes have sites. */
void worlds_add_again(struct worlds *worlds, const struct placement *placement);

/* Start what has been held. */
void worlds_release(struct worlds *worlds);

/* Add a site on each of these nodes. Returns 0; or -1 with an error, or having resigned. */
int worlds_make_sites(struct worlds *worlds, const struct ring_member *const *nodes, size_t count,
                      struct error *error);

/* A site has reported. Start or kill there whatever it has missed. */
void worlds_catch_up(struct worlds *worlds, const struct job_site *site);

/* A new object for ringd-pmix: {"first": the number of rank 0, "universe", "programs": the count of
 * each, "nodes": the names of its sites' nodes, "ranks": for each, an index into those}. */
json_t *worlds_describe(const struct worlds *worlds, const struct job_world *world,
                        size_t universe);

/* Returns which program of its world a process runs. Unless `fields` is NULL, adds that one's. */
unsigned worlds_program(const struct worlds *worlds, const struct job_process *process,
                        struct bytes *fields);

#endif
