/* The queue as its dealer sees it, put together in ringctl. */
#ifndef CTL_QUEUE_OUTLOOK_H
#define CTL_QUEUE_OUTLOOK_H

#include "jobs/core/queue.h"

struct outlook {
    json_t *entries; /* of the registry */
    struct capacity capacity;
};

/* With the use that these records make of it; they may be NULL. Returns 0, or -1 after reporting
 * why not. Call outlook_close() either way. */
int outlook_open(struct outlook *outlook, struct ring_client *client,
                 const struct ring_members *members, const json_t *records);
void outlook_close(struct outlook *outlook);

/* Give each of all the ring's records that waits in the queue a "reason". */
void outlook_explain(struct ring_client *client, const json_t *records);

#endif
