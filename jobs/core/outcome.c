/* A job's life: how it gets its status and reason, and how it is stopped. */
#include "jobs/core/outcome.h"

#include <inttypes.h>
#include <signal.h>

void life_say(const struct life *life, const char *format, ...)
{
    struct error words;
    FORMAT_WORDS(words, format);
    life->host.say(life->host.context, words.text);
}

static void set_outcome(struct life *life, enum job_outcome outcome, int status, const char *reason)
{
    if (life->outcome != OUTCOME_DONE)
        return;
    life->changes++;
    life->outcome = outcome;
    life->status = status;
    error_set(&life->reason, "%s", reason);
}

/* What follows from the job's stopping is no news. */
static void announce(const struct life *life, const char *reason)
{
    if (!life->stopping)
        life_say(life, "job %" PRIu64 ": %s", life->number, reason);
}

void outcome_fail(struct life *life, int status, const char *reason)
{
    announce(life, reason);
    set_outcome(life, OUTCOME_FAILED, status, reason);
}

void outcome_stop_site(struct life *life, struct job_site *site)
{
    if (site->stopping)
        return;
    site->stopping = true;
    life->host.stop_site(life->host.context, site);
}

json_t *life_ending(const struct life *life)
{
    json_t *order = must(
        order_to_end(life->outcome, life->status, life->reason.text, life->signal, life->grace_ms));
    order_set_limit(order, life->limit);
    return order;
}

json_t *life_order(const struct life *life)
{
    return life->stopping ? life_ending(life) : must(order_to_finish());
}

/* A later order may shorten the grace, and no more. */
static void stop(struct life *life, int signal, uint64_t grace_ms)
{
    if (life->stopping && life->stopping_ms + grace_ms >= life->grace_ms)
        return;
    if (!life->stopping)
        life->signal = signal;
    life->grace_ms = life->stopping_ms + grace_ms;
    life->stopping = true;
    life->changes++;
    for (size_t i = 0; i < life->shape.sites.count; i++)
        outcome_stop_site(life, life->shape.sites.items[i]);
}

void outcome_blame(struct life *life, enum job_limit limit)
{
    if (life->outcome == OUTCOME_DONE)
        life->limit = limit;
}

void outcome_time_out(struct life *life, const char *reason)
{
    outcome_blame(life, LIMIT_TIME);
    outcome_fail(life, JOBS_STATUS_OVERTIME, reason);
    stop(life, SIGTERM, ORDER_TIME_GRACE_MS);
}

void life_abort(struct life *life, int status, const char *format, ...)
{
    struct error reason;
    FORMAT_WORDS(reason, format);
    outcome_fail(life, status, reason.text);
    if (!life->stopping)
        stop(life, SIGTERM, ORDER_GRACE_MS);
}

void life_obey(struct life *life, const json_t *order)
{
    if (order_outcome(order) == OUTCOME_DONE || life_is_over(life))
        return;
    int status = (int)number_at(order, "status");
    if (status != JOBS_STATUS_SIGNALLED + SIGPIPE || order_outcome(order) != OUTCOME_KILLED)
        announce(life, text_at(order, "reason"));
    outcome_blame(life, order_limit(order));
    set_outcome(life, order_outcome(order), status, text_at(order, "reason"));
    stop(life, (int)number_at(order, "signal"), unsigned_at(order, "grace_ms"));
}
