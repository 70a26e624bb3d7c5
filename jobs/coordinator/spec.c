/* What a job is to run. */
#include "jobs/coordinator/spec.h"

#include <inttypes.h>

#include "jobs/protocol/roster.h"

void job_spec_describe(const struct job_spec *spec, uint64_t job, const struct job_process *process,
                       const struct bytes *own_fields, struct bytes *fields)
{
    bytes_append(fields, spec->environment.data, spec->environment.size);
    bytes_append(fields, own_fields->data, own_fields->size);
    fields_add(fields, "env=%s=%" PRIu64, ROSTER_ENV_JOB, job);
    if (spec->trace_io)
        fields_add(fields, "trace_io=yes");
    if (process->number == 0 && spec->kind != JOB_SCATTER)
        fields_add(fields, "input=yes");
}

void job_spec_clear(struct job_spec *spec)
{
    bytes_clear(&spec->environment);
    bytes_clear(&spec->copy_files);
}
