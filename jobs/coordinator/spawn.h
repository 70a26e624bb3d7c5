/* MPI_Comm_spawn inside a job, from the request to the new world. The job's life answers it. */
#ifndef JOBS_COORDINATOR_SPAWN_H
#define JOBS_COORDINATOR_SPAWN_H

#include "jobs/coordinator/spec.h"
#include "jobs/protocol/frames.h"

struct spawns_hooks {
    void *context;
    /* Ask a process's agent for a file. The answer goes to spawns_resume(). */
    void (*read_file)(void *context, const struct job_process *process, const char *path);
    /* Start a world. Returns NULL with an error. */
    const struct job_world *(*launch)(void *context, const struct job_program *programs,
                                      size_t count, struct error *error);
    /* Set a value in its PMI space. */
    void (*put)(void *context, const struct job_world *world, const char *key, const char *value);
};

/* Set the first three, and leave the rest zero. */
struct spawns {
    struct spawns_hooks hooks;
    struct life *life;
    struct ring_client *client;
    struct table waiting; /* by process: the requests that wait for hostfiles */
};

/* Begin what a whole spawn request asks for. */
void spawns_begin(struct spawns *spawns, const struct job_process *process, const char *request,
                  size_t size);

/* Go on with an AGENT_CONTENT or AGENT_UNREADABLE frame. */
void spawns_resume(struct spawns *spawns, const struct job_process *process,
                   const struct frame *frame);

/* Drop a process's request, if one waits. */
void spawns_forget(struct spawns *spawns, const struct job_process *process);

void spawns_clear(struct spawns *spawns);

#endif
