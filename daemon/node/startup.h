/* From the saved state and the flags to a node that is ready to found, join or return. */
#ifndef NODE_STARTUP_H
#define NODE_STARTUP_H

#include "node/node.h"

/* Open every part of the node. On failure, what was opened is still to be closed. */
int startup_open(struct node *node, struct error *error);

#endif
