/* What every part of a simulated daemon may do: speak, be woken, and die. */
#include "sim.h"

/* A process can die between any two of its effects on the world. */
bool process_survives(struct process *process)
{
    process->dead |= process->doom != 0 && --process->doom == 0;
    return !process->dead;
}

bool machine_sends(struct machine *machine, unsigned to)
{
    struct sim *sim = machine->sim;
    return process_survives(machine->process) &&
           !sim_is_cut(sim, machine->index, to, CUT_CONTROL) &&
           sim_random(sim, 100) >= sim->loss_percent;
}

bool machine_working(const struct machine *machine)
{
    return machine->process && membership_working(membership_of(machine));
}

void machine_schedule(struct machine *machine, uint64_t delay_us, struct sim_event event)
{
    event.machine = machine->index;
    event.incarnation = machine->incarnation;
    sim_schedule(machine->sim, delay_us, event);
}

void engine_wake(struct machine *machine)
{
    if (!machine->process->step_due)
        machine_schedule(machine, sim_delay_us(machine->sim) / 4,
                         (struct sim_event){ .kind = EVENT_STEP });
    machine->process->step_due = true;
}

void engine_tell(struct machine *machine, struct engine_report report)
{
    core_hear_engine(&machine->process->core, machine->sim->now_us / 1000, &report);
}
