/* A job's coordinator: the only file that knows all its parts, which it joins by their hooks. */
#include "jobs/coordinator/coordinator.h"

#include "jobs/coordinator/names.h"
#include "jobs/coordinator/pmi.h"
#include "jobs/coordinator/restart.h"
#include "jobs/coordinator/spawn.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    /* Without a site of its own, before it makes way for a coordinator that has one. */
    HOMELESS_MS = 2000,
    /* Before it believes that a job whose ringctl has vanished was still running then. The agents,
     * which know, obey that order at once. */
    VANISHED_MS = 3000,
};

struct coordinator {
    struct life life;
    struct recorder recorder;
    struct tunnels tunnels;
    struct worlds worlds;
    struct posts posts;
    struct pmi pmi;
    struct spawns spawns;
    struct elastic elastic;
    struct custody custody;
    struct restart restart;

    const struct job_site *speaker; /* whose frame is being heard, or NULL */
    json_t *order;                  /* the registry's, until it is obeyed */
    uint64_t order_ms;
    uint64_t homeless_ms;
    bool superseded;
};

/* In the log of the site that it is about, words keep their place among the output. */
static void say(void *context, const char *words)
{
    struct coordinator *self = context;
    if (self->speaker != NULL && !self->speaker->stopping)
        tunnels_send(&self->tunnels, self->speaker,
                     FRAME(AGENT_NOTE, .payload = frames_text(words)));
    else
        recorder_add_note(&self->recorder, words);
}

static void stop_site(void *context, const struct job_site *site)
{
    struct coordinator *self = context;
    tunnels_stop(&self->tunnels, site);
}

static void kill_process(void *context, const struct job_process *process)
{
    struct coordinator *self = context;
    tunnels_send(&self->tunnels, process->site, FRAME(AGENT_KILL, process->number));
}

static void ended(void *context, const struct job_process *process, const char *failure)
{
    struct coordinator *self = context;
    spawns_forget(&self->spawns, process, NULL);
    elastic_process_ended(&self->elastic, process, failure);
}

static void crashed(void *context, const char *cause)
{
    struct coordinator *self = context;
    restart_note_crash(&self->restart, cause);
}

static void begin_spawn(void *context, const struct job_process *process, const struct frame *frame)
{
    struct coordinator *self = context;
    spawns_begin(&self->spawns, process, frame);
}

static void describe_process(void *context, const struct job_process *process, struct bytes *fields)
{
    const struct coordinator *self = context;
    pmi_describe(&self->pmi, process, fields);
}

static void before_loss(void *context)
{
    struct coordinator *self = context;
    elastic_look(&self->elastic);
}

static void hear_ending(struct life *life, const struct job_process *process,
                        const struct bytes *fields)
{
    int status = (int)fields_number(fields, "status");
    const char *error = fields_get(fields, "error"), *limit = fields_get(fields, "limit");
    if (error != NULL)
        life_process_never_started(life, process, status, error);
    else if (limit != NULL && strcmp(limit, order_limit_name(LIMIT_MEMORY)) == 0)
        life_process_outgrew(life, process, fields_number(fields, "amount"));
    else if (limit != NULL && strcmp(limit, order_limit_name(LIMIT_GRACE)) == 0)
        life_process_stranded(life, process);
    else
        life_process_exited(life, process, status, (int)fields_number(fields, "signal"));
}

static void hear_of_process(struct coordinator *self, const struct job_site *site,
                            const struct frame *frame)
{
    struct life *life = &self->life;
    const struct job_process *process = table_at(&life->shape.processes, frame->process);
    if (process == NULL || process->site != site || process->state == PROCESS_ENDED)
        return;
    const struct bytes *fields = &frame->payload;
    /* Whether a newcomer has been admitted decides what its failure means. */
    if (process->world->expendable && frame->type != AGENT_MEMO && frame->type != AGENT_STARTED)
        elastic_look(&self->elastic);

    if (frame->type == AGENT_STARTED)
        life_process_started(life, process);
    else if (frame->type == AGENT_OVERTIME)
        life_process_overtime(life, process, frame->number);
    else if (frame->type == AGENT_ENDED)
        hear_ending(life, process, fields);
    else if (frame->type == AGENT_MEMO)
        pmi_recall(&self->pmi, process, fields);
    else if (frame->type == AGENT_REQUEST || frame->type == AGENT_REQUEST_AGAIN)
        pmi_serve(&self->pmi, process, frame);
    else if (frame->type == AGENT_CONTENT || frame->type == AGENT_UNREADABLE)
        spawns_resume(&self->spawns, process, frame);
}

void coordinator_hear(struct coordinator *self, const struct job_site *site,
                      const struct frame *frame)
{
    /* The same term is this coordinator's own, on a tunnel that replaces this one. */
    self->superseded |= frame->type == AGENT_SUPERSEDED && frame->number > self->recorder.term;
    if (site->closed || self->superseded)
        return;
    self->speaker = site;
    if (!custody_hear(&self->custody, site, frame) && !tunnels_hear(&self->tunnels, site, frame))
        hear_of_process(self, site, frame);
    if (frame->type == AGENT_REPORTED)
        worlds_catch_up(&self->worlds, site);
    self->speaker = NULL;
}

void coordinator_lose(struct coordinator *self, const struct job_site *site)
{
    tunnels_lose(&self->tunnels, site);
    spawns_forget(&self->spawns, NULL, site);
}

static uint64_t follow_orders(struct coordinator *self, uint64_t now_ms)
{
    struct recorder *recorder = &self->recorder;
    if (recorder_follow(recorder)) {
        struct record_source source = record_source_of(recorder->job, recorder->entries);
        json_t *order = record_order(&source, recorder->record);
        if (!json_equal(order, self->order))
            self->order_ms = now_ms + (order_outcome(order) == OUTCOME_LOST ? VANISHED_MS : 0);
        json_decref(self->order);
        self->order = order;
    }
    if (self->order == NULL || self->order_ms == UINT64_MAX)
        return UINT64_MAX;
    if (now_ms >= self->order_ms) {
        life_obey(&self->life, self->order);
        self->order_ms = UINT64_MAX;
    }
    return self->order_ms;
}

/* A job's own node can serve it while cut off, and has its copies. Returns when that is due. */
static uint64_t make_way(struct coordinator *self, uint64_t now_ms)
{
    bool at_home = self->life.stopping, reached = false;
    for (size_t i = 0; i < self->life.shape.sites.count; i++) {
        const struct job_site *site = self->life.shape.sites.items[i];
        at_home |= !site->closed && site->rank == self->tunnels.host->rank;
        reached |= !site->closed && site->reach == SITE_REACHED;
    }
    if (at_home || !reached)
        self->homeless_ms = UINT64_MAX;
    else
        self->homeless_ms = MIN(self->homeless_ms, now_ms + HOMELESS_MS);
    if (now_ms >= self->homeless_ms && recorder_write(&self->recorder, &self->life, 0))
        self->superseded = true;
    return self->recorder.resigned ? UINT64_MAX : self->homeless_ms;
}

/* A job of one site can end in only one way, so its reader need not wait for the ring to know. */
static void finish(struct coordinator *self)
{
    const struct job_site *first = self->life.shape.sites.items[0];
    names_withdraw_all(&self->recorder);
    elastic_finish(&self->elastic);
    if (recorder_end(&self->recorder, &self->life) || self->life.shape.sites.count > 1 ||
        !first->clean)
        return;
    struct bytes verdict = frames_from_json(self->recorder.record);
    tunnels_send(&self->tunnels, first, FRAME(AGENT_VERDICT, .payload = verdict));
    bytes_clear(&verdict);
}

uint64_t coordinator_step(struct coordinator *self, uint64_t now_ms)
{
    if (self->superseded)
        return 0;
    uint64_t due[] = { follow_orders(self, now_ms), 0, 0, 0, 0, 0, 0 };
    due[1] = elastic_step(&self->elastic, now_ms);
    due[2] = tunnels_step(&self->tunnels, now_ms);
    posts_step(&self->posts);
    due[3] = life_tick(&self->life, now_ms, self->tunnels.quorate && !self->recorder.resigned);
    if (life_is_over(&self->life)) {
        finish(self);
        return 0;
    }
    if (self->pmi.deferred && life_is_whole(&self->life)) {
        self->pmi.deferred = false;
        tunnels_ask_again(&self->tunnels);
    }
    spawns_conclude(&self->spawns);
    due[4] = restart_step(&self->restart, now_ms);
    due[5] = recorder_step(&self->recorder, &self->life, now_ms);
    due[6] = make_way(self, now_ms);
    if (self->superseded || (self->recorder.resigned && !tunnels_any_open(&self->tunnels)))
        return 0;
    /* Any other request has closed the question that wakes this one. */
    if (recorder_follow(&self->recorder)) {
        self->recorder.unread = true;
        return now_ms;
    }
    uint64_t first_ms = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(due); i++)
        first_ms = MIN(first_ms, due[i]);
    return first_ms;
}

bool coordinator_has_resigned(const struct coordinator *self)
{
    return self->recorder.resigned;
}

struct coordinator *coordinator_create(struct ring_client *client, uint64_t job,
                                       const struct coordinator_host *host)
{
    struct coordinator *self = must(calloc(1, sizeof *self));
    const struct life_host life_host = { self, say, stop_site, kill_process, ended, crashed };
    struct life *life = &self->life;
    struct recorder *recorder = &self->recorder;
    /* A world that the last coordinator added may not be on disk yet, and this one may start it. */
    if (!recorder_open(recorder, client, job, host->node, host->pid) ||
        !plan_restore(life, recorder->record, &life_host) ||
        (life->shape.worlds.count > 1 && !recorder_write(recorder, life, RING_REGISTRY_SAVED))) {
        coordinator_destroy(self);
        return NULL;
    }
    self->homeless_ms = UINT64_MAX;
    self->tunnels = (struct tunnels){ host, life, recorder, before_loss, .context = self };
    self->worlds = (struct worlds){ life,
                                    recorder,
                                    &self->tunnels,
                                    describe_process,
                                    self,
                                    .recorded = life->shape.worlds.count,
                                    .held = life->attempt > 1 };
    self->posts = (struct posts){ .tunnels = &self->tunnels };
    self->pmi = (struct pmi){ &self->worlds, begin_spawn, self, .posts = &self->posts };
    self->spawns = (struct spawns){ .worlds = &self->worlds };
    self->elastic = (struct elastic){ .worlds = &self->worlds, .roster.job = job };
    self->custody = (struct custody){ .tunnels = &self->tunnels };
    self->restart = (struct restart){ &self->worlds, &self->custody, .elastic = &self->elastic };
    return self;
}

void coordinator_destroy(struct coordinator *self)
{
    custody_clear(&self->custody);
    elastic_clear(&self->elastic);
    spawns_clear(&self->spawns);
    pmi_clear(&self->pmi);
    posts_clear(&self->posts);
    tunnels_clear(&self->tunnels);
    recorder_close(&self->recorder);
    life_clear(&self->life);
    json_decref(self->order);
    free(self);
}
