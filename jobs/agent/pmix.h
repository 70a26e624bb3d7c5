/* The agent's part in PMIx, by which Open MPI finds its job.
 *
 * A PMIx server takes longer to start than a short job does. So the agent only listens, and starts
 * ringd-pmix when the first process calls. That asks the coordinator for all that it needs, by
 * requests that the agent makes in the names of its processes. */
#ifndef JOBS_AGENT_PMIX_H
#define JOBS_AGENT_PMIX_H

#include <limits.h>

#include "jobs/agent/process.h"

/* Set the first five, and leave the rest zero. */
struct pmix {
    sd_event *loop;
    struct readers *readers;
    const struct bytes *node; /* the daemon's fields */
    /* A running process by its number, which may be AGENT_ANY_PROCESS; or NULL. */
    struct process *(*find)(void *context, uint32_t number);
    void *context;

    unsigned port;      /* 0 until it listens */
    char den[PATH_MAX]; /* from then on, for Open MPI's shared memory and session files */
    sd_event_source *listener;
    struct wire server;
    LIST_HEAD(, errand) errands; /* the server's open requests */
};

/* Add the fields of AGENT_START that lead a process here. */
void pmix_describe(struct pmix *pmix, struct bytes *fields);

/* Returns false if the request was not the server's. */
bool pmix_answer(struct pmix *pmix, uint64_t request, const char *line);

/* Its open requests will get no answer. */
void pmix_process_ended(struct pmix *pmix, uint32_t number);

/* Once the server and all processes have been ended. A later process gets a new server. */
void pmix_close(struct pmix *pmix);

#endif
