/* The queue's order, and the size of a sweep's batches. */
#include "jobs/core/plan.h"
#include "jobs/core/queue.h"
#include "jobs/core/sweep.h"
#include "lib/base/util.h"
#include "support/suite.h"

static const struct ring_member members[] = { { 0, "a", "", "" }, { 1, "b", "", "" } };

static json_t *entries, *records, *turns;
static struct error said;

static void start(void *context, json_t *record)
{
    struct capacity *capacity = context;
    const struct needs needs = needs_of(record);
    json_t *sites = json_array();
    error_append(&said, " %" PRIu64, record_number(record));
    for (size_t i = 0; i < capacity->count; i++) {
        if (capacity->nodes[i].count == 0)
            continue;
        error_append(&said, "%s", members[i].name);
        json_array_append_new(sites, capacity_take(&capacity->nodes[i], &needs));
    }
    json_object_set_new(record, "state", json_string("running"));
    plan_grant(record, sites);
    json_decref(sites);
}

static void deal(void)
{
    struct capacity capacity;
    const struct record_source source = record_source_of(0, entries);
    capacity_open(&capacity, members, COUNT_OF(members), &source);
    for (size_t i = 0; i < json_array_size(records); i++)
        capacity_add_job(&capacity, json_array_get(records, i));
    queue_deal(&(struct queue){ &capacity, source, turns, &capacity, start, NULL }, records);
    capacity_close(&capacity);
}

/* A word of a script: "-3" ends job 3; "x2" submits user x's job of two processes, "x1c2" one of
 * two cores, and "x1t" one that is brief. */
static void obey(const char *word)
{
    char *rest;
    json_int_t number = strtol(word + 1, &rest, 10);
    if (word[0] == '-') {
        json_object_set_new(json_array_get(records, (size_t)number - 1), "state",
                            json_string("done"));
        return;
    }
    json_array_append_new(records,
                          json_pack("{sI ss# ss s[] s{} s{s[]} s{sI si si}}", "job",
                                    (json_int_t)json_array_size(records) + 1, "user", word, 1,
                                    "state", "queued", "nodes", "deposits", "plan", "sites",
                                    "needs", "processes", number, "cores",
                                    *rest == 'c' ? rest[1] - '0' : 1, "time_ms", *rest == 't'));
}

/* On two nodes of two slots. What starts is shown by its number and nodes, and "|" follows each
 * step. */
static const struct {
    const char *name, *script, *expected;
} cases[] = {
    { "single processes spread", "x1 x1 x1 x1 x1", " 1a| 2b| 3a| 4b||" },
    { "a job keeps to few nodes", "x2 x2", " 1a| 2b|" },
    { "one user's jobs come in order", "x4 x4 x4 -1 -2", " 1ab||| 2ab| 3ab|" },
    { "users take turns", "x4 x4 x4 y4 y4 -1 -4 -2 -5", " 1ab||||| 4ab| 2ab| 5ab| 3ab|" },
    { "small work does not starve a large job", "x1 x4 x1 y1 -1 -2", " 1a|||| 2ab| 4a 3b|" },
    { "nor if the large job came to a full ring", "x2 x2 x4 x1 y1 -1 -2", " 1a| 2b|||| 5a||" },
    { "it keeps its place while the ring is full", "x2 x4 y1t y1t y1 -3 -1 -4",
      " 1a|| 3b| 4b|||| 2ab|" },
    { "brief work stops once only that is in the way", "x1 x4 y1t -1 y1t -3", " 1a|| 3b||| 2ab|" },
    { "what a job does not need goes on", "x1 x1 x1c2 x1 x1 -1", " 1a| 2b|| 4b|| 3a|" },
    { "nor do those that have reserved before it", "x2 x1 x2 x4 x2 x2 -1 -2 -3",
      " 1a| 2b||||| 3a|| 4ab|" },
    { "one that can never fit holds up nobody", "x5 x1c3 x1", "|| 3a|" },
};

START_TEST(jobs_start_in_their_order)
{
    entries = json_pack("{s{si} s{si}}", "machine/0", "slots", 2, "machine/1", "slots", 2);
    records = json_array();
    turns = json_object();
    said.text[0] = '\0';
    char *script = strdup(cases[_i].script);
    for (char *rest = script, *word; (word = strsep(&rest, " ")) != NULL;) {
        obey(word);
        deal();
        error_append(&said, "|");
    }
    ck_assert_msg(strcmp(said.text, cases[_i].expected) == 0, "%s: \"%s\"", cases[_i].name,
                  said.text);
    free(script);
    json_decref(entries);
    json_decref(records);
    json_decref(turns);
}
END_TEST

/* Deal one batch on a ring of four slots, and have it report. Returns its size. */
static uint64_t run_batch(json_t *record, uint64_t task_ms)
{
    json_t *site = json_pack("{si ss}", "rank", 0, "node", "a");
    sweep_deal(record, site, 4);
    uint64_t size = unsigned_at(site, "count");
    json_t *report = json_pack("{sb sI}", "final", true, "ms", (json_int_t)(size * task_ms));
    ck_assert(sweep_hear(record, site, report));
    json_decref(report);
    return size;
}

START_TEST(batches_grow_to_a_second_and_shrink_at_the_end)
{
    json_t *record = json_pack("{ss s[] s{}}", "state", "running", "nodes", "plan");
    sweep_begin(record, 1, SWEEP_TASKS_MAX, 0);
    size_t first_bytes = json_dumpb(record, NULL, 0, JSON_COMPACT);
    ck_assert_uint_eq(run_batch(record, 10), 1);
    uint64_t largest = 0, last = 0;
    while (!sweep_is_over(record)) {
        last = run_batch(record, 10);
        largest = MAX(largest, last);
    }
    ck_assert_uint_eq(largest, 100);
    ck_assert_uint_le(last, 10);
    ck_assert_int_eq(number_at(json_object_get(record, "tasks"), "done"), SWEEP_TASKS_MAX);
    ck_assert_uint_lt(json_dumpb(record, NULL, 0, JSON_COMPACT), first_bytes + 64);
    json_decref(record);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("queue");
    TCase *all = tcase_create("queue");
    tcase_set_timeout(all, 60);
    tcase_add_loop_test(all, jobs_start_in_their_order, 0, COUNT_OF(cases));
    tcase_add_test(all, batches_grow_to_a_second_and_shrink_at_the_end);
    suite_add_tcase(suite, all);
    return suite;
}
