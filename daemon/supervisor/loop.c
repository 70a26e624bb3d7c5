/* The supervisor's event loop. */
#include "daemon/supervisor/loop.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "daemon/shortage.h"
#include "daemon/supervisor/control.h"
#include "daemon/supervisor/leaving.h"
#include "daemon/supervisor/requests.h"
#include "daemon/supervisor/startup.h"
#include "daemon/supervisor/status.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

static json_t *gather_warnings(struct supervisor *supervisor)
{
    json_t *warnings = must(json_array());
    control_warn(supervisor, warnings);
    disk_warn(&supervisor->disk, &supervisor->registry_disk, warnings);
    replica_warn(&supervisor->replica, warnings);
    engine_warn(&supervisor->engine, warnings);
    attachments_warn(&supervisor->attachments, warnings);
    machine_warn(&supervisor->jobs.machine, warnings);
    return warnings;
}

/* Without an engine, no order to kill a job could reach this node. */
static void tend_jobs(struct supervisor *supervisor, uint64_t now_ms)
{
    agents_collect(supervisor->engine.pid);
    jobs_tick(&supervisor->jobs, now_ms);
    if (engine_watch_failing(&supervisor->core.engine) && !engine_is_ready(&supervisor->engine) &&
        shortage_of_tasks())
        agents_give_up(&supervisor->jobs.sockets,
                       "its jobs left it no task for a new engine, and were ended", false);
}

static int on_timer(sd_event_source *source, uint64_t due_us, void *context)
{
    (void)source;
    (void)due_us;
    struct supervisor *supervisor = context;
    uint64_t now_ms = clock_now_ms();
    uint64_t elapsed_ms = core_tick(&supervisor->core, now_ms);
    if (elapsed_ms == 0)
        return 0;
    control_tick(supervisor, now_ms);
    tend_jobs(supervisor, now_ms);
    attachments_tick(&supervisor->attachments, elapsed_ms,
                     supervisor->config.subscriber_timeout_ms);
    requests_tick(supervisor, elapsed_ms);
    envelopes_note_key(&supervisor->replica.envelopes);
    own_client_poll(&supervisor->own_client);
    replica_tick(&supervisor->replica, disk_is_unfit(&supervisor->registry_disk));
    health_update(&supervisor->health, gather_warnings(supervisor));
    return 0;
}

/* `announced` is the status line that systemd has. */
static void announce_status(struct supervisor *supervisor, struct error *announced)
{
    struct error sentence;
    status_sentence(supervisor, &sentence);
    if (strcmp(sentence.text, announced->text) == 0)
        return;
    *announced = sentence;
    const char *name = supervisor_self(supervisor)->name;
    sd_notifyf(0, "STATUS=%s is %s", name, sentence.text);
    if (membership_phase(&supervisor->core.membership) == PHASE_STALLED)
        log_sparingly(LOG_WARNING, "%s is %s", name, sentence.text);
}

static void apply_live_settings(struct supervisor *supervisor)
{
    log_set_level(config_log_priority(&supervisor->config));
    supervisor->endpoint.require_tls = supervisor->config.require_tls;
    supervisor->shared.engine.shared->encrypt = supervisor->config.encrypt_links;
    supervisor->shared.engine.shared->spin_us = supervisor->config.spin_us;
}

static void reload(struct supervisor *supervisor)
{
    struct config *fresh = must(malloc(sizeof *fresh));
    struct error error;
    if (config_load(fresh, &supervisor->flags, &error) != 0) {
        log_say(LOG_ERR, "keeping the old settings: %s", error.text);
    } else {
        config_reload(&supervisor->config, fresh, error.text, sizeof error.text);
        apply_live_settings(supervisor);
        if (error.text[0] != '\0')
            log_say(LOG_WARNING, "reloaded the settings, but these need a restart: %s", error.text);
        else
            log_say(LOG_INFO, "reloaded the settings");
    }
    free(fresh);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
    (void)source;
    struct supervisor *supervisor = context;
    supervisor->restarting |=
        signal->ssi_signo == SIGUSR2 && supervisor->core.departure.step == DEPARTURE_NONE;
    if (signal->ssi_signo == SIGHUP)
        reload(supervisor);
    else
        leaving_begin(supervisor, WISH_STOP);
    return 0;
}

static void catch_signals(struct supervisor *supervisor)
{
    static const int caught[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR2 };
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, caught[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        sd_event_source *source = NULL;
        sd_event_add_signal(supervisor->loop, &source, caught[i], on_signal, supervisor);
        sd_event_source_set_priority(must(source), PRIORITY_TIMERS);
        sd_event_source_set_floating(source, true);
        sd_event_source_unref(source);
    }
}

static void serve(struct supervisor *supervisor)
{
    apply_live_settings(supervisor);
    sd_event_source *timer = NULL;
    sd_event_add_time(supervisor->loop, &timer, CLOCK_MONOTONIC, 0, 1, on_timer, supervisor);
    sd_event_source_set_priority(must(timer), PRIORITY_TIMERS);
    sd_event_source_set_enabled(timer, SD_EVENT_ON);
    sd_event_set_watchdog(supervisor->loop, true);
    sd_notify(0, "READY=1");
    for (struct error announced = { "" };;) {
        if (!supervisor->exiting)
            leaving_advance(supervisor);
        control_step(supervisor);
        replica_flush(&supervisor->replica);
        local_retry_deferred(&supervisor->local);
        jobs_step(&supervisor->jobs);
        announce_status(supervisor, &announced);
        if (supervisor->exiting)
            break;
        sd_event_source_set_time(timer, core_deadline_ms(&supervisor->core) * 1000);
        int result = sd_event_run(supervisor->loop, UINT64_MAX);
        if (result < 0)
            supervisor_fail(supervisor, "the event loop failed: %s", strerror(-result));
    }
    sd_event_source_unref(timer);
}

int loop_run(struct supervisor *supervisor)
{
    sd_event_new(&supervisor->loop);
    must(supervisor->loop);
    struct saved_state saved = { 0 };
    struct error error;
    int result = startup_read(supervisor, &saved, &error);
    catch_signals(supervisor); /* not sooner, so that Ctrl-C ends a prompt for the token */
    if (result == 0)
        result = startup_open(supervisor, &saved, &error);
    saved_state_clear(&saved);
    if (result == 0)
        serve(supervisor);
    else
        supervisor_on_failure(supervisor, error.text);
    startup_close(supervisor);
    sd_event_unref(supervisor->loop);
    return supervisor->exit_status;
}
