/* What a warden keeps about one job. For warden.c and grants.c alone. */
#ifndef JOBS_CORE_WARD_H
#define JOBS_CORE_WARD_H

#include "jobs/core/warden.h"

/* A job that has an agent here, or may need a coordinator. */
struct ward {
    LIST_ENTRY(ward) link;
    uint64_t job;
    uint64_t due_ms;
    json_t *sites;     /* by id: what each has been told, and when it was found in which state */
    json_t *unmade;    /* the same for the granted sites that have no agent */
    json_t *grants;    /* those of them that are ready to be made */
    uint64_t stale_ms; /* until when an agent may be using slots that its record has given up */

    uint64_t unled_ms; /* since when it has had no lease in this view, or 0 */
    uint64_t started_ms;
    uint64_t pause_ms;
    bool was_led; /* since that start */
    bool needed;  /* until a review finds otherwise */
    bool queued;  /* for one of the others to get its lease */
};

/* When a site was first found in a state: at which time, or at which revision. */
static inline uint64_t ward_since(json_t *told, const char *state, uint64_t now)
{
    if (json_object_get(told, state) == NULL)
        json_object_set_new(told, state, json_integer((json_int_t)now));
    return unsigned_at(told, state);
}

/* Returns whether a period has passed since this last did, or it never has. */
static inline bool ward_is_due(json_t *told, const char *what, uint64_t period_ms, uint64_t now_ms)
{
    bool due = json_object_get(told, what) == NULL || now_ms >= unsigned_at(told, what) + period_ms;
    if (due)
        json_object_set_new(told, what, json_integer((json_int_t)now_ms));
    return due;
}

/* A sweep's record is hardly ever on disk as it is now, so what counts is when it first said so. */
static inline bool ward_is_on_disk(const struct warden_host *host, uint64_t job, json_t *told,
                                   const char *state)
{
    uint64_t revision = host->revision(host->context, record_key(job, "", "").text);
    return host->is_saved(host->context, ward_since(told, state, revision));
}

#endif
