/* A sweep's results on this node's disk: "results/KEY.0" in the state directory, which is
 * RESULTS_HEADER and then one after another; and their output, in the log called KEY. Both only
 * grow, and a result is written once its output is on disk. Any number of agents may add to them.
 */
#ifndef JOBS_AGENT_RESULTS_H
#define JOBS_AGENT_RESULTS_H

#include "jobs/agent/log.h"
#include "jobs/protocol/result.h"

#define RESULTS_HEADER "ringres1"

/* Add those of a batch, with the log that their offsets are in. Returns 0 once all is on disk, or
 * -1 with an error. */
int results_keep(const struct log *from, const char *key, struct bytes list, struct error *error);

/* Add some to `out`, from the one at this position on. `log` is the sweep's, and learns its end. */
void results_list(struct log *log, uint64_t position, struct bytes *out);

#endif
