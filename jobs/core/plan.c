/* A job's plan. */
#include "jobs/core/plan.h"

#include "lib/base/alloc.h"
#include "lib/base/escape.h"
#include "lib/base/util.h"

static const char *const kind_names[] = {
    [JOB_RUN] = "run",
    [JOB_EXEC] = "exec",
    [JOB_SCATTER] = "scatter",
};

const char *plan_kind_name(enum job_kind kind)
{
    return kind_names[kind];
}

enum job_kind plan_kind_of(const json_t *record)
{
    enum job_kind kind = JOB_SCATTER;
    while (kind > JOB_RUN && strcmp(text_at(record, "kind"), kind_names[kind]) != 0)
        kind--;
    return kind;
}

static bool flag_at(const json_t *object, const char *field)
{
    return json_is_true(json_object_get(object, field));
}

/* What is 0 or false is left out, since a plan is written many times. */
static void set_number(json_t *object, const char *field, uint64_t number)
{
    if (number != 0)
        json_object_set_new(object, field, json_integer((json_int_t)number));
    else
        json_object_del(object, field);
}

static void set_flag(json_t *object, const char *field, bool flag)
{
    if (flag)
        json_object_set_new(object, field, json_true());
    else
        json_object_del(object, field);
}

static json_t *describe_site(const struct job_site *site, const json_t *before)
{
    json_t *json = must(json_pack("{ss si ss sO* sO*}", "id", site->id, "rank", site->rank, "node",
                                  site->name, "slots", json_object_get(before, "slots"), "gpus",
                                  json_object_get(before, "gpus")));
    set_flag(json, "closed", site->closed);
    set_flag(json, "spare", site->spare);
    set_number(json, "waited_ms", site->closed ? 0 : site->waited_ms);
    if (site->clean)
        json_object_set_new(json, "output", json_integer((json_int_t)site->output_bytes));
    return json;
}

static bool repeats_after(const struct job_world *world, size_t period)
{
    size_t rank = period;
    while (rank < world->size &&
           world->processes[rank].site == world->processes[rank - period].site)
        rank++;
    return rank == world->size;
}

/* Its "sites" are those of the first ranks, and repeat for the rest. */
static json_t *describe_world(const struct job_world *world)
{
    json_t *sites = must(json_array()), *labels = must(json_array());
    for (size_t rank = 0; rank == 0 || !repeats_after(world, rank); rank++)
        json_array_append_new(sites, json_integer(world->processes[rank].site->number));
    for (size_t rank = 0; rank < world->size && world->processes[rank].label != NULL; rank++)
        json_array_append_new(labels, json_string(world->processes[rank].label));
    return must(
        json_pack("{sI so so}", "size", (json_int_t)world->size, "sites", sites, "labels", labels));
}

/* Processes are counted from 1 here. */
static void update_world(json_t *json, const struct job_world *world)
{
    set_flag(json, "spawned", world->spawned);
    set_flag(json, "expendable", world->expendable);
    set_flag(json, "cancelled", world->cancelled);
    set_flag(json, "uses_mpi", world->uses_mpi);
    set_number(json, "deserter", world->deserter != NULL ? world->deserter->number + 1 : 0);
    set_number(json, "spawner", world->spawner != NULL ? world->spawner->number + 1 : 0);
}

static void update_attempt(json_t *plan, const struct life *life)
{
    set_number(plan, "restarts", life->limits.restarts);
    set_number(plan, "restarted", life->attempt - 1);
    set_number(plan, "first_world", life->first_world);
    set_flag(plan, "has_run", life->has_run);
    json_object_del(plan, "carried");
    json_object_del(plan, "doubted");
    if (life_is_restarting(life))
        json_object_set_new(plan, "carried", json_array());
    for (size_t rank = 0; life_is_restarting(life) && rank < life->carried.count; rank++) {
        const struct job_site *site = life->carried.items[rank];
        json_array_append_new(json_object_get(plan, "carried"), json_integer(site->number));
    }
    if (life_is_in_doubt(life))
        json_object_set_new(
            plan, "doubted",
            order_to_end(OUTCOME_FAILED, life->doubted_status, life->doubted_reason.text, 0, 0));
}

void plan_update(json_t *plan, const struct life *life)
{
    json_t *sites = must(json_array());
    for (size_t i = 0; i < life->shape.sites.count; i++)
        json_array_append_new(sites,
                              describe_site(life->shape.sites.items[i],
                                            json_array_get(json_object_get(plan, "sites"), i)));
    json_object_update_new(plan, json_pack("{si so}", "version", PLAN_VERSION, "sites", sites));
    json_object_update_missing_new(plan, json_pack("{s[]}", "worlds"));
    json_t *worlds = json_object_get(plan, "worlds");
    for (size_t i = 0; i < life->shape.worlds.count; i++) {
        if (i == json_array_size(worlds))
            json_array_append_new(worlds, describe_world(life->shape.worlds.items[i]));
        update_world(json_array_get(worlds, i), life->shape.worlds.items[i]);
        /* Of an earlier attempt's, only the size still matters. */
        if (i < life->first_world)
            json_object_set_new(json_array_get(worlds, i), "sites", json_pack("[i]", 0));
    }
    set_number(plan, "processes", life->shape.processes.count);
    set_number(plan, "node_grace_ms", life->limits.node_grace_ms);
    set_flag(plan, "node_grace_given", life->limits.node_grace_given);
    set_number(plan, "exit_timeout_ms", life->limits.exit_timeout_ms);
    update_attempt(plan, life);
    set_flag(plan, "elastic", life->elastic);
    set_flag(plan, "failing", life->failing);
    set_flag(plan, "stopping", life->stopping);
    if (life->outcome != OUTCOME_DONE)
        json_object_set_new(plan, "ending", life_ending(life));
}

json_t *plan_program(size_t count, const struct bytes *fields)
{
    char *text = must(escape_text(fields->data, fields->size));
    json_t *program = must(json_pack("{sI ss}", "count", (json_int_t)count, "fields", text));
    free(text);
    return program;
}

json_t *plan_find_host(const json_t *hosts, int rank)
{
    size_t i;
    json_t *host;
    json_array_foreach (hosts, i, host) {
        if (number_at(host, "rank") == rank)
            return host;
    }
    return NULL;
}

/* As in a placement, a line with no limit adds its slots to that of another line. */
void plan_add_host(json_t *hosts, int rank, unsigned slots, unsigned max_slots)
{
    if (plan_find_host(hosts, rank) == NULL)
        json_array_append_new(hosts, json_pack("{si}", "rank", rank));
    json_t *host = plan_find_host(hosts, rank);
    uint64_t had = unsigned_at(host, "slots"), limit = unsigned_at(host, "max_slots");
    set_number(host, "slots", had + slots);
    if (limit != 0 || max_slots != 0)
        set_number(host, "max_slots", MAX(limit, had) + MAX(max_slots, slots));
}

json_t *plan_hosts(const struct ring_members *members, const struct hostfile *file)
{
    json_t *hosts = must(json_array());
    for (const struct hostfile_host *host = file->hosts; host < file->hosts + file->count; host++) {
        size_t index;
        struct error error;
        if (placement_find(members, host->name, &index, &error) == 0)
            plan_add_host(hosts, members->members[index].rank, host->slots, host->max_slots);
    }
    return hosts;
}

size_t plan_site_of(const json_t *record, uint64_t process)
{
    const json_t *world =
        json_array_get(json_object_get(json_object_get(record, "plan"), "worlds"), 0);
    const json_t *sites = json_object_get(world, "sites");
    if (process >= unsigned_at(world, "size") || json_array_size(sites) == 0 ||
        plan_may_restart(record))
        return SIZE_MAX;
    return (size_t)json_integer_value(json_array_get(sites, process % json_array_size(sites)));
}

void plan_add_note(json_t *plan, json_t *words)
{
    json_object_update_missing_new(plan, json_pack("{s[]}", "notes"));
    json_t *notes = json_object_get(plan, "notes");
    if (index_in(notes, words) == json_array_size(notes))
        json_array_append(notes, words);
    if (json_array_size(notes) > PLAN_NOTES_MAX)
        json_array_remove(notes, 0);
}

uint64_t *plan_count_by_site(const json_t *record)
{
    size_t site_count = json_array_size(record_sites(record));
    uint64_t *counts = must(calloc(site_count + 1, sizeof *counts));
    size_t i, rank;
    const json_t *world, *number;
    json_array_foreach (json_object_get(record_plan(record), "worlds"), i, world) {
        if (i < unsigned_at(record_plan(record), "first_world"))
            continue;
        uint64_t size = unsigned_at(world, "size");
        size_t period = json_array_size(json_object_get(world, "sites"));
        json_array_foreach (json_object_get(world, "sites"), rank, number) {
            size_t site = (size_t)json_integer_value(number);
            if (site < site_count)
                counts[site] += size / period + (rank < size % period);
        }
    }
    return counts;
}

/* The number of each rank's site: as a hostfile has said, or else site after site. */
static json_t *order_ranks(const json_t *needs, const json_t *sites)
{
    const json_t *places = json_object_get(needs, "places"), *site, *place;
    json_t *numbers = must(json_array());
    size_t i, rank;
    json_array_foreach (places, rank, place) {
        json_array_foreach (sites, i, site) {
            if (json_equal(place, json_object_get(site, "rank")))
                json_array_append_new(numbers, json_integer((json_int_t)i));
        }
    }
    json_array_foreach (places == NULL ? sites : NULL, i, site) {
        size_t slots = json_array_size(json_object_get(site, "slots"));
        for (rank = 0; rank < slots / MAX(unsigned_at(needs, "cores"), 1UL); rank++)
            json_array_append_new(numbers, json_integer((json_int_t)i));
    }
    return numbers;
}

void plan_grant(json_t *record, json_t *sites)
{
    json_t *plan = record_plan(record), *site;
    size_t i;
    json_array_foreach (sites, i, site) {
        record_name_site(record, site, i);
        json_array_append(json_object_get(record, "nodes"), json_object_get(site, "node"));
    }
    json_t *ranks = order_ranks(json_object_get(record, "needs"), sites);
    json_object_update_new(plan, json_pack("{sO s[{sI so}]}", "sites", sites, "worlds", "size",
                                           (json_int_t)json_array_size(ranks), "sites", ranks));
}

static const struct job_process *process_at(const struct life *life, const json_t *json,
                                            const char *field)
{
    return table_at(&life->shape.processes, unsigned_at(json, field) - 1);
}

static bool restore_world(struct life *life, const json_t *json)
{
    size_t size = unsigned_at(json, "size");
    const json_t *numbers = json_object_get(json, "sites");
    size_t period = json_array_size(numbers);
    if (size == 0 || size > PLACEMENT_PROCESSES_MAX || period == 0)
        return false;
    const struct job_site **sites = must(calloc(size, sizeof(const struct job_site *)));
    bool known = true;
    for (size_t rank = 0; rank < size; rank++) {
        json_int_t number = json_integer_value(json_array_get(numbers, rank % period));
        sites[rank] = table_at(&life->shape.sites, (size_t)number);
        known &= sites[rank] != NULL;
    }
    if (known)
        life_add_world(life, sites, size);
    free(sites);
    if (!known)
        return false;
    struct job_world *world = life->shape.worlds.items[life->shape.worlds.count - 1];
    world->spawned = flag_at(json, "spawned");
    world->expendable = flag_at(json, "expendable");
    world->cancelled = flag_at(json, "cancelled");
    world->uses_mpi = flag_at(json, "uses_mpi");
    world->deserter = process_at(life, json, "deserter");
    world->spawner = process_at(life, json, "spawner");
    for (size_t rank = 0; rank < size; rank++) {
        const json_t *label = json_array_get(json_object_get(json, "labels"), rank);
        if (json_is_string(label))
            life_label(life, &world->processes[rank], json_string_value(label));
    }
    return true;
}

/* All that followed from the closing of a site, or an earlier attempt, is in the plan already. */
static void restore_closures(struct life *life, const json_t *sites)
{
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        struct job_site *site = life->shape.sites.items[i];
        const json_t *json = json_array_get(sites, i);
        site->closed = flag_at(json, "closed");
        site->stopping = site->closed || life->stopping;
        site->spare = flag_at(json, "spare");
        site->clean = json_object_get(json, "output") != NULL;
        site->output_bytes = unsigned_at(json, "output");
        site->waited_ms = unsigned_at(json, "waited_ms");
    }
    for (size_t i = 0; i < life->shape.processes.count; i++) {
        struct job_process *process = life->shape.processes.items[i];
        struct job_site *site = life->shape.sites.items[process->site->number];
        struct job_world *world = life->shape.worlds.items[process->world->number];
        if (!site->closed && world->number >= life->first_world && !life->has_run)
            continue;
        process->retired = true;
        process->state = PROCESS_ENDED;
        site->running--;
        world->running--;
        world->uninitialized--;
    }
}

static bool restore_attempt(struct life *life, const json_t *plan)
{
    const json_t *doubted = json_object_get(plan, "doubted"), *number;
    life->attempt = (unsigned)unsigned_at(plan, "restarted") + 1;
    life->doubted_status = (int)number_at(doubted, "status");
    error_set(&life->doubted_reason, "%s", text_at(doubted, "reason"));
    size_t rank;
    json_array_foreach (json_object_get(plan, "carried"), rank, number) {
        struct job_site *site = table_at(&life->shape.sites, (size_t)json_integer_value(number));
        if (site == NULL)
            return false;
        table_put(&life->carried, rank, site);
    }
    return life->first_world < life->shape.worlds.count;
}

bool plan_restore(struct life *life, const json_t *record, const struct life_host *host)
{
    const json_t *plan = json_object_get(record, "plan"), *item;
    struct life_limits limits = { unsigned_at(plan, "node_grace_ms"),
                                  flag_at(plan, "node_grace_given"),
                                  unsigned_at(plan, "exit_timeout_ms"),
                                  (unsigned)unsigned_at(plan, "restarts") };
    life_init(life, plan_kind_of(record), record_number(record), limits, host);
    if (number_at(plan, "version") != PLAN_VERSION)
        return false;
    life->first_world = unsigned_at(plan, "first_world");
    life->has_run = flag_at(plan, "has_run");
    size_t i;
    json_array_foreach (record_sites(record), i, item)
        life_add_site(life, text_at(item, "id"), (int)number_at(item, "rank"),
                      text_at(item, "node"));
    json_array_foreach (json_object_get(plan, "worlds"), i, item) {
        if (!restore_world(life, item))
            return false;
    }
    life->elastic = flag_at(plan, "elastic");
    life->failing = flag_at(plan, "failing");
    life->stopping = flag_at(plan, "stopping");
    const json_t *ending = json_object_get(plan, "ending");
    if (ending != NULL) {
        life->outcome = order_outcome(ending);
        life->limit = order_limit(ending);
        life->status = (int)number_at(ending, "status");
        error_set(&life->reason, "%s", text_at(ending, "reason"));
        life->signal = (int)number_at(ending, "signal");
        life->grace_ms = unsigned_at(ending, "grace_ms");
    }
    restore_closures(life, record_sites(record));
    return restore_attempt(life, plan);
}
