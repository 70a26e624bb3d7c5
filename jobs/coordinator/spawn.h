/* MPI_Comm_spawn inside a job, from the request to its answer. The plan says which request each
 * world is for, so one that is served again gets no second world. */
#ifndef JOBS_COORDINATOR_SPAWN_H
#define JOBS_COORDINATOR_SPAWN_H

#include <sys/queue.h>

#include "jobs/coordinator/worlds.h"

/* Set the first, and leave the rest zero. */
struct spawns {
    struct worlds *worlds;
    LIST_HEAD(, spawn) open; /* the requests that wait for hostfiles, or for their worlds */
};

/* Begin what a spawn request asks for. Every site must be reached. */
void spawns_begin(struct spawns *spawns, const struct job_process *process,
                  const struct frame *frame);

/* Go on with an AGENT_CONTENT or AGENT_UNREADABLE frame. */
void spawns_resume(struct spawns *spawns, const struct job_process *process,
                   const struct frame *frame);

/* Answer those whose worlds have initialized or failed. */
void spawns_conclude(struct spawns *spawns);

/* Drop the requests of a process, or of a site. The other is NULL. */
void spawns_forget(struct spawns *spawns, const struct job_process *process,
                   const struct job_site *site);

void spawns_clear(struct spawns *spawns);

#endif
