/* The supervisor's event loop: signals, the timer, and what follows every event. */
#ifndef DAEMON_SUPERVISOR_LOOP_H
#define DAEMON_SUPERVISOR_LOOP_H

#include "daemon/supervisor/supervisor.h"

/* Run the daemon, whose `flags` and `config` are set. Returns its exit status. */
int loop_run(struct supervisor *supervisor);

#endif
