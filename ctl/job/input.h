/* ringctl's standard input while it has a job in the foreground, on its way to the first process.
 * It keeps what that has not taken, and so can go on after a break. */
#ifndef CTL_JOB_INPUT_H
#define CTL_JOB_INPUT_H

#include "ctl/job/tails.h"

/* All zeros is one that has read nothing. */
struct input {
    struct bytes kept;
    uint64_t offset; /* of its first byte, in all that the process is given */
    uint64_t sent;
    bool ended;
    bool end_sent;
    sd_event_source *source;
};

/* Take a frame from the first site. */
void input_hear(struct input *input, const struct tail *tail, const struct frame *frame);

/* Send what is due, and read in the next turn if more is wanted. Returns when to call again. */
uint64_t input_step(struct input *input, struct tail *tail, sd_event *loop);

void input_clear(struct input *input);

#endif
