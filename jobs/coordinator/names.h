/* MPI's service names in the registry. They belong to a job, and outlive its coordinators. */
#ifndef JOBS_COORDINATOR_NAMES_H
#define JOBS_COORDINATOR_NAMES_H

#include "jobs/coordinator/recorder.h"

/* These return 0; or above 0 if the name is taken, another job's, or absent; or a RING_E* code.
 * If the recorder has resigned afterwards, the result means nothing. */

/* A process's `request` may be served twice, and then succeeds again. */
int names_publish(struct recorder *recorder, const struct life *life, const char *service,
                  const char *port, const struct job_process *process, uint64_t request);

/* With `again`, an absent name counts as removed. A hidden name may be another job's. */
int names_unpublish(struct recorder *recorder, const char *service, bool again);

/* *port is for the caller to free, and NULL unless the result is 0. */
int names_look_up(struct recorder *recorder, const char *service, char **port);

void names_withdraw_all(struct recorder *recorder);

#endif
