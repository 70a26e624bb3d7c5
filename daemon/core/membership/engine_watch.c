/* When to replace this node's engine, and when to stop trying. */
#include "daemon/core/membership/engine_watch.h"

enum {
    START_TIMEOUT_MS = 30000,
    RESTART_TIMEOUT_MS = 5000, /* the ring is waiting; only a second try gets the full time */
    FAILED_STARTS_MAX = 3,
};

void engine_watch_kill(struct engine_watch *watch, const char *reason)
{
    if (watch->state == ENGINE_KILLED)
        return;
    watch->state = ENGINE_KILLED;
    watch->host.kill(watch->host.context, reason);
}

void engine_watch_ready(struct engine_watch *watch)
{
    watch->state = ENGINE_READY;
    watch->proven = true;
    watch->failed_starts = 0;
    watch->silent_ms = 0;
}

void engine_watch_tick(struct engine_watch *watch, uint64_t elapsed_ms, uint64_t pulse,
                       bool making_link)
{
    bool alive = watch->state == ENGINE_READY && (pulse != watch->pulse || making_link);
    watch->pulse = pulse;
    watch->silent_ms = alive ? 0 : watch->silent_ms + elapsed_ms;
    bool restart = watch->proven && watch->failed_starts == 0;
    if (watch->state == ENGINE_READY && watch->silent_ms >= 2 * watch->beat_ms) {
        engine_watch_kill(watch, "it is stuck");
    } else if (watch->state == ENGINE_STARTING &&
               watch->silent_ms >= (restart ? RESTART_TIMEOUT_MS : START_TIMEOUT_MS)) {
        watch->failed_starts++;
        engine_watch_kill(watch, "it is stuck in starting");
    }
}

uint64_t engine_watch_died(struct engine_watch *watch, enum engine_death death)
{
    watch->failed_starts += watch->state != ENGINE_READY && death != DEATH_KILLED;
    bool expected = watch->state == ENGINE_KILLED;
    watch->state = ENGINE_KILLED;
    if (watch->failed_starts >= FAILED_STARTS_MAX || death == DEATH_UNFIT)
        return 0;
    uint64_t id = watch->host.replace(watch->host.context, expected);
    if (id != 0) {
        watch->state = ENGINE_STARTING;
        watch->silent_ms = 0;
        watch->replacements++;
    }
    return id;
}
