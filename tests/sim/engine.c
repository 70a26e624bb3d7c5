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
    memset(process->links, 0, sizeof process->links);
    process->making = (struct sim_link){ 0 };
}

uint64_t engine_boot(struct machine *machine)
{
    struct sim *sim = machine->sim;
    uint64_t id = 1 + sim_random(sim, UINT32_MAX);
    engine_discard(machine->process);
    machine->process->engine_dead = false;
    machine_schedule(machine, sim_random(sim, START_US),
                     (struct sim_event){ .kind = EVENT_ENGINE_READY, .number = id });
    if (machine->engine_life_us != 0)
        machine_schedule(machine, sim_random(sim, machine->engine_life_us),
                         (struct sim_event){ .kind = EVENT_ENGINE_DOOMED, .number = id });
    return id;
}

void engine_end(struct machine *machine, enum engine_death death)
{
    if (!machine->process || machine->process->engine_dead)
        return;
    engine_discard(machine->process);
    machine->process->engine_dead = true;
    machine_schedule(machine, 0, (struct sim_event){ .kind = EVENT_ENGINE_DIED, .number = death });
}

void engine_kill(struct machine *machine)
{
    sim_say(machine, "loses its engine");
    engine_end(machine, DEATH_KILLED);
}

void engine_hang(struct machine *machine)
{
    if (!machine->process || machine->process->engine == 0)
        return;
    sim_say(machine, "has its engine hang");
    engine_discard(machine->process);
}

static struct engine_signs read_signs(void *context)
{
    struct machine *machine = context;
    struct engine_signs *signs = &machine->process->signs;
    signs->pulse += machine->process->engine != 0;
    for (unsigned side = 0; side < SIDE_COUNT; side++)
        signs->frames[side] += links_beat(machine, side);
    return *signs;
}

static void kill_on_order(void *context, const char *reason)
{
    sim_say(context, "kills its engine: %s", reason ? reason : "it has lost the ring");
    engine_end(context, DEATH_KILLED);
}

static uint64_t replace(void *context)
{
    return engine_boot(context);
}

struct engine_host engine_host(struct machine *machine)
{
    return (struct engine_host){ machine, read_signs, kill_on_order, replace };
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
    struct sim_link *link = links_find(process, side);
    size_t size = link ? traffic_emit(&process->traffic, side, type, bytes, sizeof bytes) : 0;
    if (size == 0)
        return false;
    sim->frames++;
    unsigned to = sim_machine_of(sim, link->peer)->index;
    link->broken |= sim_is_cut(sim, machine->index, to, CUT_MPI);
    if (link->broken)
        return true;

    struct sim_frame *frame = must(malloc(sizeof *frame + size));
    *frame = (struct sim_frame){ .from = machine->index,
                                 .side = side,
                                 .serial =
                                     count_frame(&process->sent[side][type], process->traffic.view),
                                 .engine = link->peer_engine,
                                 .view = process->traffic.view,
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

/* A real engine polls meanwhile. */
static void wait_for_subscribers(struct machine *machine)
{
    const struct process *process = machine->process;
    const struct ledger *ledger = process->memory.ledger;
    machine->sim->held_steps += ledger->members[ledger->self].hold_count > 0;
    clients_catch_up(machine, (unsigned)sim_random(machine->sim, 4));
    engine_wake(machine);
}

/* A random amount of each kind of work, so that every interleaving has its chance. */
static bool move_traffic(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct traffic *traffic = &machine->process->traffic;
    bool running = traffic_resume(traffic);
    bool busy = absorb_some(machine, 1 + (unsigned)sim_random(sim, 4));
    if (!running)
        return busy;
    busy |= traffic_fill(traffic);
    for (uint64_t turns = 1 + sim_random(sim, 3); turns > 0 && traffic->memory->ledger->count > 1;
         turns--) {
        busy |= transmit(machine, SIDE_RIGHT, FRAME_A);
        busy |= transmit(machine, SIDE_RIGHT, FRAME_B);
        busy |= transmit(machine, SIDE_LEFT, FRAME_B);
    }
    return busy;
}

static void step(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    struct traffic *traffic = &process->traffic;
    process->step_due = false;
    if (process->engine == 0)
        return;
    bool busy = sim->guard ? sim->guard(machine, move_traffic) : move_traffic(machine);
    bool running = process->engine != 0 && process->memory.ledger->running;
    if (busy)
        engine_wake(machine);
    else if (running && traffic_cramped(traffic))
        wait_for_subscribers(machine);

    const struct membership *membership = membership_of(machine);
    uint64_t view = traffic->view;
    bool drained = running && traffic_drained(traffic);
    if (running && traffic->order.formed && !membership->formed &&
        machine->process->engine != machine->mute_engine)
        engine_tell(machine, (struct engine_report){ .type = REPORT_FORMED, .view = view });
    if (drained && membership->drained < view)
        engine_tell(machine, (struct engine_report){ .type = REPORT_DRAINED, .view = view });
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
    if (frame->engine != process->engine)
        return;
    check_link_order(machine, frame);
    struct sim_frame **link = &process->arrived;
    while (*link)
        link = &(*link)->next;
    *link = memcpy(must(malloc(sizeof *frame + frame->size)), frame, sizeof *frame + frame->size);
    engine_wake(machine);
}

void engine_handle(struct machine *machine, const struct sim_event *event)
{
    struct process *process = machine->process;
    if (event->kind == EVENT_STEP) {
        step(machine);
    } else if (event->kind == EVENT_FRAME) {
        receive(machine, event->frame);
    } else if (event->kind == EVENT_ENGINE_DIED) {
        process->dead |= !core_engine_died(&process->core, machine->sim->now_us / 1000,
                                           (enum engine_death)event->number);
    } else if (event->kind == EVENT_ENGINE_DOOMED) {
        if (event->number == membership_of(machine)->self.engine)
            engine_kill(machine);
    } else if (event->number == membership_of(machine)->self.engine && !process->engine_dead) {
        process->engine = event->number;
        engine_tell(machine, (struct engine_report){ .type = REPORT_READY });
        engine_wake(machine);
    }
}
