/* Running the world: handing each event to its machine, until a time or until all is at rest. */
#include <stdlib.h>

#include "sim.h"

enum {
    SETTLE_MS = 600 * 1000, /* a node whose links kept breaking waits up to a minute to return */
};

static void release_event(struct sim_event *event)
{
    if (event->message)
        view_release(event->message->view);
    free(event->message);
    free(event->text);
    free(event->frame); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow the heap's order */
}

void sim_destroy(struct sim *sim)
{
    sim->trace = NULL;
    for (unsigned i = 0; i < sim->machine_count; i++) {
        machine_kill(&sim->machines[i], false);
        bytes_clear(&sim->machines[i].file);
        view_release(sim->machines[i].disk.view);
        view_release(sim->machines[i].disk.accepted);
    }
    for (size_t i = 0; i < sim->event_count; i++)
        release_event(&sim->events[i]);
    for (size_t i = 0; i < sim->view_count; i++) {
        view_release(sim->views[i].view);
        free(sim->views[i].order);
    }
    sim_drop_registry(sim);
    free(sim->views);
    free(sim->messages);
    free(sim->events);
    free(sim->cuts);
    free(sim->machines);
    free(sim);
}

void sim_run_us(struct sim *sim, uint64_t duration_us)
{
    uint64_t end_us = sim->now_us + duration_us;
    while (sim->failure[0] == '\0' && sim->event_count > 0 && sim->events[0].time_us <= end_us) {
        struct sim_event event = sim_pop(sim);
        struct machine *machine = &sim->machines[event.machine];
        sim->now_us = event.time_us;
        if (machine->paused_until_us > sim->now_us) {
            event.time_us = machine->paused_until_us;
            sim_push(sim, event);
            continue;
        }
        if (event.incarnation == 0 || event.incarnation == machine->incarnation)
            machine_handle(machine, &event);
        release_event(&event);
    }
    sim->now_us = end_us;
}

/* Whether the last node has left, which is the end of the ring. */
static bool has_ended(struct sim *sim)
{
    const struct view *view = sim->views[sim->view_count - 1].view;
    const struct machine *last = sim_machine_of(sim, view->nodes[0].id);
    return view->count == 1 && (last->departed || last->id != view->nodes[0].id);
}

/* An evicted node learns of that only by asking, and all that it knew may have left since. */
static bool is_stranded(const struct machine *machine, const struct view *newest)
{
    const struct view *known = machine->process->core.membership.saved.view;
    for (unsigned i = 0; known && i < known->count; i++) {
        if (view_find(newest, known->nodes[i].id))
            return false;
    }
    return known && !machine_working(machine);
}

/* The first machine that is not yet at rest in the newest view, or NULL. */
static const struct machine *find_unsettled(struct sim *sim)
{
    const struct sim_view *newest = &sim->views[sim->view_count - 1];
    if (has_ended(sim))
        return NULL;
    unsigned running = 0;
    for (unsigned i = 0; i < sim->machine_count; i++) {
        struct machine *machine = &sim->machines[i];
        const struct process *process = machine->process;
        if (!process || is_stranded(machine, newest->view))
            continue;
        running++;
        clients_catch_up(machine, UINT32_MAX);
        bool at_rest = machine_working(machine) && process->core.departure.step == DEPARTURE_NONE &&
                       process->engine != 0 &&
                       process->core.membership.saved.view == newest->view &&
                       process->prompt.index == newest->count && clients_have_read_all(process);
        at_rest &= !membership_saving(membership_of(machine)) && replica_is_at_rest(machine);
        for (unsigned sender = 0; sender < SIM_SENDERS; sender++)
            at_rest &= process->senders[sender].oldest == 0;
        if (!at_rest) {
            return machine;
        }
    }
    return running == newest->view->member_count ? NULL : &sim->machines[0];
}

void check_settles(struct sim *sim)
{
    const struct machine *unsettled = find_unsettled(sim);
    for (uint64_t waited_ms = 0, step_ms = 5;
         unsettled && waited_ms < SETTLE_MS && sim->failure[0] == '\0';
         waited_ms += step_ms, step_ms = MIN(2 * step_ms, 500U)) {
        sim_run_ms(sim, step_ms);
        unsettled = find_unsettled(sim);
    }
    if (unsettled)
        sim_fail(sim, "the ring does not settle, at m%u first", unsettled->index);
}

void check_flows(struct sim *sim, uint64_t bound_ms)
{
    uint64_t end_us = sim->now_us + bound_ms * 1000;
    uint32_t first = sim->message_count + 1;
    while (sim->failure[0] == '\0' && !has_ended(sim)) {
        struct machine *machine = &sim->machines[sim_random(sim, sim->machine_count)];
        for (unsigned i = 0; i < sim->machine_count && !machine_working(machine); i++)
            machine = &sim->machines[i];
        if (machine_working(machine))
            clients_post(machine, 0, RING_ALL, 4);
        sim_run_ms(sim, 250);
        for (unsigned i = 0; i < sim->machine_count; i++) {
            if (sim->machines[i].process)
                clients_catch_up(&sim->machines[i], UINT32_MAX);
        }
        for (uint32_t id = first; id <= sim->message_count; id++) {
            if (sim->messages[id].outcome == OUTCOME_CONFIRMED)
                return;
        }
        if (sim->now_us > end_us)
            sim_fail(sim, "no broadcast is confirmed within %ju ms", (uintmax_t)bound_ms);
    }
}
