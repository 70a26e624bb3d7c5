/* Serving ringd's own entries in the registry: jobs, names, rosters and I/O reports.
 * lib/ring/registry.h is the client. */
#ifndef DAEMON_CLIENTS_ENTRIES_H
#define DAEMON_CLIENTS_ENTRIES_H

#include "daemon/clients/local.h"

/* Every REQUEST_REGISTRY_*. The context is the replica. */
local_handler entries_serve;

#endif
