/* A node's server of files: a process for one tunnel, which takes a deposit or the files of
 * "ringctl cp", sends a deposit on, or packs what a job has left. */
#ifndef JOBS_FILES_SERVER_H
#define JOBS_FILES_SERVER_H

#include "jobs/protocol/fields.h"

/* `node` has the daemon's fields. Returns when the caller has gone. */
void server_serve(const struct bytes *node, int caller);

#endif
