/* Serving locks and barriers. daemon/core/registry/queues.h has their rules. */
#ifndef DAEMON_CLIENTS_LOCKS_H
#define DAEMON_CLIENTS_LOCKS_H

#include "daemon/clients/local.h"

/* REQUEST_LOCK and the five that follow it. The context is the replica. */
local_handler locks_serve;

#endif
