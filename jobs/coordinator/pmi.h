/* The PMI server of a job: each world's key-value space and barriers, and the ring's names. It
 * tells the job's life of MPI_Init, MPI_Finalize, MPI_Abort and bad requests. */
#ifndef JOBS_COORDINATOR_PMI_H
#define JOBS_COORDINATOR_PMI_H

#include "jobs/coordinator/names.h"
#include "jobs/core/life.h"
#include "lib/base/bytes.h"

struct pmi_hooks {
    void *context;
    /* Write to a process's PMI socket, unless it has ended. */
    void (*send)(void *context, const struct job_process *process, const char *line, size_t size);
    /* A whole spawn request, to be answered by pmi_answer_spawn(). */
    void (*spawn)(void *context, const struct job_process *process, const char *request,
                  size_t size);
};

/* Set the first three, and leave the rest zero. */
struct pmi {
    struct pmi_hooks hooks;
    struct life *life;
    struct names *names;
    struct table spaces;   /* by world */
    struct table sessions; /* by process */
};

/* Serve a process that runs its world's `program`th program, and add the fields of AGENT_START
 * that lead it here. */
void pmi_add_process(struct pmi *pmi, const struct job_process *process, unsigned program,
                     struct bytes *fields);

/* Set a value in a world's space. */
void pmi_put(struct pmi *pmi, const struct job_world *world, const char *key, const char *value);

/* Take bytes from a process's PMI socket. */
void pmi_receive(struct pmi *pmi, const struct job_process *process, const struct bytes *data);

void pmi_answer_spawn(struct pmi *pmi, const struct job_process *process, bool succeeded);
void pmi_process_ended(struct pmi *pmi, const struct job_process *process);
void pmi_clear(struct pmi *pmi);

#endif
