/* What a broadcast and a change of view cost, in rings of several sizes. */
#include "sim.h"

static void reset_counts(struct sim *sim)
{
    sim_run_ms(sim, 100);
    sim->frames = 0;
    for (unsigned i = 0; i < sim->machine_count; i++)
        sim->machines[i].control_messages = sim->machines[i].control_bytes = 0;
}

/* The busiest machine is the proposer. */
static void print_change(struct sim *sim)
{
    check_settles(sim);
    sim_run_ms(sim, 100);
    const struct machine *busiest = &sim->machines[0];
    uintmax_t messages = 0, bytes = 0, running = 0;
    for (unsigned i = 0; i < sim->machine_count; i++) {
        const struct machine *machine = &sim->machines[i];
        running += machine->process != NULL;
        messages += machine->control_messages;
        bytes += machine->control_bytes;
        if (machine->control_messages > busiest->control_messages)
            busiest = machine;
    }
    printf("  %5.1f %7ju  %6ju %9ju",
           (double)(messages - busiest->control_messages) / (double)(running - 1),
           (bytes - busiest->control_bytes) / (running - 1), (uintmax_t)busiest->control_messages,
           (uintmax_t)busiest->control_bytes);
}

static void print_broadcast(struct sim *sim, struct machine *sender)
{
    reset_counts(sim);
    uint64_t began_us = sim->now_us;
    uint32_t id = clients_post(sender, 0, RING_ALL, 64);
    while (sim->messages[id].deliveries == 0 || sender->process->senders[0].oldest != 0) {
        if (sim->now_us > began_us + 60000000)
            sim_fail(sim, "a broadcast is not confirmed");
        if (sim->failure[0] != '\0')
            return;
        sim_run_us(sim, 10);
    }
    uint64_t took_us = sim->now_us - began_us;
    check_settles(sim);
    sim_run_ms(sim, 100);
    printf("  %6ju %6.1f", (uintmax_t)sim->frames, (double)took_us / 1000);
}

static bool print_row(unsigned size)
{
    struct sim *sim = scenario_crowd(2, size, size - 1);
    sim->encodes = true;
    printf("%5u  %5zu", size, sim->view_count);
    reset_counts(sim);
    machine_start(&sim->machines[size - 1], 0);
    print_change(sim);
    print_broadcast(sim, &sim->machines[0]);
    print_broadcast(sim, &sim->machines[size / 2]);
    reset_counts(sim);
    for (unsigned i = 2; i < size; i += 3)
        machine_kill(&sim->machines[i], true);
    print_change(sim);
    printf("  %s\n", sim->failure);
    bool passed = sim->failure[0] == '\0';
    sim_destroy(sim);
    return passed;
}

bool costs_print(void)
{
    static const unsigned sizes[] = { 3, 8, 32, 128, 256, MEMBERS_MAX };
    puts("A step is a control message that a node sends or hears, other than a heartbeat.\n"
         "       views  the last join:                   a broadcast, confirmed:       "
         "the loss of a third:\n"
         "          to  a member       the proposer      by the holder  by another     "
         "a member       the proposer\n"
         "nodes   form  steps   bytes   steps     bytes  frames     ms  frames     ms  "
         "steps   bytes   steps     bytes");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (!print_row(sizes[i]))
            return false;
    }
    return true;
}
