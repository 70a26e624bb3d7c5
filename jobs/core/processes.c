/* A job's life: what becomes of its processes, and what that means for their worlds and the job. */
#include <assert.h>
#include <signal.h>
#include <string.h>

#include "jobs/core/attempts.h"
#include "jobs/core/outcome.h"
#include "lib/base/text.h"

#define ABORTED "aborted with code"
#define ALONE                                                                                    \
    "an MPI program that is cut off from the job, as rank 0 of 1. Its wrapper must pass on the " \
    "variables PMI_*, PMIX_* and OMPI_*; and Open MPI must be 3 or later"

/* How a process has ended. */
struct ending {
    int status;
    const char *failure; /* or NULL */
    bool fatal;          /* the others cannot finish without it */
    bool lost;           /* with its site */
    bool crashed;
    enum job_limit limit;
};

static struct job_site *own_site(struct life *life, const struct job_site *site)
{
    return life->shape.sites.items[site->number];
}

static struct job_world *own_world(struct life *life, const struct job_world *world)
{
    return life->shape.worlds.items[world->number];
}

static struct job_process *own_process(struct life *life, const struct job_process *process)
{
    assert(process->state != PROCESS_ENDED);
    return life->shape.processes.items[process->number];
}

const struct job_world *life_add_world(struct life *life, const struct job_site *const *sites,
                                       size_t size)
{
    assert(!life->stopping);
    struct job_world *world = own_world(life, shape_add_world(&life->shape, sites, size));
    world->first = world->number == life->first_world;
    return world;
}

void life_world_spawned(struct life *life, const struct job_world *world,
                        const struct job_process *spawner)
{
    own_world(life, world)->spawner = spawner;
    own_world(life, world)->spawned = own_world(life, world)->uses_mpi = true;
}

void life_set_expendable(struct life *life, const struct job_world *world, bool expendable)
{
    life->changes += world->expendable != expendable;
    own_world(life, world)->expendable = expendable;
}

void life_cancel(struct life *life, const struct job_world *world)
{
    life->changes++;
    own_world(life, world)->cancelled = true;
    for (size_t rank = 0; rank < world->size; rank++) {
        if (world->processes[rank].state != PROCESS_ENDED)
            life->host.kill_process(life->host.context, &world->processes[rank]);
    }
}

/* Whether a failure in this world is still news. */
static bool matters(const struct life *life, const struct job_world *world)
{
    return !world->cancelled && !life->stopping;
}

static void fail_world(struct life *life, const struct job_world *world, struct ending ending)
{
    const char *failure = ending.failure;
    if (!matters(life, world))
        return;
    if (world->spawner != NULL) {
        life_say(life, "MPI_Comm_spawn failed: %s", failure);
        own_world(life, world)->spawner = NULL;
        life_cancel(life, world);
    } else if (world->expendable) {
        life_say(life, "%s; the job goes on", failure);
        life_cancel(life, world);
    } else if (ending.crashed) {
        life_crash(life, ending.status, failure);
    } else if (ending.limit == LIMIT_NONE && life_may_restart(life)) {
        attempts_doubt(life, ending.status, failure);
    } else {
        life_abort(life, ending.status, "%s", failure);
    }
}

/* Put "rank 3 on b" or the like before words that begin with a verb. */
static void name_subject(const struct life *life, const struct job_process *process,
                         struct error *words)
{
    struct error rest = *words;
    if (life->kind == JOB_RUN)
        error_set(words, "%srank %u on %s %s", process->world->first ? "" : "added ", process->rank,
                  process->site->name, rest.text);
    else
        error_set(words, "the command on %s %s", process->site->name, rest.text);
}

void life_process_failed(struct life *life, const struct job_process *process, int status,
                         const char *format, ...)
{
    struct error words;
    FORMAT_WORDS(words, format);
    name_subject(life, process, &words);
    fail_world(life, process->world, (struct ending){ status, .failure = words.text });
}

void life_process_aborted(struct life *life, const struct job_process *process, long code)
{
    int status = (int)(code & 0xff);
    life_process_failed(life, process, status != 0 ? status : JOBS_STATUS_FAILED, ABORTED " %ld",
                        code);
}

void life_label(struct life *life, const struct job_process *process, const char *label)
{
    free(process->label);
    own_process(life, process)->label = must(strdup(label));
}

void life_process_started(struct life *life, const struct job_process *process)
{
    own_process(life, process)->state = PROCESS_RUNNING;
}

/* A script may run one MPI program after another, so this can come again. */
void life_process_initialized(struct life *life, const struct job_process *process)
{
    struct job_world *world = own_world(life, process->world);
    if (!process->initialized && --world->uninitialized == 0 && world->spawner != NULL) {
        life->changes++;
        world->spawner = NULL;
    }
    own_process(life, process)->initialized = true;
    own_process(life, process)->finalized = false;
    world->uses_mpi = true;
    if (world->deserter != NULL)
        life_process_failed(life, world->deserter, JOBS_STATUS_FAILED, "exited before MPI_Init");
}

void life_process_finalized(struct life *life, const struct job_process *process)
{
    own_process(life, process)->finalized = true;
}

void life_process_is_alone(struct life *life, const struct job_process *process)
{
    struct job_world *world = own_world(life, process->world);
    own_process(life, process)->alone = world->size > 1;
    if (process->alone && !world->warned)
        life_say(life, "job %" PRIu64 ": warning: rank %u on %s runs " ALONE, life->number,
                 process->rank, process->site->name);
    world->warned = true;
}

/* A node that is leaving goes as soon as its last member has, perhaps ahead of that news. One
 * that stayed is needed until it exits, since it may write the results after MPI_Finalize. */
static bool has_left_in_good_order(const struct life *life, const struct job_process *process)
{
    const struct job_world *world = process->world;
    bool awaits_admission = world->expendable && world->running == world->size;
    return life->elastic && process->finalized && !process->site->has_member && !awaits_admission;
}

static void end(struct life *life, const struct job_process *process, struct ending ending)
{
    const struct job_world *world = process->world;
    if (!matters(life, world) || (ending.lost && has_left_in_good_order(life, process)))
        ending.failure = NULL;
    own_process(life, process)->retired = ending.failure == NULL;
    own_process(life, process)->state = PROCESS_ENDED;
    own_site(life, process->site)->running--;
    own_world(life, world)->running--;
    life->host.ended(life->host.context, process, ending.failure);
    if (ending.failure == NULL)
        return;

    struct error failure;
    error_set(&failure, "%s", ending.failure);
    if (process->label != NULL)
        error_wrap(&failure, "%s", process->label);
    if (world->spawner == NULL && !world->expendable)
        outcome_blame(life, ending.limit);
    if (ending.fatal || world->expendable) {
        ending.failure = failure.text;
        fail_world(life, world, ending);
        return;
    }
    if (life->kind != JOB_RUN || life->status == 0) /* ranks tend to fail alike */
        outcome_fail(life, ending.status, failure.text);
    life->failing |= process->initialized;
}

void life_process_never_started(struct life *life, const struct job_process *process, int status,
                                const char *reason)
{
    struct error failure;
    error_set(&failure, "%s: %s", process->site->name, reason);
    if (status == JOBS_STATUS_NOT_FOUND)
        text_append(failure.text, sizeof failure.text, "; install it there, or ship it with %s",
                    process->world->first ? "--copy" : "--copy or --copy-file");
    end(life, process, (struct ending){ status, failure.text, .fatal = life->kind == JOB_RUN });
}

void life_process_overtime(struct life *life, const struct job_process *process, uint64_t time_ms)
{
    if (!matters(life, process->world))
        return;
    struct error reason;
    error_set(&reason, "reached the limit of %.10g s (--time)", (double)time_ms / 1000);
    name_subject(life, process, &reason);
    outcome_time_out(life, reason.text);
}

void life_process_outgrew(struct life *life, const struct job_process *process,
                          uint64_t memory_bytes)
{
    struct error failure;
    error_set(&failure, "was killed for taking over %s of memory (--mem)",
              text_from_size(memory_bytes).text);
    name_subject(life, process, &failure);
    end(life, process,
        (struct ending){ JOBS_STATUS_SIGNALLED + SIGKILL, failure.text,
                         .fatal = life->kind == JOB_RUN, .limit = LIMIT_MEMORY });
}

void life_process_stranded(struct life *life, const struct job_process *process)
{
    struct error failure;
    error_set(&failure, "ended itself, since that node was out of the ring for the --node-grace");
    name_subject(life, process, &failure);
    end(life, process,
        (struct ending){ JOBS_STATUS_FAILED, failure.text, .fatal = true, .crashed = true });
}

/* A script that was running an MPI program passes on its crash as a status. */
static bool passes_on_crash(const struct job_process *process, int status)
{
    int signal = status - JOBS_STATUS_SIGNALLED;
    return process->initialized && !process->finalized &&
           (signal == SIGKILL || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
            signal == SIGFPE || signal == SIGABRT);
}

/* The others would wait for ever for one that leaves MPI without a word. If none has reached
 * MPI_Init yet, that shows when the first does. */
static bool note_desertion(struct life *life, const struct job_process *process)
{
    struct job_world *world = own_world(life, process->world);
    if (process->finalized || (world->size == 1 && world->first))
        return false;
    if (world->deserter == NULL)
        world->deserter = process;
    return world->uses_mpi;
}

void life_process_exited(struct life *life, const struct job_process *process, int status,
                         int signal)
{
    struct error failure;
    struct ending ending = { status, failure.text, .fatal = life->kind == JOB_RUN };
    if (signal != 0) {
        error_set(&failure, "was killed by signal %d (%s)", signal, strsignal(signal));
        ending.status = JOBS_STATUS_SIGNALLED + signal;
    } else if (process->alone && !process->initialized && status == 0) {
        error_set(&failure, "ran " ALONE);
        ending = (struct ending){ .status = JOBS_STATUS_FAILED,
                                  .failure = failure.text,
                                  .fatal = process->world->uses_mpi };
        note_desertion(life, process);
    } else if (note_desertion(life, process)) {
        error_set(&failure, "exited with status %d before %s", status,
                  process->initialized ? "MPI_Finalize" : "MPI_Init");
        ending.status = status != 0 ? status : JOBS_STATUS_FAILED;
    } else {
        error_set(&failure, "exited with status %d", status);
        ending = (struct ending){ .status = status, .failure = status != 0 ? failure.text : NULL };
    }
    ending.crashed = signal != 0 || passes_on_crash(process, status);
    ending.fatal |= ending.crashed && life_may_restart(life);
    name_subject(life, process, &failure);
    /* A rank that finds its peer gone may abort ahead of this news. */
    if (signal != 0 && life->kind == JOB_RUN && life->stopping && !process->site->obeys &&
        !process->world->cancelled && strstr(life->reason.text, ABORTED) != NULL &&
        !own_world(life, process->world)->explained) {
        own_world(life, process->world)->explained = true;
        life_say(life, "job %" PRIu64 ": before it was ended, %s", life->number, failure.text);
    }
    end(life, process, ending);
}

const struct job_site *life_add_site(struct life *life, const char *id, int rank, const char *name)
{
    assert(!life->stopping);
    return shape_add_site(&life->shape, id, rank, name);
}

static void lose_processes(struct life *life, const struct job_site *site, const char *reason)
{
    own_site(life, site)->stopping = true;
    struct error failure;
    error_set(&failure, "lost node %s: %s", site->name, reason);
    const struct ending ending = { JOBS_STATUS_FAILED, failure.text,
                                   .fatal = life->kind != JOB_SCATTER, .lost = true,
                                   .crashed = true };
    for (size_t i = 0; site->running > 0 && i < life->shape.processes.count; i++) {
        const struct job_process *process = life->shape.processes.items[i];
        if (process->site == site && process->state != PROCESS_ENDED)
            end(life, process, ending);
    }
}

void life_set_has_member(struct life *life, const struct job_site *site, bool has_member)
{
    own_site(life, site)->has_member = has_member;
}

void life_site_stopping(struct life *life, const struct job_site *site, const json_t *order)
{
    own_site(life, site)->stopping = own_site(life, site)->obeys = true;
    if (json_object_get(order, "error") != NULL)
        lose_processes(life, site, text_at(order, "error"));
    else if (!life->stopping)
        life_obey(life, order);
}

void life_site_lost(struct life *life, const struct job_site *site, const char *reason)
{
    if (site->closed)
        return;
    life->changes++;
    own_site(life, site)->closed = true;
    lose_processes(life, site, reason);
}

void life_site_clean(struct life *life, const struct job_site *site, uint64_t output_bytes)
{
    if (site->closed)
        return;
    own_site(life, site)->clean = true;
    own_site(life, site)->output_bytes = output_bytes;
    life_site_lost(life, site, "its agent ended");
}
