/* One seed's jobs and faults, and what must be true during and after them.
 *
 * A mild run has only faults that no job may notice, so each must end just as its processes or its
 * user decide. A harsh one also loses agents and machines. */
#include <signal.h>
#include <stdio.h>

#include "jobs/core/plan.h"
#include "jobs/protocol/roster.h"
#include "jobsim/world.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    MILD_MS = 35000, /* well within the grace, however the faults follow each other */
    HARSH_MS = 150000,
    STANDSTILL_MS = 11000, /* longer than a warden waits for the disk */
    CALM_MS = 200000,      /* by when all must be over */
};

/* As ringmpi_open() does. */
static void open_roster(const struct job *job, const struct job_site *const *sites)
{
    for (unsigned i = 0; i < 2 * job->size; i++)
        registry_set(roster_key(job->number, "%s/0.%u", i % 2 ? "present" : "admitted", i / 2).text,
                     json_pack("{si si si si ss si si sb}", "version", ROSTER_VERSION, "group", 0,
                               "rank", i / 2, "id", i / 2, "node", sites[i / 2]->name, "pid", 1,
                               "attempt", 0, "connected", false),
                     RING_REGISTRY_PINNED, 0);
    registry_set(record_key(job->number, RECORD_OPENED, "").text, json_true(), RING_REGISTRY_PINNED,
                 0);
}

/* As ctl/job/launch.c does. */
static void launch(struct job *job)
{
    struct life life;
    life_init(&life, job->kind, job->number,
              (struct life_limits){ LIFE_NODE_GRACE_MS, false, LIFE_EXIT_TIMEOUT_MS,
                                    job->restarts ? RESTARTS : 0 },
              &(struct life_host){ 0 });
    const struct job_site *sites[RANKS_MAX];
    for (unsigned rank = 0; rank < job->size; rank++) {
        struct node *node = &world.nodes[random_below(world.node_count)];
        while (!ring_is_working_at(node))
            node = &world.nodes[random_below(world.node_count)];
        sites[rank] = shape_find_site(&life.shape, node->rank);
        if (sites[rank] == NULL)
            sites[rank] = life_add_site(&life, agent_create(node, job)->id, node->rank, node->name);
    }
    life_add_world(&life, sites, job->size);
    json_t *plan = json_pack("{ss}", "holder", "token");
    plan_update(plan, &life);
    if (job->grows) {
        open_roster(job, sites);
        registry_order_growth(job);
    }
    job->has_two_sites = life.shape.sites.count > 1;
    life_clear(&life);
    registry_set(record_key(job->number, "", "").text,
                 json_pack("{sI ss ss s[] so}", "job", (json_int_t)job->number, "kind",
                           plan_kind_name(job->kind), "state", "running", "nodes", "plan", plan),
                 RING_REGISTRY_PINNED | RING_REGISTRY_SAVED, 0);
    job->launched = true;
    job->due_ms = world.now_ms + random_below(20000);
    trace("job %ju starts, of kind %d and fate %d", (uintmax_t)job->number, job->kind, job->fate);
}

/* An order that is lost before it is on disk is given again, as its user would. */
static void give_order(const struct job *job)
{
    struct record_key key = job->fate == FATE_KILL ? record_key(job->number, RECORD_KILL, "")
                                                   : record_key(job->number, RECORD_GONE, "token");
    if (registry_find(key.text) == NULL)
        registry_set(key.text,
                     job->fate == FATE_KILL
                         ? order_to_end(OUTCOME_KILLED, 143, "told to", SIGTERM, ORDER_GRACE_MS)
                         : json_pack("{ss}", "node", "a"),
                     RING_REGISTRY_PINNED, 0);
}

static void check_ending(const struct job *job, const json_t *record)
{
    static const char *const states[FATE_COUNT] = { "done", "failed", "killed", "lost" };
    static const int statuses[FATE_COUNT] = { 0, 3, 143, 0 };
    const char *state = text_at(record, "state"), *reason = text_at(record, "reason");
    bool as_fated =
        strcmp(state, states[job->fate]) == 0 && number_at(record, "status") == statuses[job->fate];
    bool is_doomed = job->restarts
                         ? job->harmed && (job->awaited || job->losses > job->has_two_sites) &&
                               (strstr(reason, "cannot start again") != NULL ||
                                strncmp(reason, "lost node", 9) == 0)
                         : job->harmed && strncmp(reason, "lost node", 9) == 0;
    require(as_fated || is_doomed, "job %ju of fate %d has ended as %s: %s", (uintmax_t)job->number,
            job->fate, state, reason);
    require(strcmp(state, "done") != 0 || job->succeeded == job->size,
            "job %ju is done, but only %u processes are", (uintmax_t)job->number, job->succeeded);
}

static void tend_job(struct job *job)
{
    struct record_key key = record_key(job->number, "", "");
    json_t *record = registry_find(key.text);
    if (!job->launched && world.now_ms >= job->due_ms && world.quorate && world.settle_ms == 0)
        launch(job);
    if (record == NULL) {
        require(!job->launched || registry_find(key.text) != NULL, "job %ju is lost",
                (uintmax_t)job->number);
        return;
    }
    if (record_is_running(record) && job->fate >= FATE_KILL && world.now_ms >= job->due_ms &&
        world.quorate && world.settle_ms == 0)
        give_order(job);
    require(job->ending == NULL || job->ending == record, "job %ju has ended twice",
            (uintmax_t)job->number);
    if (!record_is_running(record))
        check_ending(job, record);
    if (!record_is_running(record) && job->ending == NULL &&
        json_object_get(json_object_get(world.disk, key.text), "value") == record)
        job->ending = json_incref(record);
}

static void stop_daemon(struct node *node)
{
    struct leader *leader;
    LIST_FOREACH (leader, &world.leaders, link)
        leader->client.closed |= leader->client.node == node;
    node->daemon = false;
    node->since++;
    ring_note_fault();
    bool any = false;
    for (unsigned i = 0; i < world.node_count; i++)
        any |= world.nodes[i].daemon && world.nodes[i].member && !world.nodes[i].evicted;
    if (!any)
        registry_roll_back();
}

static void kill_coordinators(const struct node *node)
{
    struct leader *leader;
    LIST_FOREACH (leader, &world.leaders, link) {
        leader->client.dead |= leader->client.node == node;
        leader->client.closed |= leader->client.dead;
    }
}

static void kill_agents(const struct node *node, bool all)
{
    for (struct agent *agent = LIST_FIRST(&world.agents), *next; agent != NULL; agent = next) {
        next = LIST_NEXT(agent, link);
        if (agent->node != node || (!all && random_below(2) == 0))
            continue;
        agent->job->harmed = true;
        agent->job->losses++;
        agent_destroy(agent);
    }
}

static void mend(struct node *node)
{
    if (node->evicted || (node->daemon && !node->cut))
        return;
    trace("%s is mended", node->name);
    if (!node->daemon)
        warden_open(node);
    node->daemon = true;
    node->cut = false;
    ring_note_fault();
}

static void strike_mildly(struct node *node, uint64_t kind)
{
    static const char *const names[] = { "coordinators die on", "the daemon dies on", "a cut at",
                                         "all daemons die, like", "all are cut off, like" };
    trace("%s %s", names[kind], node->name);
    for (struct node *each = world.nodes; each < world.nodes + world.node_count; each++) {
        if (kind == 0 && each == node)
            kill_coordinators(node);
        else if ((kind == 1 && each == node) || kind == 3)
            stop_daemon(each);
        else if ((kind == 2 && each == node) || kind == 4)
            each->cut = true;
    }
    if (kind != 0)
        ring_note_fault();
}

static void strike_harshly(struct node *node, uint64_t kind)
{
    static const char *const names[] = { "agents die on", "a reboot of", "the eviction of" };
    if (kind == 2 && (node->member || node->rank == 0 || !world.quorate))
        return;
    trace("%s %s", names[kind], node->name);
    kill_agents(node, kind != 0);
    if (kind != 0) {
        kill_coordinators(node);
        stop_daemon(node);
    }
    node->evicted |= kind == 2;
}

/* A site that has been out of reach for long may be lost; the plan says for how long. */
static void note_long_absences(void)
{
    for (struct job *job = world.jobs; job < world.jobs + world.job_count; job++) {
        size_t i;
        const json_t *site;
        json_array_foreach (record_sites(registry_find(record_key(job->number, "", "").text)), i,
                            site)
            job->awaited |= number_at(site, "waited_ms") >= MILD_MS;
        job->harmed |= job->awaited;
    }
}

/* In a storm, the power tends to fail just when the disk may lack the reason for a deed. And
 * once, the ring may stand still for long just when a warden waits for the disk. */
static void pass(uint64_t duration_ms, bool stormy)
{
    for (uint64_t end_ms = world.now_ms + duration_ms; world.now_ms < end_ms;) {
        world.now_ms += 1 + random_below(40);
        ring_step();
        world.tempted = world.awaits_disk = false;
        agents_step();
        leaders_step();
        if (stormy && world.tempted && world.saved_revision != world.revision &&
            random_below(3) == 0)
            strike_mildly(world.nodes, 3);
        if (stormy && world.awaits_disk && !world.has_stood_still && random_below(8) == 0) {
            strike_mildly(world.nodes, 4);
            world.has_stood_still = true;
            end_ms = world.now_ms + STANDSTILL_MS;
        }
        for (unsigned i = 0; i < world.job_count; i++)
            tend_job(&world.jobs[i]);
    }
}

static void storm(bool harsh)
{
    world.mishaps = random_below(2) == 0 ? 10 + (unsigned)random_below(100) : 0;
    for (uint64_t end_ms = harsh ? HARSH_MS : MILD_MS; world.now_ms < end_ms;) {
        struct node *node = &world.nodes[random_below(world.node_count)];
        uint64_t card = random_below(harsh ? 22 : 19);
        if (card < 8)
            strike_mildly(node, card < 6 ? card / 2 : card - 3);
        else if (card >= 19)
            strike_harshly(node, card - 19);
        for (unsigned i = 0; card >= 8 && card < 19 && i < world.node_count; i++) {
            if (random_below(3) != 0)
                mend(&world.nodes[i]);
        }
        uint64_t pause_ms = random_below(random_below(3) == 0 ? 300 : 2500);
        pause_ms += harsh && random_below(20) == 0 ? 70000 : 0;
        for (uint64_t left_ms = MIN(pause_ms, end_ms - world.now_ms); left_ms > 0;
             left_ms -= MIN(left_ms, 5000)) {
            pass(MIN(left_ms, 5000), true);
            if (harsh)
                note_long_absences();
        }
    }
    world.mishaps = 0;
    for (unsigned i = 0; i < world.node_count; i++)
        mend(&world.nodes[i]);
}

static bool is_all_over(void)
{
    bool over =
        LIST_EMPTY(&world.agents) && LIST_EMPTY(&world.leaders) && LIST_EMPTY(&world.tunnels);
    for (unsigned i = 0; i < world.job_count; i++)
        over &= world.jobs[i].ending != NULL;
    return over;
}

static void make_world(void)
{
    world.node_count = 2 + (unsigned)random_below(NODES_MAX - 1);
    for (int i = 0; i < (int)world.node_count; i++) {
        world.nodes[i] = (struct node){ i, { (char)('a' + i) }, .daemon = true, .member = true };
        warden_open(&world.nodes[i]);
    }
    world.now_ms = world.view = 1;
    world.quorate = true;
    world.registry = json_object();
    world.disk = json_object();
    world.job_count = 1 + (unsigned)random_below(JOBS_MAX);
    for (unsigned i = 0; i < world.job_count; i++) {
        struct job *job = &world.jobs[i];
        job->number = i + 1;
        job->kind = random_below(4) == 0 ? JOB_EXEC : JOB_RUN;
        job->fate = random_below(2) == 0 ? FATE_SUCCEED : (enum fate)random_below(FATE_COUNT);
        job->size = 1 + (unsigned)random_below(RANKS_MAX);
        job->spawns = random_below(3) == 0;
        job->publishes = random_below(3) == 0;
        job->grows = job->kind == JOB_RUN && random_below(4) == 0;
        job->restarts = job->kind == JOB_RUN && !job->grows && !job->spawns && random_below(2) == 0;
        job->crashes = (unsigned)random_below(4);
        job->due_ms = random_below(15000);
    }
}

void scenario_run(void)
{
    make_world();
    storm(random_below(3) == 0);
    for (uint64_t end_ms = world.now_ms + CALM_MS; !is_all_over(); pass(1000, false)) {
        note_long_absences();
        require(world.now_ms < end_ms, "some job, agent or coordinator is left behind");
    }
    const char *key;
    json_t *entry;
    json_object_foreach (world.registry, key, entry)
        require(!json_is_true(json_object_get(entry, "pinned")), "%s is left behind", key);
    for (unsigned i = 0; i < world.job_count; i++)
        json_decref(world.jobs[i].ending);
    for (unsigned i = 0; i < world.node_count; i++)
        warden_clear(&world.nodes[i].warden);
    json_decref(world.registry);
    json_decref(world.disk);
}
