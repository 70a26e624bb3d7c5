/* The node's state, in words and in JSON. */
#ifndef DAEMON_SUPERVISOR_STATUS_H
#define DAEMON_SUPERVISOR_STATUS_H

#include <jansson.h>

#include "daemon/core/membership/membership.h"
#include "lib/base/error.h"

struct node;

/* What completes "this node is ...": whom it waits for, if anyone, and the way out. */
void status_sentence(const struct node *node, struct error *sentence);

/* The answer to "status", as ringctl(1) describes it. */
json_t *status_json(struct node *node);

/* Its member "traffic" alone. */
json_t *status_traffic_json(struct node *node);

/* Log a new view with its reasons, and keep it among the latest. */
void status_note_view(struct node *node, const struct handover *handover);

#endif
