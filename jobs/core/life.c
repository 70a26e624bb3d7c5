/* A job's life: its beginning, its deadlines and its end. */
#include "jobs/core/life.h"

#include <signal.h>

#include "jobs/core/attempts.h"
#include "jobs/core/outcome.h"
#include "lib/base/util.h"

enum {
    ABSENT_NEWS_MS = 500, /* a shorter wait for a site is not worth mentioning */
    UNREACHED_NEWS_MS = 3000,
    WAIT_SAVE_MS = 10000,  /* so that a successor does not count from 0 again */
    TICK_MS = 250,         /* while something is being timed */
    ELAPSED_MAX_MS = 1000, /* a longer gap is this process's own stall */
};

void life_init(struct life *life, enum job_kind kind, uint64_t number, struct life_limits limits,
               const struct life_host *host)
{
    *life = (struct life){
        .host = *host,
        .kind = kind,
        .number = number,
        .limits = limits,
        .attempt = 1,
        .signal = SIGTERM,
        .grace_ms = ORDER_GRACE_MS,
    };
}

void life_clear(struct life *life)
{
    table_clear(&life->carried, NULL);
    shape_clear(&life->shape);
}

void life_become_elastic(struct life *life)
{
    life->changes += !life->elastic;
    life->elastic = true;
}

bool life_is_over(const struct life *life)
{
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        if (!site->closed)
            return false;
    }
    return true;
}

bool life_is_whole(const struct life *life)
{
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        if (!site->closed && site->reach != SITE_REACHED)
            return false;
    }
    return true;
}

bool life_awaits(const struct job_site *site)
{
    return !site->closed &&
           site->waited_ms >= (site->reach == SITE_ABSENT ? ABSENT_NEWS_MS : UNREACHED_NEWS_MS);
}

bool life_waits_for_ever(const struct life *life)
{
    size_t needed = 0;
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        needed += !site->closed || !life->elastic;
    }
    return needed == 1 && !life->limits.node_grace_given && !life_may_restart(life);
}

void life_site_reach(struct life *life, const struct job_site *site, enum site_reach reach)
{
    struct job_site *own = life->shape.sites.items[site->number];
    bool awaited = life_awaits(site);
    own->reach = reach;
    if (reach == SITE_REACHED) {
        life->changes += own->waited_ms >= ABSENT_NEWS_MS;
        own->waited_ms = 0;
    }
    life->changes += awaited != life_awaits(site);
}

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
    bool timing = attempts_tick(life, quorate ? elapsed_ms : 0);
    stop_idle_sites(life);
    timing |= time_ending(life, elapsed_ms, quorate);
    timing = (timing || !life_is_whole(life)) && !life_is_over(life);
    life->ticked_ms = timing ? now_ms : 0;
    return timing ? now_ms + TICK_MS : UINT64_MAX;
}
