/* A child of the agent that copies files, so that no disk or tunnel holds up its loop. */
#ifndef JOBS_AGENT_PORTER_H
#define JOBS_AGENT_PORTER_H

#include "jobs/protocol/wire.h"

/* Set the first three, and leave the rest zero. */
struct porter {
    sd_event *loop;
    /* With what the errand returned, which is borrowed; or with NULL if the child has died. */
    void (*done)(void *context, json_t *result);
    void *context;

    struct wire wire;
    json_t *result;
};

/* Run `errand` in a child, on the context as it is now. Returns false, with errno set, if there is
 * none. */
bool porter_send(struct porter *porter, json_t *(*errand)(void *context));

static inline bool porter_is_out(const struct porter *porter)
{
    return wire_is_open(&porter->wire);
}

/* Once its child has been killed. There is no `done`. */
void porter_forget(struct porter *porter);

#endif
