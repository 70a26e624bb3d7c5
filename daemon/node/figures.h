/* Answering questions for this node's figures. ring/figures.h has the format. */
#ifndef NODE_FIGURES_H
#define NODE_FIGURES_H

#include "ring/ring.h"

struct node;

/* Takes any event, and ignores all but those questions. */
void figures_hear(struct node *node, const struct ring_event *event);

#endif
