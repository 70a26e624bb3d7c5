/* Finding jobs in the registry. */
#ifndef CTL_JOB_RECORD_H
#define CTL_JOB_RECORD_H

#include "jobs/core/record.h"
#include "lib/base/error.h"
#include "lib/ring/ring.h"

/* A new array of the ring's jobs' records by number. Returns NULL after reporting why not. */
json_t *record_list(struct ring_client *client);

/* The one JOB that is left of the arguments. Otherwise this exits with CTL_USAGE. */
const char *record_argument(int argc, char **argv);

/* A new reference to the record of the job that a JOB argument, a number or a name, stands for. A
 * name is that of the unended job which has it, or else of the latest. Returns NULL after reporting
 * why there is none. The second takes only a running job. */
json_t *record_find(struct ring_client *client, const char *job);
json_t *record_find_own(struct ring_client *client,
                        const char *job); /* if the caller may act on it */
json_t *record_find_running(struct ring_client *client, const char *job);

/* Whether it runs. If not, reports that, of the JOB argument. */
bool record_check_running(const json_t *record, const char *job);

/* Whether its agents can be reached. If not, reports that it was started by release 0.1.0. */
bool record_check_plan(const json_t *record);

/* The truth about a job, from the entries under its number; or NULL if there is none. Borrowed. */
json_t *record_choose(json_t *entries, uint64_t job);

/* Make a record what "ringctl jobs --json" shows. */
void record_hide_plan(json_t *record);

/* The status for ringctl to exit with, once the job has ended. */
int record_status(const json_t *record);

/* Say for whom and how long an item of a record's "waiting" stands. */
void record_describe_wait(const json_t *item, struct error *words);

/* A new array of words: those for each such item, and for what holds up a sweep on any node. */
json_t *record_troubles(const json_t *record);

/* Set one of a running job's keys, taking the reference to `value`. Returns 0, also if the job has
 * ended, or a RING_E* code. */
int record_put(struct ring_client *client, struct record_key key, json_t *value);

#endif
