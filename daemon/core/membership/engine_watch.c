/* When to replace this node's engine, and when to keep the node out of the ring for its sake. */
#include "daemon/core/membership/engine_watch.h"

enum {
    START_TIMEOUT_MS = 30000,
    RESTART_TIMEOUT_MS = 5000, /* the ring is waiting; only a second try gets the full time */
    FAILED_STARTS_MAX = 3,     /* of a daemon that has never had an engine */
    PAUSE_FIRST_MS = 250,
    PAUSE_MAX_MS = 8000,

    /* In failure timeouts. So the fourth failure in quick succession puts the node out, and an
     * engine must then work for two timeouts before the node returns. */
    DEBT_OF_FAILURE = 2,
    DEBT_ALLOWED = 6,
};

static uint64_t timeouts_ms(const struct engine_watch *watch, unsigned count)
{
    return count * watch->membership->timing.failure_ms;
}

bool engine_watch_failing(const struct engine_watch *watch)
{
    return watch->debt_ms > timeouts_ms(watch, DEBT_ALLOWED);
}

static void charge(struct engine_watch *watch, unsigned timeouts)
{
    watch->debt_ms += timeouts_ms(watch, timeouts);
    if (engine_watch_failing(watch))
        watch->debt_ms = timeouts_ms(watch, DEBT_ALLOWED + DEBT_OF_FAILURE);
}

void engine_watch_kill(struct engine_watch *watch, const char *reason)
{
    if (watch->state == ENGINE_KILLED || watch->state == ENGINE_PAUSED)
        return;
    watch->state = ENGINE_KILLED;
    watch->host.kill(watch->host.context, reason);
}

static void trust_if_due(struct engine_watch *watch, uint64_t now_ms)
{
    if (engine_watch_failing(watch) || watch->membership->ready)
        return;
    watch->pause_ms = 0;
    membership_engine_ready(watch->membership, now_ms);
}

void engine_watch_ready(struct engine_watch *watch, uint64_t now_ms)
{
    watch->state = ENGINE_READY;
    watch->proven = true;
    watch->failed_starts = 0;
    watch->silent_ms = 0;
    trust_if_due(watch, now_ms);
}

static void replace(struct engine_watch *watch, uint64_t now_ms, bool at_once)
{
    uint64_t id = at_once ? watch->host.replace(watch->host.context) : 0;
    watch->silent_ms = 0;
    if (id != 0) {
        watch->state = ENGINE_STARTING;
        watch->replacements++;
    } else {
        watch->state = ENGINE_PAUSED;
        watch->pause_ms =
            MIN(MAX(2 * watch->pause_ms, (uint64_t)PAUSE_FIRST_MS), (uint64_t)PAUSE_MAX_MS);
        charge(watch, DEBT_ALLOWED + DEBT_OF_FAILURE);
    }
    membership_engine_replaced(watch->membership, now_ms, id, engine_watch_failing(watch));
}

static void watch_ready(struct engine_watch *watch, uint64_t now_ms, uint64_t elapsed_ms)
{
    if (watch->silent_ms >= 2 * engine_beat_ms(timeouts_ms(watch, 1))) {
        charge(watch, 2 * DEBT_OF_FAILURE); /* it has cost the ring more than a death does */
        engine_watch_kill(watch, "it is stuck");
    } else {
        watch->debt_ms -= MIN(watch->debt_ms, elapsed_ms);
        trust_if_due(watch, now_ms);
    }
}

void engine_watch_tick(struct engine_watch *watch, uint64_t now_ms, uint64_t elapsed_ms,
                       uint64_t pulse, bool making_link)
{
    bool alive = watch->state == ENGINE_READY && (pulse != watch->pulse || making_link);
    watch->pulse = pulse;
    watch->silent_ms = alive ? 0 : watch->silent_ms + elapsed_ms;
    bool restart = watch->proven && watch->failed_starts == 0;
    if (watch->state == ENGINE_READY) {
        watch_ready(watch, now_ms, elapsed_ms);
    } else if (watch->state == ENGINE_PAUSED && watch->silent_ms >= watch->pause_ms) {
        replace(watch, now_ms, true);
    } else if (watch->state == ENGINE_STARTING &&
               watch->silent_ms >= (restart ? RESTART_TIMEOUT_MS : START_TIMEOUT_MS)) {
        watch->failed_starts++;
        charge(watch, DEBT_ALLOWED + DEBT_OF_FAILURE);
        engine_watch_kill(watch, "it is stuck in starting");
    }
}

bool engine_watch_died(struct engine_watch *watch, uint64_t now_ms, enum engine_death death)
{
    bool ordered = watch->state == ENGINE_KILLED;
    watch->failed_starts += watch->state == ENGINE_STARTING && death != DEATH_KILLED;
    watch->state = ENGINE_KILLED;
    if (!watch->proven && (watch->failed_starts >= FAILED_STARTS_MAX || death == DEATH_UNFIT))
        return false;
    if (!ordered)
        charge(watch, DEBT_OF_FAILURE);
    replace(watch, now_ms, !engine_watch_failing(watch));
    return true;
}

void engine_watch_retry(struct engine_watch *watch)
{
    watch->debt_ms = watch->pause_ms = watch->failed_starts = 0;
}
