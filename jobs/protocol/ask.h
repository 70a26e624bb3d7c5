/* Putting a question to an agent, and waiting for its AGENT_REPLY. Nothing here allocates.
 *
 * Both return 0, or -1 with an error: the agent's own words, or that it has been silent. */
#ifndef JOBS_PROTOCOL_ASK_H
#define JOBS_PROTOCOL_ASK_H

#include "jobs/protocol/frames.h"
#include "lib/base/error.h"

enum {
    ASK_SILENCE_MS = 30000, /* well above a slow disk's */
};

/* Sets the reply's number and the size of its payload, which is left for ask_read(). With a
 * negative `timeout_ms` it waits for as long as the agent lives. */
int ask_agent(int fd, const struct frame *question, int timeout_ms, struct frame *reply,
              struct error *error);

int ask_read(int fd, void *data, size_t size, struct error *error);

#endif
