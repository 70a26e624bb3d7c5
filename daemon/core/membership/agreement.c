/* Deciding the next view: one round of Paxos among the members of this one.
 *
 * Any member with a reason proposes; there is no leader. A promise also ends the view's traffic at
 * the member that gives it, so what the promises report cannot change before the value is used.
 *
 * A vote counts only once it is on its giver's disk, the proposer's own included. A report needs no
 * disk, so a member whose disk is slow or broken stays in the ring, and is waited for only if there
 * is no quorum without it. */
#include "daemon/core/membership/agreement.h"

#include "daemon/core/membership/proposal.h"
#include "daemon/core/membership/view_codec.h"
#include "lib/base/alloc.h"

enum {
    SETBACKS_MAX = 4,   /* each doubles the time that a round is given */
    STEP_TIMEOUTS = 60, /* for which a step waits for disks, at first */
    CROWD = 8,          /* in a larger ring, members leave proposing to a few, and take turns */
    ALARMS_MAX = 8,
    NO_MORE_ALARMS = ALARMS_MAX + 1,
    ALARM_LEVEL = 3, /* an older node ignores them */
    TURN_MS = 4,
    GENERATION_SHIFT = 32,
};

struct view *membership_view_of(const struct membership *membership, uint64_t digest)
{
    struct view *own = membership->saved.view, *previous = membership->previous;
    if (own && codec_digest(own) == digest)
        return own;
    return previous && codec_digest(previous) == digest ? previous : NULL;
}

void membership_send(struct membership *membership, uint64_t id, const char *address,
                     struct message message)
{
    struct view *view = membership->saved.view;
    /* To an outsider, any word but the view itself proves that this node has saved it. */
    if (membership->disk_serial < membership->view_serial && membership->position >= 0 &&
        message.type != MESSAGE_VIEW && view_position(view, id) < 0)
        return;
    message.ring = view ? view->ring : 0;
    message.number = view ? view->number : 0;
    message.digest = view ? codec_digest(view) : 0;
    membership->host.send(membership->host.context, id, address, &message);
}

static void send_to_member(struct membership *membership, unsigned position, struct message message)
{
    const struct node_record *node = &membership->saved.view->nodes[position];
    membership_send(membership, node->id, node->address, message);
}

void membership_save(struct membership *membership)
{
    membership->host.save(membership->host.context, &membership->saved, ++membership->save_serial);
}

static uint64_t jitter_ms(struct membership *membership, uint64_t up_to_ms)
{
    membership->random = membership->random * 6364136223846793005U + 1442695040888963407U;
    return (membership->random >> 33) % (up_to_ms + 1);
}

static uint64_t grown_ms(const struct membership *membership, uint64_t duration_ms)
{
    return duration_ms << MIN(membership->setbacks, (unsigned)SETBACKS_MAX);
}

/* Long enough for the first of many proposers to reach the rest before they begin. */
static uint64_t turns_ms(const struct membership *membership)
{
    unsigned count = membership->saved.view->member_count;
    return count > CROWD ? (uint64_t)(count - CROWD) * TURN_MS : 0;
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
    membership->owed.ballot = 0;
    membership->setbacks = membership->missing.count = membership->alarms = 0;
    membership->alarmed = false;
}

static void note_ballot(struct membership *membership, uint64_t ballot)
{
    uint64_t highest = membership->highest_ballot;
    membership->setbacks +=
        highest != 0 && ballot >> GENERATION_SHIFT > highest >> GENERATION_SHIFT;
    membership->highest_ballot = MAX(highest, ballot);
}

/* A proposer does not wait for its own disk, so after a crash it may not know which ballots it has
 * used. Its count of starts keeps them apart. The gap below that is for a node of level 2, which
 * takes the next multiple of 256. */
static uint64_t next_ballot(const struct membership *membership)
{
    uint64_t highest = MAX(membership->highest_ballot, membership->saved.promised);
    return ((highest >> GENERATION_SHIFT) + 1) << GENERATION_SHIFT |
           (membership->self.incarnation & UINT16_MAX) << 16 | (unsigned)membership->position;
}

/* Stop acknowledging traffic, and say what this node holds and needs. */
static struct report freeze(struct membership *membership)
{
    if (!membership->changing)
        membership->changing_since_ms = membership->hopeful_ms = membership->now_ms;
    membership->changing = true;
    struct report report = membership->needs;
    report.wish = membership_wish(membership);
    report.live = membership->live;
    if (membership->self.engine_failed)
        report.unlinked = membership->self.id;
    if (membership->live)
        report.holding = membership->host.freeze(membership->host.context);
    for (unsigned side = 0; side < SIDE_COUNT; side++)
        report.suspects[side] =
            membership->watches[side].suspected ? membership->watches[side].id : 0;
    return report;
}

static struct message make_vote(struct membership *membership, enum message_type type,
                                uint64_t ballot)
{
    struct message vote = {
        .type = type, .ballot = ballot, .node = membership->self, .report = freeze(membership)
    };
    if (type == MESSAGE_PROMISE) {
        vote.accepted_ballot = membership->saved.accepted_ballot;
        vote.view = membership->saved.accepted;
    }
    return vote;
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
    membership->alarms = failing ? NO_MORE_ALARMS : 0;
    membership->alarmed = false;
    if (failing && waiting)
        return;
    uint64_t spread_ms = failing
                             ? 2 * timing->failure_ms * view->member_count
                             : grown_ms(membership, timing->heartbeat_ms + turns_ms(membership));
    membership->yield_until_ms = membership->now_ms + grown_ms(membership, timing->failure_ms) +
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
    freeze(membership);
    bool accepting = request->type == MESSAGE_ACCEPT;
    bool news = request->ballot > (accepting ? saved->accepted_ballot : saved->promised);
    saved->promised = request->ballot;
    if (accepting) {
        saved->accepted_ballot = request->ballot;
        view_assign(&saved->accepted, request->view);
    } else {
        membership->missing = request->missing;
    }
    enum message_type type = accepting ? MESSAGE_ACCEPTED : MESSAGE_PROMISE;
    if (membership->owed.ballot != request->ballot || accepting)
        membership->owed = (struct owed_vote){ request->ballot, type, position, request->digest };
    if (news) {
        yield_to(membership, position, request->missing.count > 0);
        membership_save(membership);
    } else if (membership_saving(membership)) {
        send_to_member(membership, position,
                       make_vote(membership, MESSAGE_REPORT, request->ballot));
    } else {
        agreement_saved(membership);
    }
}

static void hear_wait(struct membership *membership, unsigned position, uint64_t ballot)
{
    if (ballot != membership->saved.promised)
        return;
    yield_to(membership, position, false);
    membership->hopeful_ms = membership->now_ms;
    if (membership->owed.ballot == ballot)
        send_to_member(membership, position, make_vote(membership, MESSAGE_REPORT, ballot));
}

static void note_progress(struct membership *membership)
{
    membership->round.progress_ms = membership->round.alive_ms = membership->now_ms;
}

static void take_report(struct membership *membership, unsigned position,
                        const struct message *vote)
{
    struct round *round = &membership->round;
    struct answer *answer = &round->answers[position];
    if (!answer->reported)
        note_progress(membership);
    answer->reported = true;
    answer->given_up = false;
    answer->digest = vote->digest;
    answer->node = vote->node;
    answer->report = vote->report;
    if (vote->view && vote->accepted_ballot > round->value_ballot) {
        round->value_ballot = vote->accepted_ballot;
        view_assign(&round->value, vote->view);
    }
    /* After a stall, suspicions are old, and everyone gets the full time to answer. */
    for (unsigned side = 0; side < SIDE_COUNT && !membership->stalled; side++) {
        int suspect = view_position(membership->saved.view, vote->report.suspects[side]);
        if (suspect >= 0)
            round->answers[suspect].given_up = true;
    }
}

/* The same member's PROMISE, ACCEPTED or REPORT may come more than once, and in any order. */
static void take_vote(struct membership *membership, unsigned position, const struct message *vote)
{
    struct round *round = &membership->round;
    struct answer *answer = &round->answers[position];
    if (vote->type == MESSAGE_REPORT)
        answer->saving_ms = membership->now_ms;
    if (!round->accepting && vote->type != MESSAGE_ACCEPTED)
        take_report(membership, position, vote);
    bool *voted = round->accepting ? &answer->accepted : &answer->promised;
    if (!*voted && vote->type == (round->accepting ? MESSAGE_ACCEPTED : MESSAGE_PROMISE)) {
        *voted = true;
        note_progress(membership);
    }
}

void agreement_saved(struct membership *membership)
{
    struct owed_vote owed = membership->owed;
    membership->owed.ballot = 0;
    if (owed.ballot == 0)
        return;
    struct message vote = make_vote(membership, owed.type, owed.ballot);
    vote.base = membership_view_of(membership, owed.digest);
    if ((int)owed.position != membership->position)
        send_to_member(membership, owed.position, vote);
    else if (membership->round.answers && membership->round.ballot == owed.ballot)
        take_vote(membership, owed.position, &vote);
}

struct tally {
    bool quorum;
    bool awaits_disks; /* there is no quorum, but those who are saving their votes would make one */
    bool complete;     /* nobody is worth waiting for */
    bool losses;
};

static bool is_saving(const struct membership *membership, unsigned position)
{
    uint64_t saving_ms = membership->round.answers[position].saving_ms;
    if ((int)position == membership->position)
        return membership_saving(membership);
    return saving_ms != 0 && membership->now_ms < saving_ms + membership->timing.failure_ms;
}

static struct tally count_answers(const struct membership *membership)
{
    const struct round *round = &membership->round;
    const struct view *view = membership->saved.view;
    struct tally tally = { .complete = true };
    unsigned votes = 0, hopes = 0;
    bool lowest = false, lowest_hoped = false;
    for (unsigned i = 0; i < view->member_count; i++) {
        const struct answer *answer = &round->answers[i];
        bool voted = round->accepting ? answer->accepted : answer->promised;
        bool hoped = voted || is_saving(membership, i);
        votes += voted;
        hopes += hoped;
        lowest |= voted && i == 0;
        lowest_hoped |= hoped && i == 0;
        tally.complete &= answer->reported || answer->given_up;
        tally.losses |= !answer->reported && answer->given_up;
    }
    tally.quorum = view_quorum(view, votes, lowest);
    tally.awaits_disks =
        !tally.quorum && view_quorum(view, hopes, lowest_hoped) &&
        membership->now_ms <
            round->began_ms + grown_ms(membership, STEP_TIMEOUTS * membership->timing.failure_ms);
    return tally;
}

/* Each repeated request brings another answer, so none is repeated while answers are still coming.
 * A whole view is large, and goes at first only to those who are known to be there. */
static bool needs_request(const struct membership *membership, const struct answer *answer)
{
    const struct round *round = &membership->round;
    if (round->accepting ? answer->accepted : answer->promised)
        return false;
    if (answer->asked_ms == 0 && (answer->reported || !round->accepting))
        return true;
    uint64_t quiet_ms =
        membership->now_ms - MAX(MAX(answer->asked_ms, answer->saving_ms), round->progress_ms);
    return quiet_ms >= membership->timing.heartbeat_ms * (round->accepting ? 4 : 1) / 2;
}

void agreement_remind(struct membership *membership)
{
    struct round *round = &membership->round;
    if (!round->answers)
        return;
    struct message request = { .type = MESSAGE_PREPARE, .ballot = round->ballot };
    if (round->accepting) {
        request.type = MESSAGE_ACCEPT;
        request.view = round->value;
    } else {
        request.missing = membership->missing;
    }
    uint64_t beat_ms = membership->timing.heartbeat_ms;
    struct tally tally = count_answers(membership);
    bool slow = membership->now_ms >= membership->changing_since_ms + beat_ms &&
                (tally.quorum || tally.awaits_disks ||
                 (round->progress_ms > round->began_ms + beat_ms &&
                  membership->now_ms <= round->progress_ms + beat_ms));
    if (slow)
        membership->hopeful_ms = membership->now_ms;
    for (unsigned i = 0; i < membership->saved.view->member_count; i++) {
        struct answer *answer = &round->answers[i];
        if ((int)i == membership->position)
            continue;
        if (needs_request(membership, answer)) {
            answer->asked_ms = membership->now_ms;
            request.base = membership_view_of(membership, answer->digest);
            send_to_member(membership, i, request);
        }
        if (slow && answer->reported)
            send_to_member(membership, i,
                           (struct message){ .type = MESSAGE_WAIT, .ballot = round->ballot });
    }
}

static bool awaits_alarmed(const struct membership *membership)
{
    return membership->alarms > 0 && membership->alarms != NO_MORE_ALARMS;
}

void agreement_give_up_on(struct membership *membership, uint64_t id, bool certain)
{
    int position = view_position(membership->saved.view, id);
    struct answer *answer =
        position >= 0 && membership->round.answers ? &membership->round.answers[position] : NULL;
    if (answer && certain) {
        answer->given_up = true;
        answer->saving_ms = 0;
    } else if (answer) {
        answer->asked_ms = 0; /* the request may have been lost with the connection */
    }
    if (id == membership->proposer && awaits_alarmed(membership)) {
        if (certain)
            membership->yield_until_ms = membership->now_ms;
    } else if (id == membership->proposer) {
        uint64_t spread_ms =
            grown_ms(membership, membership->timing.heartbeat_ms / 2 + turns_ms(membership));
        uint64_t soon_ms = membership->now_ms + jitter_ms(membership, spread_ms);
        membership->yield_until_ms = MIN(membership->yield_until_ms, soon_ms);
    }
}

static void take_own_report(struct membership *membership)
{
    struct message own = make_vote(membership, MESSAGE_PROMISE, membership->round.ballot);
    take_report(membership, (unsigned)membership->position, &own);
}

/* Ask for the votes of a step, this node's own among them. */
static void begin_step(struct membership *membership, enum message_type vote)
{
    struct round *round = &membership->round;
    round->began_ms = membership->now_ms;
    note_progress(membership);
    for (unsigned i = 0; i < membership->saved.view->member_count; i++)
        round->answers[i].asked_ms = 0;
    membership->owed = (struct owed_vote){ round->ballot, vote, (unsigned)membership->position, 0 };
    membership_save(membership);
    agreement_remind(membership);
}

static void begin_round(struct membership *membership)
{
    membership->round = (struct round){
        .answers = must(calloc(membership->saved.view->member_count, sizeof(struct answer))),
        .ballot = next_ballot(membership),
    };
    note_ballot(membership, membership->round.ballot);
    membership->saved.promised = membership->round.ballot;
    membership->proposer = 0;
    membership->alarms = NO_MORE_ALARMS;
    take_own_report(membership);
    begin_step(membership, MESSAGE_PROMISE);
}

static void begin_accepting(struct membership *membership)
{
    struct round *round = &membership->round;
    take_own_report(membership);
    if (!round->value)
        round->value = proposal_build(membership);
    round->accepting = true;
    membership->missing.count = 0;
    membership->saved.accepted_ballot = round->ballot;
    view_assign(&membership->saved.accepted, round->value);
    begin_step(membership, MESSAGE_ACCEPTED);
}

/* While answers keep coming, the machines are slow and not dead. Failures come together, though, so
 * once one is known the others are given less time. */
static uint64_t stragglers_deadline_ms(const struct membership *membership, struct tally tally)
{
    uint64_t failure_ms = membership->timing.failure_ms;
    return membership->round.progress_ms + (tally.losses ? failure_ms * 6 / 10 : failure_ms);
}

static uint64_t round_deadline_ms(const struct membership *membership, struct tally tally)
{
    if (tally.quorum)
        return stragglers_deadline_ms(membership, tally);
    return membership->round.alive_ms + grown_ms(membership, membership->timing.failure_ms);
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
        if (!membership->round.answers[i].reported)
            missing->ranks[missing->count++] = view->nodes[i].rank;
    }
}

unsigned membership_spread(unsigned count, unsigned turn)
{
    return count <= CROWD ? turn % count : (unsigned)((uint64_t)(turn * 0x9e3779b9U) * count >> 32);
}

static bool is_suspected(const struct membership *membership, uint64_t id)
{
    const struct watch *left = &membership->watches[SIDE_LEFT];
    const struct watch *right = &membership->watches[SIDE_RIGHT];
    return (left->id == id && left->suspected) || (right->id == id && right->suspected);
}

/* Ask the next of a few, whom all choose alike, to propose. When none has, this node's turn comes
 * at random. Returns whether it has something to wait for. */
static bool raise_alarm(struct membership *membership)
{
    const struct view *view = membership->saved.view;
    unsigned most = view->protocol >= ALARM_LEVEL ? (view->member_count - 1) / CROWD : 0;
    uint64_t patience_ms = MIN(membership->timing.heartbeat_ms + turns_ms(membership) / 2,
                               membership->timing.failure_ms / 2);
    while (membership->alarms < MIN(most, (unsigned)ALARMS_MAX)) {
        unsigned position = membership_spread(view->member_count, membership->alarms++);
        if ((int)position == membership->position)
            return false;
        if (is_suspected(membership, view->nodes[position].id))
            continue;
        send_to_member(membership, position, (struct message){ .type = MESSAGE_ALARM });
        membership->proposer = view->nodes[position].id;
        membership->yield_until_ms = membership->now_ms + grown_ms(membership, patience_ms);
        return true;
    }
    membership->alarms = NO_MORE_ALARMS;
    uint64_t spread_ms = most == 0 && membership->proposer != 0 ? 0 : turns_ms(membership);
    /* So many are hardly all dead. Either this node is cut off, and must come to say so, or the
     * machines are overloaded, and more rounds would make that worse. */
    if (most >= ALARMS_MAX) {
        freeze(membership);
        spread_ms = view->member_count * membership->timing.failure_ms / 2;
    }
    membership->yield_until_ms = membership->now_ms + jitter_ms(membership, spread_ms);
    return membership->yield_until_ms > membership->now_ms;
}

/* A failure is noticed by many at once, and if each of a crowd proposed, each would dial all the
 * rest. What is planned is usually known to one. */
static bool may_begin(struct membership *membership, enum urge urge)
{
    if (membership->alarmed && awaits_alarmed(membership))
        return true;
    if (membership->now_ms < membership->yield_until_ms)
        return false;
    if (urge == URGE_FAILURE && !membership->alarmed && membership->alarms != NO_MORE_ALARMS)
        return !raise_alarm(membership);
    return urge != URGE_NONE || membership->alarmed;
}

struct view *agreement_drive(struct membership *membership, enum urge urge)
{
    struct round *round = &membership->round;
    for (;;) {
        if (!round->answers && !may_begin(membership, urge))
            return NULL;
        if (!round->answers)
            begin_round(membership);

        struct tally tally = count_answers(membership);
        if (tally.quorum && round->accepting) {
            struct view *decided = NULL;
            view_assign(&decided, round->value);
            return decided;
        }
        bool all_heard =
            tally.complete || membership->now_ms >= stragglers_deadline_ms(membership, tally);
        if (tally.quorum && all_heard) {
            begin_accepting(membership);
            continue;
        }
        if (tally.awaits_disks)
            round->alive_ms = membership->now_ms;
        else if (!round->accepting && all_heard)
            note_missing(membership);
        if (membership->now_ms < round_deadline_ms(membership, tally))
            return NULL;
        end_round(membership);
    }
}

/* If that ballot's owner is alive, its request arrives within this pause. */
static void back_off(struct membership *membership)
{
    end_round(membership);
    membership->alarms = 0;
    membership->alarmed = false;
    uint64_t pause_ms =
        grown_ms(membership, membership->timing.heartbeat_ms / 4 + turns_ms(membership));
    membership->yield_until_ms = membership->now_ms + pause_ms + jitter_ms(membership, pause_ms);
}

void agreement_receive(struct membership *membership, unsigned position,
                       const struct message *message)
{
    const struct round *round = &membership->round;
    note_ballot(membership, message->ballot);
    if (message->type == MESSAGE_PREPARE || message->type == MESSAGE_ACCEPT)
        answer_request(membership, position, message);
    else if (message->type == MESSAGE_ALARM)
        membership->alarmed = true;
    else if (message->type == MESSAGE_WAIT)
        hear_wait(membership, position, message->ballot);
    else if (message->type != MESSAGE_REJECT && round->answers && message->ballot == round->ballot)
        take_vote(membership, position, message);
    else if (message->type == MESSAGE_REJECT && round->answers && message->ballot > round->ballot)
        back_off(membership);
}
