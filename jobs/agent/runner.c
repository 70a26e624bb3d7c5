/* The host of a batch. */
#include "jobs/agent/runner.h"

#include <signal.h>
#include <unistd.h>

#include "jobs/agent/descendants.h"
#include "jobs/core/plan.h"
#include "jobs/protocol/lines.h"
#include "lib/base/clock.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

enum {
    REFUSAL_MS = 5000,
    KEEP_AGAIN_MS = 500,
};

void runner_open(struct runner *runner, struct site *site, const json_t *grant)
{
    *runner = (struct runner){ .site = site, .grant = grant };
    runner->keeper =
        (struct keeper){ site->node, &site->readers->log, .results = &runner->results };
    batch_open(&runner->batch, grant);
}

static void add_note(const struct runner *runner, const char *words)
{
    json_t *note = must(utf8_json_string(words));
    plan_add_note(runner->batch.tally, note);
    json_decref(note);
}

void runner_hear(struct runner *runner, const struct frame *frame)
{
    if (frame->type == AGENT_NOTE) {
        struct error words;
        error_set(&words, "%.*s", (int)frame->payload.size, frame->payload.data);
        add_note(runner, words.text);
    }
    if (frame->type != AGENT_ENDED)
        return;
    bytes_append(&runner->ending, frame->payload.data, frame->payload.size);
    runner->linger_ms = clock_deadline_ms(SITE_LINGER_MS);
}

void runner_refresh(struct runner *runner)
{
    if (!(runner->task.flags & RESULT_RUNNING))
        return;
    runner->task.size = runner->site->readers->log.end - runner->task.offset;
    runner->task.ms = (uint32_t)MIN(clock_now_ms() - runner->started_ms, (uint64_t)UINT32_MAX);
    runner->results.size -= RESULT_BYTES;
    result_append(&runner->results, &runner->task);
}

void runner_refuse(struct runner *runner, const char *trouble)
{
    batch_yield(&runner->batch, trouble);
    runner->pause_ms = clock_deadline_ms(REFUSAL_MS);
}

static char *find_line(const struct runner *runner, uint32_t origin)
{
    int fd = copy_open(&runner->lines.copies, 0);
    char *line = fd >= 0 ? lines_get(fd, origin) : NULL;
    if (fd >= 0)
        close(fd);
    return line;
}

/* The fields of AGENT_START. Returns 0, or -1 with an error. */
static int describe_task(const struct runner *runner, struct bytes *fields, struct error *error)
{
    const struct result *task = &runner->task;
    char number[16], *line = NULL;
    snprintf(number, sizeof number, "%" PRIu32, task->task);
    if (runner->lines.copies.count > 0 &&
        (line = find_line(runner, result_origin(&runner->selection.setup, task->index))) == NULL)
        return error_set(error, "cannot read the line of task %s", number);
    fields_add(fields, "env=RING_TASK=%s", number);
    fields_add(fields, "env=RING_ATTEMPT=%u", task->attempt);
    if (line != NULL)
        fields_add(fields, "env=RING_LINE=%s", line);
    for (const char *word = NULL;
         (word = fields_next(&runner->site->setup, "command", word)) != NULL;)
        fields_add(fields, "arg=%s", strcmp(word, "{}") != 0 ? word : line != NULL ? line : number);
    free(line);
    return 0;
}

static void start_task(struct runner *runner, uint64_t now_ms)
{
    struct site *site = runner->site;
    struct batch *batch = &runner->batch;
    uint32_t index = (uint32_t)(batch->index + batch->ended);
    runner->task = (struct result){
        .offset = site->readers->log.end,
        .index = index,
        .task = (uint32_t)unsigned_at(runner->grant, "first") +
                result_origin(&runner->selection.setup, index),
        .batch = (uint32_t)unsigned_at(runner->grant, "batch"),
        .rank = (uint32_t)unsigned_at(runner->grant, "rank"),
        .attempt = (uint16_t)unsigned_at(runner->grant, "attempt"),
    };
    struct bytes fields = { 0 };
    struct error error;
    if (describe_task(runner, &fields, &error) < 0 ||
        site_begin_task(site, &runner->supply, runner->task.batch, &error) < 0) {
        batch->running = false;
        runner_refuse(runner, error.text);
    } else {
        runner->task.flags = RESULT_RUNNING;
        runner->started_ms = now_ms;
        result_append(&runner->results, &runner->task);
        account_obey(site->account, FRAME(AGENT_START, runner->processes++, .payload = fields));
    }
    bytes_clear(&fields);
}

/* Fills in its status. Returns {"words", "limit"}, or NULL if it has succeeded. */
static json_t *judge(struct result *task, const struct bytes *ending, const char *node)
{
    const char *limit = fields_get(ending, "limit"), *error = fields_get(ending, "error");
    int signal = (int)fields_number(ending, "signal");
    task->status = (uint8_t)(signal != 0 ? JOBS_STATUS_SIGNALLED + signal
                                         : (int)fields_number(ending, "status"));
    task->flags = signal != 0 ? RESULT_SIGNALLED : 0;
    struct error words;
    error_set(&words, "task %" PRIu32 " on %s", task->task, node);
    if (limit != NULL) {
        bool is_time = strcmp(limit, order_limit_name(LIMIT_TIME)) == 0;
        task->flags = is_time ? RESULT_TIME : RESULT_MEMORY;
        task->status = is_time ? JOBS_STATUS_OVERTIME : JOBS_STATUS_SIGNALLED + SIGKILL;
        error_append(&words, " met its limit, %s", is_time ? "--time" : "--mem");
    } else if (error != NULL) {
        error_append(&words, ": %s", error);
    } else if (signal != 0) {
        error_append(&words, " was ended by signal %d, %s", signal, strsignal(signal));
    } else if (task->status != 0) {
        error_append(&words, " exited with status %d", task->status);
    } else {
        return NULL;
    }
    return json_pack("{so ss*}", "words", utf8_json_string(words.text), "limit", limit);
}

static void end_task(struct runner *runner, uint64_t now_ms)
{
    struct site *site = runner->site;
    struct result *task = &runner->task;
    if (now_ms >= runner->linger_ms)
        add_note(runner, "a task left a process that held its output open, and that was ended");
    descendants_kill();
    runner_refresh(runner);
    runner->results.size -= RESULT_BYTES;
    json_t *failure = judge(task, &runner->ending, fields_get(site->node, "node"));
    bytes_clear(&runner->ending);
    bool crashed = task->flags == RESULT_SIGNALLED && site->account->order == NULL;
    bool unwritten = site->readers->log.has_failed;
    if (unwritten && failure == NULL) {
        task->status = JOBS_STATUS_FAILED;
        failure =
            json_pack("{so}", "words",
                      json_sprintf("task %" PRIu32
                                   " on %s: its output could not be written, as on a full disk",
                                   task->task, fields_get(site->node, "node")));
        crashed = true;
    }
    if (!batch_task_ended(&runner->batch, failure, crashed, now_ms)) {
        workdir_drop_task(&site->workdir);
    } else {
        result_append(&runner->results, task);
        if (workdir_end_task(&site->workdir, task->task, task->batch))
            add_note(
                runner,
                "tasks have left files in work directories; \"ringctl fetch\" brings them back");
    }
    if (unwritten)
        runner_refuse(runner, "it cannot write its tasks' output");
}

/* What a task has started may have more to write, as "tee" does. */
static bool is_over(const struct runner *runner, uint64_t now_ms)
{
    bool silent = true;
    const struct process *process;
    LIST_FOREACH (process, &runner->site->processes, link)
        silent &= process_is_silent(process);
    return runner->ending.size > 0 &&
           (silent || now_ms >= runner->linger_ms || runner->site->account->order != NULL);
}

static void stop_site(const struct runner *runner, json_t *order)
{
    account_stop(runner->site->account, order);
    json_decref(order);
}

static void keep(struct runner *runner)
{
    struct error error;
    enum keeper_outcome outcome =
        runner->results.size > 0
            ? keeper_keep(&runner->keeper, text_at(runner->grant, "key"), &error)
            : KEEPER_DOUBLE;
    if (outcome == KEEPER_LATER) {
        batch_yield(&runner->batch, error.text[0] != '\0' ? error.text : NULL);
        runner->pause_ms = clock_deadline_ms(KEEP_AGAIN_MS);
        return;
    }
    stop_site(runner, order_to_finish());
    batch_kept(&runner->batch, outcome == KEEPER_SINGLE);
}

/* An order with an error is from an agent that gives up, and what it then kills has no result. */
static void follow_order(struct runner *runner)
{
    const json_t *order = runner->site->account->order;
    if (order == NULL)
        return;
    batch_yield(&runner->batch, NULL);
    if (json_object_get(order, "error") != NULL)
        batch_lose(&runner->batch, text_at(order, "error"));
}

uint64_t runner_step(struct runner *runner, uint64_t now_ms)
{
    if (is_over(runner, now_ms))
        end_task(runner, now_ms);
    follow_order(runner);
    if (now_ms < runner->pause_ms && runner->site->account->order == NULL)
        return runner->pause_ms;
    enum batch_action action = batch_step(&runner->batch, now_ms);
    if (action == BATCH_START)
        start_task(runner, now_ms);
    else if (action == BATCH_KEEP && (now_ms >= runner->pause_ms || runner->results.size == 0))
        keep(runner);
    else if (action == BATCH_ABANDON)
        stop_site(runner, order_to_give_up("it was out of the ring for too long"));
    if (is_over(runner, now_ms))
        return now_ms;
    uint64_t due_ms =
        MIN(runner->batch.due_ms, runner->ending.size > 0 ? runner->linger_ms : UINT64_MAX);
    return now_ms < runner->pause_ms ? MIN(due_ms, runner->pause_ms) : due_ms;
}
