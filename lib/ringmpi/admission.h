/* Both sides of letting one waiting group into a job. */
#ifndef RINGMPI_ADMISSION_H
#define RINGMPI_ADMISSION_H

#include "lib/ringmpi/job.h"

/* Collective over *everyone, which has the leader at JOB_LEADER: admit each group that waits, and
 * replace *everyone by the larger communicator. A group that fails to connect is passed over. In
 * the leader, `roster` is current on return, unless the ring does not answer. */
int admission_admit_all(struct ringmpi *job, MPI_Comm *everyone, struct roster *roster);

/* Collective over `group`, whose processes are on the roster: ask to be let in, and wait for it.
 * On success *everyone is the job with the group at its end, and in admission_admit_all(). */
int admission_request(struct ringmpi *job, MPI_Comm group, int timeout_ms, MPI_Comm *everyone);

#endif
