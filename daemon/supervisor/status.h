/* The node's state, in words and in JSON. */
#ifndef DAEMON_SUPERVISOR_STATUS_H
#define DAEMON_SUPERVISOR_STATUS_H

#include "daemon/supervisor/supervisor.h"

/* What completes "this node is ...": whom it waits for, if anyone, and the way out. */
void status_sentence(const struct supervisor *supervisor, struct error *sentence);

/* The answer to REQUEST_STATUS, as ringctl(1) describes it. */
json_t *status_json(struct supervisor *supervisor);

#endif
