/* A job's life: its beginning, and the state that it is in. */
#include "jobs/core/life.h"

#include <signal.h>

enum {
    ABSENT_NEWS_MS = 500, /* a shorter wait for a site is not worth mentioning */
    UNREACHED_NEWS_MS = 3000,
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

bool life_may_restart(const struct life *life)
{
    return life->attempt <= life->limits.restarts && life->outcome == OUTCOME_DONE;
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
