/* ringctl's standard input while it has a job in the foreground, on its way to the first process,
 * or to all. It keeps what each has not taken, and so can go on after a break. */
#ifndef CTL_JOB_INPUT_H
#define CTL_JOB_INPUT_H

#include "ctl/job/tails.h"

struct input {
    size_t count; /* of the sites that it goes to, from the first */
    struct feed *feeds;
    bool ended;
    bool has_data; /* some has been read */
    sd_event_source *source;
};

/* One that has `ended` reads nothing. */
void input_open(struct input *input, size_t count, bool ended);

void input_hear(struct input *input, const struct tail *tail, const struct frame *frame);

/* Send what is due, and read in the next turn if more is wanted. Returns when to call again. */
uint64_t input_step(struct input *input, struct tails *tails);

void input_clear(struct input *input);

#endif
