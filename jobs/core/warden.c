/* The warden. */
#include "jobs/core/warden.h"

#include <stdio.h>

#include "jobs/core/grants.h"
#include "jobs/core/plan.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    TURN_MS = 1000,      /* that each candidate has to start a coordinator, before the next */
    PAUSE_FIRST_MS = 50, /* between this node's starts for one job; it doubles */
    PAUSE_MAX_MS = 8000,
    CALM_MS = 20000,      /* after which earlier starts are forgotten */
    UNRECORDED_MS = 2000, /* between such words */
    PRESENT_MS = 500,
    SAVING_LOOK_MS = 20, /* for each SITES_A_LOOK of the record, which each look parses */
    SITES_A_LOOK = 8,
    SAVING_MAX_MS = 10000,
    /* Coordinators that this node has started and that have no lease yet. A crowd of them would
     * all miss their turns, and so bring on more. */
    PENDING_MAX = 16,
    PENDING_MS = 5000,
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
            json_object_del(told, "stale");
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

/* Returns when to say it again. */
static uint64_t tell_presence(const struct warden *warden, const struct record_source *source,
                              const json_t *site, json_t *told, uint64_t now_ms)
{
    if (ward_is_due(told, "present", PRESENT_MS, now_ms)) {
        json_t *drain = record_drain(source, (int)number_at(site, "rank"));
        json_t *detail =
            must(json_pack("{sb sb}", "drained", drain != NULL, "alone", warden->is_alone));
        warden->host.tell(warden->host.context, text_at(site, "id"), WARDEN_PRESENT, detail);
        json_decref(detail);
        json_decref(drain);
    }
    return unsigned_at(told, "present") + PRESENT_MS;
}

/* An agent is kept until its closing is on disk. Otherwise a power cut could bring back a record
 * that still needs it. Returns when to look again. */
static uint64_t tend_site(const struct warden *warden, const struct record_source *source,
                          const json_t *record, const char *id, json_t *told, uint64_t now_ms)
{
    const struct warden_host *host = &warden->host;
    const json_t *site = record_find_site(record, id);
    if (site == NULL && !record_site_is_granted(id)) {
        if (now_ms >= ward_since(told, "unrecorded", now_ms) + UNRECORDED_MS) {
            host->tell(host->context, id, WARDEN_UNRECORDED, NULL);
            json_object_del(told, "unrecorded");
        }
        return ward_since(told, "unrecorded", now_ms) + UNRECORDED_MS;
    }
    if (site != NULL && record_site_is_open(site)) {
        char holder[RECORD_ID_SIZE];
        record_holder(source, record, holder);
        tell_news(warden, id, told, WARDEN_HOLDER, json_pack("{ss}", "holder", holder));
        tell_news(warden, id, told, WARDEN_STOP, record_order(source, record));
        json_object_del(told, "closed");
        json_object_del(told, "unsaved");
        json_object_del(told, "closing");
        grants_pass_report(host, source->job, site, told, now_ms);
        return record_is_sweep(record) || plan_may_restart(record)
                   ? tell_presence(warden, source, site, told, now_ms)
                   : UINT64_MAX;
    }
    json_object_set_new(told, "closed", json_true());
    if (now_ms < ward_since(told, "unsaved", now_ms) + SAVING_MAX_MS &&
        !ward_is_on_disk(host, source->job, told, "closing"))
        return now_ms + SAVING_LOOK_MS * (1 + json_array_size(record_sites(record)) / SITES_A_LOOK);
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

/* Returns whether the ward is still needed. */
static bool review(struct warden *warden, struct ward *ward, const struct warden_ring *ring,
                   uint64_t now_ms)
{
    const struct record_source source = { ward->job, warden->host.find, warden->host.context };
    json_t *record = source.find(source.context, record_key(ward->job, "", "").text), *told;
    bool runs = record_is_running(record) && record_sites(record) != NULL;
    ward->queued = false;
    ward->stale_ms = 0;
    ward->due_ms = grants_find(&warden->host, ward, record, ring->self, now_ms);
    if (runs && !record_is_sweep(record)) {
        uint64_t due_ms = see_to_coordinator(warden, ward, record, ring, now_ms);
        ward->due_ms = MIN(ward->due_ms, due_ms);
    }
    const char *id;
    json_object_foreach (ward->sites, id, told) {
        uint64_t due_ms = tend_site(warden, &source, record, id, told, now_ms);
        ward->due_ms = MIN(ward->due_ms, due_ms);
        grants_check_stale(ward, record, id, told, now_ms);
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

void warden_step(struct warden *warden, uint64_t now_ms, const struct warden_ring *ring)
{
    if (now_ms < warden->due_ms)
        return;
    warden->is_alone = ring->known == 1;
    /* The first round may find leases, and so make room for the second. */
    review_if(warden, false, now_ms, ring);
    review_if(warden, true, now_ms, ring);
    grants_make(warden, now_ms);
    warden->due_ms = UINT64_MAX;
    for (struct ward *ward = LIST_FIRST(&warden->wards), *next; ward != NULL; ward = next) {
        next = LIST_NEXT(ward, link);
        if (ward->needed)
            warden->due_ms = MIN(warden->due_ms, ward->due_ms);
        else
            forget(ward);
    }
}
