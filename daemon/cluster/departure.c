/* Stepping out in order. */
#include "daemon/cluster/departure.h"

#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/supervisor/node.h"
#include "daemon/supervisor/startup.h"
#include "daemon/supervisor/status.h"
#include "lib/base/clock.h"

enum {
    HOLD_MS = 30000,
    STEP_TIMEOUTS = 5, /* failure timeouts to go in order, and again to go at all */
};

static void enter(struct node *node, enum departure_step step, uint64_t timeout_ms)
{
    node->departure.step = step;
    node->departure.deadline_ms = clock_now_ms() + timeout_ms;
}

void departure_begin(struct node *node, enum wish wish)
{
    struct departure *departure = &node->departure;
    if (departure->step == DEPARTURE_HELD)
        departure->deadline_ms = 0;
    if (departure->step != DEPARTURE_NONE)
        return;
    log_say(LOG_INFO, wish == WISH_LEAVE ? "leaving the ring" : "stopping");
    sd_notify(0, "STOPPING=1");
    departure->wish = wish;
    enter(node, DEPARTURE_HELD, HOLD_MS);
}

static bool is_held(const struct node *node)
{
    const struct local_client *client = TAILQ_FIRST(&node->local.clients);
    while (client && !client->holding)
        client = TAILQ_NEXT(client, in_node);
    return client != NULL;
}

static void begin_draining(struct node *node)
{
    struct memory *books = memory_lock(node);
    books->ledger->leaving = true;
    books->store.header->accepting = 0;
    memory_unlock(node);
    eventfd_write(node->memory.doorbell, 1);
    enter(node, DEPARTURE_DRAINING, STEP_TIMEOUTS * node->config.failure_timeout_ms);
}

void departure_drained(struct node *node, uint64_t view)
{
    if (view == UINT64_MAX)
        enter(node, DEPARTURE_OVERDUE, STEP_TIMEOUTS * node->config.failure_timeout_ms);
    membership_depart(&node->membership, clock_now_ms(), node->departure.wish, view);
}

/* The node may not found a ring, or return to this one, until somebody joins it again. */
static void forget_ring(struct node *node)
{
    struct error error;
    node->identity.id = random_id();
    node->identity.departed = true;
    if (state_save(node->config.state_dir, &node->identity, &(struct saved_state){ 0 }, &error) !=
        0)
        node_fail(node, "%s", error.text);
}

static void finish(struct node *node, enum phase phase)
{
    if (phase == PHASE_SUPERSEDED) {
        startup_retract(node);
        node_fail(
            node,
            "the state directory %s is a clone or an old copy: the ring knows a later start of "
            "%s. Empty it, and join under another --name, or after \"ringctl evict %s\"",
            node->config.state_dir, node->self.name, node->self.name);
        return;
    }
    if (phase == PHASE_STOPPED) {
        log_say(LOG_INFO, "stopped; this node keeps its rank for the next start");
    } else {
        log_say(LOG_NOTICE, "%s; to come back, start ringd with --join",
                phase == PHASE_LEFT ? "left the ring" : "this node was evicted from the ring");
        forget_ring(node);
    }
    node_exit(node, 0);
}

/* Those who went just before this node wait for its word, and may have nobody else to ask. */
static bool owes_farewell(struct node *node, enum phase phase)
{
    if (phase == PHASE_SUPERSEDED || node->departure.step == DEPARTURE_NONE ||
        !peers_await_view(node))
        return false;
    if (node->departure.step != DEPARTURE_FAREWELL)
        enter(node, DEPARTURE_FAREWELL, node->config.failure_timeout_ms);
    return clock_now_ms() < node->departure.deadline_ms;
}

void departure_advance(struct node *node)
{
    struct departure *departure = &node->departure;
    bool late = clock_now_ms() >= departure->deadline_ms;
    if (departure->step == DEPARTURE_HELD && (late || !is_held(node)))
        begin_draining(node);
    else if (departure->step == DEPARTURE_DRAINING && late)
        departure_drained(node, UINT64_MAX);

    enum phase phase = node_phase(node);
    const struct membership *membership = &node->membership;
    /* Outside a working ring there is nobody to take leave of. */
    bool cut_off = departure->step != DEPARTURE_NONE && membership->needs.wish == WISH_STAY &&
                   (!membership->live || phase == PHASE_STALLED);
    bool unanswered =
        departure->step == DEPARTURE_OVERDUE && clock_now_ms() >= departure->deadline_ms;
    if (phase >= PHASE_STOPPED) {
        if (!owes_farewell(node, phase))
            finish(node, phase);
    } else if (cut_off || unanswered) {
        if (departure->wish == WISH_LEAVE || unanswered)
            log_say(LOG_WARNING, "the ring did not confirm that this node is going");
        finish(node, PHASE_STOPPED);
    }
}

static void report_leave(struct node *node, struct local_client *client, json_t *request)
{
    if (!node->exiting)
        local_defer(client, request, report_leave);
    else if (node->identity.departed)
        local_reply(client, json_pack("{s:s, s:i}", "name", node->self.name, "rank",
                                      node->membership.self.rank));
    else
        local_fail(client,
                   "ringd has stopped, but the ring did not confirm that it left; run "
                   "\"ringctl evict %s\" on a member",
                   node->self.name);
}

void departure_request_leave(struct node *node, struct local_client *client, json_t *request)
{
    const struct view *view = node_view(node);
    struct error state;
    status_sentence(node, &state);
    if (!node_quorate(node)) {
        local_fail(client, "only a member of a working ring can leave, and this node is %s",
                   state.text);
    } else if (view->member_count == 1 && view->count > 1) {
        local_fail(client,
                   "this is the last member, and %s could never come back without it; start or "
                   "evict the absent nodes first",
                   view->nodes[1].name);
    } else {
        if (node->departure.step == DEPARTURE_NONE)
            departure_begin(node, WISH_LEAVE);
        report_leave(node, client, request);
    }
}

void departure_request_hold(struct node *node, struct local_client *client, json_t *request)
{
    (void)node;
    (void)request;
    client->holding = true;
    local_reply(client, NULL);
}

void departure_request_await(struct node *node, struct local_client *client, json_t *request)
{
    if (node->departure.step == DEPARTURE_NONE)
        local_defer(client, request, departure_request_await);
    else
        local_reply(client, NULL);
}
