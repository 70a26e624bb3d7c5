/* The standard input of the one process at a site that has any. Each piece names its offset, so a
 * sender can go on after a break, and another can take over. */
#ifndef JOBS_AGENT_INPUT_H
#define JOBS_AGENT_INPUT_H

#include "jobs/agent/readers.h"
#include "jobs/protocol/subscription.h"
#include "lib/base/error.h"

/* Set the first two, and leave the rest zero. */
struct input {
    sd_event *loop;
    struct readers *readers; /* hear how much is taken */
    struct bytes queue;
    uint64_t received;
    uint64_t taken;
    bool ended;
    sd_event_source *source; /* owns the process's pipe, while that is open */
    struct subscription channel;
};

/* Also take input from type-B messages. Returns 0, or -1 with an error. */
int input_listen(struct input *input, const char *socket, const char *channel, struct error *error);

/* Takes over the pipe to the process. */
void input_connect(struct input *input, int fd);

/* Queue bytes, or with none the end. A piece that is not the next is dropped. */
void input_add(struct input *input, uint64_t offset, const struct bytes *data);

void input_close(struct input *input);

#endif
