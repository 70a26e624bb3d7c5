/* How "ringctl top" asks other nodes for their figures. Not installed.
 *
 * A question is a type-B message, {"version", "ask": NUMBER}. The target's supervisor answers the
 * sender's node with {"version", "answer": NUMBER} and its figures. Nothing is sent unasked. */
#ifndef RING_FIGURES_H
#define RING_FIGURES_H

#define FIGURES_CHANNEL "ringd.figures"

enum {
    FIGURES_VERSION = 1,
    FIGURES_MESSAGE_MAX = 4096,
};

#endif
