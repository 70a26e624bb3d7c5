/* Adding worlds to a job, and starting their processes. */
#include "jobs/coordinator/worlds.h"

#include "jobs/core/warden.h"
#include "jobs/protocol/piece.h"
#include "lib/base/escape.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

/* Leaves room in the record for its notes, and for a list of members. */
#define PLAN_BYTES_MAX (RING_REGISTRY_VALUE_MAX / 2)

enum {
    SITE_BYTES = 200, /* in a plan, at most; and for a rank: */
    RANK_BYTES = 4,
};

bool worlds_can_add(const struct worlds *worlds)
{
    const struct life *life = worlds->life;
    return life_is_whole(life) && !life_is_over(life) && !worlds->recorder->resigned;
}

unsigned worlds_program(const struct worlds *worlds, const struct job_process *process,
                        struct bytes *fields)
{
    size_t i, end = 0;
    const json_t *program;
    json_array_foreach (
        json_object_get(plan_world(worlds->recorder->plan, process->world), "programs"), i,
        program) {
        end += unsigned_at(program, "count");
        if (process->rank >= end)
            continue;
        if (fields != NULL) {
            char *text = must(strdup(text_at(program, "fields")));
            bytes_append(fields, text, escape_undo(text));
            free(text);
        }
        return (unsigned)i;
    }
    return 0;
}

json_t *worlds_describe(const struct worlds *worlds, const struct job_world *world, size_t universe)
{
    json_t *programs = must(json_array()), *nodes = must(json_array()), *ranks = must(json_array());
    size_t i;
    const json_t *program;
    json_array_foreach (json_object_get(plan_world(worlds->recorder->plan, world), "programs"), i,
                        program)
        json_array_append(programs, json_object_get(program, "count"));
    if (json_array_size(programs) == 0)
        json_array_append_new(programs, json_integer((json_int_t)world->size));
    for (size_t rank = 0; rank < world->size; rank++) {
        const struct job_process *process = &world->processes[rank];
        if (process->site_index == json_array_size(nodes))
            json_array_append_new(nodes, json_string(process->site->name));
        json_array_append_new(ranks, json_integer(process->site_index));
    }
    return must(json_pack("{sI sI so so so}", "first", (json_int_t)world->processes->number,
                          "universe", (json_int_t)universe, "programs", programs, "nodes", nodes,
                          "ranks", ranks));
}

static void describe_attempt(const struct worlds *worlds, const struct job_process *process,
                             struct bytes *fields)
{
    const struct life *life = worlds->life;
    fields_add(fields, "env=" PIECE_ENV_ATTEMPT "=%u", life->attempt);
    if (life->limits.restarts == 0)
        return;
    const json_t *ended = json_object_get(worlds->recorder->record, "attempts");
    fields_add(fields, "attempt=%u", life->attempt);
    fields_add(fields, "index=%" PRIu32, life_index_of(life, process));
    fields_add(fields, "cause=%s",
               text_at(json_array_get(ended, json_array_size(ended) - 1), "cause"));
    if (life->attempt <= life->limits.restarts)
        fields_add(fields, "grace_ms=%" PRIu64,
                   MAX(life->limits.node_grace_ms, (uint64_t)WARDEN_GRACE_MIN_MS));
}

static void see_to(struct worlds *worlds, const struct job_process *process)
{
    const struct life *life = worlds->life;
    const struct job_site *site = process->site;
    if (process->world->cancelled && process->state != PROCESS_ENDED)
        tunnels_send(worlds->tunnels, site, FRAME(AGENT_KILL, process->number));
    if (process->world->cancelled || process->state != PROCESS_STARTING || site->stopping ||
        site->reach != SITE_REACHED || process->world->number >= worlds->recorded || worlds->held)
        return;
    struct bytes fields = { 0 };
    worlds_program(worlds, process, &fields);
    if (life->kind == JOB_RUN) {
        worlds->describe(worlds->context, process, &fields);
        describe_attempt(worlds, process, &fields);
    }
    if (life_index_of(life, process) == 0 || life->kind == JOB_SCATTER ||
        json_is_true(json_object_get(worlds->recorder->plan, "all_read")))
        fields_add(&fields, "input=yes");
    tunnels_send(worlds->tunnels, site, FRAME(AGENT_START, process->number, .payload = fields));
    bytes_clear(&fields);
}

void worlds_catch_up(struct worlds *worlds, const struct job_site *site)
{
    const struct table *processes = &worlds->life->shape.processes;
    for (size_t i = 0; i < processes->count; i++) {
        const struct job_process *process = processes->items[i];
        if (process->site == site)
            see_to(worlds, process);
    }
}

void worlds_release(struct worlds *worlds)
{
    const struct table *processes = &worlds->life->shape.processes;
    worlds->held = false;
    for (size_t i = 0; i < processes->count; i++)
        see_to(worlds, processes->items[i]);
}

void worlds_commit(struct worlds *worlds)
{
    const struct table *all = &worlds->life->shape.worlds;
    const struct job_world *world = all->items[all->count - 1];
    recorder_add_world(worlds->recorder, world);
    if (!recorder_write(worlds->recorder, worlds->life, RING_REGISTRY_SAVED))
        return;
    worlds->recorded = all->count;
    for (size_t rank = 0; rank < world->size; rank++)
        see_to(worlds, &world->processes[rank]);
}

/* Sets the nodes that have no site to take more processes, and returns how many. */
static size_t list_new_nodes(const struct job_shape *shape, const struct ring_member *const *nodes,
                             size_t size, const struct ring_member **new_nodes)
{
    size_t count = 0;
    for (size_t rank = 0; rank < size; rank++) {
        size_t i = 0;
        while (i < count && new_nodes[i]->rank != nodes[rank]->rank)
            i++;
        if (i == count && shape_find_site(shape, nodes[rank]->rank) == NULL)
            new_nodes[count++] = nodes[rank];
    }
    return count;
}

/* The write shows that this node is still in the ring, so that a failure is the other's. It also
 * tells the wardens which sites are left to choose a successor from. */
int worlds_make_sites(struct worlds *worlds, const struct ring_member *const *nodes, size_t count,
                      struct error *error)
{
    const struct coordinator_host *host = worlds->tunnels->host;
    struct recorder *recorder = worlds->recorder;
    char(*ids)[RECORD_ID_SIZE] = must(calloc(count + 1, sizeof *ids));
    enum supply_result result =
        count > 0 ? host->supply(host->context, nodes, ids, count, error) : SUPPLY_DONE;
    for (size_t i = 0; result == SUPPLY_DONE && i < count; i++)
        life_add_site(worlds->life, ids[i], nodes[i]->rank, nodes[i]->name);
    free(ids);
    if (result != SUPPLY_DONE)
        recorder_write(recorder, worlds->life, 0);
    if (result == SUPPLY_ELSEWHERE)
        recorder_resign(recorder);
    return result == SUPPLY_DONE ? 0 : -1;
}

static json_t *describe_programs(const struct job_program *programs, size_t count)
{
    json_t *list = must(json_array());
    for (const struct job_program *program = programs; program < programs + count; program++)
        json_array_append_new(list, plan_program(program->placement->count, program->fields));
    return list;
}

static const struct job_world *add_at_sites(struct worlds *worlds,
                                            const struct ring_member *const *nodes, size_t size)
{
    struct life *life = worlds->life;
    const struct job_site **sites = must(calloc(size + 1, sizeof(const struct job_site *)));
    for (size_t rank = 0; rank < size; rank++)
        sites[rank] = shape_find_site(&life->shape, nodes[rank]->rank);
    const struct job_world *world = life_add_world(life, sites, size);
    free(sites);
    plan_update(worlds->recorder->plan, life);
    return world;
}

static const struct job_world *add_placed(struct worlds *worlds,
                                          const struct ring_member *const *nodes, size_t size,
                                          json_t *programs, struct error *error)
{
    struct life *life = worlds->life;
    json_t *plan = worlds->recorder->plan;
    const struct ring_member **new_nodes =
        must(calloc(size + 1, sizeof(const struct ring_member *)));
    size_t new_count = list_new_nodes(&life->shape, nodes, size, new_nodes);
    size_t bytes = json_dumpb(plan, NULL, 0, JSON_COMPACT) +
                   json_dumpb(programs, NULL, 0, JSON_COMPACT) + new_count * SITE_BYTES +
                   size * RANK_BYTES;
    int result = bytes > PLAN_BYTES_MAX
                     ? error_set(error,
                                 "the job's plan would exceed %zu bytes; spawn less often, "
                                 "or with shorter arguments",
                                 PLAN_BYTES_MAX)
                     : worlds_make_sites(worlds, new_nodes, new_count, error);
    free(new_nodes);
    if (result < 0)
        return NULL;
    const struct job_world *world = add_at_sites(worlds, nodes, size);
    json_object_set(plan_world(plan, world), "programs", programs);
    return world;
}

const struct job_world *worlds_add(struct worlds *worlds, const struct job_program *programs,
                                   size_t count, struct error *error)
{
    if (worlds->life->stopping || life_is_restarting(worlds->life)) {
        error_set(error, "the job is ending");
        return NULL;
    }
    struct bytes nodes = { 0 };
    for (size_t i = 0; i < count; i++)
        bytes_append(&nodes, programs[i].placement->nodes,
                     programs[i].placement->count * sizeof(const struct ring_member *));
    json_t *described = describe_programs(programs, count);
    const struct job_world *world =
        add_placed(worlds, (void *)nodes.data, nodes.size / sizeof(const struct ring_member *),
                   described, error);
    json_decref(described);
    bytes_clear(&nodes);
    return world;
}

/* It adds little to the plan, and has the other half of the record for that. */
void worlds_add_again(struct worlds *worlds, const struct placement *placement)
{
    add_at_sites(worlds, placement->nodes, placement->count);
    worlds_commit(worlds);
}
