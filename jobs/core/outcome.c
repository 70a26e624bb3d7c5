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

void outcome_stop_site(struct life *life, struct job_site *site, int signal)
{
    if (site->stopping)
        return;
    site->stopping = true;
    life->host.stop_site(life->host.context, site, signal);
}

static void stop(struct life *life, int signal)
{
    life->stopping = true;
    for (size_t i = 0; i < life->shape.sites.count; i++)
        outcome_stop_site(life, life->shape.sites.items[i], signal);
}

void life_abort(struct life *life, int status, const char *format, ...)
{
    struct error reason;
    FORMAT_WORDS(reason, format);
    outcome_fail(life, status, reason.text);
    stop(life, SIGTERM);
}

void life_kill(struct life *life, int signal, const char *reason)
{
    if (signal != SIGPIPE)
        announce(life, reason);
    set_outcome(life, OUTCOME_KILLED, JOBS_STATUS_SIGNALLED + signal, reason);
    life->killed = true;
    stop(life, signal == SIGINT ? SIGINT : SIGTERM);
}
