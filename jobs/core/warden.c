/* The warden. */
#include "jobs/core/warden.h"

#include <stdio.h>

#include "jobs/core/batch.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    TURN_MS = 1000,      /* that each candidate has to start a coordinator, before the next */
    PAUSE_FIRST_MS = 50, /* between this node's starts for one job; it doubles */
    PAUSE_MAX_MS = 8000,
    CALM_MS = 20000,      /* after which earlier starts are forgotten */
    UNRECORDED_MS = 2000, /* between such words */
    SAVING_LOOK_MS = 20,
    SAVING_MAX_MS = 10000,
    /* Coordinators that this node has started and that have no lease yet. A crowd of them would
     * all miss their turns, and so bring on more. */
    PENDING_MAX = 16,
    PENDING_MS = 5000,
    LOOK_SHARE = 8,   /* of the time that a grant has waited for the disks, until the next look */
    PRESENT_MS = 500, /* between such words */
    AGAIN_MS = 1000,  /* before a report is written again, or a granted site made again */
};

/* A job that has an agent here, or may need a coordinator. */
struct ward {
    LIST_ENTRY(ward) link;
    uint64_t job;
    uint64_t due_ms;
    json_t *sites;  /* by id: what each has been told, and when it was found in which state */
    json_t *unmade; /* the same for the granted sites that have no agent */
    json_t *grants; /* those of them that are ready to be made */
    bool has_stale; /* an agent may still be using slots that its record has given up */

    uint64_t unled_ms; /* since when it has had no lease in this view, or 0 */
    uint64_t started_ms;
    uint64_t pause_ms;
    bool was_led; /* since that start */
    bool needed;  /* until a review finds otherwise */
    bool queued;  /* for one of the others to get its lease */
};

static struct ward *ward_of(struct warden *warden, uint64_t job)
{
    struct ward *ward = LIST_FIRST(&warden->wards);
    while (ward != NULL && ward->job != job)
        ward = LIST_NEXT(ward, link);
    if (ward == NULL) {
        ward = must(calloc(1, sizeof *ward));
        ward->job = job;
        ward->sites = must(json_object());
        ward->unmade = must(json_object());
        ward->grants = must(json_array());
        LIST_INSERT_HEAD(&warden->wards, ward, link);
    }
    ward->needed = true;
    ward->due_ms = warden->due_ms = 0;
    return ward;
}

static void forget(struct ward *ward)
{
    LIST_REMOVE(ward, link);
    json_decref(ward->sites);
    json_decref(ward->unmade);
    json_decref(ward->grants);
    free(ward);
}

void warden_clear(struct warden *warden)
{
    for (struct ward *ward = LIST_FIRST(&warden->wards), *next; ward != NULL; ward = next) {
        next = LIST_NEXT(ward, link);
        forget(ward);
    }
}

void warden_note_job(struct warden *warden, uint64_t job)
{
    ward_of(warden, job);
}

/* Every wait begins again, since the ring may have stood still for all of it. */
void warden_note_view(struct warden *warden)
{
    struct ward *ward;
    LIST_FOREACH (ward, &warden->wards, link) {
        ward->due_ms = ward->unled_ms = warden->due_ms = 0;
        const char *id;
        json_t *told;
        json_object_foreach (ward->sites, id, told) {
            json_object_del(told, "unrecorded");
            json_object_del(told, "unsaved");
            json_object_del(told, "closing");
        }
        json_object_foreach (ward->unmade, id, told)
            json_object_del(told, "granting");
    }
}

void warden_add_site(struct warden *warden, const char *id)
{
    json_object_set_new(ward_of(warden, record_job_of_site(id))->sites, id, json_object());
}

void warden_remove_site(struct warden *warden, const char *id)
{
    json_object_del(ward_of(warden, record_job_of_site(id))->sites, id);
}

void warden_hear(struct warden *warden, const char *id, json_t *report)
{
    json_t *told = json_object_get(ward_of(warden, record_job_of_site(id))->sites, id);
    json_object_set(told, "report", report);
    json_object_del(told, "reported");
}

/* When a site was first found in a state: at which time, or at which revision. */
static uint64_t since(json_t *told, const char *state, uint64_t now)
{
    if (json_object_get(told, state) == NULL)
        json_object_set_new(told, state, json_integer((json_int_t)now));
    return unsigned_at(told, state);
}

/* Returns whether a period has passed since this last did, or it never has. */
static bool is_due(json_t *told, const char *what, uint64_t period_ms, uint64_t now_ms)
{
    bool due = json_object_get(told, what) == NULL || now_ms >= unsigned_at(told, what) + period_ms;
    if (due)
        json_object_set_new(told, what, json_integer((json_int_t)now_ms));
    return due;
}

/* A sweep's record is hardly ever on disk as it is now, so what counts is when it first said so. */
static bool is_on_disk(const struct warden_host *host, uint64_t job, json_t *told,
                       const char *state)
{
    uint64_t revision = host->revision(host->context, record_key(job, "", "").text);
    return host->is_saved(host->context, since(told, state, revision));
}

/* Takes the reference to `detail`, which may be NULL for nothing to tell. */
static void tell_news(const struct warden *warden, const char *id, json_t *told,
                      enum warden_word word, json_t *detail)
{
    const char *field = word == WARDEN_STOP ? "order" : "holder";
    if (detail != NULL && !json_equal(detail, json_object_get(told, field))) {
        warden->host.tell(warden->host.context, id, word, detail);
        json_object_set(told, field, detail);
    }
    json_decref(detail);
}

static const json_t *find_site(const json_t *record, const char *id)
{
    size_t i;
    const json_t *site;
    json_array_foreach (record_sites(record), i, site) {
        if (strcmp(text_at(site, "id"), id) == 0)
            return site;
    }
    return NULL;
}

bool warden_may_make(const struct warden *warden, const char *id)
{
    json_t *record =
        warden->host.find(warden->host.context, record_key(record_job_of_site(id), "", "").text);
    const json_t *site = find_site(record, id);
    bool may =
        site != NULL ? record_site_is_open(site) : record == NULL || record_is_queued(record);
    json_decref(record);
    return may;
}

static uint64_t tend_batch(const struct warden_host *host, uint64_t job, const json_t *site,
                           json_t *told, uint64_t now_ms)
{
    if (is_due(told, "present", PRESENT_MS, now_ms)) {
        json_t *drain = record_drain(&(struct record_source){ job, host->find, host->context },
                                     (int)number_at(site, "rank"));
        json_t *detail = must(json_pack("{sb}", "drained", drain != NULL));
        host->tell(host->context, text_at(site, "id"), WARDEN_PRESENT, detail);
        json_decref(detail);
        json_decref(drain);
    }
    const json_t *report = json_object_get(told, "report");
    if (report != NULL && is_due(told, "reported", AGAIN_MS, now_ms)) {
        struct record_key key = record_report_key(job, unsigned_at(site, "batch"));
        json_t *known = host->find(host->context, key.text);
        if (!json_equal(report, known))
            host->put(host->context, key.text, report, KEEPING_NOTE, record_key(job, "", "").text);
        json_decref(known);
    }
    return unsigned_at(told, "present") + PRESENT_MS;
}

/* An agent is kept until its closing is on disk. Otherwise a power cut could bring back a record
 * that still needs it. Returns when to look again. */
static uint64_t tend_site(const struct warden *warden, const struct record_source *source,
                          const json_t *record, const char *id, json_t *told, uint64_t now_ms)
{
    const struct warden_host *host = &warden->host;
    const json_t *site = find_site(record, id);
    if (site == NULL && !record_site_is_granted(id)) {
        if (now_ms >= since(told, "unrecorded", now_ms) + UNRECORDED_MS) {
            host->tell(host->context, id, WARDEN_UNRECORDED, NULL);
            json_object_del(told, "unrecorded");
        }
        return since(told, "unrecorded", now_ms) + UNRECORDED_MS;
    }
    if (site != NULL && record_site_is_open(site)) {
        char holder[RECORD_ID_SIZE];
        record_holder(source, record, holder);
        tell_news(warden, id, told, WARDEN_HOLDER, json_pack("{ss}", "holder", holder));
        tell_news(warden, id, told, WARDEN_STOP, record_order(source, record));
        json_object_del(told, "closed");
        json_object_del(told, "unsaved");
        json_object_del(told, "closing");
        return record_is_sweep(record) ? tend_batch(host, source->job, site, told, now_ms)
                                       : UINT64_MAX;
    }
    json_object_set_new(told, "closed", json_true());
    if (now_ms < since(told, "unsaved", now_ms) + SAVING_MAX_MS &&
        !is_on_disk(host, source->job, told, "closing"))
        return now_ms + SAVING_LOOK_MS;
    host->tell(host->context, id, WARDEN_DISMISS, NULL);
    return UINT64_MAX;
}

/* The nodes of its open sites come first, in order, and then every member. */
static unsigned own_turn(const json_t *record, const struct warden_ring *ring)
{
    unsigned turn = 0;
    size_t i;
    const json_t *site;
    json_array_foreach (record_sites(record), i, site) {
        if (record_site_is_open(site) && number_at(site, "rank") == ring->self)
            return turn;
        turn += record_site_is_open(site) &&
                warden_ring_find(ring, number_at(site, "rank")) < ring->count;
    }
    return turn + (unsigned)warden_ring_find(ring, ring->self);
}

static bool is_pending(const struct ward *ward, uint64_t now_ms)
{
    return ward->unled_ms != 0 && ward->started_ms != 0 && !ward->was_led &&
           now_ms < ward->started_ms + PENDING_MS;
}

/* Returns when to look again. */
static uint64_t see_to_coordinator(struct warden *warden, struct ward *ward, const json_t *record,
                                   const struct warden_ring *ring, uint64_t now_ms)
{
    const struct warden_host *host = &warden->host;
    json_t *lease = host->find(host->context, record_key(ward->job, RECORD_LEASE, "").text);
    ward->was_led |= lease != NULL;
    ward->unled_ms = lease != NULL ? 0 : ward->unled_ms != 0 ? ward->unled_ms : now_ms;
    json_decref(lease);
    if (ward->unled_ms == 0)
        return UINT64_MAX;

    uint64_t due_ms = ward->unled_ms + (uint64_t)own_turn(record, ring) * TURN_MS;
    if (ward->started_ms != 0)
        due_ms = MAX(due_ms, ward->started_ms + ward->pause_ms + (ward->was_led ? 0 : TURN_MS));
    if (now_ms < due_ms)
        return due_ms;
    ward->queued = warden->pending >= PENDING_MAX;
    if (ward->queued)
        return now_ms + TURN_MS;
    if (!host->coordinate(host->context, ward->job))
        return now_ms;
    warden->pending++;
    bool calm = ward->started_ms == 0 || now_ms >= ward->started_ms + CALM_MS;
    ward->pause_ms = calm ? PAUSE_FIRST_MS : MIN(2 * ward->pause_ms, (uint64_t)PAUSE_MAX_MS);
    ward->started_ms = now_ms;
    ward->was_led = false;
    return now_ms + ward->pause_ms + TURN_MS;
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

/* Nothing is started for a grant that a power cut could undo. Returns when to look again. */
static uint64_t find_grants(const struct warden_host *host, struct ward *ward, const json_t *record,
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
            !record_site_is_granted(id))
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
        else if (!is_on_disk(host, ward->job, told, "granting"))
            due_ms = MIN(due_ms, now_ms + 1 + (now_ms - since(told, "found", now_ms)) / LOOK_SHARE);
        else
            json_array_append_new(ward->grants, describe_grant(host, record, site));
    }
    json_decref(before);
    return due_ms;
}

static bool is_stale(const json_t *record, const char *id, const json_t *told)
{
    const json_t *site = find_site(record, id);
    return record_site_is_granted(id) && json_object_get(told, "closed") != NULL &&
           json_object_get(site, "output") == NULL &&
           json_object_get(json_object_get(told, "report"), "final") == NULL;
}

/* Returns whether the ward is still needed. */
static bool review(struct warden *warden, struct ward *ward, const struct warden_ring *ring,
                   uint64_t now_ms)
{
    const struct record_source source = { ward->job, warden->host.find, warden->host.context };
    json_t *record = source.find(source.context, record_key(ward->job, "", "").text), *told;
    bool runs = record_is_running(record) && record_sites(record) != NULL;
    ward->queued = false;
    ward->has_stale = false;
    ward->due_ms = find_grants(&warden->host, ward, record, ring->self, now_ms);
    if (runs && !record_is_sweep(record)) {
        uint64_t due_ms = see_to_coordinator(warden, ward, record, ring, now_ms);
        ward->due_ms = MIN(ward->due_ms, due_ms);
    }
    const char *id;
    json_object_foreach (ward->sites, id, told) {
        uint64_t due_ms = tend_site(warden, &source, record, id, told, now_ms);
        ward->due_ms = MIN(ward->due_ms, due_ms);
        ward->has_stale |= is_stale(record, id, told);
    }
    json_decref(record);
    return runs || json_object_size(ward->sites) > 0;
}

void warden_leave(const struct warden *warden)
{
    const struct ward *ward;
    LIST_FOREACH (ward, &warden->wards, link) {
        const char *id;
        json_t *told;
        json_object_foreach (ward->sites, id, told) {
            if (json_object_get(told, "closed") != NULL)
                warden->host.tell(warden->host.context, id, WARDEN_DISMISS, NULL);
        }
    }
}

static void review_if(struct warden *warden, bool queued, uint64_t now_ms,
                      const struct warden_ring *ring)
{
    struct ward *ward;
    warden->pending = 0;
    LIST_FOREACH (ward, &warden->wards, link)
        warden->pending += is_pending(ward, now_ms);
    LIST_FOREACH (ward, &warden->wards, link) {
        if (queued ? ward->queued && warden->pending < PENDING_MAX : now_ms >= ward->due_ms)
            ward->needed = review(warden, ward, ring, now_ms);
    }
}

/* A node that returns may have work that was given up, whose slots have been dealt again. */
static void make_sites(const struct warden *warden, uint64_t now_ms)
{
    struct ward *ward;
    LIST_FOREACH (ward, &warden->wards, link) {
        if (ward->has_stale)
            return;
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

void warden_step(struct warden *warden, uint64_t now_ms, const struct warden_ring *ring)
{
    if (now_ms < warden->due_ms)
        return;
    /* The first round may find leases, and so make room for the second. */
    review_if(warden, false, now_ms, ring);
    review_if(warden, true, now_ms, ring);
    make_sites(warden, now_ms);
    warden->due_ms = UINT64_MAX;
    for (struct ward *ward = LIST_FIRST(&warden->wards), *next; ward != NULL; ward = next) {
        next = LIST_NEXT(ward, link);
        if (ward->needed)
            warden->due_ms = MIN(warden->due_ms, ward->due_ms);
        else
            forget(ward);
    }
}
