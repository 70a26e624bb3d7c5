/* Who is in the ring: learning views, watching neighbours, and asking to come in. */
#include "daemon/core/membership/membership.h"

#include "daemon/core/membership/agreement.h"
#include "daemon/core/membership/proposal.h"
#include "daemon/core/membership/view_codec.h"
#include "lib/base/text.h"

enum {
    RETRY_MS = 5,          /* after a connection closes, to learn quickly whether its owner lives */
    PROBES_A_TURN = 3,     /* by a node that is looking for the ring */
    NODES_A_BEAT = 32,     /* for each so many, that turn is a beat longer */
    CALL_BEATS = 25,       /* between the ring's calls to absent nodes */
    SLOW_CHANGE_MAX = 120, /* failure timeouts */
    RETURN_DELAY_MAX = 60, /* in failure timeouts, for a node whose links keep breaking */
};

void membership_init(struct membership *membership, const struct membership_host *host,
                     const struct membership_listener *listener, struct membership_timing timing,
                     const struct node_record *self, struct saved_state saved, uint64_t now_ms)
{
    *membership = (struct membership){
        .host = *host,
        .listener = *listener,
        .timing = timing,
        .self = *self,
        .saved = saved,
        .random = self->session,
        .now_ms = now_ms,
        .next_beat_ms = now_ms,
        .position = saved.view ? view_position(saved.view, self->id) : -1,
        .changing_since_ms = now_ms,
        .hopeful_ms = now_ms,
    };
    const struct node_record *record = saved.view ? view_find(saved.view, self->id) : NULL;
    membership->self.rank = record ? record->rank : -1;
    membership->changing = membership->position >= 0;
}

void membership_close(struct membership *membership)
{
    agreement_reset(membership);
    view_assign(&membership->saved.view, NULL);
    view_assign(&membership->previous, NULL);
    view_assign(&membership->undismissed, NULL);
}

enum phase membership_phase(const struct membership *membership)
{
    const struct view *view = membership->saved.view;
    enum wish wish = membership->needs.wish;
    enum phase departed = wish == WISH_LEAVE ? PHASE_LEFT : PHASE_STOPPED;
    if (membership->superseded)
        return PHASE_SUPERSEDED;
    if (!view)
        return wish == WISH_STAY ? PHASE_JOINING : departed;
    if (membership->position >= 0) {
        /* The last member stays in its view, or the absent could never come back. */
        if (wish != WISH_STAY && view->member_count == 1 && !membership->changing)
            return view->count == 1 ? departed : PHASE_STOPPED;
        if (membership->stalled)
            return PHASE_STALLED;
        return membership->changing ? PHASE_CHANGING : PHASE_WORKING;
    }
    bool known = view_find(view, membership->self.id);
    if (known && wish == WISH_STAY)
        return PHASE_RETURNING;
    /* It may be the only node to know the view that lets it go. */
    if (!membership->dismissed)
        return PHASE_CHANGING;
    if (known)
        return PHASE_STOPPED;
    return wish == WISH_LEAVE ? PHASE_LEFT : PHASE_EVICTED;
}

static bool finished(const struct membership *membership)
{
    return membership_phase(membership) >= PHASE_STOPPED;
}

static void send_plain(struct membership *membership, uint64_t id, const char *address,
                       enum message_type type)
{
    struct message message = { .type = type };
    if (type == MESSAGE_JOIN)
        message.node = membership->self;
    membership_send(membership, id, address, message);
}

/* `digest` is of the view that the receiver has, or 0. */
static void send_view(struct membership *membership, uint64_t id, const char *address,
                      uint64_t digest)
{
    membership_send(membership, id, address,
                    (struct message){ .type = MESSAGE_VIEW,
                                      .view = membership->saved.view,
                                      .base = membership_view_of(membership, digest) });
}

static void watch_neighbours(struct membership *membership)
{
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        membership->watches[side] = (struct watch){ .heard_ms = membership->now_ms };
        if (membership->live && membership->saved.view->member_count > 1)
            membership->watches[side].id =
                view_neighbour(membership->saved.view, membership->self.rank, side)->id;
    }
}

static bool has_place_for(struct view *view, struct joiner *joiner)
{
    if (joiner->checked == codec_digest(view))
        return true;
    joiner->checked = codec_digest(view);
    const struct node_record *known = view_find(view, joiner->node.id);
    if (known) /* so that it is not taken for a newcomer if it is evicted meanwhile */
        joiner->node.rank = known->rank;
    bool outside = known ? known->standing != STANDING_MEMBER : joiner->node.rank < 0;
    enum refusal refusal;
    return outside && proposal_admits(view, &joiner->node, &refusal);
}

/* Drop the requests that the view has met, that it rules out, or that nobody repeats. */
static void prune_requests(struct membership *membership)
{
    struct view *view = membership->saved.view;
    unsigned kept = 0;
    for (unsigned i = 0; i < membership->joiner_count; i++) {
        struct joiner *joiner = &membership->joiners[i];
        /* One that caused a slow change may be asking others by now, and would cause the
         * next too. */
        bool asks = joiner->expires_ms > membership->now_ms ||
                    (joiner->expires_ms != 0 && membership->changing && !membership->stalled);
        if (asks && has_place_for(view, joiner))
            membership->joiners[kept++] = *joiner;
    }
    membership->joiner_count = kept;
    kept = 0;
    for (unsigned i = 0; i < membership->eviction_count; i++) {
        if (view_find(view, membership->evictions[i]))
            membership->evictions[kept++] = membership->evictions[i];
    }
    membership->eviction_count = kept;
}

/* A node whose links keep breaking stops the ring each time it returns, so it waits ever longer. */
static void delay_return(struct membership *membership)
{
    uint64_t most_ms = RETURN_DELAY_MAX * membership->timing.failure_ms;
    bool relapse = membership->now_ms < membership->return_after_ms + most_ms;
    uint64_t delay_ms =
        MAX(relapse ? 2 * membership->return_delay_ms : 0, membership->timing.failure_ms);
    membership->return_delay_ms = MIN(delay_ms, most_ms);
    membership->return_after_ms = membership->now_ms + membership->return_delay_ms;
}

/* A leaver waits for a member's word that its view is saved. That is given unasked, since the last
 * member may stop before the question comes. */
static void dismiss_leavers(struct membership *membership, const struct view *previous)
{
    for (unsigned i = 0; i < previous->member_count; i++) {
        const struct node_record *node = &previous->nodes[i];
        const struct node_record *now = view_find_rank(membership->saved.view, node->rank);
        if (!now || now->standing == STANDING_STOPPED) {
            send_view(membership, node->id, node->address, 0);
            send_plain(membership, node->id, node->address, MESSAGE_HEARTBEAT);
        }
    }
}

/* Beats that a node spends on each turn of its search. Most of a ring may be searching at once, and
 * each probe is a new connection. */
static unsigned beats_a_turn(const struct view *view)
{
    return 1 + view->count / NODES_A_BEAT;
}

/* Make a decided view the current one. */
static void learn(struct membership *membership, struct view *view)
{
    const struct node_record *self = &membership->self;
    const struct node_record *record = view_find(view, self->id);
    if (record &&
        (record->incarnation > self->incarnation ||
         (record->incarnation == self->incarnation && record->session != self->session))) {
        membership->superseded = true;
        return;
    }

    struct view *previous = membership->saved.view;
    view_assign(&membership->previous, previous);
    bool same_ring = !previous || previous->ring == view->ring;
    struct handover handover = {
        .previous = previous,
        .view = view,
        .was_live = membership->live,
        .follows =
            membership->live && previous && same_ring && view->number == previous->number + 1,
        .position = -1,
    };
    membership->came_slowly =
        membership->changing &&
        membership->now_ms > membership->changing_since_ms + 2 * membership->timing.failure_ms;
    view_assign(&membership->saved.view, view);
    agreement_reset(membership);
    membership->position = view_position(view, self->id);
    if (record)
        membership->self.rank = record->rank;

    /* A forced eviction keeps the view's number and its frozen traffic: only the voters change. */
    bool forced = !same_ring && view->number == previous->number && membership->position >= 0;
    if (forced) {
        membership->changing = true;
    } else {
        membership->live = record && membership->position >= 0 &&
                           record->session == self->session &&
                           (record->since == view->number ? same_ring : handover.follows);
        membership->changing = membership->position >= 0 && !membership->live;
        membership->stalled = membership->formed = false;
        handover.position = membership->live ? membership->position : -1;
        membership->listener.view(membership->listener.context, &handover);
    }
    if (record && record->standing == STANDING_UNLINKED && handover.was_live)
        delay_return(membership);
    /* A crowd that returns asks one member, so that only that one proposes. */
    if (membership->position < 0 && beats_a_turn(view) > 1)
        membership->next_probe = 1;
    membership->needs.unlinked = 0;
    membership_hold_key(membership, 0);
    if (view->key_since == view->number)
        membership->joiner_count = 0; /* they asked with the old key */
    membership->changing_since_ms = membership->hopeful_ms = membership->next_beat_ms =
        membership->now_ms;
    watch_neighbours(membership);
    membership_save(membership);
    membership->view_serial = membership->save_serial;
    if (handover.follows && membership->position == 0 && !membership->undismissed)
        view_assign(&membership->undismissed, previous);
}

/* The view that the member at `position` has, by this node's round; or NULL. One that did not
 * answer is likely gone, and if it cannot read a difference, its next word gets it the whole. */
static struct view *base_for(const struct membership *membership, int position)
{
    if (!membership->round.answers || position < 0)
        return NULL;
    const struct answer *answer = &membership->round.answers[position];
    struct view *own = membership->saved.view;
    if (!answer->reported && membership->round.accepting && own->protocol > PROTOCOL_UNRECORDED)
        return own;
    return membership_view_of(membership, answer->digest);
}

/* Tell everyone concerned: the members, also those that it leaves out, and the entrants. */
static void announce(struct membership *membership, struct view *view)
{
    const struct view *old = membership->saved.view;
    struct message message = { .type = MESSAGE_VIEW,
                               .ring = view->ring,
                               .number = view->number,
                               .digest = codec_digest(view),
                               .view = view };
    for (unsigned i = 0; i < view->member_count + old->member_count; i++) {
        bool is_new = i < view->member_count;
        const struct node_record *node =
            is_new ? &view->nodes[i] : &old->nodes[i - view->member_count];
        message.base = base_for(membership, view_position_of_rank(old, node->rank));
        if (node->id != membership->self.id &&
            (is_new || view_position_of_rank(view, node->rank) < 0))
            membership->host.send(membership->host.context, node->id, node->address, &message);
    }
    learn(membership, view);
}

static bool may_return(struct membership *membership)
{
    if (!membership->ready || membership_phase(membership) != PHASE_RETURNING ||
        membership->now_ms < membership->return_after_ms)
        return false;
    bool reached = true;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        const struct node_record *neighbour =
            view_neighbour(membership->saved.view, membership->self.rank, side);
        reached &= neighbour->engine_failed ||
                   membership->host.reaches(membership->host.context, neighbour);
    }
    return reached;
}

/* Any node may know a newer view, even one that is absent from this one. */
static void look_for_ring(struct membership *membership)
{
    const struct view *view = membership->saved.view;
    unsigned beats = beats_a_turn(view), turn = membership->next_probe / beats;
    if (membership->position < 0) {
        const struct node_record *member =
            &view->nodes[membership_spread(view->member_count, turn)];
        send_plain(membership, member->id, member->address,
                   may_return(membership) ? MESSAGE_JOIN : MESSAGE_PROBE);
    }
    if (membership->next_probe++ % beats != 0)
        return;
    for (unsigned i = 0; i < MIN(view->count, (unsigned)PROBES_A_TURN); i++) {
        unsigned place = membership_spread(view->count, turn * PROBES_A_TURN + i);
        const struct node_record *node =
            &view->nodes[(place + (unsigned)membership->self.rank) % view->count];
        if (node->id != membership->self.id)
            send_plain(membership, node->id, node->address, MESSAGE_PROBE);
    }
}

/* Every node that an absent one knows may have left since, so the ring also looks for it. */
static void call_absent(struct membership *membership)
{
    const struct view *view = membership->saved.view;
    unsigned absent = view->count - view->member_count;
    if (absent == 0 || ++membership->next_probe % CALL_BEATS != 0)
        return;
    const struct node_record *node =
        &view->nodes[view->member_count + membership->next_probe / CALL_BEATS % absent];
    send_plain(membership, node->id, node->address, MESSAGE_HEARTBEAT);
}

static void beat(struct membership *membership)
{
    membership->next_beat_ms = membership->now_ms + membership->timing.heartbeat_ms;
    const struct watch *watches = membership->watches;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        if (watches[side].id != 0 &&
            (side == SIDE_LEFT || watches[side].id != watches[SIDE_LEFT].id))
            send_plain(membership, watches[side].id,
                       view_find(membership->saved.view, watches[side].id)->address,
                       MESSAGE_HEARTBEAT);
    }
    agreement_remind(membership);
    if (!membership_quorate(membership))
        look_for_ring(membership);
    else if (membership->position == 0)
        call_absent(membership);
}

static enum urge urge_to_change(const struct membership *membership)
{
    const struct view *view = membership->saved.view;
    const struct node_record *self = &membership->self, *known = &view->nodes[membership->position];
    /* The last member cannot step out until it has admitted another. */
    bool can_step_out = view->member_count > 1 || membership->joiner_count > 0;
    if (membership->changing || membership->watches[SIDE_LEFT].suspected ||
        membership->watches[SIDE_RIGHT].suspected || known->engine != self->engine ||
        (self->engine_failed && (can_step_out || !known->engine_failed)))
        return URGE_FAILURE;
    /* A node that records no levels drops them from the views that it proposes or passes on. */
    bool understated = known->speaks.newest != self->speaks.newest;
    /* Planned changes wait for the last one's links, so they never interrupt a link's making. */
    bool planned = understated || membership->joiner_count > 0 || membership->eviction_count > 0 ||
                   membership->wants_key || membership_wish(membership) != WISH_STAY;
    /* Where changes are slow, traffic gets a turn between them. */
    bool rests = (membership->came_slowly || membership->disk_serial < membership->view_serial) &&
                 membership->now_ms < membership->changing_since_ms + membership->timing.failure_ms;
    return planned && membership->formed && !rests ? URGE_PLAN : URGE_NONE;
}

/* A round that is alive is waited for, but clients cannot wait for ever. */
static uint64_t stall_deadline_ms(const struct membership *membership)
{
    uint64_t failure_ms = membership->timing.failure_ms;
    return MIN(membership->hopeful_ms + failure_ms * 3 / 2,
               membership->changing_since_ms + SLOW_CHANGE_MAX * failure_ms);
}

static void check_deadlines(struct membership *membership)
{
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        struct watch *watch = &membership->watches[side];
        if (watch->id != 0 && !watch->suspected &&
            membership->now_ms >= watch->heard_ms + membership->timing.failure_ms) {
            watch->suspected = true;
            agreement_give_up_on(membership, watch->id, true);
        }
    }
    if (membership->changing && !membership->stalled &&
        membership->now_ms >= stall_deadline_ms(membership)) {
        membership->stalled = true;
        membership->eviction_count = 0; /* whoever asked is told that they failed */
        membership->listener.stall(membership->listener.context);
    }
}

/* Do whatever is due. Every event ends here. */
static void drive(struct membership *membership)
{
    while (membership->started && membership->saved.view && !finished(membership)) {
        check_deadlines(membership);
        prune_requests(membership);
        if (membership->now_ms >= membership->next_beat_ms)
            beat(membership);
        if (membership->position < 0)
            return;
        struct view *decided = agreement_drive(membership, urge_to_change(membership));
        if (!decided)
            return;
        announce(membership, decided);
        view_release(decided);
    }
}

/* Every event begins here. Time that this node spent stalled is not held against the others. */
static void set_clock(struct membership *membership, uint64_t now_ms)
{
    uint64_t due_ms = MAX(membership->next_beat_ms, membership->now_ms);
    if (membership->saved.view && now_ms > due_ms + membership->timing.heartbeat_ms / 4) {
        uint64_t lost_ms = now_ms - due_ms;
        for (unsigned side = 0; side < SIDE_COUNT; side++)
            membership->watches[side].heard_ms += lost_ms;
        membership->round.progress_ms = MIN(membership->round.progress_ms + lost_ms, now_ms);
        membership->round.alive_ms += lost_ms;
        membership->hopeful_ms += lost_ms;
        membership->changing_since_ms += lost_ms;
    }
    membership->now_ms = now_ms;
}

void membership_tick(struct membership *membership, uint64_t now_ms)
{
    set_clock(membership, now_ms);
    drive(membership);
}

uint64_t membership_deadline_ms(const struct membership *membership)
{
    if (!membership->started || !membership->saved.view || finished(membership))
        return UINT64_MAX;
    uint64_t agreement_ms = agreement_deadline_ms(membership);
    uint64_t deadline_ms = MIN(membership->next_beat_ms, agreement_ms);
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        const struct watch *watch = &membership->watches[side];
        if (watch->id != 0 && !watch->suspected)
            deadline_ms = MIN(deadline_ms, watch->heard_ms + membership->timing.failure_ms);
    }
    return deadline_ms;
}

static void refuse(struct membership *membership, uint64_t id, enum refusal refusal)
{
    membership_send(membership, id, NULL,
                    (struct message){ .type = MESSAGE_REFUSE, .refusal = refusal });
}

static void hear_join(struct membership *membership, const struct node_record *node)
{
    enum refusal refusal = REFUSAL_NOT_WORKING;
    if (!membership_quorate(membership) ||
        !proposal_admits(membership->saved.view, node, &refusal)) {
        refuse(membership, node->id, refusal);
        return;
    }
    if (node_has_ipv6(node) != node_has_ipv6(&membership->self)) {
        refuse(membership, node->id, node_has_ipv6(node) ? REFUSAL_NEEDS_IPV4 : REFUSAL_NEEDS_IPV6);
        return;
    }
    unsigned i = 0;
    while (i < membership->joiner_count && membership->joiners[i].node.id != node->id)
        i++;
    if (i == JOINERS_MAX)
        return; /* it will ask again */
    membership->joiner_count = MAX(membership->joiner_count, i + 1);
    membership->joiners[i] =
        (struct joiner){ *node, membership->now_ms + 2 * membership->timing.heartbeat_ms, 0 };
}

static void hear_view(struct membership *membership, uint64_t from, struct view *view)
{
    const struct view *own = membership->saved.view;
    if (!own) {
        if (view_find(view, membership->self.id))
            learn(membership, view);
    } else if (own->ring == view->ring) {
        if (view->number > own->number)
            learn(membership, view);
    } else if (view_succeeds(view, own) && !membership_quorate(membership)) {
        learn(membership, view);
    } else if (!view_succeeds(own, view)) {
        membership->host.notice(membership->host.context, NOTICE_FOREIGN, from, 0);
    }
}

/* If the sender's view is not this node's, have the newer one passed on. Returns whether it is. */
static bool compare_views(struct membership *membership, uint64_t from,
                          const struct message *message)
{
    const struct view *own = membership->saved.view;
    bool related = !own || message->ring == own->ring || message->ring == 0;
    /* Half of the votes come after the decision, whose announcement is on its way to them. */
    if (own && related && message->type == MESSAGE_ACCEPTED && message->number + 1 == own->number)
        return false;
    if (related && message->number > (own ? own->number : 0))
        send_plain(membership, from, NULL, MESSAGE_HEARTBEAT);
    else if (own && (!related || message->number < own->number))
        send_view(membership, from, NULL, message->digest);
    else
        return own != NULL;
    return false;
}

static void hear(struct membership *membership, uint64_t from, const struct message *message)
{
    const struct view *own = membership->saved.view;
    bool first_join = message->type == MESSAGE_JOIN &&
                      (!own || (message->ring == 0 && view_position(own, from) < 0));
    if (message->type == MESSAGE_VIEW) {
        hear_view(membership, from, message->view);
    } else if (message->type == MESSAGE_REFUSE) {
        membership->host.notice(membership->host.context, NOTICE_REFUSED, from,
                                (int)message->refusal);
    } else if (!first_join && !compare_views(membership, from, message)) {
        return;
    } else if (message->type == MESSAGE_JOIN) {
        hear_join(membership, &message->node);
    } else if (message->type == MESSAGE_PROBE) {
        send_plain(membership, from, NULL, MESSAGE_HEARTBEAT);
    } else if (message->type != MESSAGE_HEARTBEAT && membership->position >= 0) {
        int position = view_position(own, from);
        if (position >= 0 && position != membership->position)
            agreement_receive(membership, (unsigned)position, message);
    }
}

void membership_receive(struct membership *membership, uint64_t now_ms, uint64_t from,
                        const struct message *message)
{
    set_clock(membership, now_ms);
    if (!membership->started || finished(membership))
        return;
    const struct view *own = membership->saved.view;
    /* Only members that have saved a view decide the next. */
    bool outlived = own && membership->position < 0 && message->type == MESSAGE_VIEW &&
                    message->view->ring == own->ring && message->view->number > own->number;
    hear(membership, from, message);

    own = membership->saved.view;
    if (own && message->ring == own->ring) {
        for (unsigned side = 0; side < SIDE_COUNT; side++) {
            if (membership->watches[side].id == from)
                membership->watches[side] = (struct watch){ .id = from, .heard_ms = now_ms };
        }
        /* A view is announced before it is saved, so only a later word proves that it is kept. */
        bool kept = message->type != MESSAGE_VIEW && message->number >= own->number &&
                    view_position(own, from) >= 0;
        membership->dismissed = membership->position < 0 && (kept || outlived);
    }
    drive(membership);
    /* Waking up is most of what an idle node costs, so neighbours fall into step. */
    if (message->type == MESSAGE_HEARTBEAT &&
        membership->next_beat_ms <= now_ms + membership->timing.heartbeat_ms / 8)
        membership->next_beat_ms = now_ms;
}

void membership_saved(struct membership *membership, uint64_t now_ms, uint64_t serial)
{
    set_clock(membership, now_ms);
    membership->disk_serial = serial;
    if (membership->undismissed && serial >= membership->view_serial) {
        dismiss_leavers(membership, membership->undismissed);
        view_assign(&membership->undismissed, NULL);
    }
    if (!membership_saving(membership))
        agreement_saved(membership);
    drive(membership);
}

void membership_disconnected(struct membership *membership, uint64_t now_ms, uint64_t id,
                             bool certain)
{
    set_clock(membership, now_ms);
    if (!membership->started || !membership->saved.view)
        return;
    bool matters = membership->round.answers && !membership->stalled &&
                   view_position(membership->saved.view, id) >= 0;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        struct watch *watch = &membership->watches[side];
        matters |= watch->id == id && !watch->suspected;
        watch->suspected |= watch->id == id && certain;
    }
    if (matters && !certain)
        membership->next_beat_ms = MIN(membership->next_beat_ms, now_ms + RETRY_MS);
    for (unsigned i = 0; i < membership->joiner_count; i++) {
        if (membership->joiners[i].node.id == id && (certain || !membership_slow(membership)))
            membership->joiners[i].expires_ms = 0;
    }
    agreement_give_up_on(membership, id, certain);
    drive(membership);
}

void membership_start(struct membership *membership, uint64_t now_ms)
{
    set_clock(membership, now_ms);
    membership->started = true;
    drive(membership);
}

void membership_found(struct membership *membership, uint64_t now_ms, uint64_t ring)
{
    set_clock(membership, now_ms);
    struct view *view = view_copy(NULL, 1);
    view->ring = ring;
    view->number = view->next_seq = 1;
    view->next_rank = 1;
    view->protocol = membership->self.speaks.newest;
    view->count = view->member_count = 1;
    view->nodes[0] = membership->self;
    view->nodes[0].rank = 0;
    view->nodes[0].since = 1;
    learn(membership, view);
    view_release(view);
    drive(membership);
}

void membership_greet(struct membership *membership, uint64_t now_ms, uint64_t id)
{
    set_clock(membership, now_ms);
    if (membership->saved.view)
        send_plain(membership, id, NULL, MESSAGE_PROBE);
    else if (membership->ready && !finished(membership))
        send_plain(membership, id, NULL, MESSAGE_JOIN);
}

void membership_engine_replaced(struct membership *membership, uint64_t now_ms, uint64_t engine,
                                bool failing)
{
    membership->self.engine = engine != 0 ? engine : membership->self.engine;
    membership->self.engine_failed = failing;
    membership->ready = membership->formed = false;
    membership_tick(membership, now_ms);
}

void membership_engine_ready(struct membership *membership, uint64_t now_ms)
{
    membership->ready = true;
    membership->self.engine_failed = false;
    membership_hurry(membership, now_ms);
}

void membership_hurry(struct membership *membership, uint64_t now_ms)
{
    set_clock(membership, now_ms);
    membership->next_beat_ms = now_ms;
    drive(membership);
}

void membership_formed(struct membership *membership, uint64_t now_ms, uint64_t number)
{
    membership->formed |= membership->live && membership->saved.view->number == number;
    membership_tick(membership, now_ms);
}

void membership_move(struct membership *membership, const char *address)
{
    text_copy(membership->self.address, sizeof membership->self.address, address);
}

void membership_note_links(struct membership *membership, unsigned troubled, uint64_t unlinked)
{
    membership->needs.troubled_links = troubled;
    if (unlinked != 0)
        membership->needs.unlinked = unlinked;
}

void membership_note_registry(struct membership *membership, struct registry_position kept)
{
    membership->needs.kept = kept;
}

void membership_hold_key(struct membership *membership, uint64_t id)
{
    membership->needs.key = id;
    membership->wants_key = false;
}

void membership_propose_key(struct membership *membership, uint64_t now_ms, uint64_t id)
{
    membership->needs.key = id;
    membership->wants_key = true;
    membership_tick(membership, now_ms);
}

void membership_depart(struct membership *membership, uint64_t now_ms, enum wish wish,
                       uint64_t drained)
{
    membership->needs.wish = wish;
    membership->drained = MAX(membership->drained, drained);
    membership_tick(membership, now_ms);
}

bool membership_evict(struct membership *membership, uint64_t now_ms, uint64_t id)
{
    if (membership->eviction_count == EVICTIONS_MAX)
        return false;
    membership->evictions[membership->eviction_count++] = id;
    membership_tick(membership, now_ms);
    return true;
}

void membership_force(struct membership *membership, uint64_t now_ms, uint64_t id, uint64_t ring)
{
    set_clock(membership, now_ms);
    const struct view *old = membership->saved.view;
    struct view *view = view_copy(old, 0);
    view->ring = ring;
    view->ancestor_count = MIN(old->ancestor_count + 1, (unsigned)ANCESTORS_MAX);
    memcpy(&view->ancestors[1], old->ancestors, (ANCESTORS_MAX - 1) * sizeof(struct ancestor));
    view->ancestors[0] = (struct ancestor){ old->ring, old->number };
    view->count = 0;
    for (unsigned i = 0; i < old->count; i++) {
        struct node_record node = old->nodes[i];
        if (node.id == membership->self.id)
            node.standing = STANDING_MEMBER;
        if (node.id != id)
            view->nodes[view->count++] = node;
    }
    view_sort(view);
    announce(membership, view);
    view_release(view);
    drive(membership);
}
