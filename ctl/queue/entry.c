/* Entering a job into the queue. */
#include "ctl/queue/entry.h"

#include "ctl/ctl.h"
#include "ctl/job/launch.h"
#include "ctl/job/record.h"
#include "ctl/queue/outlook.h"
#include "jobs/protocol/deposit.h"
#include "lib/ring/registry.h"

int entry_open(struct entry *entry)
{
    *entry = (struct entry){ 0 };
    entry->members = job_connect(&entry->client);
    json_t *status = entry->members != NULL ? ctl_ask(REQUEST(REQUEST_STATUS)) : NULL;
    bool has_queue = number_at(status, "protocol") >= QUEUE_PROTOCOL;
    if (status != NULL && !has_queue)
        ctl_fail("some member has a release without a queue; finish the upgrade on every node");
    json_decref(status);
    return has_queue ? 0 : -1;
}

static int check_room(struct entry *entry)
{
    struct outlook outlook;
    int result = outlook_open(&outlook, entry->client, entry->members, NULL);
    if (result == 0 &&
        number_at(json_object_get(outlook.entries, RECORD_DEALER), "waiting") >= QUEUE_JOBS_MAX)
        result =
            -ctl_fail("%d jobs are waiting already; let some start, or make many into one with "
                      "--array or --each-line",
                      QUEUE_JOBS_MAX);
    if (result == 0)
        queue_can_ever_fit(&outlook.capacity, entry->record, &entry->unfit);
    outlook_close(&outlook);
    return result;
}

int entry_begin(struct entry *entry, json_t *record)
{
    entry->record = record;
    if (check_room(entry) < 0)
        return -1;
    if (ring_registry_count(entry->client, RECORD_COUNTER, &entry->job) < 0)
        return -ctl_fail("cannot queue a job: %s", ring_error_text());
    description_sign(record, entry->job, entry->members);
    json_object_update_new(record, json_pack("{ss sO}", "state", "queued", "submitted",
                                             json_object_get(record, "started")));
    json_object_update_missing_new(record, json_pack("{s{}}", "deposits"));
    json_object_set_new(record_plan(record), "key",
                        json_sprintf("%" PRIu64 "-%08" PRIx32, entry->job, arc4random()));
    return 0;
}

int entry_deposit(struct entry *entry, const char *name, const struct supply *supply)
{
    char id[DEPOSIT_ID_SIZE];
    struct error error;
    if (deposit_put(entry->client, entry->members, entry->job, supply, id, &error) < 0)
        return -ctl_fail("cannot queue the job: %s", error.text);
    json_object_set_new(json_object_get(entry->record, "deposits"), name, json_string(id));
    return 0;
}

int entry_commit(const struct entry *entry)
{
    if (launch_commit(&(struct launch){ .record = entry->record }, entry->client) < 0)
        return -1;
    record_hide_plan(entry->record);
    if (entry->json)
        ctl_print_json(entry->record);
    else
        printf("%" PRIu64 "\n", entry->job);
    fflush(stdout);
    if (entry->unfit.text[0] != '\0')
        ctl_fail("warning: job %" PRIu64 " %s", entry->job, entry->unfit.text);
    return 0;
}

void entry_close(struct entry *entry)
{
    json_decref(entry->record);
    ring_members_destroy(entry->members);
    ring_close(entry->client);
}
