/* The promises, judged only from what clients see, and from the votes and views of nodes. */
#include "lib/base/alloc.h"
#include "sim.h"

void message_fill(uint32_t id, unsigned char *bytes, size_t size)
{
    memcpy(bytes, &id, sizeof id);
    for (size_t i = sizeof id; i < size; i++)
        bytes[i] = (unsigned char)(id * 31 + i);
}

static struct sim_view *find_view(struct sim *sim, uint64_t ring, uint64_t number)
{
    for (size_t i = sim->view_count; i-- > 0;) {
        if (sim->views[i].view->ring == ring && sim->views[i].view->number == number)
            return &sim->views[i];
    }
    return NULL;
}

static void check_ranks(struct sim *sim, const struct view *before, const struct view *view)
{
    for (unsigned i = 0; i < view->count; i++) {
        const struct node_record *node = &view->nodes[i];
        const struct node_record *earlier = view_find(before, node->id);
        if (earlier ? earlier->rank != node->rank : node->rank < before->next_rank)
            sim_fail(sim, "view %ju changes or reuses rank %d", (uintmax_t)view->number,
                     node->rank);
        if (view_find_rank(view, node->rank) != node)
            sim_fail(sim, "view %ju gives rank %d twice", (uintmax_t)view->number, node->rank);
    }
}

static void check_protocol(struct sim *sim, const struct view *view)
{
    bool newest = false;
    for (unsigned i = 0; i < view->member_count; i++) {
        struct levels speaks = view->nodes[i].speaks;
        newest |= speaks.newest == view->protocol;
        if (speaks.oldest > view->protocol || speaks.newest < view->protocol)
            sim_fail(sim, "rank %d does not speak the level of view %ju", view->nodes[i].rank,
                     (uintmax_t)view->number);
    }
    if (!newest && view->ring == 1)
        sim_fail(sim, "view %ju has an older level than it could", (uintmax_t)view->number);
}

void check_view(struct machine *machine, const struct view *view)
{
    struct sim *sim = machine->sim;
    const struct node_record *own = view_find(view, machine->id);
    if (own && machine->rank >= 0 && own->rank != machine->rank)
        sim_fail(sim, "m%u changes from rank %d to %d", machine->index, machine->rank, own->rank);
    if (own)
        machine->rank = own->rank;
    if (view->ring != 1 && !sim->forced)
        sim_fail(sim, "there is a second ring");

    /* Views are passed by reference here, so one decision is one object. */
    const struct sim_view *known = find_view(sim, view->ring, view->number);
    if (known && known->view != view)
        sim_fail(sim, "two rings: view %ju was decided twice", (uintmax_t)view->number);
    if (known)
        return;
    check_protocol(sim, view);
    const struct sim_view *before = find_view(sim, view->ring, view->number - 1);
    if (before)
        check_ranks(sim, before->view, view);
    sim->views = must(realloc(sim->views, (sim->view_count + 1) * sizeof *sim->views));
    sim->views[sim->view_count] = (struct sim_view){ 0 };
    view_assign(&sim->views[sim->view_count++].view, (struct view *)view);
}

/* A crash at just the wrong moment is too rare to wait for. */
void check_vote(struct machine *machine, uint64_t to, const struct message *message)
{
    const struct saved_state *disk = &machine->disk;
    const struct membership *membership = membership_of(machine);
    bool dismisses = membership->position >= 0 && message->type != MESSAGE_VIEW &&
                     view_position(membership->saved.view, to) < 0;
    if (dismisses && (!disk->view || disk->view->number < message->number))
        sim_fail(machine->sim, "m%u lets a node go by a view that is not on its disk",
                 machine->index);
    uint64_t kept = message->type == MESSAGE_PROMISE ? disk->promised : disk->accepted_ballot;
    if ((message->type == MESSAGE_PROMISE || message->type == MESSAGE_ACCEPTED) &&
        (!disk->view || disk->view->number < message->number ||
         (disk->view->number == message->number && kept < message->ballot)))
        sim_fail(machine->sim, "m%u sends a vote that is not on its disk", machine->index);
}

/* A member that stays has delivered all that any member did in the view before. */
static void check_next_view(struct machine *machine, struct witness *witness, uint64_t number)
{
    struct sim *sim = machine->sim;
    struct sim_view *ended = find_view(sim, witness->ring, witness->view);
    if (ended && number != witness->view + 1)
        sim_fail(sim, "m%u skips from view %ju to %ju with no gap", machine->index,
                 (uintmax_t)witness->view, (uintmax_t)number);
    if (ended && witness->index != ended->count)
        sim_fail(sim, "m%u stays, but delivered %u of the %u messages of view %ju", machine->index,
                 witness->index, ended->count, (uintmax_t)witness->view);
    if (ended)
        ended->closed = true;
    witness->ring = membership_of(machine)->saved.view->ring;
    witness->view = number;
    witness->index = 0;
}

/* Whether a later message of the same client, for the same place, was delivered before this one. */
static bool is_overtaken(const struct sim *sim, uint32_t id)
{
    const struct sim_message *message = &sim->messages[id];
    for (uint32_t later = message->next; later != 0; later = sim->messages[later].next) {
        if (sim->messages[later].deliveries > 0 && sim->messages[later].target == message->target)
            return true;
    }
    return false;
}

static void note_first_delivery(struct sim *sim, uint32_t id, int32_t target)
{
    struct sim_message *message = &sim->messages[id];
    message->target = target;
    if (++message->deliveries > 1)
        sim_fail(sim, "message %u is delivered twice", id);
    if (message->outcome == OUTCOME_REFUSED)
        sim_fail(sim, "message %u was refused, and is delivered", id);
    if (is_overtaken(sim, id))
        sim_fail(sim, "message %u is delivered after a later one from its sender", id);
}

static void check_broadcast(struct machine *machine, uint32_t id, uint64_t seq)
{
    struct sim *sim = machine->sim;
    struct witness *witness = &machine->process->prompt;
    struct sim_view *view = find_view(sim, witness->ring, witness->view);
    if (!view) {
        sim_fail(sim, "m%u delivers message %u outside any view", machine->index, id);
        return;
    }
    if (witness->index == view->count) {
        if (view->closed)
            sim_fail(sim, "m%u delivers message %u, which a member that stayed did not",
                     machine->index, id);
        view->order = must(realloc(view->order, (view->count + 1) * sizeof *view->order));
        view->order[view->count++] = id;
        note_first_delivery(sim, id, RING_ALL);
    }
    if (view->order[witness->index] != id || seq != view->view->next_seq + witness->index)
        sim_fail(sim, "m%u delivers message %u out of the common order", machine->index, id);
    witness->index++;
}

static void check_message(struct machine *machine, const struct ring_event *event)
{
    struct sim *sim = machine->sim;
    uint32_t id = 0;
    unsigned char expected[SIM_MESSAGE_MAX];
    memcpy(&id, event->data, MIN(event->size, sizeof id));
    const struct sim_message *message =
        id >= 1 && id <= sim->message_count ? &sim->messages[id] : NULL;
    if (message)
        message_fill(id, expected, message->size);
    if (!message || event->size != message->size ||
        memcmp(event->data, expected, event->size) != 0 || event->from != message->origin ||
        (event->type == 'A') != (message->to == RING_ALL)) {
        sim_fail(sim, "m%u delivers a message that nobody sent", machine->index);
        return;
    }
    sim_say(machine, "delivers message %u", id);
    if (event->type == 'A')
        check_broadcast(machine, id, event->seq);
    else if (message->to >= 0 && message->to != machine->rank)
        sim_fail(sim, "message %u for rank %d reaches rank %d", id, message->to, machine->rank);
    else
        note_first_delivery(sim, id, machine->rank);
}

void check_event(struct machine *machine, const struct ring_event *event)
{
    struct witness *witness = &machine->process->prompt;
    if (event->kind == RING_EVENT_MESSAGE) {
        check_message(machine, event);
    } else if (event->kind == RING_EVENT_VIEW) {
        check_next_view(machine, witness, event->view);
    } else {
        machine->sim->gaps += witness->view != 0;
        witness->view = 0;
    }
}

void check_outcome(struct machine *machine, uint32_t id, enum outcome outcome)
{
    struct sim *sim = machine->sim;
    struct sim_message *message = &sim->messages[id];
    sim_say(machine, "learns outcome %d of message %u", (int)outcome, id);
    message->outcome = outcome;
    sim->outcomes[outcome]++;
    if (outcome == OUTCOME_CONFIRMED && message->deliveries == 0)
        sim_fail(sim, "message %u is confirmed, and was not delivered", id);
    if (outcome == OUTCOME_REFUSED && message->deliveries > 0)
        sim_fail(sim, "message %u was delivered, and is refused", id);
}
