/* Serving ringd's own entries in the registry: jobs, names, rosters and I/O reports.
 * lib/ring/registry.h is the client. */
#ifndef DAEMON_CLIENTS_ENTRIES_H
#define DAEMON_CLIENTS_ENTRIES_H

#include "daemon/clients/local.h"

/* Every REQUEST_REGISTRY_*. The context is the replica. */
local_handler entries_serve;

/* Have those who wait for a change look again. `key` is NULL if any may have changed. */
void entries_note_change(struct local *local, const char *key);

#endif
