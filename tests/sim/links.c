/* Simulated MPI links: the two control messages and the handshake that make one. The real core
 * decides when they are made, and what follows when one fails. */
#include "sim.h"

static void send_to(struct machine *machine, uint64_t peer, uint64_t born, enum sim_event_kind kind)
{
    struct sim *sim = machine->sim;
    sim_schedule(sim, sim_delay_us(sim),
                 (struct sim_event){ .kind = kind,
                                     .machine = sim_machine_of(sim, peer)->index,
                                     .peer = machine->id,
                                     .number = membership_of(machine)->self.engine,
                                     .link = { machine->rank, born } });
}

static void send_control(struct machine *machine, const struct link_plan *plan,
                         enum sim_event_kind kind)
{
    if (machine_sends(machine, sim_machine_of(machine->sim, plan->peer.id)->index))
        send_to(machine, plan->peer.id, plan->name.born, kind);
}

static void send_over_mpi(struct machine *machine, enum sim_event_kind kind)
{
    const struct sim_link *link = &machine->process->making;
    unsigned to = sim_machine_of(machine->sim, link->peer)->index;
    if (!sim_is_cut(machine->sim, machine->index, to, CUT_MPI))
        send_to(machine, link->peer, link->name.born, kind);
}

static void begin_making(struct machine *machine, const struct link_plan *plan)
{
    struct process *process = machine->process;
    if (process->making.name.born != 0)
        sim_fail(machine->sim, "m%u makes two links at once", machine->index);
    process->making = (struct sim_link){ .name = plan->name,
                                         .peer = plan->peer.id,
                                         .peer_engine = plan->peer.engine };
}

static void request(void *context, const struct link_plan *plan)
{
    send_control(context, plan, EVENT_LINK_REQUEST);
}

static void accept(void *context, const struct link_plan *plan)
{
    struct machine *machine = context;
    begin_making(machine, plan);
    sim_schedule(machine->sim, LINK_TIMEOUT_S * 1000000,
                 (struct sim_event){ .kind = EVENT_LINK_TIMEOUT,
                                     .machine = machine->index,
                                     .number = machine->process->engine,
                                     .link = plan->name });
}

static void offer(void *context, const struct link_plan *plan)
{
    send_control(context, plan, EVENT_LINK_OFFER);
}

struct link_host links_host(struct machine *machine)
{
    return (struct link_host){ machine, request, accept, offer };
}

static void finish_making(struct machine *machine, enum engine_report_type type)
{
    struct process *process = machine->process;
    struct sim_link link = process->making;
    process->making = (struct sim_link){ 0 };
    if (type == REPORT_LINKED) {
        struct sim_link *place = process->links;
        while (link_name_equal(place->name, process->wanted[SIDE_LEFT]) ||
               link_name_equal(place->name, process->wanted[SIDE_RIGHT]))
            place++;
        *place = link;
        engine_wake(machine);
    }
    engine_tell(machine, (struct engine_report){ .type = type, .link = link.name });
}

void links_handle(struct machine *machine, const struct sim_event *event)
{
    struct process *process = machine->process;
    bool awaited = process->engine != 0 && link_name_equal(process->making.name, event->link);
    if (event->kind == EVENT_LINK_REQUEST) {
        links_hear_request(&process->core.links, event->peer, event->link);
    } else if (event->kind == EVENT_LINK_OFFER) {
        const struct link_plan *plan =
            links_hear_offer(&process->core.links, event->peer, event->link.born);
        if (plan && process->engine != 0) {
            begin_making(machine, plan);
            send_over_mpi(machine, EVENT_LINK_CONNECT);
        }
    } else if (event->kind == EVENT_LINK_TIMEOUT) {
        if (awaited && event->number == process->engine)
            finish_making(machine, REPORT_LINK_FAILED);
    } else if (awaited && event->number == process->making.peer_engine) {
        if (event->kind == EVENT_LINK_CONNECT)
            send_over_mpi(machine, EVENT_LINK_ACCEPTED);
        finish_making(machine, REPORT_LINKED);
    }
}

static struct sim_link *find(struct process *process, struct link_name name)
{
    for (unsigned i = 0; i < SIM_LINKS_MAX; i++) {
        if (link_name_equal(process->links[i].name, name))
            return &process->links[i];
    }
    return NULL;
}

struct sim_link *links_find(struct process *process, enum side side)
{
    return find(process, process->wanted[side]);
}

bool links_beat(struct machine *machine, enum side side)
{
    struct sim *sim = machine->sim;
    const struct sim_link *near = links_find(machine->process, side);
    const struct machine *peer = near ? sim_machine_of(sim, near->peer) : NULL;
    if (!peer || !peer->process || peer->process->engine != near->peer_engine)
        return false;
    const struct sim_link *far =
        find(peer->process, (struct link_name){ machine->rank, near->name.born });
    return far && !far->broken && peer->paused_until_us <= sim->now_us &&
           !sim_is_cut(sim, peer->index, machine->index, CUT_MPI);
}
