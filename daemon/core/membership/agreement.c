/* Deciding the next view: one round of Paxos among the members of this one.
 *
 * Any member with a reason proposes; there is no leader. A promise also ends the view's traffic at
 * the member that gives it, so what the promises report cannot change before the value is used. */
#include "daemon/core/membership/agreement.h"

#include "daemon/core/membership/proposal.h"
#include "lib/base/alloc.h"

void membership_send(struct membership *membership, uint64_t id, const char *address,
                     struct message message)
{
    const struct view *view = membership->saved.view;
    message.ring = view ? view->ring : 0;
    message.number = view ? view->number : 0;
    membership->host.send(membership->host.context, id, address, &message);
}

static void send_to_member(struct membership *membership, unsigned position, struct message message)
{
    const struct node_record *node = &membership->saved.view->nodes[position];
    membership_send(membership, node->id, node->address, message);
}

static void save(struct membership *membership)
{
    membership->host.save(membership->host.context, &membership->saved);
}

static uint64_t jitter_ms(struct membership *membership, uint64_t up_to_ms)
{
    membership->random = membership->random * 6364136223846793005U + 1442695040888963407U;
    return (membership->random >> 33) % (up_to_ms + 1);
}

static void end_round(struct membership *membership)
{
    free(membership->round.answers);
    view_release(membership->round.value);
    membership->round = (struct round){ 0 };
}

void agreement_reset(struct membership *membership)
{
    end_round(membership);
    membership->saved.promised = membership->saved.accepted_ballot = 0;
    view_assign(&membership->saved.accepted, NULL);
    membership->highest_ballot = membership->proposer = membership->yield_until_ms = 0;
    membership->missing.count = 0;
}

/* Stop acknowledging traffic, and say what this node holds and needs. */
static struct report freeze(struct membership *membership)
{
    if (!membership->changing)
        membership->changing_since_ms = membership->now_ms;
    membership->changing = true;
    struct report report = membership->needs;
    report.wish = membership_wish(membership);
    report.live = membership->live;
    if (membership->live)
        report.holding = membership->host.freeze(membership->host.context);
    for (unsigned side = 0; side < SIDE_COUNT; side++)
        report.suspects[side] =
            membership->watches[side].suspected ? membership->watches[side].id : 0;
    return report;
}

/* Leave the field to another proposer for as long as its round may take. One that keeps failing is
 * not trusted for ever: it may reach fewer members than this node does. */
static void yield_to(struct membership *membership, unsigned position, bool failing)
{
    const struct membership_timing *timing = &membership->timing;
    const struct view *view = membership->saved.view;
    bool waiting = membership->yield_until_ms > membership->now_ms && !membership->round.answers;
    end_round(membership);
    membership->proposer = view->nodes[position].id;
    if (failing && waiting)
        return;
    uint64_t spread_ms =
        failing ? 2 * timing->failure_ms * view->member_count : timing->heartbeat_ms;
    membership->yield_until_ms = membership->now_ms + timing->failure_ms +
                                 timing->heartbeat_ms / 4 + jitter_ms(membership, spread_ms);
}

static void answer_request(struct membership *membership, unsigned position,
                           const struct message *request)
{
    struct saved_state *saved = &membership->saved;
    if (request->ballot < saved->promised) {
        send_to_member(membership, position,
                       (struct message){ .type = MESSAGE_REJECT, .ballot = saved->promised });
        return;
    }
    struct message answer = { .ballot = request->ballot, .report = freeze(membership) };
    bool news = request->ballot > saved->promised;
    saved->promised = request->ballot;
    if (request->type == MESSAGE_PREPARE) {
        membership->missing = request->missing;
        answer.type = MESSAGE_PROMISE;
        answer.node = membership->self;
        answer.accepted_ballot = saved->accepted_ballot;
        answer.view = saved->accepted;
    } else {
        news = request->ballot > saved->accepted_ballot;
        saved->accepted_ballot = request->ballot;
        view_assign(&saved->accepted, request->view);
        answer.type = MESSAGE_ACCEPTED;
    }
    if (news) {
        yield_to(membership, position, request->missing.count > 0);
        save(membership);
    }
    send_to_member(membership, position, answer);
}

void agreement_remind(struct membership *membership)
{
    const struct round *round = &membership->round;
    if (!round->answers)
        return;
    struct message request = { .type = MESSAGE_PREPARE, .ballot = round->ballot };
    if (round->accepting) {
        request.type = MESSAGE_ACCEPT;
        request.view = round->value;
    } else {
        request.missing = membership->missing;
    }
    for (unsigned i = 0; i < membership->saved.view->member_count; i++) {
        const struct answer *answer = &round->answers[i];
        if (round->accepting ? answer->promised && !answer->accepted : !answer->promised)
            send_to_member(membership, i, request);
    }
}

void agreement_give_up_on(struct membership *membership, uint64_t id, bool certain)
{
    int position = view_position(membership->saved.view, id);
    if (position >= 0 && certain && membership->round.answers)
        membership->round.answers[position].given_up = true;
    if (id == membership->proposer) {
        uint64_t soon_ms =
            membership->now_ms + jitter_ms(membership, membership->timing.heartbeat_ms / 2);
        membership->yield_until_ms = MIN(membership->yield_until_ms, soon_ms);
    }
}

static void take_promise(struct membership *membership, unsigned position,
                         const struct message *promise)
{
    struct round *round = &membership->round;
    round->answers[position] =
        (struct answer){ .promised = true, .node = promise->node, .report = promise->report };
    if (promise->view && promise->accepted_ballot > round->value_ballot) {
        round->value_ballot = promise->accepted_ballot;
        view_assign(&round->value, promise->view);
    }
    /* After a stall, suspicions are old, and everyone gets the full time to answer. */
    for (unsigned side = 0; side < SIDE_COUNT && !membership->stalled; side++) {
        int suspect = view_position(membership->saved.view, promise->report.suspects[side]);
        if (suspect >= 0)
            round->answers[suspect].given_up = true;
    }
}

static void take_own_promise(struct membership *membership)
{
    struct message promise = {
        .node = membership->self,
        .report = freeze(membership),
        .accepted_ballot = membership->saved.accepted_ballot,
        .view = membership->saved.accepted,
    };
    take_promise(membership, (unsigned)membership->position, &promise);
}

/* The proposer's own promise reaches the disk with its acceptance: nothing depends on it sooner. */
static void begin_round(struct membership *membership)
{
    uint64_t highest = MAX(membership->highest_ballot, membership->saved.promised);
    membership->round = (struct round){
        .answers = must(calloc(membership->saved.view->member_count, sizeof(struct answer))),
        .ballot = (highest / MEMBERS_MAX + 1) * MEMBERS_MAX + (unsigned)membership->position,
        .began_ms = membership->now_ms,
    };
    membership->saved.promised = membership->round.ballot;
    membership->proposer = 0;
    take_own_promise(membership);
    agreement_remind(membership);
}

static void begin_accepting(struct membership *membership)
{
    struct round *round = &membership->round;
    take_own_promise(membership);
    if (!round->value)
        round->value = proposal_build(membership);
    round->accepting = true;
    round->began_ms = membership->now_ms;
    round->answers[membership->position].accepted = true;
    membership->missing.count = 0;
    membership->saved.accepted_ballot = round->ballot;
    view_assign(&membership->saved.accepted, round->value);
    save(membership);
    agreement_remind(membership);
}

struct tally {
    bool quorum;
    bool complete; /* nobody is worth waiting for */
    bool losses;
};

static struct tally count_answers(const struct membership *membership)
{
    const struct round *round = &membership->round;
    const struct view *view = membership->saved.view;
    struct tally tally = { .complete = true };
    unsigned votes = 0;
    bool lowest = false;
    for (unsigned i = 0; i < view->member_count; i++) {
        const struct answer *answer = &round->answers[i];
        bool voted = round->accepting ? answer->accepted : answer->promised;
        votes += voted;
        lowest |= voted && i == 0;
        tally.complete &= voted || answer->given_up;
        tally.losses |= !voted && answer->given_up;
    }
    tally.quorum = view_quorum(view, votes, lowest);
    return tally;
}

/* Failures come together, so once one is known the others are given less time. */
static uint64_t round_deadline_ms(const struct membership *membership, struct tally tally)
{
    uint64_t failure_ms = membership->timing.failure_ms;
    bool hurry = tally.losses && !membership->round.accepting;
    return membership->round.began_ms + (hurry ? failure_ms * 6 / 10 : failure_ms);
}

uint64_t agreement_deadline_ms(const struct membership *membership)
{
    if (membership->round.answers)
        return round_deadline_ms(membership, count_answers(membership));
    return membership->yield_until_ms > membership->now_ms ? membership->yield_until_ms
                                                           : UINT64_MAX;
}

static void note_missing(struct membership *membership)
{
    const struct view *view = membership->saved.view;
    struct missing *missing = &membership->missing;
    missing->count = 0;
    for (unsigned i = 0; i < view->member_count && missing->count < MISSING_MAX; i++) {
        if (!membership->round.answers[i].promised)
            missing->ranks[missing->count++] = view->nodes[i].rank;
    }
}

struct view *agreement_drive(struct membership *membership, bool wanted)
{
    struct round *round = &membership->round;
    for (;;) {
        if (!round->answers && (!wanted || membership->now_ms < membership->yield_until_ms))
            return NULL;
        if (!round->answers)
            begin_round(membership);

        struct tally tally = count_answers(membership);
        bool late = membership->now_ms >= round_deadline_ms(membership, tally);
        if (tally.quorum && round->accepting) {
            struct view *decided = NULL;
            view_assign(&decided, round->value);
            return decided;
        }
        if (tally.quorum && (tally.complete || late)) {
            begin_accepting(membership);
            continue;
        }
        if (!round->accepting && (tally.complete || late))
            note_missing(membership);
        if (!late)
            return NULL;
        end_round(membership);
    }
}

void agreement_receive(struct membership *membership, unsigned position,
                       const struct message *message)
{
    struct round *round = &membership->round;
    bool ours = round->answers && message->ballot == round->ballot;
    membership->highest_ballot = MAX(membership->highest_ballot, message->ballot);
    if (message->type == MESSAGE_PREPARE || message->type == MESSAGE_ACCEPT) {
        answer_request(membership, position, message);
    } else if (message->type == MESSAGE_PROMISE && ours && !round->accepting) {
        take_promise(membership, position, message);
    } else if (message->type == MESSAGE_ACCEPTED && ours && round->accepting) {
        round->answers[position].accepted = true;
    } else if (message->type == MESSAGE_REJECT && round->answers &&
               message->ballot > round->ballot) {
        /* If that ballot's owner is alive, its request arrives within this pause. */
        end_round(membership);
        uint64_t pause_ms = membership->timing.heartbeat_ms / 4;
        membership->yield_until_ms =
            membership->now_ms + pause_ms + jitter_ms(membership, pause_ms);
    }
}
