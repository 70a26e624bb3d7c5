/* The part of a job's coordinator that serves a libringmpi program: it starts newcomers, and ends
 * the job if a member is lost. It does nothing until the program has called ringmpi_open(). */
#ifndef CTL_ELASTIC_ELASTIC_H
#define CTL_ELASTIC_ELASTIC_H

#include "ctl/job/job.h"

/* From "ringctl grow": {"group": NUMBER, "nodes": [the rank of each process's node]}. */
#define ELASTIC_ORDER_GROW "grow"

/* job_run(), for a job that can change size. If `follow_ring`, each node that is not one of
 * `members` gets a process when it joins. */
int elastic_run(struct ring_client *client, struct job_spec *spec,
                const struct placement *placement, const struct ring_members *members,
                bool follow_ring);

#endif
