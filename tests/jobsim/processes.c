/* A job's processes, which say to PMI what an MPI program would, and check each answer. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "jobs/protocol/roster.h"
#include "jobsim/world.h"

enum step {
    STEP_INIT,
    STEP_ROUNDS, /* each a put, a barrier and a get */
    STEP_PUBLISH = STEP_ROUNDS + 3 * ROUNDS,
    STEP_SPAWN,
    STEP_LOOK_UP,
    STEP_SAVE,
    STEP_SAVE_AGAIN,
    STEP_WORK,
    STEP_FINALIZE,
    STEP_EXIT,
};

static void ask(struct process *process, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
static void ask(struct process *process, const char *format, ...)
{
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, format, arguments);
    va_end(arguments);
    process->waits = true;
    account_request(&process->agent->account, process->number, line.text, strlen(line.text));
}

static unsigned round_of(const struct process *process)
{
    return (process->step - STEP_ROUNDS) / 3;
}

static void check_round(const struct process *process, const char *line)
{
    const struct job *job = process->agent->job;
    unsigned part = (process->step - STEP_ROUNDS) % 3;
    for (unsigned rank = 0; part == 1 && rank < process->size && !job->harmed; rank++)
        require(job->entered[process->number - process->rank + rank] > round_of(process) ||
                    job->fate >= FATE_KILL || !process->first_world,
                "process %u passed a barrier that rank %u had not entered", process->number, rank);
    char wanted[64];
    snprintf(wanted, sizeof wanted, "value=%u\n", round_of(process));
    /* The values of a site that has closed go with its coordinator. */
    require(part != 2 || strstr(line, wanted) != NULL || job->harmed || job->fate >= FATE_KILL ||
                !process->first_world,
            "process %u got %s", process->number, line);
}

void process_hear(struct process *process, const char *line)
{
    struct job *job = process->agent->job;
    require(process->waits, "process %u got an answer that it had not asked for", process->number);
    bool agreed = strstr(line, "rc=0") != NULL;
    if (process->step >= STEP_ROUNDS && process->step < STEP_PUBLISH)
        check_round(process, line);
    else if (process->step == STEP_SPAWN)
        require(!agreed || job->children_initialized == CHILDREN, "a spawn returned too early");
    else
        require(agreed, "process %u was told %s", process->number, line);
    process->waits = false;
    process->step++;
}

static void take_round(struct process *process)
{
    unsigned round = round_of(process), part = (process->step - STEP_ROUNDS) % 3;
    if (part == 0) {
        ask(process, "cmd=put key=%u.%u value=%u\n", process->rank, round, round);
    } else if (part == 1) {
        process->agent->job->entered[process->number]++;
        ask(process, "cmd=barrier_in\n");
    } else {
        ask(process, "cmd=get key=%u.%u\n", (process->rank + 1) % process->size, round);
    }
}

static void finish(struct process *process, int status)
{
    struct agent *agent = process->agent;
    trace("%s: process %u ends with %d, signal %d", agent->id, process->number, status,
          process->signal);
    agent->job->succeeded += process->first_world && status == 0 && process->signal == 0 &&
                             (!agent->job->restarts || process->attempt == agent->job->attempt);
    LIST_REMOVE(process, link);
    account_ended(&agent->account, process->number, status, process->signal);
    free(process);
}

/* As MPI_Finalize does, it lets nobody go while another may still need its values. */
static bool others_are_busy(const struct process *process)
{
    const struct agent *agent;
    const struct process *other;
    LIST_FOREACH (agent, &world.agents, link) {
        LIST_FOREACH (other, &agent->processes, link) {
            if (agent->job == process->agent->job && other->step < STEP_WORK &&
                other->number - other->rank == process->number - process->rank)
                return true;
        }
    }
    return false;
}

/* One that is to be ended from outside goes on until it is. One that grows waits for that. */
static bool keeps_working(const struct process *process)
{
    const struct job *job = process->agent->job;
    bool refused = registry_find(roster_key(job->number, "news/1").text) != NULL;
    return others_are_busy(process) ||
           (process->first_world &&
            (job->fate >= FATE_KILL || (job->grows && job->newcomers == 0 && !refused)));
}

static void take_step(struct process *process)
{
    struct job *job = process->agent->job;
    bool leads = process->first_world && process->rank == 0;
    uintmax_t number = job->number;
    job->children_initialized += process->child && process->step == STEP_INIT;
    if (process->step == STEP_INIT)
        ask(process, "cmd=init pmi_version=1 pmi_subversion=1\n");
    else if (process->step < STEP_PUBLISH)
        take_round(process);
    else if (process->step == STEP_PUBLISH && leads && job->publishes)
        ask(process, "cmd=publish_name service=s%ju port=p\n", number);
    else if (process->step == STEP_SPAWN && leads && job->spawns)
        ask(process,
            "mcmd=spawn\nnprocs=%d\nexecname=x\ntotspawns=1\nspawnssofar=1\ninfo_key_0=hosts\n"
            "info_val_0=%c\nendcmd\n",
            CHILDREN, (int)('a' + random_below(world.node_count)));
    else if (process->step == STEP_LOOK_UP && leads && job->publishes)
        ask(process, "cmd=lookup_name service=s%ju\n", number);
    else if (process->step >= STEP_SAVE && process->step < STEP_WORK && leads && job->restarts)
        vault_save(process);
    else if (process->step == STEP_FINALIZE)
        ask(process, "cmd=finalize\n");
    else
        process->step += process->step != STEP_WORK || !keeps_working(process);
}

/* It finds the connection broken, and its news tends to come first. */
static void abort_a_peer(const struct process *dying)
{
    const struct agent *agent;
    struct process *peer;
    LIST_FOREACH (agent, &world.agents, link) {
        LIST_FOREACH (peer, &agent->processes, link) {
            if (agent->job == dying->agent->job && peer->attempt == dying->attempt &&
                peer != dying && !peer->waits && peer->step > STEP_INIT && random_below(2) == 0) {
                ask(peer, "cmd=abort exitcode=9\n");
                return;
            }
        }
    }
}

void process_step(struct process *process)
{
    const struct job *job = process->agent->job;
    if (process->signal == SIGSEGV || (process->signal != 0 && random_below(8) == 0)) {
        finish(process, 0);
        return;
    }
    if (process->waits || process->signal != 0 || world.now_ms < process->due_ms)
        return;
    process->due_ms = world.now_ms + random_below(random_below(4) == 0 ? 3000 : 100);
    bool is_last =
        job->restarts ? process->rank == job->size - 1 : process->number == job->size - 1;
    if (is_last && job->restarts && process->attempt <= job->crashes &&
        (process->step == STEP_FINALIZE || random_below(20) == 0)) {
        process->signal = SIGSEGV;
        abort_a_peer(process);
    } else if (job->kind != JOB_RUN && process->step < STEP_WORK) {
        process->step = STEP_WORK;
    } else if (process->step == STEP_EXIT || (job->kind != JOB_RUN && process->step > STEP_WORK)) {
        finish(process, job->fate == FATE_FAIL && is_last ? 3 : 0);
    } else {
        take_step(process);
    }
}
