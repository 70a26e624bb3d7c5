/* What a job is to run. */
#ifndef JOBS_COORDINATOR_SPEC_H
#define JOBS_COORDINATOR_SPEC_H

#include "jobs/core/life.h"
#include "jobs/core/placement.h"
#include "jobs/protocol/fields.h"

struct job_spec {
    enum job_kind kind;
    const char *name;  /* or NULL */
    const char *nodes; /* a SET, or NULL */
    char **argv;
    struct bytes environment; /* fields "env", for every process */
    bool trace_io;
    bool follow_ring; /* each node that joins the ring gets a process */
    bool copy_program;
    struct bytes copy_files; /* fields "path" */
};

/* One program of a world. */
struct job_program {
    const struct placement *placement;
    const struct bytes *fields; /* of AGENT_START: arg..., and any env..., directory or channel */
};

/* Add the fields of AGENT_START that the spec and a program's own decide for one process. */
void job_spec_describe(const struct job_spec *spec, uint64_t job, const struct job_process *process,
                       const struct bytes *own_fields, struct bytes *fields);

void job_spec_clear(struct job_spec *spec);

#endif
