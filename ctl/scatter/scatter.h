/* The two things that ringctl scatter does with shares, one for each node of the placement. Both
 * return the exit status. */
#ifndef CTL_SCATTER_SCATTER_H
#define CTL_SCATTER_SCATTER_H

#include "ctl/job/options.h"
#include "ctl/scatter/shares.h"

/* Send each line as a message on `channel`, which may be NULL, and print who got how many. */
int scatter_messages(struct ring_client *client, const struct placement *placement,
                     const struct shares *shares, const char *channel, bool json);

/* Run a command on each share, and print the output in the order of the input. */
int scatter_filter(struct ring_client *client, const struct ring_members *members,
                   const struct placement *placement, const struct shares *shares,
                   const struct job_spec *spec);

#endif
