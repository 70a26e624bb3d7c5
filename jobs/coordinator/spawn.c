/* MPI_Comm_spawn inside a job: its info keys become a placement on the ring as it is now. */
#include "jobs/coordinator/spawn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/coordinator/hosts.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    /* By one world's processes. MPICH has an unchecked table of the 1,024 worlds that it has met.
     */
    MPICH_SPAWNS_MAX = 1000,
};

/* The info keys that choose hosts. */
static const struct host_key {
    const char *name;
    bool is_file;
    bool adds; /* the job keeps them */
} host_keys[] = {
    { "host", false, false },    { "hosts", false, false },      { "hostfile", true, false },
    { "add-host", false, true }, { "add-hostfile", true, true },
};

struct spawn_program {
    struct bytes request;
    struct hostfile hostfile; /* empty if it names none, or until that has been read */
    struct placement placement;
    struct bytes fields;
};

struct spawn {
    LIST_ENTRY(spawn) link;
    const struct job_process *process; /* that waits for it */
    uint64_t request;
    const struct job_world *world; /* or NULL so far */
    size_t count;
    size_t reading; /* the program whose hostfile is awaited */
    struct spawn_program *programs;
};

static void destroy(struct spawn *spawn)
{
    LIST_REMOVE(spawn, link);
    for (size_t i = 0; i < spawn->count; i++) {
        bytes_clear(&spawn->programs[i].request);
        hostfile_clear(&spawn->programs[i].hostfile);
        placement_clear(&spawn->programs[i].placement);
        bytes_clear(&spawn->programs[i].fields);
    }
    free(spawn->programs);
    free(spawn);
}

/* The value of a key such as "arg3", or NULL. */
static const char *numbered(const struct bytes *request, const char *stem, size_t number)
{
    char key[32];
    snprintf(key, sizeof key, "%s%zu", stem, number);
    return fields_get(request, key);
}

static const char *info(const struct spawn_program *program, const char *wanted)
{
    const char *key;
    for (size_t i = 0; (key = numbered(&program->request, "info_key_", i)) != NULL; i++) {
        if (strcmp(key, wanted) == 0)
            return numbered(&program->request, "info_val_", i);
    }
    return NULL;
}

/* Returns how many of those keys it has, and sets the last. */
static unsigned find_host_key(const struct spawn_program *program, const struct host_key **key)
{
    unsigned count = 0;
    *key = NULL;
    for (size_t i = 0; i < COUNT_OF(host_keys); i++) {
        if (info(program, host_keys[i].name) != NULL) {
            *key = &host_keys[i];
            count++;
        }
    }
    return count;
}

/* Or NULL if it names none. */
static const char *hostfile_path(const struct spawn_program *program)
{
    const struct host_key *key;
    return find_host_key(program, &key) == 1 && key->is_file ? info(program, key->name) : NULL;
}

/* What the programs of one spawn are placed by. `members` has the caller's node for its own. */
struct placing {
    struct recorder *recorder;
    struct ring_members members;
    size_t *loads;
    size_t placed;
};

static int place(struct placing *placing, struct spawn_program *program, struct error *error)
{
    const struct ring_members *members = &placing->members;
    size_t count = fields_number(&program->request, "nprocs");
    if (count < 1 || count > PLACEMENT_PROCESSES_MAX)
        return error_set(error, "maxprocs must be from 1 to %d", PLACEMENT_PROCESSES_MAX);
    placing->placed += count;
    if (placing->placed > PLACEMENT_PROCESSES_MAX)
        return error_set(error, "its programs' maxprocs add up to more than the limit of %d",
                         PLACEMENT_PROCESSES_MAX);
    const struct host_key *key;
    if (find_host_key(program, &key) > 1)
        return error_set(error, "set only one of the info keys host, hosts, hostfile, add-host and "
                                "add-hostfile");
    if (key == NULL)
        return hosts_place(placing->recorder, members, placing->loads, count, &program->placement,
                           error);
    struct error origin;
    error_set(&origin, "info key \"%s\"", key->name);
    if (!key->is_file &&
        hostfile_parse_list(origin.text, info(program, key->name), &program->hostfile, error) < 0)
        return -1;
    hosts_rename(placing->recorder, members, members->rank, &program->hostfile);
    if (placement_by_hostfile(members, &program->hostfile, count, &program->placement, error) < 0)
        return -1;
    if (key->adds)
        hosts_add(placing->recorder, members, &program->hostfile);
    return 0;
}

static int describe(struct spawn_program *program, struct error *error)
{
    const char *name = fields_get(&program->request, "execname");
    if (name == NULL)
        return error_set(error, "it names no program");
    if (!pmi_program_is_sound(&program->request))
        return error_set(error, "MPICH cannot pass on an argument or an info value with a newline");
    const char *path = info(program, "path");
    if (path != NULL && name[0] != '/')
        fields_add(&program->fields, "arg=%s/%s", path, name);
    else
        fields_add(&program->fields, "arg=%s", name);
    const char *arg;
    for (size_t i = 1; (arg = numbered(&program->request, "arg", i)) != NULL; i++)
        fields_add(&program->fields, "arg=%s", arg);
    if (info(program, "wdir") != NULL)
        fields_add(&program->fields, "directory=%s", info(program, "wdir"));
    for (size_t i = 0; (arg = numbered(&program->request, "env", i)) != NULL; i++)
        fields_add(&program->fields, "env=%s", arg);
    fields_add(&program->fields, "env=PMI_SPAWNED=1");
    const char *key, *value;
    for (size_t i = 0; (key = numbered(&program->request, "preput_key_", i)) != NULL &&
                       (value = numbered(&program->request, "preput_val_", i)) != NULL;
         i++) {
        fields_add(&program->fields, "pmi_key=%s", key);
        fields_add(&program->fields, "pmi_value=%s", value);
    }
    return 0;
}

static json_t *request_id(const struct spawn *spawn)
{
    return must(json_pack("[II]", (json_int_t)spawn->process->number, (json_int_t)spawn->request));
}

static void add_world(struct worlds *worlds, struct spawn *spawn,
                      const struct ring_members *members, struct error *error)
{
    struct job_program *programs = must(calloc(spawn->count, sizeof *programs));
    struct placing placing = { worlds->recorder, *members,
                               hosts_count_loads(&worlds->life->shape, members), 0 };
    placing.members.rank = spawn->process->site->rank;
    size_t ready = 0;
    for (; ready < spawn->count; ready++) {
        struct spawn_program *program = &spawn->programs[ready];
        if (place(&placing, program, error) < 0 || describe(program, error) < 0)
            break;
        programs[ready] = (struct job_program){ &program->placement, &program->fields };
    }
    free(placing.loads);
    if (ready == spawn->count)
        spawn->world = worlds_add(worlds, programs, spawn->count, error);
    free(programs);
}

/* How many worlds the caller's has spawned. */
static size_t count_spawns(const struct worlds *worlds, const struct job_world *parent)
{
    size_t i, count = 0;
    const json_t *world;
    json_array_foreach (json_object_get(worlds->recorder->plan, "worlds"), i, world) {
        const json_t *number = json_array_get(json_object_get(world, "request"), 0);
        const struct job_process *spawner =
            table_at(&worlds->life->shape.processes, (size_t)json_integer_value(number));
        count += number != NULL && spawner != NULL && spawner->world == parent;
    }
    return count;
}

static int launch(struct worlds *worlds, struct spawn *spawn, struct error *error)
{
    struct recorder *recorder = worlds->recorder;
    struct ring_members *members;
    if (spawn->count == 0)
        return error_set(error, "it names no program");
    if (fields_get(&spawn->programs->request, PMI_ESCAPED) == NULL &&
        count_spawns(worlds, spawn->process->world) >= MPICH_SPAWNS_MAX)
        return error_set(error,
                         "these processes have spawned %d times, and MPICH would crash at little "
                         "more; keep children for longer, and give them more work",
                         MPICH_SPAWNS_MAX);
    if (recorder_check(recorder,
                       ring_members_get(recorder->client, RING_REGISTRY_TIMEOUT_MS, &members)) < 0)
        return error_set(error, "%s", ring_error_text());
    if (members->quorate)
        add_world(worlds, spawn, members, error);
    else
        recorder_resign(recorder);
    ring_members_destroy(members);
    if (spawn->world == NULL)
        return -1;
    life_world_spawned(worlds->life, spawn->world, spawn->process);
    json_object_set_new(plan_world(recorder->plan, spawn->world), "request", request_id(spawn));
    worlds_commit(worlds);
    return 0;
}

static void answer(struct worlds *worlds, struct spawn *spawn, bool succeeded)
{
    struct bytes fields = { 0 };
    if (succeeded)
        fields_add(&fields, "line=cmd=spawn_result rc=0 world=%u\n", spawn->world->number);
    else
        fields_add(&fields, "line=cmd=spawn_result rc=1 msg=refused\n");
    if (!worlds->recorder->resigned)
        tunnels_send(worlds->tunnels, spawn->process->site,
                     FRAME(AGENT_ANSWER, spawn->process->number, spawn->request, fields));
    bytes_clear(&fields);
    destroy(spawn);
}

static void refuse(struct worlds *worlds, struct spawn *spawn, const struct error *error)
{
    if (!worlds->recorder->resigned)
        life_say(worlds->life, "MPI_Comm_spawn failed: %s", error->text);
    answer(worlds, spawn, false);
}

/* Hostfiles are on the caller's node, so its agent reads them. */
static void go_on(struct worlds *worlds, struct spawn *spawn)
{
    for (; spawn->reading < spawn->count; spawn->reading++) {
        const char *path = hostfile_path(&spawn->programs[spawn->reading]);
        if (path != NULL) {
            struct bytes fields = { 0 };
            fields_add(&fields, "path=%s", path);
            tunnels_send(worlds->tunnels, spawn->process->site,
                         FRAME(AGENT_READ, spawn->process->number, .payload = fields));
            bytes_clear(&fields);
            return;
        }
    }
    struct error error;
    if (launch(worlds, spawn, &error) < 0)
        refuse(worlds, spawn, &error);
}

static const struct job_world *find_world(const struct worlds *worlds, const struct spawn *spawn)
{
    const struct table *all = &worlds->life->shape.worlds;
    const struct job_world *found = NULL;
    json_t *id = request_id(spawn);
    for (size_t i = 0; i < all->count; i++) {
        if (json_equal(
                json_object_get(plan_world(worlds->recorder->plan, all->items[i]), "request"), id))
            found = all->items[i];
    }
    json_decref(id);
    return found;
}

void spawns_begin(struct spawns *spawns, const struct job_process *process,
                  const struct frame *frame)
{
    struct spawn *spawn;
    LIST_FOREACH (spawn, &spawns->open, link) {
        if (spawn->process == process && spawn->request == frame->number)
            return;
    }
    spawn = must(calloc(1, sizeof *spawn));
    spawn->process = process;
    spawn->request = frame->number;
    spawn->world = find_world(spawns->worlds, spawn);
    LIST_INSERT_HEAD(&spawns->open, spawn, link);
    if (spawn->world != NULL)
        return;
    struct spawn_program program = { 0 };
    struct bytes rest = frame->payload;
    for (size_t used; (used = pmi_parse_program(rest.data, rest.size, &program.request)) > 0;) {
        spawn->programs = must(reallocarray(spawn->programs, spawn->count + 1, sizeof program));
        spawn->programs[spawn->count++] = program;
        program = (struct spawn_program){ 0 };
        bytes_consume(&rest, used);
    }
    bytes_clear(&program.request);
    go_on(spawns->worlds, spawn);
}

void spawns_resume(struct spawns *spawns, const struct job_process *process,
                   const struct frame *frame)
{
    struct spawn *spawn = LIST_FIRST(&spawns->open);
    while (spawn != NULL && (spawn->process != process || spawn->reading == spawn->count))
        spawn = LIST_NEXT(spawn, link);
    if (spawn == NULL)
        return;
    struct spawn_program *program = &spawn->programs[spawn->reading++];
    const char *path = hostfile_path(program);
    const struct bytes *text = &frame->payload;
    struct error error;
    int result = frame->type == AGENT_CONTENT
                     ? hostfile_parse(path, text->data, text->size, &program->hostfile, &error)
                     : error_set(&error,
                                 "%s: cannot read the hostfile on %s: %.*s; put it there, or ship "
                                 "it with --copy-file",
                                 path, process->site->name, (int)text->size, text->data);
    if (result < 0)
        refuse(spawns->worlds, spawn, &error);
    else
        go_on(spawns->worlds, spawn);
}

/* The outcome is recorded first, or a successor could take a later failure for the spawn's. */
void spawns_conclude(struct spawns *spawns)
{
    struct worlds *worlds = spawns->worlds;
    for (struct spawn *spawn = LIST_FIRST(&spawns->open), *next; spawn != NULL; spawn = next) {
        next = LIST_NEXT(spawn, link);
        if (spawn->world == NULL || spawn->world->spawner != NULL)
            continue;
        recorder_write(worlds->recorder, worlds->life, RING_REGISTRY_SAVED);
        answer(worlds, spawn, !spawn->world->cancelled);
    }
}

void spawns_forget(struct spawns *spawns, const struct job_process *process,
                   const struct job_site *site)
{
    for (struct spawn *spawn = LIST_FIRST(&spawns->open), *next; spawn != NULL; spawn = next) {
        next = LIST_NEXT(spawn, link);
        if (spawn->process == process || spawn->process->site == site)
            destroy(spawn);
    }
}

void spawns_clear(struct spawns *spawns)
{
    for (struct spawn *spawn = LIST_FIRST(&spawns->open), *next; spawn != NULL; spawn = next) {
        next = LIST_NEXT(spawn, link);
        destroy(spawn);
    }
}
