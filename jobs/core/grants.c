/* A warden's part in the queue. */
#include "jobs/core/grants.h"

#include "jobs/core/batch.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    LOOK_SHARE = 8,   /* of the time that a grant has waited for the disks, until the next look */
    AGAIN_MS = 1000,  /* before a report is written again, or a granted site made again */
    STALE_MS = 20000, /* after which a process that will not die, as on a dead NFS server, holds up
                         no other */
};

bool warden_may_make(const struct warden *warden, const char *id)
{
    json_t *record =
        warden->host.find(warden->host.context, record_key(record_job_of_site(id), "", "").text);
    const json_t *site = record_find_site(record, id);
    bool may =
        site != NULL ? record_site_is_open(site) : record == NULL || record_is_queued(record);
    json_decref(record);
    return may;
}

void grants_pass_report(const struct warden_host *host, uint64_t job, const json_t *site,
                        json_t *told, uint64_t now_ms)
{
    const json_t *report = json_object_get(told, "report");
    if (report != NULL && ward_is_due(told, "reported", AGAIN_MS, now_ms)) {
        struct record_key key = record_report_key(job, unsigned_at(site, "batch"));
        json_t *known = host->find(host->context, key.text);
        if (!json_equal(report, known))
            host->put(host->context, key.text, report, KEEPING_NOTE, record_key(job, "", "").text);
        json_decref(known);
    }
}

/* Or NULL, if an earlier agent has finished it. */
static json_t *describe_grant(const struct warden_host *host, const json_t *record, json_t *site)
{
    static const char *const wanted[] = { "key", "first", "restarts", "node_grace_ms" };
    json_t *report = host->find(
        host->context, record_report_key(record_number(record), unsigned_at(site, "batch")).text);
    json_t *grant = batch_report_is_last(report) ? NULL : must(json_copy(site));
    json_object_set_new(grant, "begun", json_boolean(report != NULL));
    json_decref(report);
    json_object_set(grant, "deposits", json_object_get(record, "deposits"));
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        json_object_set(grant, wanted[i], json_object_get(record_plan(record), wanted[i]));
    return grant;
}

/* Nothing is started for a grant that a power cut could undo. */
uint64_t grants_find(const struct warden_host *host, struct ward *ward, const json_t *record,
                     int self, uint64_t now_ms)
{
    uint64_t due_ms = UINT64_MAX;
    json_t *before = ward->unmade, *site;
    ward->unmade = must(json_object());
    json_array_clear(ward->grants);
    size_t i;
    json_array_foreach (record_is_running(record) ? record_sites(record) : NULL, i, site) {
        const char *id = text_at(site, "id");
        if (number_at(site, "rank") != self || !record_site_is_open(site) ||
            !record_site_is_granted(id) || record_job_of_site(id) != ward->job)
            continue;
        json_t *told = json_incref(json_object_get(before, id));
        told = told != NULL ? told : must(json_object());
        json_object_set_new(ward->unmade, id, told);
        uint64_t again_ms =
            json_object_get(told, "made") != NULL ? unsigned_at(told, "made") + AGAIN_MS : 0;
        if (json_object_get(ward->sites, id) != NULL)
            continue;
        if (now_ms < again_ms)
            due_ms = MIN(due_ms, again_ms);
        else if (!ward_is_on_disk(host, ward->job, told, "granting"))
            due_ms =
                MIN(due_ms, now_ms + 1 + (now_ms - ward_since(told, "found", now_ms)) / LOOK_SHARE);
        else
            json_array_append_new(ward->grants, describe_grant(host, record, site));
    }
    json_decref(before);
    return due_ms;
}

void grants_check_stale(struct ward *ward, const json_t *record, const char *id, json_t *told,
                        uint64_t now_ms)
{
    if (record_site_is_granted(id) && json_object_get(told, "closed") != NULL &&
        json_object_get(record_find_site(record, id), "output") == NULL &&
        json_object_get(json_object_get(told, "report"), "final") == NULL)
        ward->stale_ms = MAX(ward->stale_ms, ward_since(told, "stale", now_ms) + STALE_MS);
}

/* A node that returns may have work that was given up, whose slots have been dealt again. */
void grants_make(const struct warden *warden, uint64_t now_ms)
{
    struct ward *ward;
    LIST_FOREACH (ward, &warden->wards, link) {
        if (now_ms < ward->stale_ms) {
            ward->due_ms = MIN(ward->due_ms, ward->stale_ms);
            return;
        }
    }
    LIST_FOREACH (ward, &warden->wards, link) {
        for (const json_t *grant; (grant = json_array_get(ward->grants, 0)) != NULL;) {
            ward->due_ms = 0;
            if (!warden->host.start(warden->host.context, grant))
                return;
            json_object_set_new(json_object_get(ward->unmade, text_at(grant, "id")), "made",
                                json_integer((json_int_t)now_ms));
            json_array_remove(ward->grants, 0);
        }
    }
}
