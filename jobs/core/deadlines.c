/* A job's life: what the passing of time does to it. */
#include "jobs/core/outcome.h"
#include "lib/base/util.h"

enum {
    WAIT_SAVE_MS = 10000,  /* so that a successor does not count from 0 again */
    TICK_MS = 250,         /* while something is being timed */
    ELAPSED_MAX_MS = 1000, /* a longer gap is this process's own stall */
    DYING_MAX_MS = 60000,  /* that a killed process may take, as on a dead NFS server */
};

static void wait_for(struct life *life, struct job_site *site, uint64_t elapsed_ms)
{
    bool awaited = life_awaits(site), absent = site->reach == SITE_ABSENT;
    bool for_ever = life_waits_for_ever(life);
    uint64_t before_ms = site->waited_ms;
    site->waited_ms += elapsed_ms;
    life->changes += awaited != life_awaits(site) ||
                     (!for_ever && before_ms / WAIT_SAVE_MS != site->waited_ms / WAIT_SAVE_MS);

    uint64_t grace_ms =
        MAX(life->limits.node_grace_ms, absent ? 0 : (uint64_t)LIFE_MEMBER_GRACE_MS);
    if (site->waited_ms < grace_ms || for_ever)
        return;
    struct error reason;
    error_set(&reason, "%s for %g s, the job's --node-grace",
              absent ? "it was out of the ring" : "its agent could not be reached",
              (double)grace_ms / 1000);
    life_site_lost(life, site, reason.text);
}

/* Returns whether it is still being timed. */
static bool time_ending(struct life *life, uint64_t elapsed_ms, bool quorate)
{
    life->stopping_ms += life->stopping && quorate ? elapsed_ms : 0;
    life->failing_ms += life->failing ? elapsed_ms : 0;
    if (life->failing && !life->stopping && life->failing_ms >= life->limits.exit_timeout_ms)
        life_abort(life, life->status,
                   "ending the other ranks, which have not exited %g s after that (--exit-timeout)",
                   (double)life->limits.exit_timeout_ms / 1000);
    if (life->stopping && life->stopping_ms >= life->grace_ms + LIFE_CLEAN_UP_MS) {
        for (size_t i = 0; i < life->shape.sites.count; i++)
            life_site_lost(life, life->shape.sites.items[i], "it did not answer");
    }
    return life->stopping || life->failing;
}

/* Returns whether the end of an attempt is being timed. */
static bool time_restart(struct life *life, uint64_t elapsed_ms)
{
    bool waits = life_is_restarting(life) && life_has_processes(life), any_open = false;
    life->restarting_ms += waits ? elapsed_ms : 0;
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        if (waits && site->running > 0 && site->reach == SITE_REACHED &&
            life->restarting_ms >= DYING_MAX_MS)
            life_site_lost(life, site, "its processes would not end");
        any_open |= !site->stopping;
    }
    if (!any_open && life_is_in_doubt(life))
        life_end_doubt(life);
    if (!any_open && life_is_restarting(life))
        life_abort(life, JOBS_STATUS_FAILED,
                   "it cannot start again: every node that had its set-up and its saves was lost");
    return waits;
}

/* Those of a job that may restart hold its saves, and so stay to its end. */
static void stop_idle_sites(struct life *life)
{
    if (life->limits.restarts > 0 && !life->has_run)
        return;
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        struct job_site *site = life->shape.sites.items[i];
        if (site->running == 0)
            outcome_stop_site(life, site);
    }
}

uint64_t life_tick(struct life *life, uint64_t now_ms, bool quorate)
{
    /* No time is laid to what has only just begun. */
    uint64_t elapsed_ms =
        life->ticked_ms != 0 ? MIN(now_ms - life->ticked_ms, (uint64_t)ELAPSED_MAX_MS) : 0;
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        struct job_site *site = life->shape.sites.items[i];
        if (!site->closed && site->reach != SITE_REACHED && quorate)
            wait_for(life, site, elapsed_ms);
    }
    bool timing = time_restart(life, quorate ? elapsed_ms : 0);
    stop_idle_sites(life);
    timing |= time_ending(life, elapsed_ms, quorate);
    timing = (timing || !life_is_whole(life)) && !life_is_over(life);
    life->ticked_ms = timing ? now_ms : 0;
    return timing ? now_ms + TICK_MS : UINT64_MAX;
}
