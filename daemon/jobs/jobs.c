/* This node's part in the ring's jobs. */
#include "daemon/jobs/jobs.h"

#include "daemon/jobs/rights.h"
#include "jobs/core/queue.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/date.h"

enum {
    STARTS_MS = 10, /* of one step, so that a thousand coordinators do not hold up the ring */
};

static struct agents agents_of(struct jobs *jobs, struct account_name account)
{
    return (struct agents){ &jobs->starters, &jobs->sockets, jobs->setting(jobs->context),
                            account };
}

static struct account_name owner_of(const struct jobs *jobs, uint64_t job)
{
    return jobs->starters.by_account ? rights_owner(jobs->replica, job)
                                     : (struct account_name){ "" };
}

static json_t *find(void *context, const char *key)
{
    const struct jobs *jobs = context;
    return replica_find_own(jobs->replica, key);
}

static uint64_t revision_of(void *context, const char *key)
{
    const struct jobs *jobs = context;
    return unsigned_at(operations_find_own(&jobs->replica->registry.table, key), "revision");
}

static bool is_saved(void *context, uint64_t revision)
{
    const struct jobs *jobs = context;
    return replica_has_saved(jobs->replica, revision);
}

static void put(void *context, const char *key, const json_t *value, enum record_keeping keeping,
                const char *guard)
{
    const struct jobs *jobs = context;
    char *text = must(json_dumps(value, JSON_COMPACT));
    replica_post_own(jobs->replica,
                     json_pack("{ss ss so sb sb sb sb ss*}", "op", "put", "key", key, "value",
                               json_string_nocheck(text), REGISTRY_FLAG_HISTORY,
                               keeping != KEEPING_OWNED, REGISTRY_FLAG_PINNED,
                               keeping == KEEPING_NOTE || keeping == KEEPING_PINNED, "saved",
                               keeping >= KEEPING_PINNED, "clears", keeping == KEEPING_LAST,
                               "guard", guard));
    free(text);
}

static void remove_key(void *context, const char *key)
{
    const struct jobs *jobs = context;
    replica_post_own(jobs->replica, json_pack("{ss ss}", "op", "delete", "key", key));
}

static json_t *date_now(void *context)
{
    (void)context;
    return date_to_json(time(NULL));
}

/* Searching the text spares the parsing of thousands of jobs that have ended. */
static void note_open_jobs(void *context)
{
    struct jobs *jobs = context;
    const char *key;
    json_t *entry;
    json_object_clear(jobs->depositors);
    json_object_foreach (jobs->replica->registry.table.entries[KIND_HISTORY], key, entry) {
        const char *text = text_at(entry, "value");
        if (record_job_of_key(key) == 0 ||
            !(strstr(text, "\"running\"") || strstr(text, "\"queued\"")))
            continue;
        jobs_note_change(jobs, key);
        if (strstr(text, "\"deposits\""))
            json_object_set_new(jobs->depositors, owner_of(jobs, record_job_of_key(key)).text,
                                json_integer((json_int_t)record_job_of_key(key)));
    }
}

static void tell(void *context, const char *site, enum warden_word word, const json_t *detail)
{
    const struct jobs *jobs = context;
    struct socket_watch *watch = sockets_find(&jobs->sockets, site);
    if (watch)
        agents_tell(watch, word, detail);
}

/* The job of an account that is gone can have no coordinator, and must still be killed. */
static bool end_if_ordered(struct jobs *jobs, uint64_t job)
{
    struct record_key key = record_key(job, "", "");
    json_t *record = find(jobs, key.text);
    json_t *order = record_order(&(struct record_source){ job, find, jobs }, record);
    bool ends = order != NULL && record_is_running(record);
    if (ends) {
        size_t i;
        json_t *site;
        json_array_foreach (record_sites(record), i, site)
            json_object_set_new(site, "closed", json_true());
        record_end(record, order, date_now(jobs));
        put(jobs, key.text, record, KEEPING_LAST, NULL);
    }
    json_decref(order);
    json_decref(record);
    return ends;
}

static bool coordinate(void *context, uint64_t job)
{
    struct jobs *jobs = context;
    if (clock_now_ms() >= jobs->starts_end_ms)
        return false;
    const struct agents agents = agents_of(jobs, owner_of(jobs, job));
    if (json_object_get(jobs->starters.refused, agents.account.text) && end_if_ordered(jobs, job))
        return true;
    agents_start_coordinator(&agents, job,
                             jobs->replica->membership->saved.view->protocol < REGISTRY_PROTOCOL);
    return true;
}

static bool start(void *context, const json_t *grant)
{
    struct jobs *jobs = context;
    if (clock_now_ms() >= jobs->starts_end_ms)
        return false;
    const struct agents agents =
        agents_of(jobs, owner_of(jobs, record_job_of_site(text_at(grant, "id"))));
    agents_start_granted(&agents, grant);
    return true;
}

static void on_heard(void *context, const char *name, const struct frame *frame)
{
    struct jobs *jobs = context;
    json_t *report = frame->type == AGENT_REPORT ? frames_to_json(frame) : NULL;
    if (json_is_object(report) && record_job_of_site(name) != 0)
        warden_hear(&jobs->warden, name, report);
    json_decref(report);
    if (frame->type == AGENT_ABSENT && record_job_of_site(name) != 0)
        sockets_remove(&jobs->sockets, name);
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
    if (!abandoned)
        return;
    const struct agents agents = agents_of(jobs, sockets_owner(&jobs->sockets, name));
    agents_sweep(&agents, name);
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
    jobs->warden.host =
        (struct warden_host){ jobs, find, revision_of, is_saved, tell, coordinate, start, put };
    jobs->dealer.host =
        (struct dealer_host){ jobs, find, put, remove_key, note_open_jobs, date_now };
    machine_open(&jobs->machine, offer, jobs->starters.by_account);
    jobs->depositors = must(json_object());
    jobs->starters.refused = must(json_object());
    jobs->tethers = (struct tethers){ &jobs->sockets, .replica = jobs->replica };
    sd_event_add_time(loop, &jobs->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000, on_timer, NULL);
    sd_event_source_set_enabled(must(jobs->timer), SD_EVENT_ON);
    sockets_open(&jobs->sockets, loop, jobs->setting(jobs->context).socket,
                 &(struct sockets_hooks){ jobs, on_found, on_heard, on_lost });
}

void jobs_close(struct jobs *jobs, bool for_good)
{
    if (for_good)
        agents_give_up(&jobs->sockets, "it has left the ring, or was evicted", true);
    warden_leave(&jobs->warden);
    sockets_close(&jobs->sockets, for_good);
    starters_tick(&jobs->starters, UINT64_MAX);
    json_decref(jobs->depositors);
    json_decref(jobs->starters.refused);
    jobs->depositors = jobs->starters.refused = NULL;
    tethers_close(&jobs->tethers);
    warden_clear(&jobs->warden);
    dealer_clear(&jobs->dealer);
    jobs->timer = sd_event_source_disable_unref(jobs->timer);
}

static bool is_current(const struct jobs *jobs)
{
    return membership_quorate(jobs->replica->membership) &&
           registry_is_current(&jobs->replica->registry);
}

int jobs_reach(void *context, const char *site, bool create, const struct account_name *account,
               struct error *error)
{
    struct jobs *jobs = context;
    const struct agents agents = agents_of(jobs, *account);
    if (record_site_is_granted(site) && sockets_find(&jobs->sockets, site) == NULL &&
        (!is_current(jobs) || warden_may_make(&jobs->warden, site)))
        return error_set(error, "%s has yet to start its part of the job", agents.setting.name);
    return agents_reach(&agents, site, create, error);
}

void jobs_note_change(struct jobs *jobs, const char *key)
{
    if (!key) {
        jobs->view = 0;
        return;
    }
    if (record_job_of_key(key) != 0)
        warden_note_job(&jobs->warden, record_job_of_key(key));
    if (strncmp(key, RECORD_MACHINES, strlen(RECORD_MACHINES)) == 0)
        jobs->machine.compared = false;
    dealer_note_change(&jobs->dealer, key);
}

static void restock(struct jobs *jobs, uint64_t since)
{
    const char *account;
    json_t *job;
    json_object_foreach (jobs->since != since ? jobs->depositors : NULL, account, job) {
        const struct agents agents =
            agents_of(jobs, owner_of(jobs, (uint64_t)json_integer_value(job)));
        agents_restock(&agents);
    }
    jobs->since = since;
}

static void step_cores(struct jobs *jobs, uint64_t now_ms)
{
    const struct view *view = jobs->replica->membership->saved.view;
    struct ring_member *nodes = must(calloc(view->count, sizeof *nodes));
    for (unsigned i = 0; i < view->count; i++)
        nodes[i] = (struct ring_member){ .rank = view->nodes[i].rank, .name = view->nodes[i].name };
    const struct warden_ring ring = { jobs->replica->membership->self.rank, view->member_count,
                                      view->count, nodes };
    jobs->starts_end_ms = now_ms + STARTS_MS;
    warden_step(&jobs->warden, now_ms, &ring);
    if (view->protocol >= QUEUE_PROTOCOL)
        dealer_step(&jobs->dealer, now_ms, &ring);
    else
        jobs->dealer.due_ms = UINT64_MAX;
    free(nodes);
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
        jobs->machine.compared = false;
        note_open_jobs(jobs);
        warden_note_view(&jobs->warden);
        dealer_note_view(&jobs->dealer);
        restock(jobs, view_find_rank(view, membership->self.rank)->since);
    }
    uint64_t now_ms = clock_now_ms();
    machine_step(&jobs->machine, jobs->replica, now_ms);
    if (now_ms >= MIN(jobs->warden.due_ms, jobs->dealer.due_ms))
        step_cores(jobs, now_ms);
    uint64_t due_ms = MIN(jobs->warden.due_ms, jobs->dealer.due_ms);
    sd_event_source_set_time(jobs->timer, due_ms == UINT64_MAX ? UINT64_MAX : due_ms * 1000);
}

void jobs_tick(struct jobs *jobs, uint64_t now_ms)
{
    starters_tick(&jobs->starters, now_ms);
    sockets_tick(&jobs->sockets);
    if (is_current(jobs))
        tethers_step(&jobs->tethers, now_ms);
}
