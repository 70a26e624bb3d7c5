/* Jobs in the registry. */
#include "jobs/core/record.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "jobs/core/order.h"
#include "lib/base/text.h"

struct numbered {
    uint64_t number;
    json_t *record;
};

struct record_key record_machine_key(int rank)
{
    struct record_key key;
    snprintf(key.text, sizeof key.text, RECORD_MACHINES "%d", rank);
    return key;
}

struct record_key record_drain_key(int rank)
{
    struct record_key key;
    snprintf(key.text, sizeof key.text, RECORD_DRAINS "%d", rank);
    return key;
}

struct record_key record_report_key(uint64_t job, uint64_t batch)
{
    struct record_key key = record_key(job, "/report/", "");
    text_append(key.text, sizeof key.text, "%" PRIu64, batch);
    return key;
}

struct record_key record_key(uint64_t job, const char *rest, const char *last)
{
    struct record_key key;
    snprintf(key.text, sizeof key.text, "job/%" PRIu64 "%s%s", job, rest, last);
    return key;
}

uint64_t record_job_of_key(const char *key)
{
    return strncmp(key, "job/", 4) == 0 ? strtoull(key + 4, NULL, 10) : 0;
}

uint64_t record_job_of_site(const char *id)
{
    size_t length = strlen(id);
    bool is_id = length < RECORD_ID_SIZE && strspn(id, "0123456789abcdef-") == length &&
                 id[strspn(id, "0123456789")] == '-' && id[0] != '-';
    return is_id ? strtoull(id, NULL, 10) : 0;
}

const json_t *record_find_site(const json_t *record, const char *id)
{
    size_t i;
    const json_t *site;
    json_array_foreach (record_sites(record), i, site) {
        if (strcmp(text_at(site, "id"), id) == 0)
            return site;
    }
    return NULL;
}

void record_name_site(const json_t *record, json_t *site, uint64_t number)
{
    json_object_set_new(site, "id",
                        json_sprintf("%s-%" PRIu64, text_at(record_plan(record), "key"), number));
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = ((const struct numbered *)left)->number,
             b = ((const struct numbered *)right)->number;
    return (a > b) - (a < b);
}

json_t *record_sort(const json_t *records)
{
    size_t count = json_array_size(records);
    struct numbered *all = calloc(count + 1, sizeof *all);
    if (all == NULL)
        return NULL;
    for (size_t i = 0; i < count; i++)
        all[i] = (struct numbered){ record_number(json_array_get(records, i)),
                                    json_array_get(records, i) };
    qsort(all, count, sizeof *all, compare_numbers);
    json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, all[i].record);
    free(all);
    return sorted;
}

static json_t *find_in_list(void *entries, const char *key)
{
    return json_incref(json_object_get(entries, key));
}

struct record_source record_source_of(uint64_t job, json_t *entries)
{
    return (struct record_source){ job, find_in_list, entries };
}

static json_t *find(const struct record_source *source, const char *rest, const char *last)
{
    return source->find(source->context, record_key(source->job, rest, last).text);
}

void record_end(json_t *record, const json_t *order, json_t *date)
{
    json_object_update_new(record, json_pack("{ss sI so sO*}", "state",
                                             order_state_name(order_outcome(order)), "status",
                                             (json_int_t)number_at(order, "status"), "ended", date,
                                             "limit", json_object_get(order, "limit")));
    if (text_at(order, "reason")[0] != '\0')
        json_object_set(record, "reason", json_object_get(order, "reason"));
    json_object_del(record, "waiting");
    json_object_del(record_plan(record), "secret");
}

json_t *record_drain(const struct record_source *source, int rank)
{
    json_t *drain = source->find(source->context, record_drain_key(rank).text);
    return json_is_null(drain) ? NULL : drain;
}

void record_holder(const struct record_source *source, const json_t *record,
                   char token[RECORD_ID_SIZE])
{
    json_t *later = find(source, RECORD_HOLDER, "");
    text_copy(token, RECORD_ID_SIZE,
              text_at(later != NULL ? later : json_object_get(record, "plan"), "holder"));
    json_decref(later);
}

json_t *record_order(const struct record_source *source, const json_t *record)
{
    json_t *order = find(source, RECORD_KILL, "");
    char holder[RECORD_ID_SIZE];
    record_holder(source, record, holder);
    json_t *gone = order == NULL && holder[0] != '\0' ? find(source, RECORD_GONE, holder) : NULL;
    if (gone != NULL) {
        char reason[128];
        snprintf(reason, sizeof reason, "its ringctl on %.64s vanished", text_at(gone, "node"));
        order = order_to_end(OUTCOME_LOST, JOBS_STATUS_FAILED, reason, SIGTERM, ORDER_GRACE_MS);
    }
    json_decref(gone);
    return order;
}
