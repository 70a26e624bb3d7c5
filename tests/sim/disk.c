/* A simulated disk. As in the daemon, one write is under way at a time, and the next is
 * the latest. */
#include "sim.h"

enum {
    RETRY_US = 500000,
};

void disk_copy(struct saved_state *to, const struct saved_state *from)
{
    to->promised = from->promised;
    to->accepted_ballot = from->accepted_ballot;
    view_assign(&to->view, from->view);
    view_assign(&to->accepted, from->accepted);
}

static void begin_write(struct machine *machine)
{
    struct process *process = machine->process;
    if (process->writing.serial != 0 || process->queued.serial == 0)
        return;
    process->writing = process->queued;
    process->queued = (struct sim_write){ 0 };
    uint64_t half_us = machine->save_us / 2;
    machine_schedule(machine, half_us + sim_random(machine->sim, half_us + 1),
                     (struct sim_event){ .kind = EVENT_SAVED });
}

void disk_save(void *context, const struct saved_state *saved, uint64_t serial)
{
    struct machine *machine = context;
    if (!process_survives(machine->process))
        return;
    disk_copy(&machine->process->queued.state, saved);
    machine->process->queued.serial = serial;
    begin_write(machine);
}

void disk_handle(struct machine *machine)
{
    struct process *process = machine->process;
    if (machine->disk_broken) {
        machine_schedule(machine, RETRY_US, (struct sim_event){ .kind = EVENT_SAVED });
        return;
    }
    uint64_t serial = process->writing.serial;
    disk_copy(&machine->disk, &process->writing.state);
    saved_state_clear(&process->writing.state);
    process->writing.serial = 0;
    begin_write(machine);
    membership_saved(membership_of(machine), machine->sim->now_us / 1000, serial);
}

void disk_end(struct machine *machine, bool in_order)
{
    struct process *process = machine->process;
    struct sim_write *last =
        in_order && process->queued.serial != 0 ? &process->queued : &process->writing;
    if (last->serial != 0 && !machine->disk_broken && (in_order || sim_random(machine->sim, 2)))
        disk_copy(&machine->disk, &last->state);
    saved_state_clear(&process->writing.state);
    saved_state_clear(&process->queued.state);
    process->writing.serial = process->queued.serial = 0;
}
