/* Starting a job: its number, its sites, and then the record that hands it over to the ring. Until
 * that is written, nothing runs, and whatever goes wrong leaves nothing on the nodes. */
#ifndef CTL_JOB_LAUNCH_H
#define CTL_JOB_LAUNCH_H

#include "ctl/job/description.h"

/* This ringctl's claim to have a job in the foreground. The job ends if it dies with that. */
struct holder {
    char token[RECORD_ID_SIZE];
    int tether;
};

/* Returns 0, or -1 after reporting why not. The tether stays open until ringctl exits. */
int holder_open(struct holder *holder, struct ring_client *client, uint64_t job);

struct launch {
    json_t *record;
    struct holder holder; /* unless it is detached */
    size_t site_count;
    struct new_site *sites; /* as in the plan. A descriptor that is taken over becomes -1 */
};

/* Make the sites and the record. `labels`, which may be NULL, has words for each process's failure.
 * Returns 0, or -1 after reporting why not. Call launch_clear() either way. */
int launch_prepare(struct launch *launch, struct ring_client *client,
                   const struct ring_members *members, const struct job_spec *spec,
                   const struct placement *placement, const json_t *labels);

/* Write the record. Returns 0, or -1 after reporting why not. */
int launch_commit(const struct launch *launch, struct ring_client *client);

void launch_clear(struct launch *launch);

/* All three, for a job that is detached from the start. Returns ringctl's exit status. */
int launch_detached(struct ring_client *client, const struct ring_members *members,
                    const struct job_spec *spec, const struct placement *placement);

#endif
