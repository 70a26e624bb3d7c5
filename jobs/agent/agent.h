/* An agent: it runs one job's processes on one node, keeps their output, and leaves nothing else
 * behind. It needs neither its daemon nor a coordinator to go on. */
#ifndef JOBS_AGENT_AGENT_H
#define JOBS_AGENT_AGENT_H

#include "jobs/protocol/fields.h"

/* Be one, for the rest of this process's life. `node` is the daemon's fields. By the descriptors
 * that are not -1, it is one of four things:
 *   both         the agent of a new site; `caller` leads to its supplier
 *   the listener the agent of a site that the queue has granted
 *   the caller   it only serves the log of a site that has gone, or keeps a sweep's results
 *   neither      it ends what a killed agent has left */
void agent_serve(const struct bytes *node, int caller, int listener);

#endif
