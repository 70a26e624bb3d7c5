/* One node's store and ledger in miniature, so that short inputs wrap its logs and lanes. */
#ifndef FUZZ_BOOKS_H
#define FUZZ_BOOKS_H

#include "daemon/core/traffic/traffic.h"

enum {
    BOOKS_MEMBERS = 3, /* with ranks from 0 */
    BOOKS_FRAME_BYTES = 256,
};

/* The traffic of the member at `self`, in a running view, with a client in slot 0. */
struct traffic *books_open(unsigned count, unsigned self);
void books_close(struct traffic *traffic);

/* End the view, and begin the next with the same members. */
void books_change_view(struct traffic *traffic);

/* Do the worker's round: take from the lanes, and emit frames, to nobody. */
void books_work(struct traffic *traffic);

/* Replay the logs as a subscriber does, touching every byte of each event. Returns the reader's
 * last result. */
int books_read(struct traffic *traffic);

#endif
