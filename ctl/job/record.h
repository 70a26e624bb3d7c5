/* Finding jobs in the registry, and giving them orders. */
#ifndef CTL_JOB_RECORD_H
#define CTL_JOB_RECORD_H

#include "jobs/protocol/record.h"
#include "lib/ring/ring.h"

/* A new array of the ring's jobs by number, as "ringctl jobs --json" shows them. `revision`, which
 * may be NULL, is for ring_registry_wait() on "job/". Returns NULL after reporting why not. */
json_t *record_list(struct ring_client *client, uint64_t *revision);

/* A new reference to the record of the running job that a JOB argument, a number or a name,
 * stands for. Returns NULL after reporting why there is none. */
json_t *record_find_running(struct ring_client *client, const char *job);

/* Send an order to a running job. Takes the reference to `order`, an object, and adds "job" and
 * "op" to it. Returns 0, or -1 after reporting why not. */
int record_send_order(struct ring_client *client, const json_t *record, const char *op,
                      json_t *order);

#endif
