/* Having the engine make the MPI links that a view needs. */
#include "daemon/cluster/links.h"

#include "daemon/supervisor/node.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

enum {
    MAKING_TIMEOUT_MS = LINK_TIMEOUT_S * 1000 + 500,
    TROUBLE_MEMORY_MS = 15000,
    MADE_MAX = 1024, /* by one engine: MPICH keeps some memory for each, for ever */
};

bool links_making(const struct node *node)
{
    return node->links.making;
}

static struct link_plan *find_plan(struct links *links, struct link_name name)
{
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        if (link_name_equal(links->plans[side].name, name))
            return &links->plans[side];
    }
    return NULL;
}

static bool is_recent(const struct trouble *trouble)
{
    return trouble->peer != 0 && clock_now_ms() < trouble->latest_ms + TROUBLE_MEMORY_MS;
}

static struct trouble *note_trouble(struct links *links, uint64_t peer)
{
    struct trouble *trouble = NULL;
    for (unsigned i = 0; i < REMEMBERED_MAX; i++) {
        if (links->troubles[i].peer == peer && is_recent(&links->troubles[i]))
            trouble = &links->troubles[i];
    }
    if (!trouble) {
        trouble = &links->troubles[links->next_trouble++ % REMEMBERED_MAX];
        *trouble = (struct trouble){ .peer = peer };
    }
    trouble->latest_ms = clock_now_ms();
    return trouble;
}

static void count_troubles(struct node *node)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < REMEMBERED_MAX; i++)
        count += is_recent(&node->links.troubles[i]) &&
                 view_position(node_view(node), node->links.troubles[i].peer) >= 0;
    node->membership.needs.troubled_links = count;
}

/* Links are numbered by their left end. Even ones go first, then odd ones, and in a ring of odd
 * size the one that closes it goes last. */
static unsigned turn_of(unsigned count, unsigned left_end)
{
    return left_end == count - 1 && count % 2 == 1 ? 2 : left_end % 2;
}

void links_plan(struct node *node, const struct handover *handover)
{
    struct links *links = &node->links;
    const struct view *view = handover->view;
    struct link_plan old[SIDE_COUNT] = { links->plans[SIDE_LEFT], links->plans[SIDE_RIGHT] };
    memset(links->plans, 0, sizeof links->plans);
    unsigned count = handover->position >= 0 ? view->member_count : 0;
    unsigned position = (unsigned)handover->position;

    for (unsigned side = count == 2 ? SIDE_RIGHT : SIDE_LEFT; count > 1 && side < SIDE_COUNT;
         side++) {
        const struct node_record *self = &view->nodes[position];
        unsigned other = ring_neighbour(count, position, side);
        const struct node_record *peer = &view->nodes[other];
        struct link_plan *plan = &links->plans[side];
        *plan = (struct link_plan){ .name = { peer->rank, view->number } };
        for (unsigned i = 0; i < SIDE_COUNT; i++) {
            if (old[i].peer.id == peer->id && old[i].silent_ms >= node->config.failure_timeout_ms)
                note_trouble(links, peer->id);
            if (old[i].peer.id == peer->id && old[i].peer.engine == peer->engine &&
                links->own_engine == self->engine && MAX(peer->since, self->since) < view->number)
                *plan = old[i];
        }
        plan->peer = *peer;
        plan->turn = turn_of(count, side == SIDE_RIGHT ? position : other);
        plan->silent_ms = 0;
    }
    links->own_engine = count > 0 ? view->nodes[position].engine : 0;
    count_troubles(node);

    struct engine_shared *board = node->memory.board;
    board->links[SIDE_RIGHT] = links->plans[SIDE_RIGHT].name;
    board->links[SIDE_LEFT] = links->plans[count == 2 ? SIDE_RIGHT : SIDE_LEFT].name;
    board->links_revision++;
}

static void end_making(struct node *node)
{
    node->links.making = false;
    node->memory.board->pass = 0;
    sodium_memzero(node->links.command.keys, sizeof node->links.command.keys);
}

void links_forget(struct node *node)
{
    struct links *links = &node->links;
    end_making(node);
    links->plans[SIDE_LEFT].up = links->plans[SIDE_RIGHT].up = false;
    links->made = 0;
    sodium_memzero(&links->command, sizeof links->command);
}

void links_abandon(struct node *node)
{
    const struct links *links = &node->links;
    if (links->making || links->plans[SIDE_LEFT].up || links->plans[SIDE_RIGHT].up)
        engine_kill(node, NULL);
}

/* The link that is to be made now, or NULL. */
static struct link_plan *next_plan(struct node *node)
{
    struct links *links = &node->links;
    if (links->making || !node->engine.ready || links->own_engine != node->self.engine)
        return NULL;
    struct link_plan *next = NULL;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        struct link_plan *plan = &links->plans[side];
        if (plan->name.born != 0 && !plan->up && (!next || plan->turn < next->turn))
            next = plan;
    }
    return next;
}

static bool connects(const struct node *node, const struct link_plan *plan)
{
    return node->membership.self.rank > plan->peer.rank;
}

static void begin_making(struct node *node, const struct link_plan *plan, const char *port,
                         uint64_t pass)
{
    struct links *links = &node->links;
    text_copy(find_plan(links, plan->name)->port, PORT_NAME_SIZE, port);
    links->command.type = connects(node, plan) ? COMMAND_CONNECT : COMMAND_ACCEPT;
    links->command.link = plan->name;
    links->making = true;
    links->making_ms = links->unwanted_ms = 0;
    node->memory.board->pass = pass;
    engine_command(node, &links->command);
}

static void send_enter(struct node *node, const struct link_plan *plan)
{
    const struct engine_command *command = &node->links.command;
    char keys[2 * sizeof command->keys + 1];
    sodium_bin2hex(keys, sizeof keys, (const unsigned char *)command->keys, sizeof command->keys);
    peers_send(node, plan->peer.id, plan->peer.address,
               json_pack("{s:s, s:I, s:s, s:s, s:I}", "type", "enter", "born", plan->name.born,
                         "port", plan->port, "keys", keys, "pass",
                         (json_int_t)node->memory.board->pass));
    sodium_memzero(keys, sizeof keys);
}

void links_advance(struct node *node)
{
    struct links *links = &node->links;
    const struct link_plan *plan = next_plan(node);
    if (!plan || node->membership.changing)
        return;
    if (connects(node, plan)) {
        peers_send(node, plan->peer.id, plan->peer.address,
                   json_pack("{s:s, s:i, s:I}", "type", "knock", "rank", node->membership.self.rank,
                             "born", plan->name.born));
        return;
    }
    for (unsigned i = 0; i < REMEMBERED_MAX && !links->making; i++) {
        if (link_name_equal(links->knocks[i], plan->name)) {
            randombytes_buf(links->command.keys, sizeof links->command.keys);
            begin_making(node, plan, engine_port(node), random_id());
            send_enter(node, plan);
        }
    }
}

void links_hear_knock(struct node *node, uint64_t from, json_t *message)
{
    struct links *links = &node->links;
    struct link_name name = { (int32_t)unsigned_at(message, "rank"), unsigned_at(message, "born") };
    const struct link_plan *plan = find_plan(links, name);
    if (plan && plan->peer.id == from && links->making &&
        link_name_equal(links->command.link, name))
        send_enter(node, plan); /* the first answer was lost */
    for (unsigned i = 0; i < REMEMBERED_MAX; i++) {
        if (link_name_equal(links->knocks[i], name))
            return;
    }
    links->knocks[links->next_knock++ % REMEMBERED_MAX] = name;
    links_advance(node);
}

void links_hear_enter(struct node *node, uint64_t from, json_t *message)
{
    struct engine_command *command = &node->links.command;
    const struct link_plan *plan = next_plan(node);
    const char *port = text_at(message, "port");
    const char *keys = text_at(message, "keys");
    if (!plan || plan->peer.id != from || plan->name.born != unsigned_at(message, "born") ||
        !connects(node, plan) || strlen(port) >= PORT_NAME_SIZE || strpbrk(port, " \n") ||
        strlen(keys) != 2 * sizeof command->keys ||
        sodium_hex2bin((unsigned char *)command->keys, sizeof command->keys, keys, strlen(keys),
                       NULL, NULL, NULL) != 0)
        return;
    /* What the peer published is what this engine's MPI_Lookup_name now finds. */
    json_t *ports = node->engine.pmi.ports;
    json_object_del(ports, command->service);
    engine_service_name(plan->peer.engine, command->service);
    json_object_set_new(ports, command->service, json_string(port));
    begin_making(node, plan, port, unsigned_at(message, "pass"));
}

/* libfabric would reuse its connection to that peer, so only a new engine makes a new link. If that
 * fails too, the fault is not this engine's, and one end must step out. */
static void fail_link(struct node *node, const struct link_plan *plan, const char *cause)
{
    struct error reason;
    if (!plan) {
        engine_kill(node, "it is waiting for a link that is no longer wanted");
        return;
    }
    error_set(&reason, "the MPI link to %s failed: %s", plan->peer.name, cause);
    engine_kill(node, reason.text);
    unsigned failures = ++note_trouble(&node->links, plan->peer.id)->failures;
    count_troubles(node);
    if (failures >= 2)
        node->membership.needs.unlinked =
            plan->peer.id; /* for the view that the new engine needs */
}

void links_report(struct node *node, const struct engine_report *report)
{
    struct links *links = &node->links;
    struct link_plan *plan = find_plan(links, report->link);
    if (report->type == REPORT_LINK_DEAD) {
        if (plan)
            text_copy(plan->death, sizeof plan->death, report->text);
        return;
    }
    end_making(node);
    if (report->type == REPORT_LINK_FAILED) {
        fail_link(node, plan, report->text);
        return;
    }
    links->made++;
    if (plan) {
        plan->up = true;
        log_say(LOG_DEBUG, "linked to %s", plan->peer.name);
    }
    links_advance(node);
}

static void watch_making(struct node *node, uint64_t elapsed_ms)
{
    struct links *links = &node->links;
    const struct link_plan *plan = find_plan(links, links->command.link);
    links->making_ms += elapsed_ms;
    links->unwanted_ms += plan ? 0 : elapsed_ms;
    if (links->making_ms >= MAKING_TIMEOUT_MS || links->unwanted_ms > node->config.heartbeat_ms)
        fail_link(node, plan, "it could not be made in time");
}

/* A peer whose engine is stuck notices that itself, sooner than this. */
static void watch_silence(struct node *node, enum side side, uint64_t elapsed_ms)
{
    struct link_plan *plan = &node->links.plans[side];
    uint64_t frames = node->memory.board->frames_received[side];
    bool quiet = plan->up && frames == plan->frames && !node->membership.changing;
    plan->frames = frames;
    plan->silent_ms = quiet ? plan->silent_ms + elapsed_ms : 0;
    /* Until the ring has formed, the peer's worker may be held up by its other link. */
    uint64_t limit_ms =
        2 * node->config.failure_timeout_ms + (node->membership.formed ? 0 : MAKING_TIMEOUT_MS);
    if (plan->silent_ms >= limit_ms)
        fail_link(node, plan, plan->death[0] != '\0' ? plan->death : "it has gone silent");
}

void links_tick(struct node *node, uint64_t elapsed_ms)
{
    if (node->engine.ready && node->links.making)
        watch_making(node, elapsed_ms);
    for (unsigned side = 0; side < SIDE_COUNT && node->engine.ready && !node->links.making; side++)
        watch_silence(node, side, elapsed_ms);
    if (node->links.made >= MADE_MAX && node->membership.formed && !node->membership.changing)
        engine_kill(node, "it has made many links, and a new one frees what MPICH kept of them");
    links_advance(node);
}
