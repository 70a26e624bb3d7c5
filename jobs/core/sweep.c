/* A sweep's record. */
#include "jobs/core/sweep.h"

#include "jobs/core/plan.h"
#include "lib/base/alloc.h"
#include "lib/base/error.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

/* A batch is to take about this long, which is how soon its slot can go to someone else. On a wide
 * ring it is longer, so that the record is not written more than 50 times a second for short tasks.
 */
enum {
    AIM_MS = 1000,
    AIM_PER_SLOT_MS = 20,
    TAIL_MS = 100, /* shorter ones would cost more than they save at the end */
    GROWTH = 4,    /* at most so many tasks in a batch for each that has been timed */
    BATCH_TASKS_MAX = 10000,
};

static json_t *part(const json_t *record, const char *name)
{
    return json_object_get(record_plan(record), name);
}

static uint64_t item_at(const json_t *range, size_t i)
{
    return (uint64_t)json_integer_value(json_array_get(range, i));
}

static void set(json_t *object, const char *field, uint64_t number)
{
    json_object_set_new(object, field, json_integer((json_int_t)number));
}

static void count(const json_t *record, const char *field, uint64_t more)
{
    json_t *tasks = json_object_get(record, "tasks");
    set(tasks, field, unsigned_at(tasks, field) + more);
}

static void give_back(const json_t *record, uint64_t index, uint64_t size, uint64_t attempt)
{
    json_t *todo = part(record, "todo");
    size_t place = 0;
    while (place < json_array_size(todo) && item_at(json_array_get(todo, place), 0) < index)
        place++;
    if (size > 0)
        json_array_insert_new(
            todo, place,
            json_pack("[III]", (json_int_t)index, (json_int_t)size, (json_int_t)attempt));
}

void sweep_begin(json_t *record, uint64_t first, uint64_t count, unsigned restarts)
{
    json_object_update_new(record,
                           json_pack("{ss s{sI si si si}}", "kind", "sweep", "tasks", "total",
                                     (json_int_t)count, "done", 0, "failed", 0, "lost", 0));
    json_object_del(record_plan(record), "sites");
    json_object_update_new(record_plan(record),
                           json_pack("{sI si s[] s[] s[] s[] s[]}", "first", (json_int_t)first,
                                     "restarts", (int)restarts, "todo", "lost", "batches", "void",
                                     "ranks"));
    set(record, "processes", 0);
    give_back(record, 0, count, 1);
}

bool sweep_is_bounded(const json_t *record)
{
    size_t batches = json_array_size(part(record, "batches"));
    return json_array_size(part(record, "notes")) <= PLAN_NOTES_MAX &&
           batches <= SWEEP_BATCHES_MAX &&
           batches * json_array_size(part(record, "todo")) <= SWEEP_BATCHES_TIMES_RANGES_MAX;
}

bool sweep_can_deal(const json_t *record)
{
    return !record_has_ended(record) && part(record, "stopped") == NULL &&
           json_array_size(part(record, "todo")) > 0 &&
           json_array_size(part(record, "batches")) < SWEEP_BATCHES_MAX;
}

/* Towards the end they shrink, so that all slots finish together. */
static uint64_t batch_size(const json_t *record, uint64_t width, uint64_t aim_ms)
{
    const json_t *tasks = json_object_get(record, "tasks"), *range;
    uint64_t task_us = MAX(unsigned_at(record_plan(record), "task_us"), 1UL), left = 0;
    size_t i;
    json_array_foreach (part(record, "todo"), i, range)
        left += item_at(range, 1);
    uint64_t share = MAX(left / (2 * width), TAIL_MS * 1000UL / task_us);
    uint64_t trust = GROWTH * (unsigned_at(tasks, "done") + unsigned_at(tasks, "failed"));
    uint64_t size = MIN(MIN(aim_ms * 1000 / task_us, share), MIN(trust, (uint64_t)BATCH_TASKS_MAX));
    return MAX(size, 1UL);
}

static bool has_number(const json_t *list, json_int_t number)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item) {
        if (json_integer_value(item) == number)
            return true;
    }
    return false;
}

static void recount(json_t *record)
{
    set(record, "processes", json_array_size(part(record, "batches")));
}

void sweep_deal(json_t *record, json_t *site, uint64_t width)
{
    json_t *plan = record_plan(record), *range = json_array_get(part(record, "todo"), 0);
    uint64_t aim_ms = MAX((uint64_t)AIM_MS, AIM_PER_SLOT_MS * width);
    uint64_t index = item_at(range, 0), available = item_at(range, 1), attempt = item_at(range, 2);
    uint64_t size = MIN(batch_size(record, MAX(width, 1UL), aim_ms), available);
    json_array_remove(part(record, "todo"), 0);
    give_back(record, index + size, available - size, attempt);

    uint64_t batch = unsigned_at(plan, "dealt") + 1;
    set(plan, "dealt", batch);
    record_name_site(record, site, batch);
    set(site, "batch", batch);
    set(site, "index", index);
    set(site, "count", size);
    set(site, "attempt", attempt);
    set(site, "slice_ms", 2 * aim_ms);
    if (!has_number(part(record, "ranks"), number_at(site, "rank"))) {
        json_array_append(part(record, "ranks"), json_object_get(site, "rank"));
        json_array_append(json_object_get(record, "nodes"), json_object_get(site, "node"));
    }
    json_array_append_new(part(record, "batches"), site);
    recount(record);
}

static void drop(json_t *record, const json_t *batch)
{
    size_t place = 0;
    while (json_array_get(part(record, "batches"), place) != batch)
        place++;
    json_array_remove(part(record, "batches"), place);
    recount(record);
}

void sweep_lose(json_t *record, json_t *batch, const char *why)
{
    uint64_t index = unsigned_at(batch, "index"), size = unsigned_at(batch, "count");
    uint64_t attempt = unsigned_at(batch, "attempt");
    if (attempt <= unsigned_at(record_plan(record), "restarts")) {
        give_back(record, index, size, attempt + 1);
    } else if (size > 0) {
        json_array_append_new(part(record, "lost"),
                              json_pack("[II]", (json_int_t)index, (json_int_t)size));
        count(record, "lost", size);
        struct error words;
        error_set(&words, "%s: %s", text_at(batch, "node"), why);
        json_object_update_missing_new(record_plan(record),
                                       json_pack("{so}", "loss", utf8_json_string(words.text)));
    }
    json_array_append(part(record, "void"), json_object_get(batch, "batch"));
    drop(record, batch);
}

static void take_results(json_t *record, const json_t *batch, const json_t *report)
{
    json_t *plan = record_plan(record);
    uint64_t size = unsigned_at(batch, "count"), failed = MIN(unsigned_at(report, "failed"), size);
    count(record, "done", size - failed);
    count(record, "failed", failed);
    if (json_is_true(json_object_get(report, "single")))
        count(record, "single", size);
    json_object_update_missing_new(
        plan, json_pack("{sO*}", "failure", json_object_get(report, "failure")));
    json_object_set(plan, "stopped", json_object_get(report, "hopeless"));
    size_t i;
    json_t *note;
    json_array_foreach (json_object_get(report, "notes"), i, note) {
        if (i < PLAN_NOTES_MAX)
            plan_add_note(plan, note);
    }
    uint64_t before_us = unsigned_at(plan, "task_us");
    uint64_t task_us = unsigned_at(report, "ms") * 1000 / MAX(size, 1UL);
    if (size > 0)
        set(plan, "task_us", before_us == 0 ? task_us : (before_us + task_us) / 2);
    drop(record, batch);
}

bool sweep_hear(json_t *record, json_t *batch, const json_t *report)
{
    uint64_t size = unsigned_at(batch, "count"), taken = unsigned_at(report, "taken");
    json_t *trouble = json_object_get(report, "trouble");
    bool shrinks = json_object_get(report, "taken") != NULL && taken < size;
    if (shrinks) {
        uint64_t index = unsigned_at(batch, "index") + taken,
                 attempt = unsigned_at(batch, "attempt");
        bool again = json_object_get(report, "again") != NULL;
        give_back(record, index, again, attempt + 1);
        give_back(record, index + again, size - taken - again, attempt);
        set(batch, "count", taken);
    }
    if (json_object_get(report, "lost") != NULL)
        sweep_lose(record, batch, text_at(report, "lost"));
    else if (json_is_true(json_object_get(report, "final")))
        take_results(record, batch, report);
    else if (trouble != NULL && !json_equal(trouble, json_object_get(batch, "trouble")))
        json_object_set(batch, "trouble", trouble);
    else
        return shrinks;
    return true;
}

bool sweep_is_over(const json_t *record)
{
    return json_array_size(part(record, "batches")) == 0 &&
           (part(record, "stopped") != NULL || json_array_size(part(record, "todo")) == 0);
}

json_t *sweep_verdict(const json_t *record)
{
    const json_t *tasks = json_object_get(record, "tasks");
    long long failed = number_at(tasks, "failed"), lost = number_at(tasks, "lost");
    struct error reason = { "" };
    if (failed > 0)
        error_append(&reason, "%lld of %lld tasks failed (%s)%s", failed, number_at(tasks, "total"),
                     text_at(part(record, "failure"), "words"), lost > 0 ? "; " : "");
    if (lost > 0)
        error_append(&reason, "%lld of %lld tasks %s lost (%s)", lost, number_at(tasks, "total"),
                     lost == 1 ? "was" : "were", text_at(record_plan(record), "loss"));
    if (json_is_string(part(record, "stopped")))
        error_set(&reason, "%s", text_at(record_plan(record), "stopped"));
    bool bad = reason.text[0] != '\0';
    json_t *verdict = must(order_to_end(bad ? OUTCOME_FAILED : OUTCOME_DONE,
                                        bad ? JOBS_STATUS_FAILED : 0, reason.text, 0, 0));
    json_object_set(verdict, "limit", json_object_get(part(record, "failure"), "limit"));
    return verdict;
}

bool sweep_counts(const json_t *record, uint64_t batch)
{
    size_t i;
    const json_t *site;
    json_array_foreach (part(record, "batches"), i, site) {
        if (unsigned_at(site, "batch") == batch)
            return false;
    }
    return batch <= unsigned_at(record_plan(record), "dealt") &&
           !has_number(part(record, "void"), (json_int_t)batch);
}
