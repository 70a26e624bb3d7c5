/* Asking a job's agents one question, all at once. */
#ifndef CTL_JOB_SITES_H
#define CTL_JOB_SITES_H

#include "jobs/protocol/wire.h"
#include "lib/ring/ring.h"

/* Set `fd`, a tunnel or -1, which stays the caller's. */
struct site_question {
    int fd;
    bool answered;
    struct bytes answer; /* its payload, for the caller to clear */
};

/* Send each these frames, and wait for one of type `answer`. */
void sites_ask(struct site_question *questions, size_t count, const struct bytes *frames,
               enum agent_frame answer, int timeout_ms);

/* The same for each site of a record that is not closed. `take` is given each site and its answer.
 * Returns whether all answered, having reported those that did not. */
bool sites_ask_job(struct ring_client *client, const json_t *record, const struct frame *question,
                   enum agent_frame answer,
                   void (*take)(void *context, const json_t *site, const struct bytes *payload),
                   void *context);

#endif
