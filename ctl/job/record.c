/* Finding jobs in the registry, and giving them orders. */
#include "ctl/job/record.h"

#include <stdlib.h>

#include "ctl/ctl.h"
#include "jobs/protocol/jobs.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/ring/registry.h"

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
