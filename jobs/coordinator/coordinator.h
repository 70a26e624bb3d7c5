/* A job's coordinator. It opens a tunnel to an agent on each node, serves the processes' PMI
 * requests, keeps the job's record, and does what the job's life decides. It works in its caller's
 * event loop, and knows no terminal, signal or standard stream. See docs/jobs.md. */
#ifndef JOBS_COORDINATOR_COORDINATOR_H
#define JOBS_COORDINATOR_COORDINATOR_H

#include <systemd/sd-event.h>

#include "jobs/coordinator/spec.h"

/* What it has for the user. None of these may launch, step or finish. */
struct coordinator_hooks {
    void *context;
    void (*say)(void *context, const char *words);
    /* What a process wrote to its descriptor `fd`, which is 1 or 2. */
    void (*output)(void *context, const struct job_process *process, int fd,
                   const struct bytes *data);
    /* It has read that much more of its input. */
    void (*input_taken)(void *context, const struct job_process *process, uint64_t size);
    /* No more output comes from it. */
    void (*ended)(void *context, const struct job_process *process);
    /* Whether more output is welcome. If not, the processes are made to wait. */
    bool (*has_room)(void *context);
    /* From now on there must be room, even if output is dropped for it. */
    void (*drop_output)(void *context);
};

/* Open the files to copy and take a job number. Borrows the loop, the client and the spec until the
 * end; the job's owned registry entries hang on the client. Returns NULL with an error. */
struct coordinator *coordinator_create(sd_event *loop, struct ring_client *client,
                                       const struct ring_members *members,
                                       const struct job_spec *spec,
                                       const struct coordinator_hooks *hooks, struct error *error);

/* For the events that come from the user's side, such as a kill. */
struct life *coordinator_life(struct coordinator *coordinator);

/* Start a world of the job's command. `fields`, which may be NULL, adds to AGENT_START's. Returns
 * NULL with an error if nothing was started; what goes wrong later is for the job's life. */
const struct job_world *coordinator_launch(struct coordinator *coordinator,
                                           const struct placement *placement,
                                           const struct bytes *fields, struct error *error);

/* Queue standard input for a process, or with no bytes its end. Keep within AGENT_INPUT_WINDOW of
 * what it has taken, and hold bytes back while the way to it is busy. */
void coordinator_send_input(struct coordinator *coordinator, const struct job_process *process,
                            const void *data, size_t size);
bool coordinator_is_busy(const struct coordinator *coordinator, const struct job_process *process);

/* Do what needs no waiting. Call it last before each wait of the loop. */
void coordinator_step(struct coordinator *coordinator);

/* Once the job's life is over: record its end, free the coordinator, and return the status. */
int coordinator_finish(struct coordinator *coordinator);

#endif
