/* A sweep's record: up to a million tasks, as a few ranges of their indexes, which count from 0.
 *
 * Tasks are dealt in *batches*. Each is a site, whose agent runs them one after another and then
 * reports. A task is always in just one of these: the ranges still to deal, a batch, the counts of
 * done and failed, or the lost ranges. Its result is the one kept by the batch that left the record
 * without being declared *void*.
 *
 *     "tasks"    {"total", "done", "failed", "lost"}; and "single", those whose result is on one
 *                node only
 *     "plan"     "key"       "JOB-RANDOM", which begins its sites' ids and names its results
 *                "first"     the number of the task at index 0
 *                "restarts"  how often a task may start again
 *                "todo"      [[index, count, attempt]...], in order
 *                "lost"      [[index, count]...]
 *                "batches"   sites, with "batch", "index", "count", "attempt" and "slice_ms"
 *                "dealt"     the number of the latest batch
 *                "void"      [batch...]
 *                "ranks"     those of the record's "nodes"
 *                "task_us"   what its tasks have taken lately
 *                "stopped"   true if it has been ordered to end; or words, if it cannot go on
 *                "failure"   {"words", "limit"}, of the first task that failed
 *                "loss"      the words for the first batch that was lost */
#ifndef JOBS_CORE_SWEEP_H
#define JOBS_CORE_SWEEP_H

#include "jobs/core/record.h"

enum {
    SWEEP_TASKS_MAX = 1000000,
    SWEEP_NUMBER_MAX = 9999999, /* of a task */
    SWEEP_BATCHES_MAX = 4096,   /* at once */
    SWEEP_BATCHES_TIMES_RANGES_MAX = 1 << 20,
};

/* Make a queued record a sweep. */
void sweep_begin(json_t *record, uint64_t first, uint64_t count, unsigned restarts);

bool sweep_can_deal(const json_t *record);

/* Make a site the next batch, and take its reference. `width` is how many tasks the ring could run
 * at once. */
void sweep_deal(json_t *record, json_t *site, uint64_t width);

/* Apply a batch's report: see jobs/core/batch.h. Returns whether anything has changed; the batch
 * may then have gone from the record. */
bool sweep_hear(json_t *record, json_t *batch, const json_t *report);

/* Declare a batch void, for this reason. */
void sweep_lose(json_t *record, json_t *batch, const char *why);

/* Whether nothing runs and nothing more is to. Then the second gives a new order, as for
 * order_to_end(), that says how it went. */
bool sweep_is_over(const json_t *record);
json_t *sweep_verdict(const json_t *record);

/* Whether the results that a batch has kept are its tasks' own. */
bool sweep_counts(const json_t *record, uint64_t batch);

/* Whether a record from a user has lists so short that the daemons can work through them. */
bool sweep_is_bounded(const json_t *record);

#endif
