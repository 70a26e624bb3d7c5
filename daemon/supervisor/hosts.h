/* The supervisor as the core's host: it carries out what the core decides. */
#ifndef DAEMON_SUPERVISOR_HOSTS_H
#define DAEMON_SUPERVISOR_HOSTS_H

#include "daemon/supervisor/supervisor.h"

/* Set up the core, taking over `saved`'s references. */
void hosts_open_core(struct supervisor *supervisor, const struct node_record *self,
                     struct saved_state *saved);

/* Make the shared memory, and start the first engine on it. */
int hosts_open_engine(struct supervisor *supervisor, struct error *error);

#endif
