/* The PMI server of a job: each world's key-value space and barriers, and the ring's names. It
 * tells the job's life of MPI_Init, MPI_Finalize, MPI_Abort and bad requests. Beyond PMI-1, it
 * serves what ringd-pmix asks for Open MPI: posts, and descriptions of worlds.
 *
 * What a request has changed goes with its answer, as a *memo* that the agent keeps. A successor is
 * given the memos and the unanswered requests, and from those has the same state. */
#ifndef JOBS_COORDINATOR_PMI_H
#define JOBS_COORDINATOR_PMI_H

#include "jobs/coordinator/posts.h"
#include "jobs/coordinator/worlds.h"

/* Set the first four, and leave the rest zero. */
struct pmi {
    struct worlds *worlds;
    /* Takes a spawn request, and sees to its answer. */
    void (*spawn)(void *context, const struct job_process *process, const struct frame *frame);
    void *context;
    struct posts *posts;

    struct table spaces;   /* by world */
    struct table sessions; /* by process */
    bool deferred;         /* some request is to be served again, once every site is reached */
};

/* Add the fields of AGENT_START that lead a process here. */
void pmi_describe(const struct pmi *pmi, const struct job_process *process, struct bytes *fields);

/* Take an AGENT_REQUEST or AGENT_REQUEST_AGAIN; or the fields of an AGENT_MEMO. */
void pmi_serve(struct pmi *pmi, const struct job_process *process, const struct frame *frame);
void pmi_recall(struct pmi *pmi, const struct job_process *process, const struct bytes *fields);

void pmi_clear(struct pmi *pmi);

#endif
