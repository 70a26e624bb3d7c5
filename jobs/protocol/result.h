/* What came of one task of a sweep, and how nodes are asked for that.
 *
 * A node keeps a sweep's results under its key: an index of these, and a log of their output. The
 * agent that is reached by that key serves both; so does a running batch's, for its own. Results
 * travel as they are stored, little-endian. */
#ifndef JOBS_PROTOCOL_RESULT_H
#define JOBS_PROTOCOL_RESULT_H

#include "jobs/protocol/frames.h"
#include "lib/base/error.h"

enum {
    RESULT_BYTES = 44,       /* with a checksum, since a power cut may leave one half written */
    RESULTS_AT_ONCE = 32768, /* in one answer */
};

enum result_flag {
    RESULT_SIGNALLED = 1,
    RESULT_TIME = 2, /* it was ended by that limit */
    RESULT_MEMORY = 4,
    RESULT_RUNNING = 8,
};

struct result {
    uint64_t offset; /* of its output in the log */
    uint64_t size;
    uint32_t index;
    uint32_t task;
    uint32_t batch; /* never 0 */
    uint32_t rank;  /* of the node that ran it */
    uint32_t ms;
    uint16_t attempt;
    uint8_t status; /* as a shell would give it */
    uint8_t flags;
};

void result_append(struct bytes *queue, const struct result *result);

/* Returns false if the queue has no more. A damaged one comes out as zeros. */
bool result_take(struct bytes *queue, struct result *result);

/* A task's index in the sweep that was submitted first. A retry has a *selection*, which gives that
 * for each of its own in 32 bits; for any other sweep it is empty. */
uint32_t result_origin(const struct bytes *selection, uint64_t index);

/* Send a frame down a tunnel, and wait for its AGENT_REPLY, whose payload replaces `reply`. Returns
 * 0, or -1 with an error; the tunnel is then of no more use. */
int result_ask(int fd, const struct frame *question, struct bytes *reply, struct error *error);

#endif
