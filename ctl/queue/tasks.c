/* ringctl tasks: what has come of each task of a sweep. */
#include "ctl/commands.h"
#include "ctl/job/record.h"
#include "ctl/queue/harvest.h"
#include "lib/base/text.h"

static const char *const state_names[] = {
    [TASK_QUEUED] = "queued",   [TASK_RUNNING] = "running", [TASK_DONE] = "done",
    [TASK_FAILED] = "failed",   [TASK_LOST] = "lost",       [TASK_CANCELLED] = "cancelled",
    [TASK_MISSING] = "missing",
};

static json_t *node_of(const json_t *record, uint32_t rank)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(record_plan(record), "ranks"), i, item) {
        if (json_integer_value(item) == rank)
            return json_array_get(json_object_get(record, "nodes"), i);
    }
    return NULL;
}

static json_t *describe(const struct harvest *harvest, uint64_t index)
{
    const struct result *result = &harvest->tasks[index].result;
    json_t *task = must(json_pack("{sI ss}", "task", (json_int_t)harvest_number(harvest, index),
                                  "state", state_names[harvest->states[index]]));
    if (!harvest_has_result(harvest, index))
        return task;
    const char *limit = result->flags & RESULT_TIME     ? "time"
                        : result->flags & RESULT_MEMORY ? "memory"
                                                        : NULL;
    if (harvest->states[index] != TASK_RUNNING)
        json_object_set_new(task, "status", json_integer(result->status));
    json_object_update_new(
        task, json_pack("{sO? si sf ss*}", "node", node_of(harvest->record, result->rank),
                        "attempt", result->attempt, "seconds", result->ms / 1e3, "limit", limit));
    return task;
}

static void print_row(const json_t *task)
{
    printf("%7lld  %s", number_at(task, "task"), text_at(task, "state"));
    if (json_object_get(task, "attempt") != NULL) {
        char status[16] = "-";
        if (json_object_get(task, "status") != NULL)
            snprintf(status, sizeof status, "%lld", number_at(task, "status"));
        printf("%*s  %6s  %7lld  %9.3f  %s", 9 - (int)strlen(text_at(task, "state")), "", status,
               number_at(task, "attempt"), json_real_value(json_object_get(task, "seconds")),
               text_at(task, "node"));
    }
    if (json_object_get(task, "limit") != NULL)
        printf("  met its limit on %s", text_at(task, "limit"));
    putchar('\n');
}

/* One task at a time, since a million of them as one JSON value would take a gigabyte. */
static int print_all(const struct harvest *harvest, bool failed, bool json)
{
    if (json)
        printf("{\"job\":%" PRIu64 ",\"tasks\":[", record_number(harvest->record));
    else
        printf("%s   TASK  STATE      STATUS  ATTEMPT    SECONDS  NODE%s\n", ctl_colour(CTL_BOLD),
               ctl_colour(CTL_PLAIN));
    uint64_t shown = 0, missing = 0;
    for (uint64_t i = 0; i < harvest->count && !ferror(stdout); i++) {
        missing += harvest->states[i] == TASK_MISSING;
        if (failed && harvest->states[i] <= TASK_DONE)
            continue;
        json_t *task = describe(harvest, i);
        if (json) {
            fputs(shown++ > 0 ? "," : "", stdout);
            json_dumpf(task, stdout, JSON_COMPACT | JSON_REAL_PRECISION(10));
        } else {
            print_row(task);
        }
        json_decref(task);
    }
    fputs(json ? "]}\n" : "", stdout);
    fflush(stdout);
    if (missing == 0)
        return CTL_DONE;
    return ctl_fail("%" PRIu64 " results are on no node that answers%s%s", missing,
                    harvest->unreached.text[0] != '\0' ? "; out of reach: " : "",
                    harvest->unreached.text);
}

static int tasks_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "failed", no_argument, NULL, 'f' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    bool failed = false, json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        failed |= option == 'f';
        json |= option == 'j';
    }
    const char *job = record_argument(argc, argv);
    struct ring_client *client = ctl_connect();
    json_t *record = client != NULL ? record_find_own(client, job) : NULL;
    struct harvest harvest = { 0 };
    int status = CTL_FAILED;
    if (record != NULL && harvest_open(&harvest, client, record) == 0) {
        harvest_update(&harvest, record, true);
        status = print_all(&harvest, failed, json);
    }
    harvest_close(&harvest);
    json_decref(record);
    ring_close(client);
    return status;
}

const struct ctl_command ctl_tasks = {
    .name = "tasks",
    .summary = "Show what has come of each task of a sweep",
    .usage = "JOB [--failed] [--json]",
    .help = "Lists a sweep's tasks, each with its state, exit status, attempt, time and node.\n\n"
            "  --failed  only those that have ended and are not done\n"
            "  --json    print JSON\n"
            "\n  ringctl tasks 7 --failed\n",
    .run = tasks_main,
};
