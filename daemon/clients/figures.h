/* Answering questions for this node's figures. ring/figures.h has the format. */
#ifndef DAEMON_CLIENTS_FIGURES_H
#define DAEMON_CLIENTS_FIGURES_H

#include "lib/ring/ring.h"

struct node;

/* Takes any event, and ignores all but those questions. */
void figures_hear(struct node *node, const struct ring_event *event);

#endif
