/* MPI_Comm_spawn inside a job: its info keys become a placement on the ring as it is now. */
#include "jobs/coordinator/spawn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/coordinator/pmi_format.h"
#include "jobs/protocol/jobs.h"

struct spawn_program {
    struct bytes request;
    struct hostfile hostfile; /* empty if it names none, or until that has been read */
    struct placement placement;
    struct bytes fields;
};

struct spawn {
    const struct job_process *process; /* that waits for it */
    size_t count;
    size_t reading; /* the program whose hostfile is awaited */
    struct spawn_program *programs;
};

static void destroy(void *item)
{
    struct spawn *spawn = item;
    if (spawn == NULL)
        return;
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

/* With no hosts given, go on dealing round the job's first placement, as far as it is left. */
static int place_like_the_job(const struct job_shape *shape, const struct ring_members *members,
                              size_t skipped, size_t count, struct placement *out,
                              struct error *error)
{
    const struct job_world *first = table_at(&shape->worlds, 0);
    size_t turn = shape->processes.count + skipped;
    out->nodes = must(calloc(count, sizeof(const struct ring_member *)));
    for (size_t misses = 0; out->count < count; turn++) {
        size_t i = 0;
        while (i < members->count &&
               members->members[i].rank != first->processes[turn % first->size].site->rank)
            i++;
        if (i < members->count) {
            out->nodes[out->count++] = &members->members[i];
            misses = 0;
        } else if (++misses == first->size) {
            return error_set(error, "the job's first nodes have left; set the info key \"hosts\"");
        }
    }
    return 0;
}

static int place(const struct job_shape *shape, const struct ring_members *members, size_t skipped,
                 struct spawn_program *program, struct error *error)
{
    size_t count = fields_number(&program->request, "nprocs");
    if (count < 1 || count > PLACEMENT_PROCESSES_MAX)
        return error_set(error, "maxprocs must be from 1 to %d", PLACEMENT_PROCESSES_MAX);
    if (skipped + count > PLACEMENT_PROCESSES_MAX)
        return error_set(error, "its programs' maxprocs add up to more than the limit of %d",
                         PLACEMENT_PROCESSES_MAX);
    const char *host = info(program, "host"), *hosts = info(program, "hosts");
    if ((host != NULL) + (hosts != NULL) + (program->hostfile.count > 0) > 1)
        return error_set(error, "set only one of the info keys host, hosts and hostfile");
    if (program->hostfile.count > 0)
        return placement_by_hostfile(members, &program->hostfile, count, &program->placement,
                                     error);
    if (host != NULL || hosts != NULL)
        return placement_by_list(members, host != NULL ? "info key \"host\"" : "info key \"hosts\"",
                                 host != NULL ? host : hosts, count, &program->placement, error);
    return place_like_the_job(shape, members, skipped, count, &program->placement, error);
}

static int describe(struct spawn_program *program, struct error *error)
{
    const char *name = fields_get(&program->request, "execname");
    if (name == NULL)
        return error_set(error, "it names no program");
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
    fields_add(&program->fields, "env=PMI_SPAWNED=1");
    return 0;
}

/* The children find their parent's port among these. */
static void put_values(const struct spawns_hooks *hooks, const struct job_world *world,
                       const struct bytes *request)
{
    const char *key;
    for (size_t i = 0; (key = numbered(request, "preput_key_", i)) != NULL; i++)
        hooks->put(hooks->context, world, key, numbered(request, "preput_val_", i));
}

static int launch(struct spawns *spawns, struct spawn *spawn, struct error *error)
{
    const struct spawns_hooks *hooks = &spawns->hooks;
    struct ring_members *members;
    if (spawn->count == 0)
        return error_set(error, "it names no program");
    if (ring_members_get(spawns->client, JOBS_REQUEST_TIMEOUT_MS, &members) < 0)
        return error_set(error, "%s", ring_error_text());

    struct job_program *programs = must(calloc(spawn->count, sizeof *programs));
    size_t ready = 0;
    for (size_t placed = 0; ready < spawn->count; ready++) {
        struct spawn_program *program = &spawn->programs[ready];
        if (place(&spawns->life->shape, members, placed, program, error) < 0 ||
            describe(program, error) < 0)
            break;
        programs[ready] = (struct job_program){ &program->placement, &program->fields };
        placed += program->placement.count;
    }
    const struct job_world *world =
        ready == spawn->count ? hooks->launch(hooks->context, programs, spawn->count, error) : NULL;
    if (world != NULL) {
        life_world_spawned(spawns->life, world, spawn->process);
        put_values(hooks, world, &spawn->programs[0].request);
    }
    free(programs);
    ring_members_destroy(members);
    return world != NULL ? 0 : -1;
}

void spawns_forget(struct spawns *spawns, const struct job_process *process)
{
    destroy(table_at(&spawns->waiting, process->number));
    table_put(&spawns->waiting, process->number, NULL);
}

static void conclude(struct spawns *spawns, struct spawn *spawn, int result,
                     const struct error *error)
{
    if (result < 0)
        life_spawn_failed(spawns->life, spawn->process, error->text);
    spawns_forget(spawns, spawn->process);
}

/* Hostfiles are on the caller's node, so its agent reads them. */
static void go_on(struct spawns *spawns, struct spawn *spawn)
{
    for (; spawn->reading < spawn->count; spawn->reading++) {
        const char *path = info(&spawn->programs[spawn->reading], "hostfile");
        if (path != NULL) {
            spawns->hooks.read_file(spawns->hooks.context, spawn->process, path);
            return;
        }
    }
    struct error error;
    conclude(spawns, spawn, launch(spawns, spawn, &error), &error);
}

void spawns_begin(struct spawns *spawns, const struct job_process *process, const char *request,
                  size_t size)
{
    spawns_forget(spawns, process);
    struct spawn *spawn = must(calloc(1, sizeof *spawn));
    spawn->process = process;
    table_put(&spawns->waiting, process->number, spawn);
    struct spawn_program program = { 0 };
    for (size_t used; (used = pmi_parse_program(request, size, &program.request)) > 0;) {
        spawn->programs = must(reallocarray(spawn->programs, spawn->count + 1, sizeof program));
        spawn->programs[spawn->count++] = program;
        program = (struct spawn_program){ 0 };
        request += used;
        size -= used;
    }
    bytes_clear(&program.request);
    go_on(spawns, spawn);
}

void spawns_resume(struct spawns *spawns, const struct job_process *process,
                   const struct frame *frame)
{
    struct spawn *spawn = table_at(&spawns->waiting, process->number);
    if (spawn == NULL)
        return;
    struct spawn_program *program = &spawn->programs[spawn->reading++];
    const char *path = info(program, "hostfile");
    const struct bytes *text = &frame->payload;
    struct error error;
    int result = frame->type == AGENT_CONTENT
                     ? hostfile_parse(path, text->data, text->size, &program->hostfile, &error)
                     : error_set(&error,
                                 "%s: cannot read the hostfile on %s: %.*s; put it there, or ship "
                                 "it with --copy-file",
                                 path, process->site->name, (int)text->size, text->data);
    if (result < 0)
        conclude(spawns, spawn, result, &error);
    else
        go_on(spawns, spawn);
}

void spawns_clear(struct spawns *spawns)
{
    table_clear(&spawns->waiting, destroy);
}
