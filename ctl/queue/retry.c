/* ringctl retry: a new sweep of just those tasks of another that are not done. */
#include <endian.h>

#include "ctl/commands.h"
#include "ctl/job/record.h"
#include "ctl/queue/entry.h"
#include "ctl/queue/harvest.h"
#include "jobs/core/sweep.h"

/* Returns how many are left out since their results cannot be seen. */
static uint64_t select_tasks(const struct harvest *harvest, bool missing, struct bytes *selection)
{
    uint64_t unseen = 0;
    for (uint64_t i = 0; i < harvest->count; i++) {
        uint32_t origin = htole32(harvest_origin(harvest, i));
        if (harvest->states[i] == TASK_MISSING && !missing)
            unseen++;
        else if (harvest->states[i] != TASK_DONE)
            bytes_append(selection, &origin, sizeof origin);
    }
    return unseen;
}

static int queue_again(struct entry *entry, const json_t *old, const struct supply *selection)
{
    static const char *const kept[] = { "name", "command", "needs", "deposits" };
    static const char *const planned[] = { "version", "node_grace_ms", "node_grace_given" };
    json_t *record = must(json_pack("{s{} sO}", "plan", "retries", json_object_get(old, "job")));
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        json_object_set_new(record, kept[i], json_deep_copy(json_object_get(old, kept[i])));
    for (size_t i = 0; i < COUNT_OF(planned); i++)
        json_object_set(record_plan(record), planned[i],
                        json_object_get(record_plan(old), planned[i]));
    json_object_del(json_object_get(record, "needs"), "after");
    sweep_begin(record, unsigned_at(record_plan(old), "first"),
                selection->setup.size / sizeof(uint32_t),
                (unsigned)unsigned_at(record_plan(old), "restarts"));
    bool queued = entry_begin(entry, record) == 0 &&
                  entry_deposit(entry, "selection", selection) == 0 && entry_commit(entry) == 0;
    return queued ? CTL_DONE : CTL_FAILED;
}

static int retry(struct entry *entry, struct harvest *harvest, bool missing)
{
    uint64_t job = record_number(harvest->record);
    if (!record_has_ended(harvest->record))
        return ctl_fail("job %" PRIu64 " has not ended; wait for it, or kill it", job);
    harvest_update(harvest, harvest->record, false);
    struct supply selection = { 0 };
    uint64_t unseen = select_tasks(harvest, missing, &selection.setup);
    int status;
    if (unseen > 0)
        status =
            ctl_fail("%" PRIu64 " results of job %" PRIu64 " are on no node that answers; bring "
                     "those nodes back, or run these tasks again too with --missing",
                     unseen, job);
    else if (selection.setup.size == 0)
        status =
            ctl_fail("every task of job %" PRIu64 " is done, so there is nothing to retry", job);
    else
        status = queue_again(entry, harvest->record, &selection);
    supply_clear(&selection);
    return status;
}

static int retry_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "missing", no_argument, NULL, 'm' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    bool missing = false, json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        missing |= option == 'm';
        json |= option == 'j';
    }
    const char *job = record_argument(argc, argv);
    struct entry entry;
    json_t *record = entry_open(&entry) == 0 ? record_find_own(entry.client, job) : NULL;
    entry.json = json;
    struct harvest harvest = { 0 };
    int status = record != NULL && harvest_open(&harvest, entry.client, record) == 0
                     ? retry(&entry, &harvest, missing)
                     : CTL_FAILED;
    harvest_close(&harvest);
    json_decref(record);
    entry_close(&entry);
    return status;
}

const struct ctl_command ctl_retry = {
    .name = "retry",
    .summary = "Queue again the tasks of a sweep that failed",
    .usage = "JOB [--missing] [--json]",
    .help =
        "Queues a new job of those tasks that failed, were lost or never began, and prints its\n"
        "number. They keep their numbers, lines, options, variables and copies.\n\n"
        "  --missing  also those whose results are on no node that answers\n"
        "  --json     print the new job, as \"ringctl jobs\" would\n"
        "\n  ringctl wait 7 || ringctl retry 7\n",
    .run = retry_main,
};
