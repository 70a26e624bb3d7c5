/* From the saved state and the flags to a node that is ready to found, join or return. */
#ifndef DAEMON_SUPERVISOR_STARTUP_H
#define DAEMON_SUPERVISOR_STARTUP_H

#include "daemon/supervisor/node.h"

/* Open every part of the node. On failure, what was opened is still to be closed. */
int startup_open(struct node *node, struct error *error);

/* A ring that never had a second node is not worth keeping against the user's wish. */
bool startup_has_had_company(const struct saved_state *saved);

/* Load the key, or make it for a founder. A joining node also looks for a token, and asks for one
 * if it has neither. */
int startup_find_key(struct node *node, bool joining, struct error *error);

/* Take back the count of this start, which was refused as a copy's. Otherwise a few more would
 * overtake the original's count, and put the original out of the ring. */
void startup_retract(struct node *node);

#endif
