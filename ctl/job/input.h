/* ringctl's standard input while a job runs, on its way to one process. */
#ifndef CTL_JOB_INPUT_H
#define CTL_JOB_INPUT_H

#include "jobs/coordinator/coordinator.h"

/* Set the first two, and leave the rest zero. */
struct input {
    struct coordinator *coordinator;
    const struct job_process *reader; /* NULL if there is none, or once the input has ended */
    uint64_t sent;
    uint64_t taken; /* the owner adds what the reader reports */
    sd_event_source *source;
};

/* Read in the next turn of the loop, if the reader is ready for more. */
void input_watch(struct input *input, sd_event *loop);

void input_clear(struct input *input);

#endif
