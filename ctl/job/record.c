/* Finding jobs in the registry. */
#include "ctl/job/record.h"

#include <stdlib.h>

#include "ctl/ctl.h"
#include "lib/base/alloc.h"
#include "lib/base/date.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

json_t *record_choose(json_t *entries, uint64_t job)
{
    json_t *record = json_object_get(entries, record_key(job, "", "").text);
    json_t *lease = json_object_get(entries, record_key(job, RECORD_LEASE, "").text);
    if (record != NULL && !record_is_running(record))
        return record;
    if (record_sites(record) != NULL) {
        struct record_source source = record_source_of(job, entries);
        char holder[RECORD_ID_SIZE];
        record_holder(&source, record, holder);
        json_object_update_new(record,
                               json_pack("{sb sO?}", "detached", holder[0] == '\0', "coordinator",
                                         json_object_get(lease, "coordinator")));
        return record;
    }
    /* Under release 0.1.0, a job's coordinator is its ringctl. */
    if (lease != NULL || record == NULL)
        return lease;
    json_object_set_new(record, "state", json_string("lost"));
    json_object_set_new(record, "reason",
                        json_sprintf("its ringctl on %s vanished, or that node left the ring",
                                     text_at(record, "origin")));
    return record;
}

static json_t *list_under(struct ring_client *client, const char *prefix)
{
    json_t *entries;
    if (ring_registry_list(client, prefix, &entries, NULL) < 0) {
        ctl_fail("cannot list the jobs: %s", ring_error_text());
        return NULL;
    }
    json_t *records = must(json_array());
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        if (entry == record_choose(entries, record_number(entry)))
            json_array_append(records, entry);
    }
    json_t *list = must(record_sort(records));
    json_decref(records);
    json_decref(entries);
    return list;
}

json_t *record_list(struct ring_client *client)
{
    return list_under(client, "job/");
}

const char *record_argument(int argc, char **argv)
{
    if (argc - optind != 1)
        exit(ctl_usage("give one job, by number or name; see \"ringctl jobs\""));
    return argv[optind];
}

static bool is_called(const json_t *record, const char *name, const char *user)
{
    return name[0] != '\0' && strcmp(text_at(record, "name"), name) == 0 &&
           (user == NULL || strcmp(text_at(record, "user"), user) == 0);
}

/* The caller, if one of its jobs has that name; or else NULL, for anybody. */
static const char *whose_name(const json_t *list, const char *name)
{
    const char *user = ctl_user();
    size_t i = 0;
    while (i < json_array_size(list) && !is_called(json_array_get(list, i), name, user))
        i++;
    return i < json_array_size(list) ? user : NULL;
}

json_t *record_find(struct ring_client *client, const char *job)
{
    uint64_t number = 0;
    json_t *list = text_to_number(job, 1, INT64_MAX, &number)
                       ? list_under(client, record_key(number, RECORD_ALL, "").text)
                       : record_list(client);
    if (list == NULL)
        return NULL;
    json_t *record, *found = NULL, *rival = NULL;
    const char *user = number == 0 ? whose_name(list, job) : NULL;
    size_t i;
    json_array_foreach (list, i, record) {
        if (number == 0 && !is_called(record, job, user))
            continue;
        if (record_has_ended(found))
            found = record;
        else if (!record_has_ended(record))
            rival = record;
    }
    if (rival != NULL)
        ctl_fail("jobs %" PRIu64 " and %" PRIu64 " are both called %s; give a number",
                 record_number(found), record_number(rival), job);
    else if (found == NULL)
        ctl_fail("there is no job \"%s\"; see \"ringctl jobs\"", job);
    found = rival == NULL ? json_incref(found) : NULL;
    json_decref(list);
    return found;
}

/* A daemon that does not know the request has no owners. */
json_t *record_find_own(struct ring_client *client, const char *job)
{
    json_t *record = record_find(client, job), *answer = NULL;
    if (record != NULL)
        ring_request(client, REQUEST(REQUEST_ACCESS, .job = (int64_t)record_number(record)),
                     CTL_REQUEST_TIMEOUT_MS, &answer);
    if (json_object_get(answer, "refusal") != NULL) {
        ctl_fail("%s", text_at(answer, "refusal"));
        json_decref(record);
        record = NULL;
    }
    json_decref(answer);
    return record;
}

bool record_check_running(const json_t *record, const char *job)
{
    if (record_is_queued(record))
        ctl_fail("job %s is still queued; \"ringctl jobs\" says why", job);
    else if (record_has_ended(record))
        ctl_fail("job %s has already ended (%s)", job, text_at(record, "state"));
    return record_is_running(record);
}

json_t *record_find_running(struct ring_client *client, const char *job)
{
    json_t *record = record_find_own(client, job);
    if (record == NULL || record_check_running(record, job))
        return record;
    json_decref(record);
    return NULL;
}

bool record_check_plan(const json_t *record)
{
    if (record_sites(record) == NULL)
        ctl_fail("job %" PRIu64 " was started by an earlier release, whose ringctl on %s has it",
                 record_number(record), text_at(record, "origin"));
    return record_sites(record) != NULL;
}

void record_hide_plan(json_t *record)
{
    json_t *troubles = record_troubles(record);
    if (json_array_size(troubles) > 0)
        json_object_set(record, "troubles", troubles);
    json_decref(troubles);
    json_object_del(record, "plan");
    json_object_del(record, "deposits");
}

int record_status(const json_t *record)
{
    return json_object_get(record, "status") != NULL ? (int)number_at(record, "status")
                                                     : CTL_FAILED;
}

void record_describe_wait(const json_t *item, struct error *words)
{
    error_set(words, "waits for %s, out of reach for %lld s", text_at(item, "node"),
              (long long)MAX(time(NULL) - date_from_text(text_at(item, "since")), 0));
    if (json_is_integer(json_object_get(item, "grace_s")))
        error_append(words, " of the %lld s that --node-grace allows", number_at(item, "grace_s"));
    else
        error_append(words, "; it needs no other node, and waits as long as it takes");
}

json_t *record_troubles(const json_t *record)
{
    json_t *troubles = must(json_array());
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(record, "waiting"), i, item) {
        struct error words;
        record_describe_wait(item, &words);
        json_array_append_new(troubles, utf8_json_string(words.text));
    }
    const char *kind;
    json_t *trouble;
    json_object_foreach (json_object_get(record_plan(record), "troubles"), kind, trouble)
        json_array_append(troubles, trouble);
    json_array_foreach (record_sites(record), i, item) {
        json_t *words = json_sprintf("%s: %s", text_at(item, "node"), text_at(item, "trouble"));
        if (json_object_get(item, "trouble") != NULL &&
            index_in(troubles, words) == json_array_size(troubles))
            json_array_append(troubles, words);
        json_decref(words);
    }
    return troubles;
}

int record_put(struct ring_client *client, struct record_key key, json_t *value)
{
    int result =
        ring_registry_put_guarded(client, key.text, value, RING_REGISTRY_PINNED,
                                  record_key(record_job_of_key(key.text), "", "").text, NULL);
    return MIN(result, 0);
}
