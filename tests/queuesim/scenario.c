/* One random run: some nodes, some jobs, a spell of faults, and then calm until all has ended. */
#include "jobs/core/order.h"
#include "jobs/core/sweep.h"
#include "lib/base/alloc.h"
#include "queuesim/world.h"

enum {
    SUBMITS_MS = 8000,
    FAULTS_MS = 20000,
    END_MS = 1200000,
};

/* Every node can run any one process, so that each job fits whichever are evicted. */
static void add_node(struct node *node, int rank)
{
    static const char *const names[MACHINES_MAX] = { "a", "b", "c", "d", "e" };
    *node = (struct node){ { rank, names[rank], "", "" },
                           2 + (unsigned)random_below(SLOTS_MAX - 1),
                           1 + (unsigned)random_below(2),
                           .memory = 2 + (unsigned)random_below(4) };
    node->copy = must(json_object());
    node->outbox = must(json_array());
    daemon_start(node);
    registry_put(
        record_machine_key(rank).text,
        json_pack("{si si si}", "slots", node->slots, "gpus", node->gpus, "memory", node->memory),
        KEEPING_PINNED, -1);
}

static void add_job(struct job *job, uint64_t number)
{
    bool sweep = random_below(3) != 0;
    *job = (struct job){ .number = number, .submit_ms = (number - 1) * SUBMITS_MS / JOBS_MAX };
    job->kill_ms = random_below(8) == 0 ? job->submit_ms + random_below(FAULTS_MS) : UINT64_MAX;
    job->task_ms = sweep && random_below(2) == 0 ? 60 : 1200;
    job->restarts = sweep && random_below(2) == 0 ? 1 + (unsigned)random_below(3) : 0;
    job->record = must(json_pack("{sI ss ss s[] s{} s{si si si si si sI} s{so s[] si sb}}", "job",
                                 (json_int_t)number, "user", random_below(2) ? "x" : "y", "state",
                                 "queued", "nodes", "deposits", "needs", "processes",
                                 sweep ? 1 : 1 + (int)random_below(2), "cores",
                                 1 + (int)random_below(2), "gpus", random_below(4) == 0, "memory",
                                 (int)random_below(3), "time_ms", (int)random_below(2), "after",
                                 (json_int_t)(random_below(8) == 0 ? random_below(number) : 0),
                                 "plan", "key", json_sprintf("%" PRIu64 "-0", number), "sites",
                                 "node_grace_ms", GRACE_MS, "node_grace_given", true));
    if (random_below(2) == 0)
        json_object_del(record_plan(job->record), "node_grace_given");
    if (sweep)
        sweep_begin(job->record, 1, 1 + random_below(job->task_ms < 100 ? TASKS_MAX : 20),
                    job->restarts);
}

/* As a coordinator would: it ends the job once its sites have finished, or one has been lost. */
static void coordinate(struct job *job, const json_t *record)
{
    json_t *ended = json_deep_copy(record), *site;
    bool finished = true, absent = false, lost = false;
    size_t i;
    json_array_foreach (record_sites(ended), i, site) {
        const struct agent *agent = agent_find(text_at(site, "id"));
        bool reached = ring_works_at(&world.nodes[number_at(site, "rank")]);
        bool clean =
            reached && agent != NULL && !agent->running && (job->finished[i] || agent->stopped);
        finished &= clean;
        absent |= !reached;
        lost |= reached && agent != NULL && agent->spent;
        json_object_update_new(
            site, json_pack("{sb so*}", "closed", true, "output", clean ? json_integer(0) : NULL));
    }
    job->waited_ms = absent ? job->waited_ms + STEP_MS : 0;
    json_object_set_new(ended, "state", json_string(finished ? "done" : "failed"));
    if (finished || lost || job->waited_ms >= GRACE_MS)
        registry_put(record_key(job->number, "", "").text, json_incref(ended), KEEPING_LAST, -1);
    json_decref(ended);
}

/* Returns whether it has ended for good. */
static bool tend(struct job *job)
{
    struct record_key key = record_key(job->number, "", "");
    const json_t *record = registry_value(key.text);
    if (!world.quorate || world.settle_ms != 0)
        return false;
    if (!job->submitted && world.now_ms >= job->submit_ms) {
        job->submitted = true;
        registry_put(key.text, json_deep_copy(job->record), KEEPING_PINNED, -1);
        registry_save();
    } else if (!record_has_ended(record) && world.now_ms >= job->kill_ms) {
        job->kill_ms = UINT64_MAX;
        registry_put(record_key(job->number, RECORD_KILL, "").text,
                     order_to_end(OUTCOME_KILLED, 143, "killed", 15, 0), KEEPING_PINNED, -1);
    } else if (record_is_running(record) && !record_is_sweep(record)) {
        coordinate(job, record);
    } else {
        return job->submitted && record_has_ended(record);
    }
    return false;
}

static void crash(struct node *node)
{
    for (struct agent *agent = LIST_FIRST(&world.agents), *next; agent != NULL; agent = next) {
        next = LIST_NEXT(agent, link);
        if (agent->node == node)
            agent_destroy(agent);
    }
    daemon_stop(node);
}

static void heal(struct node *node)
{
    if (!node->daemon && !node->evicted)
        daemon_start(node);
    node->cut = false;
    registry_put(record_drain_key(node->member.rank).text, json_null(), KEEPING_PINNED, -1);
}

static void make_fault(void)
{
    struct node *node = &world.nodes[random_below(world.node_count)];
    uint64_t kind = random_below(16);
    totals.faults++;
    trace("fault %" PRIu64 " on %s", kind, node->member.name);
    if (kind < 2) {
        daemon_stop(node);
    } else if (kind < 4) {
        node->cut = true;
    } else if (kind == 4) {
        crash(node);
    } else if (kind < 7 && !LIST_EMPTY(&world.agents)) {
        agent_destroy(LIST_FIRST(&world.agents));
    } else if (kind == 7) {
        for (unsigned i = 0; i < world.node_count; i++)
            crash(&world.nodes[i]);
        ring_cut_power();
        for (unsigned i = 0; i < world.node_count; i++)
            heal(&world.nodes[i]);
    } else if (kind == 8 && node->member.rank > 1 && !node->in) {
        crash(node);
        node->evicted = true;
    } else if (kind == 9) {
        registry_put(record_drain_key(node->member.rank).text, json_object(), KEEPING_PINNED, -1);
    } else {
        heal(node);
    }
    ring_note_fault();
}

static void clear_world(void)
{
    for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        crash(node);
        json_decref(node->copy);
        json_decref(node->outbox);
    }
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        json_decref(job->record);
        for (size_t i = 0; i < TASKS_MAX; i++)
            bytes_clear(&job->kept[i]);
    }
    json_decref(world.entries);
    json_decref(world.log);
}

/* Returns whether all has ended. */
static bool step(void)
{
    world.now_ms += STEP_MS;
    ring_step();
    agents_step();
    bool over = LIST_EMPTY(&world.agents);
    for (unsigned i = 0; i < world.job_count; i++)
        over &= tend(&world.jobs[i]);
    return over;
}

void scenario_run(void)
{
    world =
        (struct world){ .entries = must(json_object()), .log = must(json_array()), .settle_ms = 1 };
    world.node_count = 2 + (unsigned)random_below(MACHINES_MAX - 1);
    world.job_count = 1 + (unsigned)random_below(JOBS_MAX);
    world.slowness = random_below(3) == 0 ? 30 : 2;
    for (unsigned i = 0; i < world.node_count; i++)
        add_node(&world.nodes[i], (int)i);
    for (unsigned i = 0; i < world.job_count; i++)
        add_job(&world.jobs[i], i + 1);
    registry_save();

    uint64_t period = random_below(6) == 0 ? 0 : 20 + random_below(150);
    while (period != 0 && world.now_ms < FAULTS_MS && !step()) {
        if (random_below(period) == 0)
            make_fault();
    }
    for (unsigned i = 0; period != 0 && i < world.node_count; i++) {
        heal(&world.nodes[i]);
        ring_note_fault();
    }
    while (world.now_ms < END_MS && !step())
        continue;
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++)
        check_ending(job, registry_value(record_key(job->number, "", "").text));
    require(LIST_EMPTY(&world.agents), "an agent has been left behind");
    clear_world();
}
