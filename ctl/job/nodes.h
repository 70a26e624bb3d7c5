/* Choosing a job's nodes. */
#ifndef CTL_JOB_NODES_H
#define CTL_JOB_NODES_H

#include "ctl/job/options.h"

/* placement_deal() of the spec's nodes, of which one that is excluded may be down. For exec, it
 * names those that are passed over because they are. Sets the spec's hosts. Returns 0, or -1 with
 * an error. */
int nodes_deal(const struct ring_members *members, struct job_spec *spec, size_t count,
               struct placement *out, struct error *error);

/* If a SET does nothing but exclude, a new array of the ranks that it does; or else NULL. */
json_t *nodes_left_out(const struct ring_members *members, const char *set);

/* placement_by_hostfile(), which sets the spec's hosts, and its universe unless it has one. */
int nodes_fill(const struct ring_members *members, struct job_spec *spec,
               const struct hostfile *file, size_t count, struct placement *out,
               struct error *error);

#endif
