/* One batch of a sweep. */
#include "jobs/core/batch.h"

#include "jobs/core/warden_words.h"
#include "lib/base/alloc.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

void batch_open(struct batch *batch, const json_t *grant)
{
    bool may_restart = unsigned_at(grant, "attempt") <= unsigned_at(grant, "restarts");
    *batch = (struct batch){
        .index = unsigned_at(grant, "index"),
        .count = unsigned_at(grant, "count"),
        .may_restart = may_restart,
        .slice_ms = unsigned_at(grant, "slice_ms"),
        .grace_ms = may_restart
                        ? MAX(unsigned_at(grant, "node_grace_ms"), (uint64_t)WARDEN_GRACE_MIN_MS)
                        : UINT64_MAX,
        .tally = must(json_object()),
    };
}

void batch_close(struct batch *batch)
{
    json_decref(batch->tally);
    json_decref(batch->report);
}

/* Takes the reference to `rest`. */
static void report(struct batch *batch, json_t *rest)
{
    json_object_set_new(must(rest), "taken", json_integer((json_int_t)batch->count));
    if (batch->again)
        json_object_set_new(rest, "again", json_true());
    if (batch_report_is_last(batch->report) || json_equal(rest, batch->report)) {
        json_decref(rest);
        return;
    }
    json_decref(batch->report);
    batch->report = rest;
}

void batch_hear_warden(struct batch *batch, uint64_t now_ms)
{
    batch->heard_ms = now_ms;
    if (batch->begun_ms == 0)
        batch->begun_ms = now_ms;
}

void batch_yield(struct batch *batch, const char *trouble)
{
    uint64_t begun = batch->ended + batch->running;
    bool gives_back = begun < batch->count;
    batch->count = begun;
    if (trouble != NULL)
        report(batch, json_pack("{so}", "trouble", utf8_json_string(trouble)));
    else if (gives_back && batch->running)
        report(batch, json_object());
}

void batch_despair(struct batch *batch, const char *why)
{
    batch_yield(batch, NULL);
    json_object_set_new(batch->tally, "hopeless", utf8_json_string(why));
}

void batch_lose(struct batch *batch, const char *why)
{
    report(batch, json_pack("{so}", "lost", utf8_json_string(why)));
}

enum batch_action batch_step(struct batch *batch, uint64_t now_ms)
{
    batch->due_ms = UINT64_MAX;
    if (batch->begun_ms == 0 || batch_report_is_last(batch->report))
        return BATCH_WAIT;
    if (now_ms >= batch->begun_ms + batch->slice_ms && (batch->running || batch->ended > 0))
        batch_yield(batch, NULL);
    else
        batch->due_ms = batch->begun_ms + batch->slice_ms;
    if (batch->ended == batch->count)
        return BATCH_KEEP;
    if (now_ms - batch->heard_ms >= batch->grace_ms) {
        batch_yield(batch, NULL);
        batch_lose(batch, "it was out of the ring for the job's --node-grace");
        return BATCH_ABANDON;
    }
    if (batch->grace_ms != UINT64_MAX)
        batch->due_ms = MIN(batch->due_ms, batch->heard_ms + batch->grace_ms);
    if (batch->running)
        return BATCH_WAIT;
    batch->running = true;
    return BATCH_START;
}

bool batch_task_ended(struct batch *batch, json_t *failure, bool crashed, uint64_t now_ms)
{
    json_t *tally = batch->tally;
    batch->running = false;
    if (crashed && batch->may_restart) {
        json_decref(failure);
        batch->again = true;
        batch->count = batch->ended;
        return false;
    }
    batch->ended++;
    json_object_set_new(tally, "ms", json_integer((json_int_t)(now_ms - batch->begun_ms)));
    if (failure != NULL) {
        json_object_set_new(tally, "failed", json_integer(number_at(tally, "failed") + 1));
        json_object_update_missing_new(tally, json_pack("{so}", "failure", failure));
    }
    return true;
}

void batch_kept(struct batch *batch, bool single)
{
    json_t *final = must(json_pack("{sb sb}", "final", true, "single", single));
    json_object_update(final, batch->tally);
    report(batch, final);
}
