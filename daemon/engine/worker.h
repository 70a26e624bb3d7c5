/* The worker thread: keeps receives posted on both links, and carries every message. */
#ifndef DAEMON_ENGINE_WORKER_H
#define DAEMON_ENGINE_WORKER_H

#include <stdnoreturn.h>

#include "daemon/engine/acceptor.h"

/* Tell the supervisor. */
void worker_report(struct engine_report report);

/* Serve until the process is killed. `sleeper_fd` is from sleeper_open. */
noreturn void worker_run(struct engine_shared *shared, struct memory *memory,
                         struct acceptor *acceptor, int sleeper_fd);

#endif
