/* A job's life: the end of one attempt, and the beginning of the next. */
#include "jobs/core/attempts.h"

#include <assert.h>

bool life_has_processes(const struct life *life)
{
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        if (site->running > 0)
            return true;
    }
    return false;
}

uint32_t life_index_of(const struct life *life, const struct job_process *process)
{
    const struct job_world *first = life->shape.worlds.items[life->first_world];
    return process->number - first->processes->number;
}

/* A program spawns its children again. One that changes size starts with those that it had last. */
static void carry_ranks(struct life *life, const struct job_world *world)
{
    if (world->spawned || world->cancelled)
        return;
    for (size_t rank = 0; rank < world->size; rank++) {
        if (!life->elastic || !world->processes[rank].retired)
            table_put(&life->carried, life->carried.count,
                      life->shape.sites.items[world->processes[rank].site->number]);
    }
}

void life_crash(struct life *life, int status, const char *reason)
{
    const struct table *worlds = &life->shape.worlds;
    if (life_is_restarting(life))
        return;
    for (size_t i = life->first_world; life_may_restart(life) && i < worlds->count; i++)
        carry_ranks(life, worlds->items[i]);
    if (life_is_restarting(life)) {
        life->doubted_status = 0;
        life->restarting_ms = 0;
        life->host.crashed(life->host.context, reason);
        for (size_t i = life->first_world; i < worlds->count; i++)
            life_cancel(life, worlds->items[i]);
    } else if (life->attempt > 1 && life->attempt > life->limits.restarts) {
        life_abort(life, status, "%s; that was the last of its %u attempts (--restart)", reason,
                   life->attempt);
    } else {
        life_abort(life, status, "%s", reason);
    }
}

void attempts_doubt(struct life *life, int status, const char *reason)
{
    if (life->doubted_status != 0)
        return;
    life->changes++;
    life->doubted_status = status;
    error_set(&life->doubted_reason, "%s", reason);
}

void life_end_doubt(struct life *life)
{
    life_abort(life, life->doubted_status, "%s", life->doubted_reason.text);
}

void life_set_has_run(struct life *life, bool has_run)
{
    life->has_run = has_run;
}

void life_begin_attempt(struct life *life)
{
    assert(life_is_restarting(life) && !life_has_processes(life));
    life->changes++;
    life->attempt++;
    life->first_world = life->shape.worlds.count;
    life->elastic = false;
    table_clear(&life->carried, NULL);
}
