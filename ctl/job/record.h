/* Jobs in the registry. "job/N" is a history record, and "job/N/live" a copy that is owned by the
 * coordinator; so a record that says "running" and has no such copy has lost its coordinator. */
#ifndef CTL_JOB_RECORD_H
#define CTL_JOB_RECORD_H

#include "ctl/job/job.h"

/* Before each published service name, whose value is {"port", "job", "node"}. */
#define RECORD_NAMES "name/"

enum {
    RECORD_KEY_SIZE = 32,
};

/* Set `key`, of RECORD_KEY_SIZE bytes, to that of a job's record or of its live copy. */
void record_key(uint64_t job, bool live, char *key);

/* Record a job's first or further world. Returns 0, or -1 with an error. */
int record_launch(struct job *job, const struct job_world *world, struct error *error);

/* Tell "ringctl io" that a job is traced, before it starts. Returns 0, or -1 with an error. */
int record_tracing(struct job *job, struct error *error);

/* Record how the job ended, and withdraw its names, if the ring still allows. */
void record_end(struct job *job);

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

/* The number of a record's job, and whether that is running. */
uint64_t record_number(const json_t *record);
bool record_is_running(const json_t *record);

#endif
