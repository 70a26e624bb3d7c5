/* What the files of the coordinator ask of each other. */
#ifndef CTL_JOB_INTERNAL_H
#define CTL_JOB_INTERNAL_H

#include "ctl/job/job.h"

/* job.c */

/* End the job because someone asked, dropping what output has no room. */
void job_kill(struct job *job, int signal, const char *reason);

/* world.c */

/* The process with a frame's number, or NULL. */
struct job_process *process_find(struct job *job, uint32_t number);
void process_send(struct job_process *process, enum agent_frame type, const void *data,
                  size_t size);
void process_started(struct job_process *process);
void process_initialized(struct job_process *process);
void process_ended(struct job_process *process, const struct bytes *fields);
void process_lost(struct job_process *process, const char *reason);

/* End the job, or only the process's world if that is expendable, because of what it did. */
void process_fail(struct job_process *process, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Note that a world uses MPI, which it cannot once one of its processes has gone. */
void world_expect_mpi(struct job_world *world);
void world_destroy(struct job_world *world);

/* node.c */

/* The job's agent on a member, started if need be. Returns NULL with an error. */
struct job_node *node_get(struct job *job, const struct ring_member *member, struct error *error);
void node_stop(struct job_node *node, int signal);

/* Hang up, and count what still runs there as lost. */
void node_lose(struct job_node *node, const char *reason);

/* Send what can be sent, and wait for more. Returns whether the tunnel is still open. */
bool node_step(struct job_node *node);
void node_destroy(struct job_node *node);

/* pmi.c */

void pmi_receive(struct job_process *process, const struct bytes *data);
void pmi_reply(struct job_process *process, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* spawn.c */

/* Begin what a whole spawn request asks for. */
void spawn_begin(struct job_process *process, const char *request, size_t size);

/* Go on with an AGENT_CONTENT or AGENT_UNREADABLE frame. */
void spawn_resume(struct job_process *process, const struct frame *frame);

/* Let MPI_Comm_spawn return: with success, or with a failure that the user is told too. */
void spawn_answer(struct job_process *process, const char *failure);
void spawn_destroy(struct job_spawn *spawn);

#endif
