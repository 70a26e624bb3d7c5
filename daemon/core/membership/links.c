/* Which MPI links a view needs, when each is made, and what to do about one that fails. */
#include "daemon/core/membership/links.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

enum {
    MAKING_TIMEOUT_MS = LINK_TIMEOUT_S * 1000 + 500,
    FORMING_TIMEOUTS = 10, /* beyond the time for making links in all three turns */
    TROUBLE_MEMORY_MS = 15000,
    /* By one engine. MPICH keeps a place for each peer, for ever, and crashes at the 1,024th. */
    MADE_MAX = 1000,
    MADE_SPARE = 16, /* for waiting until the ring is at rest */
};

static struct link_plan *find_plan(struct links *links, struct link_name name)
{
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        if (link_name_equal(links->plans[side].name, name))
            return &links->plans[side];
    }
    return NULL;
}

static bool is_recent(const struct links *links, const struct link_trouble *trouble)
{
    return trouble->peer != 0 && links->membership->now_ms < trouble->latest_ms + TROUBLE_MEMORY_MS;
}

static struct link_trouble *note_trouble(struct links *links, uint64_t peer)
{
    struct link_trouble *trouble = NULL;
    for (unsigned i = 0; i < LINKS_REMEMBERED_MAX; i++) {
        if (links->troubles[i].peer == peer && is_recent(links, &links->troubles[i]))
            trouble = &links->troubles[i];
    }
    if (!trouble) {
        trouble = &links->troubles[links->next_trouble++ % LINKS_REMEMBERED_MAX];
        *trouble = (struct link_trouble){ .peer = peer };
    }
    trouble->latest_ms = links->membership->now_ms;
    return trouble;
}

/* For the next proposer. `unlinked` is a neighbour that this node cannot go on with, or 0. */
static void report_troubles(struct links *links, uint64_t unlinked)
{
    unsigned count = 0;
    for (unsigned i = 0; i < LINKS_REMEMBERED_MAX; i++)
        count += is_recent(links, &links->troubles[i]) &&
                 view_position(links->membership->saved.view, links->troubles[i].peer) >= 0;
    membership_note_links(links->membership, count, unlinked);
}

/* Links are numbered by their left end. Even ones go first, then odd ones, and in a ring of odd
 * size the one that closes it goes last. */
static unsigned turn_of(unsigned count, unsigned left_end)
{
    return left_end == count - 1 && count % 2 == 1 ? 2 : left_end % 2;
}

static void plan_side(struct links *links, const struct view *view, unsigned position,
                      enum side side, const struct link_plan old[SIDE_COUNT])
{
    const struct node_record *self = &view->nodes[position];
    unsigned other = ring_neighbour(view->member_count, position, side);
    const struct node_record *peer = &view->nodes[other];
    struct link_plan *plan = &links->plans[side];
    *plan = (struct link_plan){ .name = { peer->rank, view->number } };
    for (unsigned i = 0; i < SIDE_COUNT; i++) {
        if (old[i].peer.id != peer->id)
            continue;
        if (old[i].silent_ms >= links->membership->timing.failure_ms)
            note_trouble(links, peer->id);
        if (old[i].peer.engine == peer->engine && links->own_engine == self->engine &&
            MAX(peer->since, self->since) < view->number)
            *plan = old[i];
    }
    plan->peer = *peer;
    plan->turn = turn_of(view->member_count, side == SIDE_RIGHT ? position : other);
    plan->silent_ms = 0;
}

void links_plan(struct links *links, const struct handover *handover,
                struct link_name wanted[SIDE_COUNT])
{
    const struct view *view = handover->view;
    struct link_plan old[SIDE_COUNT] = { links->plans[SIDE_LEFT], links->plans[SIDE_RIGHT] };
    memset(links->plans, 0, sizeof links->plans);
    links->unformed_ms = 0;
    unsigned count = handover->position >= 0 ? view->member_count : 0;
    if (count > 2)
        plan_side(links, view, (unsigned)handover->position, SIDE_LEFT, old);
    if (count > 1)
        plan_side(links, view, (unsigned)handover->position, SIDE_RIGHT, old);
    links->own_engine = count > 0 ? view->nodes[handover->position].engine : 0;
    report_troubles(links, 0);
    wanted[SIDE_RIGHT] = links->plans[SIDE_RIGHT].name;
    wanted[SIDE_LEFT] = links->plans[count == 2 ? SIDE_RIGHT : SIDE_LEFT].name;
}

void links_forget(struct links *links)
{
    links->making = (struct link_name){ 0 };
    links->plans[SIDE_LEFT].up = links->plans[SIDE_RIGHT].up = false;
    links->made = 0;
}

void links_abandon(struct links *links)
{
    if (links_making(links) || links->plans[SIDE_LEFT].up || links->plans[SIDE_RIGHT].up)
        engine_watch_kill(links->engine, NULL);
}

/* The link that is to be made now, or NULL. */
static struct link_plan *next_plan(struct links *links)
{
    if (links_making(links) || links->engine->state != ENGINE_READY ||
        links->own_engine != links->membership->self.engine)
        return NULL;
    struct link_plan *next = NULL;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        struct link_plan *plan = &links->plans[side];
        if (plan->name.born != 0 && !plan->up && (!next || plan->turn < next->turn))
            next = plan;
    }
    return next;
}

static bool connects(const struct links *links, const struct link_plan *plan)
{
    return links->membership->self.rank > plan->peer.rank;
}

static bool was_requested(const struct links *links, struct link_name name)
{
    for (unsigned i = 0; i < LINKS_REMEMBERED_MAX; i++) {
        if (link_name_equal(links->requests[i], name))
            return true;
    }
    return false;
}

static void begin_making(struct links *links, const struct link_plan *plan)
{
    links->making = plan->name;
    links->making_ms = links->unwanted_ms = 0;
}

void links_advance(struct links *links)
{
    const struct link_plan *plan = next_plan(links);
    if (!plan || links->membership->changing)
        return;
    if (connects(links, plan)) {
        links->host.request(links->host.context, plan);
    } else if (was_requested(links, plan->name)) {
        begin_making(links, plan);
        links->host.accept(links->host.context, plan);
        links->host.offer(links->host.context, plan);
    }
}

void links_hear_request(struct links *links, uint64_t from, struct link_name name)
{
    const struct link_plan *plan = find_plan(links, name);
    if (plan && plan->peer.id == from && link_name_equal(links->making, name))
        links->host.offer(links->host.context, plan); /* the first one was lost */
    if (was_requested(links, name))
        return;
    links->requests[links->next_request++ % LINKS_REMEMBERED_MAX] = name;
    links_advance(links);
}

const struct link_plan *links_hear_offer(struct links *links, uint64_t from, uint64_t born)
{
    const struct link_plan *plan = next_plan(links);
    if (!plan || plan->peer.id != from || plan->name.born != born || !connects(links, plan))
        return NULL;
    begin_making(links, plan);
    return plan;
}

/* libfabric would reuse its connection to that peer, so only a new engine makes a new link. If that
 * fails too, the fault is not this engine's, and one end must step out. */
static void fail_link(struct links *links, const struct link_plan *plan, const char *cause)
{
    if (!plan) {
        engine_watch_kill(links->engine, "it is waiting for a link that is no longer wanted");
        return;
    }
    struct error reason;
    error_set(&reason, "the MPI link to %s failed: %s", plan->peer.name, cause);
    engine_watch_kill(links->engine, reason.text);
    bool again = ++note_trouble(links, plan->peer.id)->failures >= 2;
    report_troubles(links, again ? plan->peer.id : 0);
}

static void retire_engine(struct links *links)
{
    engine_watch_kill(links->engine,
                      "it has made many links, and a new one frees what MPICH kept of them");
}

void links_made(struct links *links, struct link_name name)
{
    struct link_plan *plan = find_plan(links, name);
    links->making = (struct link_name){ 0 };
    links->made++;
    if (plan)
        plan->up = true;
    if (links->made >= MADE_MAX + MADE_SPARE)
        retire_engine(links);
    links_advance(links);
}

void links_not_made(struct links *links, struct link_name name, const char *cause)
{
    links->making = (struct link_name){ 0 };
    fail_link(links, find_plan(links, name), cause);
}

void links_died(struct links *links, struct link_name name, const char *cause)
{
    struct link_plan *plan = find_plan(links, name);
    if (plan)
        text_copy(plan->death, sizeof plan->death, cause);
}

static void watch_making(struct links *links, uint64_t elapsed_ms)
{
    const struct link_plan *plan = find_plan(links, links->making);
    links->making_ms += elapsed_ms;
    links->unwanted_ms += plan ? 0 : elapsed_ms;
    if (links->making_ms >= MAKING_TIMEOUT_MS ||
        links->unwanted_ms > links->membership->timing.heartbeat_ms)
        fail_link(links, plan, "it could not be made in time");
}

/* A peer whose engine is stuck notices that itself, sooner than this. */
static void watch_silence(struct links *links, struct link_plan *plan, uint64_t elapsed_ms,
                          uint64_t frames)
{
    const struct membership *membership = links->membership;
    bool quiet = plan->up && frames == plan->frames && !membership->changing;
    plan->frames = frames;
    plan->silent_ms = quiet ? plan->silent_ms + elapsed_ms : 0;
    /* Until the ring has formed, the peer's worker may be held up by its other link. */
    uint64_t limit_ms =
        2 * membership->timing.failure_ms + (membership->formed ? 0 : MAKING_TIMEOUT_MS);
    if (plan->silent_ms >= limit_ms)
        fail_link(links, plan, plan->death[0] != '\0' ? plan->death : "it has gone silent");
}

/* An engine can keep its pulse and its links alive, and yet move no traffic. Nobody can tell whose
 * it is, so every member that waits replaces its own. */
static void watch_forming(struct links *links, uint64_t elapsed_ms)
{
    const struct membership *membership = links->membership;
    bool waits = membership_phase(membership) == PHASE_WORKING && !membership->formed;
    links->unformed_ms = waits ? links->unformed_ms + elapsed_ms : 0;
    if (links->unformed_ms >=
        (uint64_t)3 * MAKING_TIMEOUT_MS + FORMING_TIMEOUTS * membership->timing.failure_ms)
        engine_watch_kill(links->engine, "the ring has not formed");
}

void links_tick(struct links *links, uint64_t elapsed_ms, const uint64_t frames[SIDE_COUNT])
{
    const enum engine_state *engine = &links->engine->state;
    if (*engine == ENGINE_READY && links_making(links))
        watch_making(links, elapsed_ms);
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        if (*engine == ENGINE_READY && !links_making(links))
            watch_silence(links, &links->plans[side], elapsed_ms, frames[side]);
    }
    if (*engine == ENGINE_READY)
        watch_forming(links, elapsed_ms);
    if (membership_working(links->membership) && links->made >= MADE_MAX)
        retire_engine(links);
    links_advance(links);
}
