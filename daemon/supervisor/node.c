/* The supervisor's event loop: signals, the timer, and what follows every event. */
#include "daemon/supervisor/node.h"

#include <signal.h>
#include <stdarg.h>
#include <systemd/sd-daemon.h>

#include "daemon/clients/figures.h"
#include "daemon/cluster/advertise.h"
#include "daemon/core/traffic/handover.h"
#include "daemon/supervisor/startup.h"
#include "daemon/supervisor/status.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

void node_exit(struct node *node, int status)
{
    node->exit_status = MAX(node->exit_status, status);
    node->exiting = true;
}

void node_fail(struct node *node, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    log_say(LOG_ERR, "%s", error.text);
    sd_notifyf(0, "STATUS=%s", error.text);
    node_exit(node, 1);
}

void node_engine_ready(struct node *node)
{
    uint64_t now_ms = clock_now_ms();
    if (!node->started)
        return;
    membership_engine_ready(&node->membership, now_ms);
    if (node->founding && !node_view(node))
        membership_found(&node->membership, now_ms, random_id());
    join_tick(node, now_ms);
    links_advance(node);
}

void node_engine_replaced(struct node *node)
{
    links_forget(node);
    node->membership.self.engine = node->self.engine;
    if (node->started)
        membership_engine_replaced(&node->membership, clock_now_ms(), node->self.engine);
}

void node_hear(struct node *node, const struct ring_event *event)
{
    replica_hear(node, event);
    figures_hear(node, event);
    if (event->kind == RING_EVENT_VIEW)
        tunnel_tick(node, clock_now_ms());
}

/* Deadlines that are counted in `elapsed_ms` do not run while this process is itself held up. */
static void housekeep(struct node *node, uint64_t now_ms)
{
    uint64_t elapsed_ms = MIN(now_ms - node->ticked_ms, 3 * node->config.heartbeat_ms / 2);
    node->ticked_ms = now_ms;
    advertise_tick(node);
    control_tick(node, now_ms);
    peers_tick(node, now_ms);
    join_tick(node, now_ms);
    trial_tick(node, now_ms);
    engine_tick(node, elapsed_ms);
    links_tick(node, elapsed_ms);
    memory_tick(node, elapsed_ms);
    local_tick(node, elapsed_ms);
    feed_drain(node);
    replica_tick(node);
    tunnel_tick(node, now_ms);
}

static int on_timer(sd_event_source *source, uint64_t due_us, void *context)
{
    (void)source;
    (void)due_us;
    struct node *node = context;
    uint64_t now_ms = clock_now_ms();
    if (node->started)
        membership_tick(&node->membership, now_ms);
    /* A little early rather than in a wake-up of its own. */
    if (now_ms - node->ticked_ms >= node->config.heartbeat_ms / 2)
        housekeep(node, now_ms);
    return 0;
}

static void announce_status(struct node *node)
{
    struct error sentence;
    status_sentence(node, &sentence);
    if (strcmp(sentence.text, node->announced.text) == 0)
        return;
    node->announced = sentence;
    sd_notifyf(0, "STATUS=%s is %s", node->self.name, sentence.text);
    if (node_phase(node) == PHASE_STALLED)
        log_sparingly(LOG_WARNING, "%s is %s", node->self.name, sentence.text);
}

static void after_event(struct node *node)
{
    node->membership.wall_clock = time(NULL);
    if (!node->exiting)
        departure_advance(node);
    local_retry_deferred(node);
    announce_status(node);
    uint64_t due_ms = node->ticked_ms + node->config.heartbeat_ms;
    uint64_t membership_ms = node->started ? membership_deadline_ms(&node->membership) : UINT64_MAX;
    sd_event_source_set_time(node->timer, MIN(due_ms, membership_ms) * 1000);
}

static void apply_live_settings(struct node *node)
{
    log_set_level(config_log_priority(&node->config));
    node->memory.board->encrypt = node->config.encrypt_links;
    node->memory.board->spin_us = node->config.spin_us;
}

static void reload(struct node *node)
{
    struct config *fresh = must(malloc(sizeof *fresh));
    struct error error;
    if (config_load(fresh, &node->flags, &error) != 0) {
        log_say(LOG_ERR, "keeping the old settings: %s", error.text);
    } else {
        config_reload(&node->config, fresh, error.text, sizeof error.text);
        apply_live_settings(node);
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
    if (signal->ssi_signo == SIGHUP)
        reload(context);
    else
        departure_begin(context, WISH_STOP);
    return 0;
}

void node_catch_signals(struct node *node)
{
    static const int caught[] = { SIGTERM, SIGINT, SIGHUP };
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, caught[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        sd_event_source *source = NULL;
        sd_event_add_signal(node->loop, &source, caught[i], on_signal, node);
        sd_event_source_set_priority(must(source), PRIORITY_TIMERS);
        sd_event_source_set_floating(source, true);
        sd_event_source_unref(source);
    }
}

static void serve(struct node *node)
{
    apply_live_settings(node);
    sd_event_add_time(node->loop, &node->timer, CLOCK_MONOTONIC, 0, 1, on_timer, node);
    sd_event_source_set_priority(must(node->timer), PRIORITY_TIMERS);
    sd_event_source_set_enabled(node->timer, SD_EVENT_ON);
    sd_event_set_watchdog(node->loop, true);
    sd_notify(0, "READY=1");
    for (after_event(node); !node->exiting; after_event(node)) {
        int result = sd_event_run(node->loop, UINT64_MAX);
        if (result < 0)
            node_fail(node, "the event loop failed: %s", strerror(-result));
    }
}

static void close_parts(struct node *node)
{
    engine_close(node);
    /* Clients can still read their outcomes, and what was delivered, after the socket has closed.
     */
    if (node->memory.board) {
        struct memory *books = memory_lock(node);
        ledger_freeze(books);
        handover_sweep(books);
        memory_unlock(node);
    }
    local_close(node);
    tunnel_close(node);
    control_close(node);
    trial_close(node);
    feed_close(node);
    replica_close(node);
    membership_close(&node->membership);
    json_decref(node->changes);
    sd_event_source_unref(node->timer);
    sd_event_unref(node->loop);
    sodium_memzero(&node->key, sizeof node->key);
}

int node_run(struct node *node)
{
    TAILQ_INIT(&node->control.channels);
    TAILQ_INIT(&node->local.clients);
    node->changes = json_array();
    node->ticked_ms = clock_now_ms();
    sd_event_new(&node->loop);
    must(node->loop);
    replica_open(node);

    struct error error;
    if (startup_open(node, &error) == 0)
        serve(node);
    else
        node_fail(node, "%s", error.text);
    close_parts(node);
    return node->exit_status;
}
