/* Agents: the real account, with what jobs/agent/agent.c and site.c put around it. */
#include <assert.h>
#include <signal.h>
#include <stdio.h>

#include "jobsim/world.h"

static void send_up(void *context, const struct frame *frame)
{
    const struct agent *agent = context;
    if (agent->coordinator != NULL)
        frames_append(&agent->coordinator->up, frame);
}

static unsigned variable(const struct bytes *fields, const char *name)
{
    for (const char *text = NULL; (text = fields_next(fields, "env", text)) != NULL;) {
        if (strncmp(text, name, strlen(name)) == 0)
            return (unsigned)strtoul(text + strlen(name), NULL, 10);
    }
    return 0;
}

static void join_attempt(struct agent *agent, const struct process *process)
{
    struct job *job = agent->job;
    vault_begin(agent, process->attempt);
    require(job->harmed || process->attempt <= job->crashes + 1,
            "job %ju has started again without a crash", (uintmax_t)job->number);
    if (process->attempt <= job->attempt)
        return;
    job->attempt = process->attempt;
    job->succeeded = 0;
    const struct agent *other;
    LIST_FOREACH (other, &world.agents, link)
        require(other->job != job || job->awaited || LIST_EMPTY(&other->processes),
                "%s still runs the attempt before %u", other->id, job->attempt);
}

static void start(void *context, const struct frame *frame, struct bytes *ending)
{
    (void)ending;
    struct agent *agent = context;
    struct job *job = agent->job;
    struct process *process = must(malloc(sizeof *process));
    *process = (struct process){
        .agent = agent,
        .number = frame->process,
        .rank = variable(&frame->payload, "PMI_RANK="),
        .size = variable(&frame->payload, "PMI_SIZE="),
        .attempt = variable(&frame->payload, "RING_ATTEMPT="),
        .first_world = frame->process < job->size || job->restarts,
        .child = variable(&frame->payload, "PMI_SPAWNED=") != 0,
    };
    if (job->restarts)
        join_attempt(agent, process);
    LIST_INSERT_HEAD(&agent->processes, process, link);
    trace("%s starts process %u", agent->id, process->number);
    world.tempted |= !process->first_world;
    job->children += process->child;
    job->newcomers += !process->child && !process->first_world;
    require(process->number < PROCESSES_MAX && job->starts[process->number]++ == 0 &&
                job->children <= CHILDREN && job->newcomers <= job->orders,
            "process %u of job %ju is one that has run before", process->number,
            (uintmax_t)job->number);
}

static struct process *find(const struct agent *agent, uint32_t number)
{
    struct process *process = LIST_FIRST(&agent->processes);
    while (process->number != number)
        process = LIST_NEXT(process, link);
    return process;
}

static void answer(void *context, uint32_t number, uint64_t request, const char *line)
{
    (void)request;
    process_hear(find(context, number), line);
}

static void kill_one(void *context, uint32_t number)
{
    find(context, number)->signal = SIGKILL;
}

static void stop(void *context, const json_t *order)
{
    const struct agent *agent = context;
    struct process *process;
    LIST_FOREACH (process, &agent->processes, link)
        process->signal = (int)number_at(order, "signal");
}

struct agent *agent_create(struct node *node, struct job *job)
{
    struct agent *agent = must(calloc(1, sizeof *agent));
    agent->node = node;
    agent->job = job;
    agent->vault = json_object();
    agent->pieces = json_object();
    snprintf(agent->id, sizeof agent->id, "%ju-%c%ju", (uintmax_t)job->number, node->name[0],
             (uintmax_t)++world.next_id);
    agent->account.hooks = (struct account_hooks){ agent, send_up, start, answer, kill_one, stop };
    account_open(&agent->account);
    LIST_INSERT_HEAD(&world.agents, agent, link);
    warden_add_site(&node->warden, agent->id);
    return agent;
}

struct agent *agent_find(const char *id)
{
    struct agent *agent = LIST_FIRST(&world.agents);
    while (agent != NULL && strcmp(agent->id, id) != 0)
        agent = LIST_NEXT(agent, link);
    return agent;
}

static void attach(struct agent *agent, struct tunnel *tunnel, const struct frame *frame)
{
    struct tunnel *loser =
        account_attach(&agent->account, frame->number) ? agent->coordinator : tunnel;
    assert(tunnel != NULL);
    if (loser != NULL && (loser != tunnel || agent->coordinator != tunnel))
        frames_append(&loser->up, FRAME(AGENT_SUPERSEDED, .number = agent->account.term));
    if (frame->number != agent->account.term)
        return;
    agent->coordinator = tunnel;
    if (frame->process == 1 && !agent->account.clean && tunnel->leader != NULL)
        tunnel->leader->has_supply = true;
    account_report(&agent->account);
}

void agent_hear(struct agent *agent, struct tunnel *tunnel, const struct frame *frame)
{
    if (frame->type == AGENT_ATTACH) {
        attach(agent, tunnel, frame);
    } else if (tunnel == agent->coordinator && frame->type == AGENT_STOP) {
        json_t *order = frames_to_json(frame);
        account_stop(&agent->account, order);
        json_decref(order);
    } else if (tunnel == agent->coordinator && frame->type == AGENT_CALL) {
        vault_answer(agent, frame);
    } else if (tunnel == agent->coordinator) {
        account_obey(&agent->account, frame);
    }
}

void agent_hear_warden(struct agent *agent, enum warden_word word, const json_t *detail)
{
    agent->dismissed |=
        word == WARDEN_DISMISS || (word == WARDEN_UNRECORDED && ++agent->unrecorded >= 2);
    json_t *order = agent->dismissed      ? order_to_give_up("its node has let the job go")
                    : word == WARDEN_STOP ? json_deep_copy(detail)
                                          : NULL;
    account_stop(&agent->account, order);
    json_decref(order);
}

void agent_destroy(struct agent *agent)
{
    trace("%s has gone", agent->id);
    for (struct process *process = LIST_FIRST(&agent->processes), *next; process; process = next) {
        next = LIST_NEXT(process, link);
        free(process);
    }
    struct tunnel *tunnel;
    LIST_FOREACH (tunnel, &world.tunnels, link) {
        tunnel->broken |= tunnel->agent == agent;
        tunnel->agent = tunnel->agent == agent ? NULL : tunnel->agent;
    }
    warden_remove_site(&agent->node->warden, agent->id);
    account_close(&agent->account);
    json_decref(agent->vault);
    json_decref(agent->pieces);
    LIST_REMOVE(agent, link);
    free(agent);
}

/* An order to grow may come just as the job ends. */
static void clean_up(struct agent *agent)
{
    struct job *job = agent->job;
    account_clean(&agent->account, 0);
    if (job->orders == 1 && ring_is_working_at(agent->node) && random_below(2) == 0 &&
        record_is_running(registry_find(record_key(job->number, "", "").text)))
        registry_order_growth(job);
}

static void dismiss(struct agent *agent)
{
    world.tempted = true;
    agent_destroy(agent);
}

void agents_step(void)
{
    for (struct agent *agent = LIST_FIRST(&world.agents), *next; agent != NULL; agent = next) {
        next = LIST_NEXT(agent, link);
        for (struct process *process = LIST_FIRST(&agent->processes), *after; process;
             process = after) {
            after = LIST_NEXT(process, link);
            process_step(process);
        }
        if (agent->account.order != NULL && !agent->account.clean && LIST_EMPTY(&agent->processes))
            clean_up(agent);
        else if (agent->dismissed && agent->account.clean)
            dismiss(agent);
    }
}
