/* Starting a job. */
#include "ctl/job/launch.h"

#include <sys/resource.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/sites.h"
#include "ctl/job/supplying.h"
#include "jobs/core/plan.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

enum {
    PATIENCE_MS = 30000, /* with a ring that stalls just as the record is written */
};

int holder_open(struct holder *holder, struct ring_client *client, uint64_t job)
{
    snprintf(holder->token, sizeof holder->token, "%08" PRIx32 "%08" PRIx32, arc4random(),
             arc4random());
    struct record_key key = record_key(job, RECORD_GONE, holder->token);
    if (ring_request_fds(client, REQUEST(REQUEST_TETHER, .key = key.text), CTL_REQUEST_TIMEOUT_MS,
                         NULL, &holder->tether, 1) == 0)
        return 0;
    ctl_fail("cannot have a job in the foreground: %s", ring_error_text());
    return -1;
}

/* The site on a node, or the count if there is none. */
static size_t site_on(const struct launch *launch, const struct ring_member *node)
{
    size_t i = 0;
    while (i < launch->site_count && launch->sites[i].node != node)
        i++;
    return i;
}

static void complete_plan(const struct launch *launch, const struct ring_members *members,
                          const struct job_spec *spec, const struct placement *placement,
                          const json_t *labels)
{
    json_t *plan = record_plan(launch->record);
    struct life life;
    life_init(&life, spec->kind, 0, spec->limits, &(struct life_host){ 0 });
    for (const struct new_site *site = launch->sites; site < launch->sites + launch->site_count;
         site++)
        life_add_site(&life, site->id, site->node->rank, site->node->name);
    const struct job_site **sites = must(calloc(placement->count, sizeof(const struct job_site *)));
    for (size_t rank = 0; rank < placement->count; rank++)
        sites[rank] = life.shape.sites.items[site_on(launch, placement->nodes[rank])];
    const struct job_world *world = life_add_world(&life, sites, placement->count);
    free(sites);
    for (size_t rank = 0; rank < json_array_size(labels); rank++)
        life_label(&life, &world->processes[rank], json_string_value(json_array_get(labels, rank)));
    json_object_set_new(plan, "holder", json_string(launch->holder.token));
    plan_update(plan, &life);
    if (spec->programs != NULL)
        json_object_set(plan_world(plan, world), "programs", spec->programs);
    for (size_t i = 0; spec->follow_ring && i < members->count; i++)
        json_array_append_new(json_object_get(plan, "followed"),
                              json_integer(members->members[i].rank));
    life_clear(&life);
}

/* So that "ringctl jobs" can tell what became of its number. */
static void record_false_start(struct ring_client *client, json_t *record, const char *reason)
{
    json_object_update_new(record, json_pack("{ss sO si so}", "state", "failed", "ended",
                                             json_object_get(record, "started"), "status",
                                             CTL_FAILED, "reason", utf8_json_string(reason)));
    ring_registry_put(client, record_key(record_number(record), "", "").text, json_incref(record),
                      RING_REGISTRY_HISTORY);
}

/* Each needs a few descriptors. */
static void choose_sites(struct launch *launch, const struct placement *placement)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    launch->sites = must(calloc(placement->count, sizeof *launch->sites));
    for (size_t rank = 0; rank < placement->count; rank++) {
        if (site_on(launch, placement->nodes[rank]) == launch->site_count)
            launch->sites[launch->site_count++].node = placement->nodes[rank];
    }
}

static int make_sites(struct launch *launch, struct ring_client *client,
                      const struct job_spec *spec, struct supply *supply, struct error *error)
{
    uint64_t job = record_number(launch->record);
    char channel[RING_CHANNEL_MAX + 1];
    description_channel(job, channel);
    fields_add(&supply->setup, "job=%" PRIu64, job);
    fields_add(&supply->setup, "holder=%s", launch->holder.token);
    if (spec->kind == JOB_SCATTER)
        fields_add(&supply->setup, "channel=%s", channel);
    for (size_t i = 0; i < launch->site_count; i++)
        json_array_append_new(json_object_get(launch->record, "nodes"),
                              json_string(launch->sites[i].node->name));
    int result = supplying_sites(client, job, supply, launch->sites, launch->site_count, error);
    if (result != 0)
        record_false_start(client, launch->record, error->text);
    return result;
}

static bool spans_nodes(const struct placement *placement)
{
    size_t rank = 1;
    while (rank < placement->count && placement->nodes[rank] == placement->nodes[0])
        rank++;
    return rank < placement->count;
}

int launch_prepare(struct launch *launch, struct ring_client *client,
                   const struct ring_members *members, const struct job_spec *spec,
                   const struct placement *placement, const json_t *labels)
{
    *launch = (struct launch){ .record = description_record(spec, placement->count) };
    struct supply supply = { 0 };
    struct error error = { "" };
    uint64_t job = 0;
    int result = description_supply(&supply, spec, spans_nodes(placement), &error);
    choose_sites(launch, placement); /* after that, since it raises a limit that jobs inherit */
    if (result == 0 && ring_registry_count(client, RECORD_COUNTER, &job) < 0)
        result = error_set(&error, "cannot start a job: %s", ring_error_text());
    description_sign(launch->record, job, members);
    if (result == 0 && !spec->detach)
        result = holder_open(&launch->holder, client, job);
    if (result == 0 && spec->trace_io)
        result = description_mark_traced(client, job, spec, &error);
    if (result == 0)
        result = make_sites(launch, client, spec, &supply, &error);
    supply_clear(&supply);
    launch->site_count = result == 0 ? launch->site_count : 0;
    if (result == 0)
        complete_plan(launch, members, spec, placement, labels);
    else if (error.text[0] != '\0')
        ctl_fail("%s", error.text);
    return result;
}

/* Nobody waits for a detached job, so its number is given only once a power cut cannot lose it. */
int launch_commit(const struct launch *launch, struct ring_client *client)
{
    unsigned flags = RING_REGISTRY_PINNED | RING_REGISTRY_IF_ABSENT |
                     (launch->holder.token[0] == '\0' ? RING_REGISTRY_SAVED : 0);
    uint64_t job = record_number(launch->record);
    ring_set_patience(client, PATIENCE_MS);
    int result =
        ring_registry_put(client, record_key(job, "", "").text, json_incref(launch->record), flags);
    ring_set_patience(client, 0);
    if (result >= 0)
        return 0;
    ctl_fail("cannot record job %" PRIu64 ": %s%s", job, ring_error_text(),
             ring_failure_may_pass(client, result) ? "; see \"ringctl jobs\" for whether it runs"
                                                   : "");
    return -1;
}

void launch_clear(struct launch *launch)
{
    for (size_t i = 0; i < launch->site_count; i++) {
        if (launch->sites[i].fd >= 0)
            close(launch->sites[i].fd);
    }
    free(launch->sites);
    json_decref(launch->record);
}

/* The agent answers a watch only once it has all that came before. */
static int send_input(const struct new_site *site, const struct bytes *frames)
{
    struct site_question question = { .fd = site->fd };
    sites_ask(&question, 1, frames, AGENT_WATCHED, PATIENCE_MS);
    bytes_clear(&question.answer);
    if (!question.answered)
        ctl_fail("cannot pass standard input to %s; see \"ringctl status\"", site->node->name);
    return question.answered ? 0 : -1;
}

int launch_detached(struct ring_client *client, const struct ring_members *members,
                    const struct job_spec *spec, const struct placement *placement)
{
    struct launch launch = { 0 };
    struct bytes data = { 0 }, input = { 0 };
    int whole = description_input(spec, &data);
    bool started =
        whole >= 0 && launch_prepare(&launch, client, members, spec, placement, NULL) == 0;
    size_t readers = whole != 1 ? 0 : spec->input == INPUT_ALL ? launch.site_count : 1;
    if (data.size > 0)
        frames_append(&input, FRAME(AGENT_INPUT, .payload = data));
    frames_append(&input, FRAME(AGENT_INPUT, .number = data.size));
    bytes_clear(&data);
    frames_append(&input, FRAME(AGENT_WATCH, .number = UINT64_MAX));
    for (size_t i = 0; started && i < readers; i++)
        started = send_input(&launch.sites[i], &input) == 0;
    started = started && launch_commit(&launch, client) == 0;
    if (started)
        printf("%" PRIu64 "\n", record_number(launch.record));
    bytes_clear(&input);
    launch_clear(&launch);
    return started ? CTL_DONE : CTL_FAILED;
}
