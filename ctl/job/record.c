/* Jobs in the registry. */
#include "ctl/job/record.h"

#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "io/model/record.h"
#include "lib/base/alloc.h"
#include "lib/base/jobs.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

enum {
    COMMAND_BYTES_MAX = 2048, /* of a command line, in a record */
};

static const char *const kind_names[] = {
    [JOB_RUN] = "run",
    [JOB_EXEC] = "exec",
    [JOB_SCATTER] = "scatter",
};

static json_t *now_as_text(void)
{
    char text[32];
    struct tm now;
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){ time(NULL) }, &now));
    return json_string(text);
}

static json_t *describe_command(char **argv)
{
    json_t *command = json_array();
    for (size_t size = 0; *argv != NULL && size <= COMMAND_BYTES_MAX; argv++) {
        size += strlen(*argv) + 1;
        json_array_append_new(command, utf8_json_string(size <= COMMAND_BYTES_MAX ? *argv : "..."));
    }
    return command;
}

static json_t *describe(struct job *job)
{
    struct ring_members *members;
    const char *origin = "";
    if (ring_members_get(job->client, CTL_REQUEST_TIMEOUT_MS, &members) < 0)
        return NULL;
    for (size_t i = 0; i < members->count; i++) {
        if (members->members[i].rank == members->rank)
            origin = members->members[i].name;
    }
    const struct passwd *user = getpwuid(getuid());
    json_t *record = json_pack("{sI ss? ss so ss so ss so s[] si}", "job", (json_int_t)job->number,
                               "name", job->spec.name, "kind", kind_names[job->spec.kind],
                               "command", describe_command(job->spec.argv), "origin", origin,
                               "user", utf8_json_string(user != NULL ? user->pw_name : ""), "state",
                               "running", "started", now_as_text(), "nodes", "processes", 0);
    ring_members_destroy(members);
    return record;
}

static void add_world(json_t *record, const struct job_world *world)
{
    json_t *processes = json_object_get(record, "processes");
    json_integer_set(processes, json_integer_value(processes) + (json_int_t)world->size);
    json_t *nodes = json_object_get(record, "nodes");
    for (size_t rank = 0; rank < world->size; rank++) {
        if (world->processes[rank].local_rank > 0)
            continue;
        const char *name = world->processes[rank].node->name;
        size_t i = 0;
        while (i < json_array_size(nodes) &&
               strcmp(json_string_value(json_array_get(nodes, i)), name) != 0)
            i++;
        if (i == json_array_size(nodes))
            json_array_append_new(nodes, json_string(name));
    }
}

void record_key(uint64_t job, bool live, char *key)
{
    snprintf(key, RECORD_KEY_SIZE, "job/%" PRIu64 "%s", job, live ? "/live" : "");
}

static int put(struct job *job, bool live)
{
    char key[RECORD_KEY_SIZE];
    record_key(job->number, live, key);
    return ring_registry_put(job->client, key, json_incref(job->record),
                             live ? 0 : RING_REGISTRY_HISTORY);
}

int record_launch(struct job *job, const struct job_world *world, struct error *error)
{
    bool is_first = job->record == NULL;
    if (is_first)
        job->record = describe(job);
    if (job->record != NULL)
        add_world(job->record, world);
    if (job->record == NULL || put(job, true) < 0 || (is_first && put(job, false) < 0))
        return error_set(error, "cannot record the job: %s", ring_error_text());
    return 0;
}

int record_tracing(struct job *job, struct error *error)
{
    char key[RECORD_KEY_SIZE];
    snprintf(key, sizeof key, IO_KEY_JOB "%" PRIu64, job->number);
    json_t *marker =
        json_pack("{si sI ss? so}", "version", IO_RECORD_VERSION, "job", (json_int_t)job->number,
                  "name", job->spec.name, "program", utf8_json_string(job->spec.argv[0]));
    if (ring_registry_put(job->client, key, marker, RING_REGISTRY_HISTORY) != 0)
        return error_set(error, "cannot begin the I/O report: %s", ring_error_text());
    return 0;
}

void record_end(struct job *job)
{
    if (job->record == NULL)
        return;
    /* They would go with the connection, but perhaps not before the next job publishes them. */
    const char *key;
    json_t *unused;
    json_object_foreach (job->names, key, unused) {
        if (ring_registry_delete(job->client, key) < 0)
            return;
    }
    json_object_set_new(job->record, "state", json_string(job->state ? job->state : "done"));
    json_object_set_new(job->record, "ended", now_as_text());
    json_object_set_new(job->record, "status", json_integer(job->status));
    if (job->state != NULL)
        json_object_set_new(job->record, "reason", utf8_json_string(job->reason.text));
    put(job, false);
}

uint64_t record_number(const json_t *record)
{
    return unsigned_at(record, "job");
}

bool record_is_running(const json_t *record)
{
    return strcmp(text_at(record, "state"), "running") == 0;
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = record_number(*(json_t *const *)left), b = record_number(*(json_t *const *)right);
    return (a > b) - (a < b);
}

/* Of a job's two entries, the one that tells the truth. */
static json_t *choose_record(const json_t *entries, uint64_t number)
{
    char key[RECORD_KEY_SIZE];
    record_key(number, false, key);
    json_t *history = json_object_get(entries, key);
    record_key(number, true, key);
    json_t *live = json_object_get(entries, key);
    if (history != NULL && !record_is_running(history))
        return history;
    if (live != NULL)
        return live;
    json_object_set_new(history, "state", json_string("lost"));
    json_object_set_new(history, "reason",
                        json_sprintf("its ringctl on %s vanished, or that node left the ring",
                                     text_at(history, "origin")));
    return history;
}

json_t *record_list(struct ring_client *client, uint64_t *revision)
{
    json_t *entries;
    if (ring_registry_list(client, "job/", &entries, revision) < 0) {
        ctl_fail("cannot list the jobs: %s", ring_error_text());
        return NULL;
    }
    json_t **records = must(calloc(json_object_size(entries) + 1, sizeof(json_t *)));
    size_t count = 0;
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        if (entry == choose_record(entries, record_number(entry)))
            records[count++] = entry;
    }
    qsort(records, count, sizeof(json_t *), compare_numbers);
    json_t *list = must(json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append(list, records[i]);
    free(records);
    json_decref(entries);
    return list;
}

json_t *record_find_running(struct ring_client *client, const char *job)
{
    json_t *list = record_list(client, NULL);
    if (list == NULL)
        return NULL;
    uint64_t number = 0;
    text_to_number(job, 1, UINT64_MAX, &number);
    json_t *record, *running = NULL, *rival = NULL, *ended = NULL;
    size_t i;
    json_array_foreach (list, i, record) {
        if (record_number(record) != number &&
            (job[0] == '\0' || strcmp(text_at(record, "name"), job) != 0))
            continue;
        if (!record_is_running(record))
            ended = record;
        else if (running != NULL)
            rival = record;
        else
            running = record;
    }
    if (rival != NULL)
        ctl_fail("jobs %" PRIu64 " and %" PRIu64 " are both called %s; give a number",
                 record_number(running), record_number(rival), job);
    else if (running == NULL && ended != NULL)
        ctl_fail("job %s has already ended (%s)", job, text_at(ended, "state"));
    else if (running == NULL)
        ctl_fail("there is no job \"%s\"; see \"ringctl jobs\"", job);
    json_t *found = rival == NULL ? json_incref(running) : NULL;
    json_decref(list);
    return found;
}

int record_send_order(struct ring_client *client, const json_t *record, const char *op,
                      json_t *order)
{
    json_object_set(order, "job", json_object_get(record, "job"));
    json_object_set_new(order, "op", json_string(op));
    char *text = must(json_dumps(order, JSON_COMPACT));
    int result =
        ring_send(client, RING_ALL, JOBS_CHANNEL, text, strlen(text), CTL_REQUEST_TIMEOUT_MS);
    if (result < 0)
        ctl_fail("cannot reach job %" PRIu64 ": %s", record_number(record), ring_error_text());
    free(text);
    json_decref(order);
    return result < 0 ? -1 : 0;
}
