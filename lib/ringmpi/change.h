/* Changing a job's size. */
#ifndef RINGMPI_CHANGE_H
#define RINGMPI_CHANGE_H

#include "lib/ringmpi/job.h"

/* Collective over the job's processes and the newcomers that it has merged with so far; takes
 * `everyone`, which holds them. Admits the rest, lets leavers go, and sets job->change. */
int change_apply(struct ringmpi *job, MPI_Comm everyone);

/* Give the processes that start a job their ids and links. */
int change_found(struct ringmpi *job);

/* Wait until the processes that left are done with the others, and free what the change kept. */
int change_settle(struct ringmpi *job);

#endif
