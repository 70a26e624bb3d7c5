/* A simulated engine: runs the real ordering and relaying code over links that keep order, and that
 * lose everything after the first frame they lose. */
#include "lib/base/alloc.h"
#include "sim.h"

enum {
    FRAME_CAPACITY = 200,
    START_US = 30000,
};

static const struct traffic_tuning tuning = {
    .order = { .window_bytes = 1024, .quantum_bytes = 512 },
    .relay = { .entry_bytes = 144, .target_window_bytes = 512, .ring_window_bytes = 64 * KIB },
};

static void schedule(struct machine *machine, uint64_t delay_us, struct sim_event event)
{
    event.machine = machine->index;
    event.incarnation = machine->incarnation;
    sim_schedule(machine->sim, delay_us, event);
}

void engine_wake(struct machine *machine)
{
    if (!machine->process->step_due)
        schedule(machine, sim_delay_us(machine->sim) / 4, (struct sim_event){ .kind = EVENT_STEP });
    machine->process->step_due = true;
}

void engine_discard(struct process *process)
{
    while (process->arrived) {
        struct sim_frame *next = process->arrived->next;
        free(process->arrived);
        process->arrived = next;
    }
    traffic_close(&process->traffic);
    process->traffic = (struct traffic){ .memory = &process->memory, .tuning = tuning };
    process->engine = 0;
}

void engine_boot(struct machine *machine)
{
    struct sim *sim = machine->sim;
    uint64_t id = 1 + sim_random(sim, UINT32_MAX);
    engine_discard(machine->process);
    schedule(machine, sim_random(sim, START_US),
             (struct sim_event){ .kind = EVENT_ENGINE_READY, .number = id });
    membership_engine_replaced(&machine->process->membership, sim->now_us / 1000, id);
}

void engine_kill(struct machine *machine, uint64_t unnoticed_us)
{
    if (!machine->process || machine->process->engine == 0)
        return;
    sim_say(machine, "loses its engine");
    engine_discard(machine->process);
    schedule(machine, unnoticed_us, (struct sim_event){ .kind = EVENT_ENGINE_DIED });
}

/* A frame that must wait holds up those behind it on its link. */
static bool is_behind_another(const struct process *process, const struct sim_frame *frame)
{
    for (const struct sim_frame *other = process->arrived; other != frame; other = other->next) {
        if (other->from == frame->from && other->type == frame->type && other->view == frame->view)
            return true;
    }
    return false;
}

static bool absorb_some(struct machine *machine, unsigned most)
{
    struct process *process = machine->process;
    bool busy = false;
    for (struct sim_frame **link = &process->arrived; *link && most > 0;) {
        struct sim_frame *frame = *link;
        enum absorbed result = ABSORB_LATER;
        if (!is_behind_another(process, frame))
            result = traffic_absorb(&process->traffic, frame->view, frame->type, frame->bytes,
                                    frame->size);
        if (result == ABSORB_INVALID)
            sim_fail(machine->sim, "m%u got an invalid frame from m%u", machine->index,
                     frame->from);
        if (result == ABSORB_LATER) {
            link = &frame->next;
            continue;
        }
        *link = frame->next;
        free(frame);
        busy = true;
        most--;
    }
    return busy;
}

/* Returns how many frames of this view came before. */
static uint64_t count_frame(struct sim_link_count *count, uint64_t view)
{
    if (count->view != view)
        *count = (struct sim_link_count){ .view = view };
    return count->frames++;
}

static bool transmit(struct machine *machine, enum side side, enum frame_type type)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    unsigned char bytes[FRAME_CAPACITY];
    size_t size = traffic_emit(&process->traffic, side, type, bytes, sizeof bytes);
    if (size == 0)
        return false;
    sim->frames++;
    const struct view *view = process->membership.saved.view;
    const struct node_record *peer = view_neighbour(view, machine->rank, side);
    unsigned to = sim_machine_of(sim, peer->id)->index;
    if (process->link_lost_in[side] == view->number)
        return true;
    if (sim_is_cut(sim, machine->index, to, CUT_MPI)) {
        process->link_lost_in[side] = view->number;
        schedule(machine, 2 * SIM_FAILURE_MS * 1000,
                 (struct sim_event){
                     .kind = EVENT_LINK_SILENT, .peer = peer->id, .number = view->number });
        return true;
    }

    struct sim_frame *frame = must(malloc(sizeof *frame + size));
    *frame = (struct sim_frame){ .from = machine->index,
                                 .side = side,
                                 .serial = count_frame(&process->sent[side][type], view->number),
                                 .engine = peer->engine,
                                 .view = view->number,
                                 .type = type,
                                 .size = size };
    memcpy(frame->bytes, bytes, size);
    uint64_t *free_us = &process->link_free_us[side][type];
    uint64_t arrival_us = sim->now_us + sim_delay_us(sim);
    *free_us = MAX(*free_us, arrival_us);
    sim_schedule(sim, *free_us - sim->now_us,
                 (struct sim_event){ .kind = EVENT_FRAME, .machine = to, .frame = frame });
    return true;
}

/* A random amount of each kind of work, so that every interleaving has its chance. */
static void step(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    struct traffic *traffic = &process->traffic;
    process->step_due = false;
    if (process->engine == 0)
        return;
    bool running = traffic_resume(traffic);
    bool busy = absorb_some(machine, 1 + (unsigned)sim_random(sim, 4));
    if (running) {
        busy |= traffic_fill(traffic);
        for (uint64_t turns = 1 + sim_random(sim, 3);
             turns > 0 && process->memory.ledger->count > 1; turns--) {
            busy |= transmit(machine, SIDE_RIGHT, FRAME_A);
            busy |= transmit(machine, SIDE_RIGHT, FRAME_B);
            busy |= transmit(machine, SIDE_LEFT, FRAME_B);
        }
    }
    if (busy)
        engine_wake(machine);
    else if (running && traffic_cramped(traffic))
        clients_catch_up(machine, 4);

    struct membership *membership = &process->membership;
    bool drained = running && traffic_drained(traffic);
    if (running && traffic->order.formed && !membership->formed)
        membership_formed(membership, sim->now_us / 1000, traffic->view);
    if (drained && membership->drained < traffic->view)
        membership_depart(membership, sim->now_us / 1000, process->wish, traffic->view);
}

/* The core relies on links that keep order, and must not be blamed if the simulator's do not. */
static void check_link_order(struct machine *machine, const struct sim_frame *frame)
{
    struct sim_link_count *count = &machine->process->received[frame->side][frame->type];
    if (frame->view >= count->view && frame->serial != count_frame(count, frame->view))
        sim_fail(machine->sim, "the simulator reorders the link from m%u to m%u", frame->from,
                 machine->index);
}

static void receive(struct machine *machine, const struct sim_frame *frame)
{
    struct process *process = machine->process;
    if (frame->engine != process->membership.self.engine)
        return;
    check_link_order(machine, frame);
    struct sim_frame **link = &process->arrived;
    while (*link)
        link = &(*link)->next;
    *link = memcpy(must(malloc(sizeof *frame + frame->size)), frame, sizeof *frame + frame->size);
    engine_wake(machine);
}

/* As in the daemon: a new engine is tried first, and after a second failure one end steps out. */
static void give_up_link(struct machine *machine, const struct sim_event *event)
{
    struct process *process = machine->process;
    if (!process->memory.ledger->running || process->memory.ledger->view != event->number)
        return;
    if (process->failed_peer == event->peer)
        process->membership.needs.unlinked = event->peer;
    process->failed_peer = event->peer;
    engine_kill(machine, 0);
}

void engine_handle(struct machine *machine, const struct sim_event *event)
{
    struct process *process = machine->process;
    if (event->kind == EVENT_STEP) {
        step(machine);
    } else if (event->kind == EVENT_FRAME) {
        receive(machine, event->frame);
    } else if (event->kind == EVENT_LINK_SILENT) {
        give_up_link(machine, event);
    } else if (event->kind == EVENT_ENGINE_DIED) {
        ledger_freeze(&process->memory);
        engine_boot(machine);
    } else if (event->number == process->membership.self.engine) {
        process->engine = event->number;
        membership_engine_ready(&process->membership, machine->sim->now_us / 1000);
        engine_wake(machine);
    }
}
