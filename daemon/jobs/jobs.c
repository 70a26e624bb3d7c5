/* This node's part in the ring's jobs. */
#include "daemon/jobs/jobs.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

enum {
    STARTS_MS = 10, /* of one step, so that a thousand coordinators do not hold up the ring */
};

static json_t *find(void *context, const char *key)
{
    const struct jobs *jobs = context;
    return replica_find_own(jobs->replica, key);
}

static bool is_saved(void *context, const char *key)
{
    const struct replica *replica = ((const struct jobs *)context)->replica;
    return replica_has_saved(
        replica, unsigned_at(operations_find_own(&replica->registry.table, key), "revision"));
}

static void tell(void *context, const char *site, enum warden_word word, const json_t *detail)
{
    const struct jobs *jobs = context;
    struct socket_watch *watch = sockets_find(&jobs->sockets, site);
    if (watch)
        agents_tell(watch, word, detail);
}

static bool coordinate(void *context, uint64_t job)
{
    struct jobs *jobs = context;
    if (clock_now_ms() >= jobs->starts_end_ms)
        return false;
    struct agent_setting setting = jobs->setting(jobs->context);
    agents_start_coordinator(&jobs->starter, &setting, job,
                             jobs->replica->membership->saved.view->protocol < REGISTRY_PROTOCOL);
    return true;
}

/* An agent is told everything again on a new connection. */
static void on_found(void *context, const char *name)
{
    struct jobs *jobs = context;
    if (record_job_of_site(name) != 0)
        warden_add_site(&jobs->warden, name);
}

static void on_lost(void *context, const char *name, bool abandoned)
{
    struct jobs *jobs = context;
    if (record_job_of_site(name) == 0) {
        tethers_note_death(&jobs->tethers, name);
        return;
    }
    warden_remove_site(&jobs->warden, name);
    struct agent_setting setting = jobs->setting(jobs->context);
    if (abandoned)
        agents_sweep(&jobs->starter, &jobs->sockets, &setting, name);
}

/* The step that follows every wake-up does the work. */
static int on_timer(sd_event_source *source, uint64_t now_us, void *context)
{
    (void)source;
    (void)now_us;
    (void)context;
    return 0;
}

void jobs_open(struct jobs *jobs, sd_event *loop, const struct offer *offer)
{
    jobs->warden.host = (struct warden_host){ jobs, find, is_saved, tell, coordinate };
    machine_open(&jobs->machine, offer);
    jobs->tethers = (struct tethers){ &jobs->sockets, .replica = jobs->replica };
    sd_event_add_time(loop, &jobs->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000, on_timer, NULL);
    sd_event_source_set_enabled(must(jobs->timer), SD_EVENT_ON);
    sockets_open(&jobs->sockets, loop, jobs->setting(jobs->context).socket,
                 &(struct sockets_hooks){ jobs, on_found, on_lost });
}

void jobs_close(struct jobs *jobs, bool for_good)
{
    if (for_good)
        agents_give_up(&jobs->sockets, "it has left the ring, or was evicted", true);
    warden_leave(&jobs->warden);
    sockets_close(&jobs->sockets, for_good);
    starter_tick(&jobs->starter, UINT64_MAX);
    tethers_close(&jobs->tethers);
    warden_clear(&jobs->warden);
    jobs->timer = sd_event_source_disable_unref(jobs->timer);
}

int jobs_reach(void *context, const char *site, bool create, struct error *error)
{
    struct jobs *jobs = context;
    struct agent_setting setting = jobs->setting(jobs->context);
    return agents_reach(&jobs->starter, &jobs->sockets, &setting, site, create, error);
}

void jobs_note_change(struct jobs *jobs, const char *key)
{
    if (!key)
        jobs->view = 0;
    else if (record_job_of_key(key) != 0)
        warden_note_job(&jobs->warden, record_job_of_key(key));
}

static bool is_current(const struct jobs *jobs)
{
    return membership_quorate(jobs->replica->membership) &&
           registry_is_current(&jobs->replica->registry);
}

/* Searching the text spares the parsing of thousands of jobs that have ended. */
static void note_running_jobs(struct jobs *jobs)
{
    const char *key;
    json_t *entry;
    json_object_foreach (jobs->replica->registry.table.entries[KIND_HISTORY], key, entry) {
        if (record_job_of_key(key) != 0 && strstr(text_at(entry, "value"), "\"running\""))
            warden_note_job(&jobs->warden, record_job_of_key(key));
    }
}

void jobs_step(struct jobs *jobs)
{
    const struct membership *membership = jobs->replica->membership;
    const struct view *view = membership->saved.view;
    if (!is_current(jobs)) {
        jobs->view = 0;
        sd_event_source_set_time(jobs->timer, UINT64_MAX);
        return;
    }
    if (jobs->view != view->number) {
        jobs->view = view->number;
        note_running_jobs(jobs);
        warden_note_view(&jobs->warden);
    }
    uint64_t now_ms = clock_now_ms();
    machine_step(&jobs->machine, jobs->replica, now_ms);
    if (now_ms >= jobs->warden.due_ms) {
        int ranks[MEMBERS_MAX];
        for (unsigned i = 0; i < view->member_count; i++)
            ranks[i] = view->nodes[i].rank;
        jobs->starts_end_ms = now_ms + STARTS_MS;
        warden_step(&jobs->warden, now_ms,
                    &(struct warden_ring){ membership->self.rank, view->member_count, ranks });
    }
    uint64_t due_ms = jobs->warden.due_ms;
    sd_event_source_set_time(jobs->timer, due_ms == UINT64_MAX ? UINT64_MAX : due_ms * 1000);
}

void jobs_tick(struct jobs *jobs, uint64_t now_ms)
{
    starter_tick(&jobs->starter, now_ms);
    sockets_tick(&jobs->sockets);
    if (is_current(jobs))
        tethers_step(&jobs->tethers, now_ms);
}
