/* Draining a node, for other commands. */
#ifndef CTL_QUEUE_DRAIN_H
#define CTL_QUEUE_DRAIN_H

#include "lib/ring/ring.h"

/* With no reason, resume it. Returns ringctl's exit status, having reported a failure. */
int drain_set(struct ring_client *client, const struct ring_member *node, const char *reason);

#endif
