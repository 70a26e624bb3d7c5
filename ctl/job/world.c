/* Starting a world of processes, and what the end of each one means for the job. */
#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/internal.h"
#include "ctl/job/pmi_format.h"
#include "ctl/job/record.h"
#include "lib/base/alloc.h"
#include "lib/base/jobs.h"
#include "lib/base/text.h"

struct job_process *process_find(struct job *job, uint32_t number)
{
    struct job_process **all = (void *)job->processes.data;
    return number < job->processes.size / sizeof(struct job_process *) ? all[number] : NULL;
}

/* Number the world's nodes, and its processes on each. */
static void count_local_ranks(struct job_world *world)
{
    struct tally {
        const struct job_node *node;
        unsigned count;
    } *tallies = must(calloc(world->size, sizeof *tallies));
    for (size_t rank = 0; rank < world->size; rank++) {
        struct job_process *process = &world->processes[rank];
        unsigned i = 0;
        while (tallies[i].node != NULL && tallies[i].node != process->node)
            i++;
        tallies[i].node = process->node;
        process->node_index = i;
        process->local_rank = tallies[i].count++;
    }
    for (size_t rank = 0; rank < world->size; rank++)
        world->processes[rank].local_size = tallies[world->processes[rank].node_index].count;
    free(tallies);
}

static void add_mpi_fields(const struct job_process *process, struct bytes *fields)
{
    const struct job_world *world = process->world;
    fields_add(fields, "pmi=yes");
    fields_add(fields, "env=PMI_RANK=%u", process->rank);
    fields_add(fields, "env=PMI_SIZE=%zu", world->size);
    fields_add(fields, "env=MPI_LOCALRANKID=%u", process->local_rank);
    fields_add(fields, "env=MPI_LOCALNRANKS=%u", process->local_size);
    if (process->local_rank == 0) {
        uint32_t id = pmi_world_id(world->name);
        fields_add(fields, "shm=/mpich_shm_%" PRIx32 "_%u", id, process->node_index);
        fields_add(fields, "shm=/mpich_vci_%" PRIx32 "_%u", id, process->node_index);
    }
}

static void start(struct job_process *process, const struct bytes *own_fields)
{
    struct job *job = process->world->job;
    process->number = (uint32_t)(job->processes.size / sizeof(struct job_process *));
    bytes_append(&job->processes, &process, sizeof(struct job_process *));
    process->node->running++;
    const char *prefix = job->spec.kind == JOB_EXEC ? process->node->name : NULL;
    process->output[0] = (struct output_source){ .fd = STDOUT_FILENO, .prefix = prefix };
    process->output[1] = (struct output_source){ .fd = STDERR_FILENO, .prefix = prefix };

    struct bytes fields = { 0 };
    bytes_append(&fields, job->spec.environment.data, job->spec.environment.size);
    bytes_append(&fields, own_fields->data, own_fields->size);
    fields_add(&fields, "env=RING_JOB=%" PRIu64, job->number);
    if (job->spec.kind == JOB_RUN)
        add_mpi_fields(process, &fields);
    if (job->spec.trace_io)
        fields_add(&fields, "trace_io=yes");
    if (copy_has_program(&job->copies, fields_get(own_fields, "arg")))
        fields_add(&fields, "copied=yes");
    if (process->number == 0 && job->spec.kind != JOB_SCATTER) {
        fields_add(&fields, "input=yes");
        job->reader = process;
    }
    process_send(process, AGENT_START, fields.data, fields.size);
    bytes_clear(&fields);
}

static struct job_world *world_create(struct job *job, size_t size)
{
    assert(size > 0);
    struct job_world *world = must(malloc(sizeof *world));
    *world = (struct job_world){
        .job = job,
        .number = job->world_count,
        .size = size,
        .processes = must(calloc(size, sizeof *world->processes)),
        .starting = size,
        .running = size,
        .values = must(json_object()),
        .barriers = must(json_object()),
    };
    /* Two rings on one machine have the same job numbers. */
    snprintf(world->name, sizeof world->name, "ring-%" PRIu64 "-%u-%08" PRIx32, job->number,
             world->number, arc4random());
    return world;
}

void world_destroy(struct job_world *world)
{
    free(world->processes);
    json_decref(world->values);
    json_decref(world->barriers);
    free(world);
}

struct job_world *job_launch_programs(struct job *job, const struct job_program *programs,
                                      size_t count, struct error *error)
{
    if (job->stopping) {
        error_set(error, "the job is ending");
        return NULL;
    }
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += programs[i].placement->count;
    struct job_world *world = world_create(job, size);
    unsigned rank = 0;
    for (unsigned i = 0; i < count; i++) {
        for (size_t j = 0; j < programs[i].placement->count; j++, rank++) {
            struct job_node *node = node_get(job, programs[i].placement->nodes[j], error);
            if (node == NULL) {
                world_destroy(world);
                return NULL;
            }
            world->processes[rank] =
                (struct job_process){ .world = world, .rank = rank, .program = i, .node = node };
        }
    }
    count_local_ranks(world);
    if (record_launch(job, world, error) < 0) {
        world_destroy(world);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&job->worlds, world, link);
    job->world_count++;
    for (rank = 0; rank < size; rank++)
        start(&world->processes[rank], programs[world->processes[rank].program].fields);
    return world;
}

struct job_world *job_launch(struct job *job, const struct placement *placement,
                             const struct bytes *fields, struct error *error)
{
    struct bytes all = { 0 };
    for (char **arg = job->spec.argv; *arg != NULL; arg++)
        fields_add(&all, "arg=%s", *arg);
    if (fields != NULL)
        bytes_append(&all, fields->data, fields->size);
    struct job_world *world =
        job_launch_programs(job, &(struct job_program){ placement, &all }, 1, error);
    bytes_clear(&all);
    return world;
}

void job_cancel(struct job_world *world)
{
    world->cancelled = true;
    for (size_t rank = 0; rank < world->size; rank++)
        process_send(&world->processes[rank], AGENT_KILL, NULL, 0);
}

/* Whether a failure in this world is still news. */
static bool matters(const struct job_world *world)
{
    return !world->cancelled && !world->job->stopping;
}

static void fail_world(struct job_world *world, int status, const char *failure)
{
    if (!matters(world))
        return;
    if (world->spawner != NULL) {
        spawn_answer(world->spawner, failure);
        world->spawner = NULL;
        job_cancel(world);
    } else if (world->expendable) {
        job_say(world->job, "%s; the job goes on", failure);
        job_cancel(world);
    } else {
        job_abort(world->job, status, "%s", failure);
    }
}

/* Put "rank 3 on b" or the like before words that begin with a verb. */
static void name_subject(const struct job_process *process, struct error *words)
{
    struct error rest = *words;
    if (process->world->job->spec.kind == JOB_RUN)
        error_set(words, "%srank %u on %s %s", process->world->number > 0 ? "added " : "",
                  process->rank, process->node->name, rest.text);
    else
        error_set(words, "the command on %s %s", process->node->name, rest.text);
}

void process_fail(struct job_process *process, int status, const char *format, ...)
{
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    name_subject(process, &words);
    fail_world(process->world, status, words.text);
}

void world_expect_mpi(struct job_world *world)
{
    world->uses_mpi = true;
    if (world->deserter != NULL)
        process_fail(world->deserter, CTL_FAILED, "exited before MPI_Init");
}

void process_started(struct job_process *process)
{
    process->started = true;
}

void process_initialized(struct job_process *process)
{
    struct job_world *world = process->world;
    bool is_first_time = !process->initialized;
    process->initialized = true;
    if (is_first_time && --world->starting == 0 && world->spawner != NULL) {
        spawn_answer(world->spawner, NULL);
        world->spawner = NULL;
    }
}

/* `failure` is NULL for none. One that is not `fatal` lets the other processes finish. */
static void end(struct job_process *process, int status, const char *failure, bool fatal)
{
    struct job_world *world = process->world;
    struct job *job = world->job;
    process->ended = true;
    process->status = status;
    process->node->running--;
    world->running--;
    output_end(&job->output, &process->output[0]);
    output_end(&job->output, &process->output[1]);
    bytes_clear(&process->pmi);
    spawn_destroy(process->spawn);
    process->spawn = NULL;

    if (!matters(world))
        failure = NULL;
    if ((job->spec.hooks.ended != NULL && job->spec.hooks.ended(process, failure)) ||
        failure == NULL)
        return;
    if (fatal || world->expendable)
        fail_world(world, status, failure);
    else if (job->spec.kind != JOB_RUN || job->status == 0)
        job_fail(job, status, "%s", failure);
}

void process_lost(struct job_process *process, const char *reason)
{
    struct error failure;
    error_set(&failure, "lost node %s: %s", process->node->name, reason);
    process->lost = true;
    end(process, CTL_FAILED, failure.text, true);
}

void process_ended(struct job_process *process, const struct bytes *fields)
{
    struct job_world *world = process->world;
    bool together = world->job->spec.kind == JOB_RUN;
    int status = (int)fields_number(fields, "status");
    int signal = (int)fields_number(fields, "signal");
    struct error failure;
    if (fields_get(fields, "error") != NULL) {
        error_set(&failure, "%s: %s", process->node->name, fields_get(fields, "error"));
        if (status == JOBS_STATUS_NOT_FOUND)
            text_append(failure.text, sizeof failure.text, "; install it there, or ship it with %s",
                        world->number > 0 ? "--copy or --copy-file" : "--copy");
        end(process, status, failure.text, together);
        return;
    }

    /* The others would wait for ever for one that leaves MPI without a word. */
    bool deserted = signal == 0 && !process->finalized && (world->size > 1 || world->number > 0);
    if (deserted && world->deserter == NULL)
        world->deserter = process;
    deserted = deserted && world->uses_mpi;
    if (signal != 0)
        error_set(&failure, "was killed by signal %d (%s)", signal, strsignal(signal));
    else
        error_set(&failure, "exited with status %d%s", status,
                  !deserted              ? ""
                  : process->initialized ? " before MPI_Finalize"
                                         : " before MPI_Init");
    name_subject(process, &failure);
    if (signal != 0)
        status = JOBS_STATUS_SIGNALLED + signal;
    else if (deserted && status == 0)
        status = CTL_FAILED;
    end(process, status, status != 0 ? failure.text : NULL, together && (signal != 0 || deserted));
}
