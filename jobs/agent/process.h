/* A running process of the job, whose streams and end are relayed through the tunnel. */
#ifndef JOBS_AGENT_PROCESS_H
#define JOBS_AGENT_PROCESS_H

#include <sys/queue.h>

#include "jobs/agent/launch.h"
#include "jobs/protocol/wire.h"

struct process {
    LIST_ENTRY(process) link;
    struct wire *wire;
    uint32_t number;
    struct launched child;
    sd_event_source *sources[LAUNCH_STREAMS]; /* of the child's descriptors that are open */
    struct bytes input;                       /* not yet written to it */
    bool input_ended;
    bool mpi_known; /* it spoke PMI, or was checked for another MPI */
};

/* Obey an AGENT_START frame and answer it. Returns NULL if the process could not be started. */
struct process *process_start(sd_event *loop, struct wire *wire, const struct frame *frame,
                              const char *copied);

/* Queue bytes for its standard input, or with none the end of it. */
void process_add_input(struct process *process, const void *data, size_t size);

/* Obey an AGENT_PMI or AGENT_READ frame. */
void process_write_pmi(struct process *process, const struct bytes *data);
void process_read_file(struct process *process, const char *path);

/* Stop or resume relaying what it writes. A new process is relayed. */
void process_pause(struct process *process, bool paused);

/* Relay the last output of a process that has ended, then its wait status, and free it. */
void process_finish(struct process *process, int wait_status);

#endif
