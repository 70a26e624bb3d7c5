/* Which part serves each local request. */
#ifndef DAEMON_SUPERVISOR_REQUESTS_H
#define DAEMON_SUPERVISOR_REQUESTS_H

#include "daemon/supervisor/supervisor.h"

/* Open the local socket. */
int requests_open(struct supervisor *supervisor, struct error *error);

void requests_tick(struct supervisor *supervisor, uint64_t elapsed_ms);

#endif
