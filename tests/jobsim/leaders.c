/* The hosts of wardens and coordinators, and the tunnels between those and the agents. */
#include "jobs/coordinator/coordinator.h"
#include "jobsim/world.h"
#include "lib/base/frame.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static bool open_tunnel(void *context, const struct job_site *site)
{
    struct leader *leader = context;
    struct node *from = leader->client.node, *to = &world.nodes[site->rank];
    if (leader->client.closed || (from != to && !(world.quorate && from->member && to->member)))
        return false;
    struct tunnel *tunnel = must(malloc(sizeof *tunnel));
    *tunnel = (struct tunnel){ .leader = leader,
                               .site = site,
                               .from = from,
                               .to = to,
                               .from_since = from->since,
                               .to_since = to->since,
                               .agent = agent_find(site->id) };
    LIST_INSERT_HEAD(&world.tunnels, tunnel, link);
    return true;
}

static void send_down(void *context, const struct job_site *site, const struct frame *frame)
{
    struct leader *leader = context;
    leader->client.dead |= world.mishaps != 0 && random_below(4 * (uint64_t)world.mishaps) == 0;
    leader->client.closed |= leader->client.dead;
    struct tunnel *tunnel = LIST_FIRST(&world.tunnels);
    while (tunnel->leader != leader || tunnel->site != site)
        tunnel = LIST_NEXT(tunnel, link);
    if (!leader->client.dead)
        frames_append(&tunnel->down, frame);
}

static enum supply_result supply(void *context, const struct ring_member *const *nodes,
                                 char (*ids)[RECORD_ID_SIZE], size_t count, struct error *error)
{
    const struct leader *leader = context;
    if (!leader->has_supply)
        return SUPPLY_ELSEWHERE;
    for (size_t i = 0; i < count; i++) {
        struct node *node = &world.nodes[nodes[i]->rank];
        if (leader->client.closed || !ring_is_working_at(leader->client.node) ||
            !ring_is_working_at(node)) {
            error_set(error, "cannot reach node %s", node->name);
            return SUPPLY_FAILED;
        }
        text_copy(ids[i], RECORD_ID_SIZE, agent_create(node, &world.jobs[leader->job - 1])->id);
    }
    return SUPPLY_DONE;
}

static bool coordinate(void *context, uint64_t job)
{
    struct node *node = context;
    struct leader *leader = must(malloc(sizeof *leader));
    *leader = (struct leader){
        .job = job,
        .client = { node, ++world.next_id, .since = node->since },
        .host = { leader, node->rank, node->name, (int)world.next_id, open_tunnel, send_down,
                  supply },
        .due_ms = world.now_ms + random_below(random_below(8) == 0 ? 2000 : 20),
    };
    LIST_INSERT_HEAD(&world.leaders, leader, link);
    return true;
}

static json_t *find(void *context, const char *key)
{
    (void)context;
    return json_incref(registry_find(key));
}

static uint64_t revision_of(void *context, const char *key)
{
    (void)context;
    return unsigned_at(json_object_get(world.registry, key), "revision");
}

static bool is_saved(void *context, uint64_t revision)
{
    (void)context;
    world.awaits_disk |= revision > world.saved_revision;
    return revision <= world.saved_revision;
}

static void tell(void *context, const char *site, enum warden_word word, const json_t *detail)
{
    (void)context;
    agent_hear_warden(agent_find(site), word, detail);
}

void warden_open(struct node *node)
{
    warden_clear(&node->warden);
    node->warden = (struct warden){ .host = { node, find, revision_of, is_saved, tell,
                                              .coordinate = coordinate } };
    node->warden_view = 0;
    struct agent *agent;
    LIST_FOREACH (agent, &world.agents, link) {
        if (agent->node == node)
            warden_add_site(&node->warden, agent->id);
    }
}

static void step_warden(struct node *node)
{
    if (!ring_is_working_at(node) || random_below(2) == 0)
        return;
    if (node->warden_view != world.view) {
        node->warden_view = world.view;
        for (unsigned i = 0; i < world.job_count; i++)
            warden_note_job(&node->warden, world.jobs[i].number);
        warden_note_view(&node->warden);
    }
    struct ring_member members[NODES_MAX];
    struct warden_ring ring = { node->rank, .nodes = members };
    for (unsigned i = 0; i < world.node_count; i++) {
        if (world.nodes[i].member)
            members[ring.count++] = (struct ring_member){ .rank = (int)i };
    }
    ring.known = ring.count;
    warden_step(&node->warden, world.now_ms, &ring);
}

static bool take(struct bytes *queue, struct frame *frame)
{
    struct bytes body;
    return random_below(6) != 0 && frame_take(queue, AGENT_PAYLOAD_MAX, &body) == FRAME_WHOLE &&
           frames_parse(body.data, body.size, frame);
}

static void carry(struct tunnel *tunnel)
{
    struct frame frame;
    while (!tunnel->broken && take(&tunnel->down, &frame)) {
        if (tunnel->agent != NULL)
            agent_hear(tunnel->agent, tunnel, &frame);
        else if (frame.type == AGENT_ATTACH)
            frames_append(&tunnel->up, FRAME(AGENT_ABSENT));
    }
    while (tunnel->leader != NULL && take(&tunnel->up, &frame)) {
        coordinator_hear(tunnel->leader->coordinator, tunnel->site, &frame);
        tunnel->leader->due_ms = 0;
    }
}

/* One between two nodes needs both daemons, and stalls while either is cut off. */
static void step_tunnel(struct tunnel *tunnel)
{
    const struct node *from = tunnel->from, *to = tunnel->to;
    bool remote = from != to;
    tunnel->broken |=
        remote && (!from->daemon || !to->daemon || from->since != tunnel->from_since ||
                   to->since != tunnel->to_since);
    if (!remote || (!from->cut && !to->cut))
        carry(tunnel);
    if (!tunnel->broken && (tunnel->leader != NULL || tunnel->down.size > 0))
        return;
    if (tunnel->leader != NULL) {
        coordinator_lose(tunnel->leader->coordinator, tunnel->site);
        tunnel->leader->due_ms = 0;
    }
    if (tunnel->agent != NULL && tunnel->agent->coordinator == tunnel)
        tunnel->agent->coordinator = NULL;
    LIST_REMOVE(tunnel, link);
    bytes_clear(&tunnel->down);
    bytes_clear(&tunnel->up);
    free(tunnel);
}

/* What it has sent may still arrive. */
static void destroy(struct leader *leader)
{
    struct tunnel *tunnel;
    LIST_FOREACH (tunnel, &world.tunnels, link)
        tunnel->leader = tunnel->leader == leader ? NULL : tunnel->leader;
    if (leader->coordinator != NULL) {
        trace("the coordinator of job %ju on %s %s", (uintmax_t)leader->job, leader->host.node,
              leader->client.dead ? "dies" : "exits");
        coordinator_destroy(leader->coordinator);
    }
    LIST_REMOVE(leader, link);
    free(leader);
}

static void step_leader(struct leader *leader)
{
    uint64_t news = world.revision + world.view + leader->client.closed;
    if (!leader->client.dead && world.now_ms < leader->due_ms &&
        (leader->coordinator == NULL || leader->seen_revision == news))
        return;
    leader->seen_revision = news;
    if (leader->coordinator == NULL) {
        leader->coordinator = coordinator_create(&leader->client, leader->job, &leader->host);
        world.terms += leader->coordinator != NULL;
    }
    if (leader->coordinator != NULL && !leader->client.dead)
        leader->due_ms = coordinator_step(leader->coordinator, world.now_ms);
    if (leader->coordinator == NULL || leader->client.dead || leader->due_ms == 0)
        destroy(leader);
}

void leaders_step(void)
{
    for (unsigned i = 0; i < world.node_count; i++)
        step_warden(&world.nodes[i]);
    for (struct tunnel *tunnel = LIST_FIRST(&world.tunnels), *next; tunnel != NULL; tunnel = next) {
        next = LIST_NEXT(tunnel, link);
        step_tunnel(tunnel);
    }
    for (struct leader *leader = LIST_FIRST(&world.leaders), *next; leader != NULL; leader = next) {
        next = LIST_NEXT(leader, link);
        step_leader(leader);
    }
}
