/* Keeping a job's record in the registry true, for "ringctl jobs". See jobs/protocol/record.h. */
#ifndef JOBS_COORDINATOR_RECORDER_H
#define JOBS_COORDINATOR_RECORDER_H

#include "jobs/coordinator/spec.h"
#include "jobs/protocol/roster.h"

struct recorder {
    struct ring_client *client; /* owns the live copy */
    json_t *record;
    bool begun; /* a job that never had a world leaves no record */
};

/* Prepare the record, and tell "ringctl io" if the job is traced. Returns 0, or -1 with an error.
 * Call recorder_close() either way. */
int recorder_open(struct recorder *recorder, struct ring_client *client, uint64_t job,
                  const struct job_spec *spec, const struct ring_members *members,
                  struct error *error);
void recorder_close(struct recorder *recorder);

/* Record a first or further world, by the site of each rank. Returns 0, or -1 with an error. */
int recorder_add_world(struct recorder *recorder, const struct job_site *const *sites, size_t size,
                       struct error *error);

/* These write if the ring still allows. */
void recorder_set_members(struct recorder *recorder, const struct roster *roster);
void recorder_end(struct recorder *recorder, enum job_outcome outcome, int status,
                  const char *reason);

#endif
