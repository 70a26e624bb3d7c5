/* One batch of a sweep, as its agent sees it: which task comes next, and what to report.
 *
 * A report is {"taken": how many of its tasks it keeps}. It has never begun the rest, but for the
 * first of them if there is "again": that one has crashed, and is to have another attempt. Once
 * their results are kept, it also has "final", "failed" (a count) and "ms", and may have "failure",
 * "hopeless" and "notes" for the plan, and "single". In place of all that it may have "lost", with
 * words; and before then "trouble", with words. */
#ifndef JOBS_CORE_BATCH_H
#define JOBS_CORE_BATCH_H

#include "jobs/core/record.h"

enum batch_action {
    BATCH_WAIT,
    BATCH_START,   /* the task at `index` plus `ended` */
    BATCH_KEEP,    /* store the results, and then call batch_kept() */
    BATCH_ABANDON, /* end its process; the report says that it is lost */
};

struct batch {
    uint64_t index;
    uint64_t count;
    uint64_t ended;
    bool may_restart;
    uint64_t slice_ms;
    uint64_t grace_ms; /* for which it goes on with no word from its warden; or UINT64_MAX */

    bool running;
    bool again;
    uint64_t begun_ms; /* both are 0 until its warden's first word */
    uint64_t heard_ms;
    uint64_t due_ms; /* of the next step */
    json_t *tally;   /* what the final report is to have */
    json_t *report;  /* the latest, or NULL; each is a new object */
};

/* From what the warden starts its agent with. */
void batch_open(struct batch *batch, const json_t *grant);
void batch_close(struct batch *batch);

/* The warden has said that this node is in the ring. */
void batch_hear_warden(struct batch *batch, uint64_t now_ms);

enum batch_action batch_step(struct batch *batch, uint64_t now_ms);

/* The task has ended. `failure`, whose reference this takes, is NULL if it has succeeded. Returns
 * false if it is to start again, so that this is not its result. */
bool batch_task_ended(struct batch *batch, json_t *failure, bool crashed, uint64_t now_ms);

/* Start no more tasks. With `trouble`, those are the words for what holds it up. */
void batch_yield(struct batch *batch, const char *trouble);

/* The same, and no other batch could start any either. */
void batch_despair(struct batch *batch, const char *why);

void batch_kept(struct batch *batch, bool single);
void batch_lose(struct batch *batch, const char *why);

/* Whether a report is the last, so that its batch uses no slot any more. */
static inline bool batch_report_is_last(const json_t *report)
{
    return json_object_get(report, "final") != NULL || json_object_get(report, "lost") != NULL;
}

#endif
