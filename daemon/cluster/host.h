/* The supervisor as the host of the membership protocol: it carries out what that decides. */
#ifndef DAEMON_CLUSTER_HOST_H
#define DAEMON_CLUSTER_HOST_H

#include "daemon/supervisor/node.h"

/* Set up node->membership with the saved state, whose references it takes. */
void host_init(struct node *node, struct saved_state saved);

#endif
