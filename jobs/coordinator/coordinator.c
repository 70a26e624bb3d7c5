/* A job's coordinator: the only file that knows all its parts, which it joins by their hooks. */
#include "jobs/coordinator/coordinator.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "jobs/coordinator/elastic.h"
#include "jobs/coordinator/pmi.h"
#include "jobs/coordinator/recorder.h"
#include "jobs/coordinator/spawn.h"
#include "jobs/coordinator/tunnels.h"
#include "jobs/protocol/jobs.h"
#include "jobs/protocol/subscription.h"
#include "lib/base/clock.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

struct coordinator {
    struct coordinator_hooks hooks;
    const struct job_spec *spec;
    struct life life;
    sd_event_source *timer; /* wakes the loop for the life's next tick */
    struct subscription orders;
    struct tunnels tunnels;
    struct recorder recorder;
    struct names names;
    struct pmi pmi;
    struct spawns spawns;
    struct elastic *elastic; /* NULL unless it is an MPI job */
};

static int reach_sites(struct coordinator *self, const struct job_program *programs, size_t count,
                       const struct job_site **sites, struct error *error)
{
    for (const struct job_program *program = programs; program < programs + count; program++) {
        for (size_t i = 0; i < program->placement->count; i++) {
            *sites = tunnels_reach(&self->tunnels, program->placement->nodes[i], error);
            if (*sites++ == NULL)
                return -1;
        }
    }
    return 0;
}

static void start_processes(struct coordinator *self, const struct job_world *world,
                            const struct job_program *programs, size_t count)
{
    const struct job_process *process = world->processes;
    for (unsigned program = 0; program < count; program++) {
        for (size_t i = 0; i < programs[program].placement->count; i++, process++) {
            struct bytes fields = { 0 };
            job_spec_describe(self->spec, self->life.number, process, programs[program].fields,
                              &fields);
            if (self->spec->kind == JOB_RUN)
                pmi_add_process(&self->pmi, process, program, &fields);
            tunnels_start(&self->tunnels, process, &fields);
        }
    }
}

static const struct job_world *launch_programs(void *context, const struct job_program *programs,
                                               size_t count, struct error *error)
{
    struct coordinator *self = context;
    if (self->life.stopping) {
        error_set(error, "the job is ending");
        return NULL;
    }
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += programs[i].placement->count;
    const struct job_site **sites = must(calloc(size + 1, sizeof(const struct job_site *)));
    const struct job_world *world = NULL;
    if (reach_sites(self, programs, count, sites, error) == 0 &&
        recorder_add_world(&self->recorder, sites, size, error) == 0) {
        world = life_add_world(&self->life, sites, size);
        start_processes(self, world, programs, count);
    }
    free(sites);
    return world;
}

static const struct job_world *launch_command(void *context, const struct placement *placement,
                                              const struct bytes *fields, struct error *error)
{
    struct coordinator *self = context;
    struct bytes all = { 0 };
    for (char **arg = self->spec->argv; *arg != NULL; arg++)
        fields_add(&all, "arg=%s", *arg);
    if (fields != NULL)
        bytes_append(&all, fields->data, fields->size);
    const struct job_world *world =
        launch_programs(self, &(struct job_program){ placement, &all }, 1, error);
    bytes_clear(&all);
    return world;
}

static void say(void *context, const char *words)
{
    struct coordinator *self = context;
    self->hooks.say(self->hooks.context, words);
}

static void stop_site(void *context, const struct job_site *site, int signal)
{
    struct coordinator *self = context;
    tunnels_stop(&self->tunnels, site, signal);
}

static void hang_up(void *context, const struct job_site *site)
{
    struct coordinator *self = context;
    tunnels_hang_up(&self->tunnels, site);
}

static void kill_process(void *context, const struct job_process *process)
{
    struct coordinator *self = context;
    tunnels_send(&self->tunnels, process, AGENT_KILL, NULL, 0);
}

static void answer_spawn(void *context, const struct job_process *process, bool succeeded)
{
    struct coordinator *self = context;
    pmi_answer_spawn(&self->pmi, process, succeeded);
}

static void ended(void *context, const struct job_process *process, const char *failure)
{
    struct coordinator *self = context;
    self->hooks.ended(self->hooks.context, process);
    pmi_process_ended(&self->pmi, process);
    spawns_forget(&self->spawns, process);
    if (self->elastic != NULL)
        elastic_process_ended(self->elastic, process, failure);
}

static void drop_output(void *context)
{
    struct coordinator *self = context;
    self->hooks.drop_output(self->hooks.context);
}

static void take_frame(void *context, const struct job_process *process, const struct frame *frame)
{
    struct coordinator *self = context;
    const struct coordinator_hooks *hooks = &self->hooks;
    if (frame->type == AGENT_STDOUT)
        hooks->output(hooks->context, process, STDOUT_FILENO, &frame->payload);
    else if (frame->type == AGENT_STDERR)
        hooks->output(hooks->context, process, STDERR_FILENO, &frame->payload);
    else if (frame->type == AGENT_TAKEN)
        hooks->input_taken(hooks->context, process, fields_number(&frame->payload, "bytes"));
    else if (frame->type == AGENT_PMI)
        pmi_receive(&self->pmi, process, &frame->payload);
    else if (frame->type == AGENT_CONTENT || frame->type == AGENT_UNREADABLE)
        spawns_resume(&self->spawns, process, frame);
}

static void send_pmi(void *context, const struct job_process *process, const char *line,
                     size_t size)
{
    struct coordinator *self = context;
    tunnels_send(&self->tunnels, process, AGENT_PMI, line, size);
}

static void begin_spawn(void *context, const struct job_process *process, const char *request,
                        size_t size)
{
    struct coordinator *self = context;
    spawns_begin(&self->spawns, process, request, size);
}

static void read_file(void *context, const struct job_process *process, const char *path)
{
    struct coordinator *self = context;
    struct bytes fields = { 0 };
    fields_add(&fields, "path=%s", path);
    tunnels_send(&self->tunnels, process, AGENT_READ, fields.data, fields.size);
    bytes_clear(&fields);
}

static void put_value(void *context, const struct job_world *world, const char *key,
                      const char *value)
{
    struct coordinator *self = context;
    pmi_put(&self->pmi, world, key, value);
}

static void record_members(void *context, const struct roster *roster)
{
    struct coordinator *self = context;
    recorder_set_members(&self->recorder, roster);
}

static void take_order(struct coordinator *self, const struct ring_event *message)
{
    json_t *order = json_loadb(message->data, message->size, 0, NULL);
    json_int_t number;
    const char *op, *reason = "killed";
    if (json_unpack(order, "{sI ss s?s}", "job", &number, "op", &op, "reason", &reason) == 0 &&
        (uint64_t)number == self->life.number) {
        if (strcmp(op, JOBS_ORDER_KILL) == 0)
            life_kill(&self->life, SIGTERM, reason);
        else if (self->elastic != NULL)
            elastic_take_order(self->elastic, op, order);
    }
    json_decref(order);
}

static void on_ring_event(void *context, const struct ring_event *event)
{
    struct coordinator *self = context;
    if (event->kind == RING_EVENT_GAP)
        life_abort(&self->life, JOBS_STATUS_FAILED, "this node was out of the ring");
    else if (event->kind != RING_EVENT_VIEW)
        take_order(self, event);
    else if (self->elastic != NULL)
        elastic_take_view(self->elastic);
}

static void on_daemon_gone(void *context, int code)
{
    struct coordinator *self = context;
    life_abort(&self->life, JOBS_STATUS_FAILED, "lost the daemon on this node: %s",
               ring_strerror(code));
}

/* The step that follows every wake-up does the work. */
static int on_tick_due(sd_event_source *timer, uint64_t now_us, void *context)
{
    (void)timer;
    (void)now_us;
    (void)context;
    return 0;
}

static void join_parts(struct coordinator *self, struct ring_client *client, uint64_t number)
{
    life_init(&self->life, self->spec->kind, number, AGENT_GRACE_MS,
              &(struct life_host){ self, say, stop_site, hang_up, kill_process, answer_spawn, ended,
                                   drop_output });
    names_init(&self->names, client, number);
    self->pmi = (struct pmi){ { self, send_pmi, begin_spawn }, &self->life, .names = &self->names };
    self->spawns = (struct spawns){ { self, read_file, launch_programs, put_value },
                                    &self->life,
                                    .client = client };
}

static int prepare(struct coordinator *self, sd_event *loop, struct ring_client *client,
                   const struct ring_members *members, struct error *error)
{
    static const struct subscription_events events = { on_ring_event, on_daemon_gone };
    self->tunnels = (struct tunnels){ { self, take_frame }, &self->life, client, .loop = loop };
    if (tunnels_prepare(&self->tunnels, self->spec, error) < 0)
        return -1;
    int result =
        sd_event_add_time(loop, &self->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_tick_due, NULL);
    if (result < 0)
        return error_set(error, "cannot start a job: %s", strerror(-result));
    uint64_t number;
    if (subscription_open(&self->orders, loop, ring_socket_path(client), JOBS_CHANNEL, &events,
                          self) < 0 ||
        ring_registry_count(client, "jobs", &number) < 0)
        return error_set(error, "cannot start a job: %s", ring_error_text());
    join_parts(self, client, number);
    if (self->spec->kind == JOB_RUN)
        self->elastic =
            elastic_create(loop, client, &self->life, self->spec->follow_ring ? members : NULL,
                           &(struct elastic_hooks){ self, launch_command, record_members });
    return recorder_open(&self->recorder, client, number, self->spec, members, error);
}

static void destroy(struct coordinator *self)
{
    elastic_destroy(self->elastic);
    spawns_clear(&self->spawns);
    pmi_clear(&self->pmi);
    names_clear(&self->names);
    recorder_close(&self->recorder);
    tunnels_clear(&self->tunnels);
    subscription_close(&self->orders);
    sd_event_source_disable_unref(self->timer);
    life_clear(&self->life);
    free(self);
}

struct coordinator *coordinator_create(sd_event *loop, struct ring_client *client,
                                       const struct ring_members *members,
                                       const struct job_spec *spec,
                                       const struct coordinator_hooks *hooks, struct error *error)
{
    struct coordinator *coordinator = must(malloc(sizeof *coordinator));
    *coordinator = (struct coordinator){ .hooks = *hooks, .spec = spec };
    if (prepare(coordinator, loop, client, members, error) == 0)
        return coordinator;
    destroy(coordinator);
    return NULL;
}

struct life *coordinator_life(struct coordinator *coordinator)
{
    return &coordinator->life;
}

const struct job_world *coordinator_launch(struct coordinator *coordinator,
                                           const struct placement *placement,
                                           const struct bytes *fields, struct error *error)
{
    return launch_command(coordinator, placement, fields, error);
}

void coordinator_send_input(struct coordinator *coordinator, const struct job_process *process,
                            const void *data, size_t size)
{
    tunnels_send(&coordinator->tunnels, process, AGENT_INPUT, data, size);
}

bool coordinator_is_busy(const struct coordinator *coordinator, const struct job_process *process)
{
    return tunnels_is_busy(&coordinator->tunnels, process->site);
}

void coordinator_step(struct coordinator *coordinator)
{
    const struct coordinator_hooks *hooks = &coordinator->hooks;
    uint64_t due_ms =
        life_tick(&coordinator->life, clock_now_ms(), hooks->has_room(hooks->context));
    tunnels_flush(&coordinator->tunnels);
    tunnels_pause(&coordinator->tunnels, !hooks->has_room(hooks->context));
    if (due_ms != UINT64_MAX)
        sd_event_source_set_time(coordinator->timer, due_ms * 1000);
    sd_event_source_set_enabled(coordinator->timer,
                                due_ms != UINT64_MAX ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

int coordinator_finish(struct coordinator *coordinator)
{
    const struct life *life = &coordinator->life;
    int status = life->status;
    if (names_withdraw_all(&coordinator->names) == 0)
        recorder_end(&coordinator->recorder, life->outcome, status, life->reason.text);
    destroy(coordinator);
    return status;
}
