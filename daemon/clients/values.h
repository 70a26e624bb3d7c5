/* Serving users' values: commits, reads and watches. */
#ifndef DAEMON_CLIENTS_VALUES_H
#define DAEMON_CLIENTS_VALUES_H

#include "daemon/clients/local.h"

/* Every REQUEST_KV_*. The context is the replica. */
local_handler values_serve;

#endif
