/* The supervisor as the core's host. */
#include "daemon/supervisor/hosts.h"

#include "daemon/supervisor/changes.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

static void send_message(void *context, uint64_t id, const char *address,
                         const struct message *message)
{
    struct supervisor *supervisor = context;
    peers_send_membership(&supervisor->peers, id, address, message);
}

static void save(void *context, const struct saved_state *saved, uint64_t serial)
{
    struct supervisor *supervisor = context;
    /* Only a node that has been admitted has anything to save. */
    supervisor->identity.departed = supervisor->identity.joining = false;
    disk_save_state(&supervisor->disk, state_format(&supervisor->identity, saved), serial);
}

static struct holding freeze(void *context)
{
    struct supervisor *supervisor = context;
    struct holding holding = ledger_freeze(shared_memory_lock(&supervisor->shared));
    shared_memory_unlock(&supervisor->shared);
    return holding;
}

static bool reaches(void *context, const struct node_record *member)
{
    struct supervisor *supervisor = context;
    return port_check_passed(&supervisor->port_checks, member) &&
           peer_paths_passed(&supervisor->paths, member);
}

static void notice(void *context, enum notice notice, uint64_t peer, int detail)
{
    struct supervisor *supervisor = context;
    if (notice == NOTICE_REFUSED)
        join_refused(&supervisor->join, peer, (enum refusal)detail);
    else
        join_foreign(&supervisor->join, peer);
}

static int64_t date(void *context)
{
    (void)context;
    return time(NULL);
}

static void install(void *context, const struct handover *handover,
                    const struct link_name links[SIDE_COUNT])
{
    struct supervisor *supervisor = context;
    struct engine_shared *shared = supervisor->shared.engine.shared;
    handover_apply(shared_memory_lock(&supervisor->shared), handover);
    memcpy(shared->links, links, sizeof shared->links);
    shared->links_revision++;
    shared_memory_unlock(&supervisor->shared);
    shared_memory_wake_engine(&supervisor->shared);
}

static void installed(void *context, const struct handover *handover)
{
    struct supervisor *supervisor = context;
    if (handover->position >= 0)
        port_check_forget(&supervisor->port_checks);
    changes_note(supervisor->changes, handover);
    own_client_drain(&supervisor->own_client);
}

static void sweep(void *context)
{
    struct supervisor *supervisor = context;
    handover_sweep(shared_memory_lock(&supervisor->shared));
    shared_memory_unlock(&supervisor->shared);
}

static struct engine_signs signs(void *context)
{
    const struct supervisor *supervisor = context;
    return engine_signs(&supervisor->engine);
}

static void kill_engine(void *context, const char *reason)
{
    struct supervisor *supervisor = context;
    if (reason)
        log_say(LOG_WARNING, "replacing the engine: %s", reason);
    engine_kill(&supervisor->engine);
}

static uint64_t replace_engine(void *context)
{
    struct supervisor *supervisor = context;
    uint64_t id = random_id();
    struct error error;
    if (engine_start(&supervisor->engine, id, &error) == 0)
        return id;
    log_sparingly(LOG_WARNING, "%s", error.text);
    text_copy(supervisor->engine.epitaph, sizeof supervisor->engine.epitaph, error.text);
    return 0;
}

static bool is_held(void *context)
{
    struct supervisor *supervisor = context;
    return (!supervisor->restarting && local_is_held(&supervisor->local)) ||
           replica_holds_back(&supervisor->replica, supervisor->core.departure.wish == WISH_LEAVE);
}

static void drain(void *context)
{
    struct supervisor *supervisor = context;
    handover_drain(shared_memory_lock(&supervisor->shared));
    shared_memory_unlock(&supervisor->shared);
    shared_memory_wake_engine(&supervisor->shared);
}

static bool is_view_unsent(void *context)
{
    const struct supervisor *supervisor = context;
    return peers_await_view(&supervisor->peers);
}

void hosts_open_core(struct supervisor *supervisor, const struct node_record *self,
                     struct saved_state *saved)
{
    struct core_hosts hosts = {
        .membership = { supervisor, send_message, save, freeze, reaches, notice, date },
        .traffic = { supervisor, install, installed, sweep },
        .engine = { supervisor, signs, kill_engine, replace_engine },
        .links = link_setup_host(&supervisor->link_setup),
        .departure = { supervisor, is_held, drain, is_view_unsent },
    };
    struct membership_timing timing = { supervisor->config.heartbeat_ms,
                                        supervisor->config.failure_timeout_ms };
    core_init(&supervisor->core, &hosts, timing, self, *saved, clock_now_ms());
    *saved = (struct saved_state){ 0 };
}

static void on_engine_stuck(void *context)
{
    struct supervisor *supervisor = context;
    engine_watch_kill(&supervisor->core.engine, "it is stuck");
}

static void choose_network(void *context, struct mpi_network *network)
{
    *network = supervisor_network(context);
}

static void on_engine_report(void *context, const struct engine_report *report)
{
    struct supervisor *supervisor = context;
    if (report->type == REPORT_LINKED || report->type == REPORT_LINK_FAILED)
        link_setup_end(&supervisor->link_setup);
    core_hear_engine(&supervisor->core, clock_now_ms(), report);
    if (report->type != REPORT_READY)
        return;
    attachments_pass_all(&supervisor->attachments);
    join_tick(&supervisor->join, clock_now_ms());
}

static void on_engine_death(void *context, enum engine_death death)
{
    struct supervisor *supervisor = context;
    link_setup_end(&supervisor->link_setup);
    if (supervisor->core.engine.state != ENGINE_KILLED)
        log_say(LOG_WARNING, "replacing the engine: it died (%s)", supervisor->engine.epitaph);
    if (!core_engine_died(&supervisor->core, clock_now_ms(), death))
        supervisor_fail(
            supervisor,
            "the engine cannot start (%s). ringd needs an MPICH that can accept and connect, "
            "such as 5.0.2 with ch4:ofi, which scripts/install finds or builds; with one, see "
            "whether interface %s is up and the MPI ports are free",
            supervisor->engine.epitaph, supervisor->address.interface);
}

int hosts_open_engine(struct supervisor *supervisor, struct error *error)
{
    struct shared_memory_hooks hooks = { supervisor, on_engine_stuck };
    if (shared_memory_open(&supervisor->shared, supervisor->config.retain_mib,
                           supervisor->config.failure_timeout_ms, &hooks, error) != 0)
        return -1;
    attachments_open(&supervisor->attachments, supervisor->loop, &supervisor->shared);
    supervisor->engine = (struct engine_process){
        .loop = supervisor->loop,
        .watch = &supervisor->core.engine,
        .inheritance = supervisor->shared.engine,
        .hooks = { supervisor, choose_network, on_engine_report, on_engine_death },
    };
    return engine_start(&supervisor->engine, supervisor_self(supervisor)->engine, error);
}
