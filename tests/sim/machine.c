/* A simulated supervisor: the host of the real core, with a disk that outlives it. */
#include "lib/base/alloc.h"
#include "sim.h"

static uint64_t now_ms(const struct machine *machine)
{
    return machine->sim->now_us / 1000;
}

static struct holding freeze(void *context)
{
    const struct machine *machine = context;
    return ledger_freeze(&machine->process->memory);
}

static void install(void *context, const struct handover *handover,
                    const struct link_name links[SIDE_COUNT])
{
    struct machine *machine = context;
    if (machine->process->dead)
        return;
    sim_say(machine, "installs view %ju of %u, cut %ju, at position %d",
            (uintmax_t)handover->view->number, handover->view->member_count,
            (uintmax_t)handover->view->cut_bytes, handover->position);
    check_view(machine, handover->view);
    clients_before_view(machine);
    handover_apply(&machine->process->memory, handover);
    memcpy(machine->process->wanted, links, sizeof machine->process->wanted);
}

static void installed(void *context, const struct handover *handover)
{
    (void)handover;
    struct machine *machine = context;
    clients_observe(machine);
    engine_wake(machine);
}

static bool reaches(void *context, const struct node_record *member)
{
    const struct machine *machine = context;
    const struct machine *other = sim_machine_of(machine->sim, member->id);
    return other->process && !sim_is_cut(machine->sim, machine->index, other->index, CUT_ALL) &&
           !sim_is_cut(machine->sim, other->index, machine->index, CUT_ALL);
}

static void notice(void *context, enum notice notice, uint64_t peer, int detail)
{
    sim_say(context, "gets notice %d (%d) of n%ju", (int)notice, detail, (uintmax_t)peer);
}

static int64_t date(void *context)
{
    return (int64_t)now_ms(context) / 1000;
}

static void sweep(void *context)
{
    struct machine *machine = context;
    sim_say(machine, "has no quorum");
    if (!machine->process->dead)
        handover_sweep(&machine->process->memory);
}

static bool is_held(void *context)
{
    const struct machine *machine = context;
    return machine->sim->now_us < machine->process->held_until_us || replica_holds_back(machine);
}

static void drain(void *context)
{
    struct machine *machine = context;
    replica_step_out(machine);
    handover_drain(&machine->process->memory);
    engine_wake(machine);
}

/* Here a message is on its way as soon as it is sent. */
static bool is_view_unsent(void *context)
{
    (void)context;
    return false;
}

void machine_start(struct machine *machine, unsigned contact)
{
    struct sim *sim = machine->sim;
    if (machine->process || machine->disk_broken)
        return; /* a daemon waits until it has saved the count of its start */
    bool founds = sim->view_count == 0 && machine->index == 0;
    if (machine->id == 0 || machine->departed) {
        machine->id = (1 + sim_random(sim, UINT32_MAX)) * SIM_MACHINES_MAX + machine->index;
        disk_copy(&machine->disk, &(struct saved_state){ 0 });
    }
    if (!machine->disk.view)
        machine->rank = -1;
    machine->departed = false;
    machine->powered = true;
    machine->contact = contact;
    machine->incarnation++;
    sim_say(machine, "starts");

    struct process *process = machine->process = must(calloc(1, sizeof *process));
    clients_open(machine);

    struct node_record self = { .id = machine->id,
                                .incarnation = machine->incarnation,
                                .speaks = machine->speaks,
                                .session = 1 + sim_random(sim, UINT32_MAX) };
    snprintf(self.name, sizeof self.name, "n%ju", (uintmax_t)self.id);
    snprintf(self.address, sizeof self.address, "10.0.%u.%u:7470", machine->index / 256,
             machine->index % 256);
    struct saved_state saved = { 0 };
    disk_copy(&saved, &machine->disk);
    self.engine = engine_boot(machine);
    struct core_hosts hosts = {
        .membership = { machine, control_send, disk_save, freeze, reaches, notice, date },
        .traffic = { machine, install, installed, sweep },
        .engine = engine_host(machine),
        .links = links_host(machine),
        .departure = { machine, is_held, drain, is_view_unsent },
    };
    core_init(&process->core, &hosts,
              (struct membership_timing){ SIM_HEARTBEAT_MS, SIM_FAILURE_MS }, &self, saved,
              now_ms(machine));
    if (sim->registry)
        replica_open(machine, clients_attach(&process->memory));
    core_start(&process->core, now_ms(machine), founds ? 1 : 0);
    machine_schedule(machine, 0, (struct sim_event){ .kind = EVENT_GREET });
    machine_after_event(machine);
}

static void tell_of_absence(struct sim *sim, unsigned listener, const struct machine *gone,
                            uint64_t id, bool certain)
{
    if (gone->powered && !sim_is_cut(sim, gone->index, listener, CUT_CONTROL))
        sim_schedule(
            sim, sim_delay_us(sim),
            (struct sim_event){
                .kind = EVENT_DISCONNECT, .machine = listener, .peer = id, .number = certain });
}

void machine_kill(struct machine *machine, bool power_stays_on)
{
    struct process *process = machine->process;
    if (!process)
        return;
    sim_say(machine, power_stays_on ? "ends" : "loses power");
    machine->powered = power_stays_on;
    machine->paused_until_us = 0;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        uint64_t neighbour = process->core.membership.watches[side].id;
        if (neighbour != 0)
            tell_of_absence(machine->sim, sim_machine_of(machine->sim, neighbour)->index, machine,
                            machine->id, false);
    }
    disk_end(machine, false);
    replica_close(machine);
    clients_close(machine);
    engine_discard(process);
    core_close(&process->core);
    codec_close(&process->encoder);
    free(process);
    machine->process = NULL;
}

/* A pause is never shortened: the events that it holds back are already queued for its end, and
 * later frames of the same link would pass them. */
void machine_pause(struct machine *machine, uint64_t duration_us)
{
    sim_say(machine, "is paused");
    machine->paused_until_us = MAX(machine->paused_until_us, machine->sim->now_us + duration_us);
}

void machine_depart(struct machine *machine, enum wish wish)
{
    struct process *process = machine->process;
    if (!process || process->core.departure.step != DEPARTURE_NONE)
        return;
    sim_say(machine, wish == WISH_LEAVE ? "is to leave" : "is to stop");
    departure_begin(&process->core.departure, now_ms(machine), wish);
    machine_after_event(machine);
}

void machine_after_event(struct machine *machine)
{
    struct process *process = machine->process;
    struct sim *sim = machine->sim;
    enum ending ending = departure_advance(&process->core.departure, now_ms(machine));
    if (ending == ENDING_SUPERSEDED)
        sim_fail(sim, "m%u takes itself for a clone", machine->index);
    if (!process->dead && ending != ENDING_NONE) {
        machine->departed = ending == ENDING_LEFT || ending == ENDING_EVICTED;
        disk_end(machine, true);
        ledger_freeze(&process->memory);
        handover_sweep(&process->memory);
    }
    /* Also if it died in this event: what it delivered before that may have been acknowledged. A
     * dead process adds nothing to its spools and lanes, so they are as it left them. */
    clients_observe(machine);
    if (process->dead || ending != ENDING_NONE) {
        machine_kill(machine, true);
        return;
    }
    replica_after_event(machine);
    uint64_t due_us = MAX(core_deadline_ms(&process->core) * 1000, sim->now_us + 1);
    if (process->tick_us <= sim->now_us || due_us < process->tick_us) {
        process->tick_us = due_us;
        machine_schedule(machine, due_us - sim->now_us, (struct sim_event){ .kind = EVENT_TICK });
    }
}

/* A daemon that starts asks its contact, and in time any other machine, as with --join. All
 * the nodes that it knew may have left. */
static void greet(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct membership *membership = membership_of(machine);
    if (membership->live)
        return;
    const struct machine *contact = &sim->machines[machine->contact];
    if (contact != machine && contact->process)
        membership_greet(membership, now_ms(machine), contact->id);
    if (!contact->process || !membership_quorate(membership_of(contact)))
        machine->contact = (unsigned)sim_random(sim, sim->machine_count);
    machine_schedule(machine, (membership->ready ? SIM_HEARTBEAT_MS : 10) * 1000,
                     (struct sim_event){ .kind = EVENT_GREET });
}

void machine_handle(struct machine *machine, const struct sim_event *event)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    if (event->kind == EVENT_MESSAGE && (!process || event->number != machine->id)) {
        tell_of_absence(sim, sim_machine_of(sim, event->peer)->index, machine, event->number, true);
        return;
    }
    if (!process || (event->kind == EVENT_TICK && process->tick_us > sim->now_us))
        return;
    if (event->kind == EVENT_TICK) {
        core_tick(&process->core, now_ms(machine));
    } else if (event->kind == EVENT_GREET) {
        greet(machine);
    } else if (event->kind == EVENT_MESSAGE) {
        control_hear(machine, event);
        if (machine->event_us > 0)
            machine->paused_until_us = sim->now_us + sim_random(sim, machine->event_us);
    } else if (event->kind == EVENT_DISCONNECT) {
        /* The daemon believes a refusal only if it has no other connection to that node. */
        const struct machine *peer = sim_machine_of(sim, event->peer);
        bool back = peer->process && peer->id == event->peer;
        membership_disconnected(&process->core.membership, now_ms(machine), event->peer,
                                event->number && !back);
    } else if (event->kind == EVENT_WRITTEN) {
        replica_written(machine);
    } else if (event->kind == EVENT_SAVED) {
        disk_handle(machine);
    } else if (event->kind >= EVENT_LINK_REQUEST) {
        links_handle(machine, event);
    } else {
        engine_handle(machine, event);
    }
    machine_after_event(machine);
}
