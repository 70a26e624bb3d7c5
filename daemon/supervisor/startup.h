/* From the saved state and the flags to a node that is ready to found, join or return; and back. */
#ifndef DAEMON_SUPERVISOR_STARTUP_H
#define DAEMON_SUPERVISOR_STARTUP_H

#include "daemon/supervisor/supervisor.h"

/* Learn who this node is, and what it can show the ring. `saved` is left empty if the node is
 * giving up its ring for another. This may ask for a token on the terminal. */
int startup_read(struct supervisor *supervisor, struct saved_state *saved, struct error *error);

/* Open every part, taking what it needs from `saved`. */
int startup_open(struct supervisor *supervisor, struct saved_state *saved, struct error *error);

/* Close whatever was opened. */
void startup_close(struct supervisor *supervisor);

#endif
