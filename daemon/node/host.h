/* The supervisor as the host of the membership protocol: it carries out what that decides. */
#ifndef NODE_HOST_H
#define NODE_HOST_H

#include "node/node.h"

/* Set up node->membership with the saved state, whose references it takes. */
void host_init(struct node *node, struct durable durable);

#endif
