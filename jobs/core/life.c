/* A job's life: its beginning, its deadlines and its end. */
#include "jobs/core/life.h"

#include <signal.h>

#include "jobs/core/outcome.h"
#include "lib/base/util.h"

void life_init(struct life *life, enum job_kind kind, uint64_t number, uint64_t grace_ms,
               const struct life_host *host)
{
    *life = (struct life){
        .host = *host,
        .kind = kind,
        .number = number,
        .grace_ms = grace_ms,
        .was_reading = true,
        .give_up_at_ms = UINT64_MAX,
        .drop_output_at_ms = UINT64_MAX,
    };
}

void life_clear(struct life *life)
{
    shape_clear(&life->shape);
}

static void drop_output(struct life *life)
{
    if (!life->drops_output)
        life->host.drop_output(life->host.context);
    life->drops_output = true;
}

static void give_up(struct life *life)
{
    for (size_t i = 0; i < life->shape.sites.count; i++)
        life_site_closed(life, life->shape.sites.items[i], "it did not answer");
}

void life_interrupt(struct life *life)
{
    if (life->stopping) {
        drop_output(life);
        give_up(life);
    }
    life_kill(life, SIGINT, "interrupted");
}

void life_become_elastic(struct life *life)
{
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

static void set_deadlines(struct life *life, uint64_t now_ms, bool reading)
{
    if (life->killed)
        life->drop_output_at_ms = MIN(life->drop_output_at_ms, now_ms + LIFE_PATIENCE_MS);
    /* A site cannot be blamed for silence while it is not being read. */
    if (life->stopping && (life->give_up_at_ms == UINT64_MAX || !reading || !life->was_reading))
        life->give_up_at_ms = now_ms + life->grace_ms + LIFE_CLEAN_UP_MS;
    life->was_reading = reading;
}

uint64_t life_tick(struct life *life, uint64_t now_ms, bool reading)
{
    set_deadlines(life, now_ms, reading);
    if (now_ms >= life->drop_output_at_ms)
        drop_output(life);
    if (now_ms >= life->give_up_at_ms)
        give_up(life);
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        struct job_site *site = life->shape.sites.items[i];
        if (site->running == 0)
            outcome_stop_site(life, site, SIGTERM);
    }
    return MIN(life->drops_output ? UINT64_MAX : life->drop_output_at_ms,
               life_is_over(life) ? UINT64_MAX : life->give_up_at_ms);
}
