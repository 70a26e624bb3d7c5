/* The model of granted sites' agents, and of their processes. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "queuesim/world.h"

static bool is_batch(const struct agent *agent)
{
    return json_object_get(agent->grant, "batch") != NULL;
}

void agent_create(struct node *node, const json_t *grant)
{
    const char *id = text_at(grant, "id");
    require(agent_find(id) == NULL, "site %s has two agents", id);
    struct agent *agent = must(calloc(1, sizeof *agent));
    agent->node = node;
    agent->job = &world.jobs[record_job_of_site(id) - 1];
    agent->grant = json_deep_copy(grant);
    batch_open(&agent->batch, grant);
    LIST_INSERT_HEAD(&world.agents, agent, link);
    warden_add_site(&node->warden, id);
    trace("%s starts on %s, for %" PRIu64 " tasks from %" PRIu64, id, node->member.name,
          agent->batch.count, agent->batch.index);
}

void agent_destroy(struct agent *agent)
{
    trace("%s has gone", text_at(agent->grant, "id"));
    if (agent->node->daemon)
        warden_remove_site(&agent->node->warden, text_at(agent->grant, "id"));
    LIST_REMOVE(agent, link);
    batch_close(&agent->batch);
    json_decref(agent->grant);
    json_decref(agent->reported);
    free(agent);
}

struct agent *agent_find(const char *id)
{
    struct agent *agent = LIST_FIRST(&world.agents);
    while (agent != NULL && strcmp(text_at(agent->grant, "id"), id) != 0)
        agent = LIST_NEXT(agent, link);
    return agent;
}

/* It is the first thing that an agent does. */
static void claim(struct agent *agent)
{
    if (agent->claimed)
        return;
    const char *id = text_at(agent->grant, "id");
    char *mark =
        agent->node
            ->marks[json_integer_value(json_array_get(json_object_get(agent->grant, "slots"), 0))];
    agent->claimed = true;
    agent->spent = strcmp(mark, id) == 0 || json_is_true(json_object_get(agent->grant, "begun"));
    text_copy(mark, RECORD_ID_SIZE, id);
    if (agent->spent)
        batch_lose(&agent->batch, "an earlier agent had it");
}

/* A process takes a while to die. */
static void stop(struct agent *agent)
{
    if (!agent->stopped)
        agent->end_ms = MIN(agent->end_ms, world.now_ms + random_below(2000));
    agent->stopped = true;
    batch_yield(&agent->batch, NULL);
}

void agent_hear(struct agent *agent, enum warden_word word, const json_t *detail)
{
    claim(agent);
    if (word == WARDEN_PRESENT)
        batch_hear_warden(&agent->batch, world.now_ms);
    if (json_is_true(json_object_get(detail, "drained")))
        batch_yield(&agent->batch, NULL);
    if (word == WARDEN_STOP || word == WARDEN_DISMISS)
        stop(agent);
    if (word == WARDEN_DISMISS)
        batch_lose(&agent->batch, "it was dismissed");
    agent->dismissed |= word == WARDEN_DISMISS;
}

static void run(struct agent *agent, uint64_t index)
{
    agent->job->starts[index]++;
    require(agent->job->starts[index] <= agent->job->restarts + 1,
            "job %" PRIu64 " has started %" PRIu64 " too often", agent->job->number, index);
    check_start(agent);
    agent->running = true;
    agent->end_ms =
        world.now_ms + random_below(agent->job->task_ms * (random_below(30) == 0 ? 30 : 1));
}

static void keep(struct agent *agent)
{
    struct node *other = &world.nodes[random_below(world.node_count)];
    if (!ring_works_at(agent->node) || other == agent->node || !ring_works_at(other))
        return;
    for (uint64_t i = 0; i < agent->batch.count; i++) {
        struct kept kept = { unsigned_at(agent->grant, "batch"),
                             1U << agent->node->member.rank | 1U << other->member.rank,
                             agent->failures[i] };
        bytes_append(&agent->job->kept[agent->batch.index + i], &kept, sizeof kept);
    }
    batch_kept(&agent->batch, false);
}

static void step_batch(struct agent *agent)
{
    struct batch *batch = &agent->batch;
    if (agent->running && world.now_ms >= agent->end_ms) {
        bool failed = agent->stopped || random_below(25) == 0;
        agent->running = false;
        agent->failures[batch->ended] = failed;
        batch_task_ended(batch, failed ? json_object() : NULL,
                         failed && !agent->stopped && random_below(2), world.now_ms);
    }
    enum batch_action action = batch_step(batch, world.now_ms);
    if (action == BATCH_START)
        run(agent, batch->index + batch->ended);
    else if (action == BATCH_KEEP)
        keep(agent);
    else if (action == BATCH_ABANDON)
        stop(agent);
    require(action != BATCH_ABANDON || unsigned_at(agent->grant, "attempt") <= agent->job->restarts,
            "%s has given up tasks that cannot start elsewhere", text_at(agent->grant, "id"));
    if (agent->running)
        check_running(agent);
    if (agent->node->daemon && batch->report != agent->reported && batch->report != NULL) {
        json_decref(agent->reported);
        agent->reported = json_incref(batch->report);
        warden_hear(&agent->node->warden, text_at(agent->grant, "id"), batch->report);
    }
}

static void step_site(struct agent *agent)
{
    uint64_t number = strtoull(strrchr(text_at(agent->grant, "id"), '-') + 1, NULL, 10);
    if (agent->running && world.now_ms >= agent->end_ms) {
        agent->running = false;
        agent->job->finished[number] = true;
    } else if (agent->end_ms == 0 && !agent->spent && !agent->stopped) {
        run(agent, number);
    }
}

void agents_step(void)
{
    for (struct agent *agent = LIST_FIRST(&world.agents), *next; agent != NULL; agent = next) {
        next = LIST_NEXT(agent, link);
        if (random_below(4) == 0)
            continue;
        claim(agent);
        if (is_batch(agent))
            step_batch(agent);
        else
            step_site(agent);
        if (agent->dismissed && !agent->running)
            agent_destroy(agent);
    }
}
