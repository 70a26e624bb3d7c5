/* The part of a coordinator that serves a job which may restart. */
#include "jobs/coordinator/restart.h"

#include "jobs/coordinator/names.h"
#include "jobs/coordinator/refuge.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    DOUBT_MS = 250, /* for a crash to show, if that is what a failure came of */
    LOOK_MS = 1000, /* for a node that will do */
    SPARE_AGAIN_MS = 30000,
};

void restart_note_crash(struct restart *restart, const char *cause)
{
    recorder_end_attempt(restart->worlds->recorder, restart->worlds->life, cause);
    restart->unrecorded = true;
    restart->doubt_ms = restart->doubt_call = 0;
}

/* A node that has died does not answer the call, and so is lost first. */
static uint64_t settle_doubt(struct restart *restart, uint64_t now_ms)
{
    if (restart->doubt_ms == 0)
        restart->doubt_ms = now_ms + DOUBT_MS;
    if (now_ms < restart->doubt_ms)
        return restart->doubt_ms;
    if (restart->doubt_call == 0) {
        restart->doubt_call = custody_call(restart->custody);
        return now_ms;
    }
    if (restart->custody->answered < restart->doubt_call)
        return UINT64_MAX;
    life_end_doubt(restart->worlds->life);
    return now_ms;
}

static const struct job_site *only_site(const struct life *life)
{
    const struct job_site *only = NULL;
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        if (!site->stopping && only != NULL)
            return NULL;
        only = site->stopping ? only : site;
    }
    return only;
}

static uint64_t see_to_spare(struct restart *restart, uint64_t now_ms)
{
    struct worlds *worlds = restart->worlds;
    const struct job_site *only = only_site(worlds->life);
    if (only == NULL)
        recorder_set_trouble(worlds->recorder, "spare", "");
    if (only == NULL || !worlds_can_add(worlds))
        return UINT64_MAX;
    if (now_ms < restart->spare_ms)
        return restart->spare_ms;
    struct error error;
    enum refuge_result result = refuge_make_spare(worlds, only, &error);
    if (worlds->recorder->resigned)
        return UINT64_MAX;
    recorder_set_trouble(worlds->recorder, "spare", result == REFUGE_REFUSED ? error.text : "");
    restart->spare_ms = result == REFUGE_FOUND  ? 0
                        : result == REFUGE_NONE ? now_ms + LOOK_MS
                                                : now_ms + SPARE_AGAIN_MS;
    if (restart->custody->is_alone != (result != REFUGE_FOUND))
        custody_call(restart->custody);
    restart->custody->is_alone = result != REFUGE_FOUND;
    return MAX(restart->spare_ms, now_ms);
}

static void begin_attempt(struct restart *restart, const struct placement *placement)
{
    struct worlds *worlds = restart->worlds;
    names_withdraw_all(worlds->recorder);
    elastic_forget_attempt(restart->elastic, placement);
    if (worlds->recorder->resigned)
        return;
    life_begin_attempt(worlds->life);
    recorder_begin_attempt(worlds->recorder, worlds->life);
    worlds->held = true;
    worlds_add_again(worlds, placement);
}

static uint64_t start_again(struct restart *restart, uint64_t now_ms)
{
    struct worlds *worlds = restart->worlds;
    struct error error;
    if (!worlds_can_add(worlds) || !custody_is_cleared(restart->custody))
        return UINT64_MAX;
    if (custody_check(restart->custody, &error) < 0) {
        life_abort(worlds->life, JOBS_STATUS_FAILED, "it cannot start again: %s", error.text);
        return now_ms;
    }
    if (now_ms < restart->place_ms)
        return restart->place_ms;
    struct refuge refuge;
    bool found = refuge_place(&refuge, worlds, &error) == REFUGE_FOUND;
    recorder_set_trouble(worlds->recorder, "placing", found ? "" : error.text);
    if (found)
        begin_attempt(restart, &refuge.placement);
    refuge_close(&refuge);
    restart->place_ms = now_ms + (found ? 0 : LOOK_MS);
    return restart->place_ms;
}

/* Only once the record says so, or a successor that lost a site could want the saves again. */
static uint64_t let_sites_go(struct worlds *worlds, uint64_t now_ms)
{
    life_set_has_run(worlds->life, true);
    life_set_has_run(worlds->life,
                     recorder_write(worlds->recorder, worlds->life, RING_REGISTRY_SAVED));
    return now_ms;
}

uint64_t restart_step(struct restart *restart, uint64_t now_ms)
{
    struct worlds *worlds = restart->worlds;
    struct life *life = worlds->life;
    if (life->limits.restarts == 0 || life->stopping || life->has_run)
        return UINT64_MAX;
    /* Before the kills go out, or a successor could take one of them for the cause. */
    if (restart->unrecorded)
        recorder_write(worlds->recorder, life, 0);
    restart->unrecorded = false;
    /* Its idea of the attempt may be one that its successor will never have. */
    if (worlds->recorder->resigned)
        return UINT64_MAX;

    uint64_t due_ms = custody_step(restart->custody, now_ms), own_ms;
    if (life_is_restarting(life))
        own_ms = start_again(restart, now_ms);
    else if (life_is_in_doubt(life))
        own_ms = settle_doubt(restart, now_ms);
    else
        own_ms =
            life_has_processes(life) ? see_to_spare(restart, now_ms) : let_sites_go(worlds, now_ms);
    if (worlds->held && !worlds->recorder->resigned && custody_has_restored(restart->custody))
        worlds_release(worlds);
    return MIN(due_ms, own_ms);
}
