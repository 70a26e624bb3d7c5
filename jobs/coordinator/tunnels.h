/* The coordinator's ends of the tunnels to a job's agents, one for each site. They send the copies,
 * and tell the job's life what becomes of sites and processes. */
#ifndef JOBS_COORDINATOR_TUNNELS_H
#define JOBS_COORDINATOR_TUNNELS_H

#include "jobs/coordinator/copy.h"
#include "jobs/coordinator/spec.h"

struct tunnels_hooks {
    void *context;
    /* A frame about a process that has not ended, with its output, its PMI requests or the like. */
    void (*frame)(void *context, const struct job_process *process, const struct frame *frame);
};

/* Set the first four, leave the rest zero, and call tunnels_prepare(). */
struct tunnels {
    struct tunnels_hooks hooks;
    struct life *life;
    struct ring_client *client;
    sd_event *loop;
    char *directory; /* where the job was started */
    struct copy_list copies;
    struct table each; /* by site */
    bool warned_of_foreign_mpi;
};

/* Note the current directory, and open the files to copy. Returns 0, or -1 with an error. */
int tunnels_prepare(struct tunnels *tunnels, const struct job_spec *spec, struct error *error);
void tunnels_clear(struct tunnels *tunnels);

/* The job's site on a member, with a new agent if need be. Returns NULL with an error. */
const struct job_site *tunnels_reach(struct tunnels *tunnels, const struct ring_member *member,
                                     struct error *error);

/* Queue AGENT_START, and clear the fields. */
void tunnels_start(struct tunnels *tunnels, const struct job_process *process,
                   struct bytes *fields);

/* Queue a frame about a process, unless that has ended. */
void tunnels_send(struct tunnels *tunnels, const struct job_process *process, enum agent_frame type,
                  const void *data, size_t size);

/* Whether enough is queued for a site that bulk data should wait. */
bool tunnels_is_busy(const struct tunnels *tunnels, const struct job_site *site);

void tunnels_stop(struct tunnels *tunnels, const struct job_site *site, int signal);
void tunnels_hang_up(struct tunnels *tunnels, const struct job_site *site);

/* Send what is queued, and the next part of the copies. */
void tunnels_flush(struct tunnels *tunnels);

/* Stop or resume reading. A hang-up is heard even so; what precedes it is bounded. */
void tunnels_pause(struct tunnels *tunnels, bool paused);

#endif
