/* One node's store and ledger in miniature, so that short inputs wrap its spools and lanes. */
#ifndef FUZZ_MEMORY_H
#define FUZZ_MEMORY_H

#include "daemon/core/traffic/traffic.h"

enum {
    MEMORY_MEMBERS = 3,   /* with ranks from 0 */
    MEMORY_SLOW_SLOT = 1, /* subscribes to the channel "c", and reads only in memory_read() */
    MEMORY_FRAME_BYTES = 256,
};

/* The traffic of the member at `self`, in a running view, with a client in slot 0. */
struct traffic *memory_open(unsigned count, unsigned self);
void memory_close(struct traffic *traffic);

/* End the view, and begin the next with the same members. */
void memory_change_view(struct traffic *traffic);

/* Do the worker's round: take from the lanes, and emit frames, to nobody. */
void memory_work(struct traffic *traffic);

/* Replay the spools as a subscriber does, touching every byte of each event. Returns the reader's
 * last result. */
int memory_read(struct traffic *traffic);

#endif
