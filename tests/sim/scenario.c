/* Random runs: traffic from every node, while machines come, go and fail. */
#include "sim.h"

enum {
    SLOWEST_SAVE_US = 10000000, /* two fsyncs of 5 s */
    /* Once faults stop, traffic flows within this, and the time of so many saves. */
    RECOVERY_MS = 20000,
    RECOVERY_SAVES = 16,
    REGISTRY_MACHINES_MAX = 16, /* in the one run of seven that has a registry */
    DEPARTURE_MS = 180000,
};

static void found_ring(struct sim *sim)
{
    machine_start(&sim->machines[0], 0);
    while (!sim->machines[0].disk.view)
        sim_run_ms(sim, 1);
}

struct sim *scenario_ring(uint64_t seed, unsigned machine_count, unsigned members, FILE *trace)
{
    struct sim *sim = sim_create(seed, machine_count, trace);
    found_ring(sim);
    for (unsigned i = 0; i < members; i++) {
        machine_start(&sim->machines[i], i / 2);
        check_settles(sim);
    }
    return sim;
}

struct sim *scenario_crowd(uint64_t seed, unsigned machine_count, unsigned members)
{
    struct sim *sim = scenario_ring(seed, machine_count, 1, NULL);
    for (unsigned i = 0; i < members; i++) {
        machine_start(&sim->machines[i], 0);
        for (unsigned j = 0; j < SIM_LAGGARDS; j++)
            sim->machines[i].process->laggards[j].pace = PACE_PROMPT;
    }
    check_settles(sim);
    return sim;
}

/* Mostly a few machines, where faults meet most often; sometimes dozens, and rarely hundreds. */
unsigned scenario_size(uint64_t seed)
{
    if (seed % 1000 == 0)
        return seed % 2000 == 0 ? 256 : 33 + (unsigned)(seed / 1000 * 37 % 223);
    return seed % 20 == 0 ? 9 + (unsigned)(seed / 20 % 24) : 1 + (unsigned)(seed % 8);
}

static struct machine *any_machine(struct sim *sim)
{
    return &sim->machines[sim_random(sim, sim->machine_count)];
}

static void post_some(struct sim *sim)
{
    struct machine *machine = any_machine(sim);
    int targets[] = { RING_ALL,  RING_ALL,   RING_ALL,
                      RING_LEFT, RING_RIGHT, MAX(any_machine(sim)->rank, 0) };
    replica_use(machine);
    unsigned sender = (unsigned)sim_random(sim, SIM_SENDERS);
    for (uint64_t count = 1 + sim_random(sim, 4); count > 0; count--) {
        uint32_t size = (uint32_t)sim_random(sim, sim_random(sim, 5) == 0 ? SIM_MESSAGE_MAX : 40);
        clients_post(machine, sender, targets[sim_random(sim, COUNT_OF(targets))], size);
    }
}

/* Traffic is densest just before and after the change that the caller makes. */
static void run_with_traffic(struct sim *sim, uint64_t duration_us)
{
    for (unsigned half = 0; half < 2; half++) {
        for (uint64_t bursts = 1 + sim_random(sim, 6); bursts > 0; bursts--) {
            post_some(sim);
            sim_run_us(sim, sim_random(sim, sim->delay_us));
        }
        sim_run_us(sim, half == 0 ? duration_us : 0);
    }
}

static unsigned count_staying(const struct sim *sim)
{
    unsigned count = 0;
    for (unsigned i = 0; i < sim->machine_count; i++) {
        const struct process *process = sim->machines[i].process;
        count += process && process->core.membership.live &&
                 process->core.departure.step == DEPARTURE_NONE;
    }
    return count;
}

/* As in the daemon, only a member of a working ring can leave; and here never the last, whose
 * leaving would end the ring. */
static void change_in_order(struct sim *sim)
{
    struct machine *machine = any_machine(sim);
    if (!machine->process) {
        /* Upgraded, or taken back, to a release that can still talk to all the others. */
        machine->speaks = (struct levels){ (uint16_t)(PROTOCOL_NEWEST - sim_random(sim, 2)),
                                           (uint16_t)(PROTOCOL_NEWEST + sim_random(sim, 3)) };
        machine_start(machine, any_machine(sim)->index);
    } else if (machine_working(machine) && count_staying(sim) > 1 &&
               machine->paused_until_us <= sim->now_us) {
        machine->process->held_until_us =
            sim->now_us + sim_random(sim, 2) * sim_random(sim, SIM_FAILURE_MS * 1000);
        machine_depart(machine, sim_random(sim, 2) ? WISH_LEAVE : WISH_STOP);
    }
}

static void partition(struct sim *sim)
{
    uint8_t sides[SIM_MACHINES_MAX] = { 0 };
    bool one_way = sim_random(sim, 3) == 0;
    for (unsigned i = 0; i < sim->machine_count; i++)
        sides[i] = (uint8_t)sim_random(sim, 2);
    sim_say(&sim->machines[0], one_way ? "the network splits, one way" : "the network splits");
    for (unsigned from = 0; from < sim->machine_count; from++) {
        for (unsigned to = 0; to < sim->machine_count; to++) {
            if (sides[from] != sides[to] && (!one_way || sides[from]))
                sim_cut(sim, from, to, CUT_ALL);
        }
    }
}

static void break_link(struct sim *sim, const struct machine *machine)
{
    unsigned other = (machine->index + 1) % sim->machine_count;
    enum cut cut = (enum cut)(1 + sim_random(sim, CUT_ALL));
    sim_say(machine, "loses its link of kind %d to m%u", (int)cut, other);
    sim_cut(sim, machine->index, other, cut);
    sim_cut(sim, other, machine->index, cut);
}

static void evict(struct sim *sim, struct machine *machine)
{
    const struct machine *victim = any_machine(sim);
    if (!machine_working(machine) || victim == machine || machine->paused_until_us > sim->now_us)
        return;
    sim_say(machine, "evicts m%u", victim->index);
    sim_note_eviction(sim);
    membership_evict(membership_of(machine), sim->now_us / 1000, victim->id);
    machine_after_event(machine);
}

/* One machine or all, in their disks or their CPUs. */
static void slow_down(struct sim *sim, const struct machine *machine)
{
    bool all = sim_random(sim, 2), disk = sim_random(sim, 2);
    uint64_t cost_us =
        1 + sim_random(sim, disk ? SLOWEST_SAVE_US : 400000 / MAX(sim->machine_count, 8U));
    sim_say(machine, "%s %ju us for each %s", all ? "and all others take" : "takes",
            (uintmax_t)cost_us, disk ? "save" : "message");
    for (unsigned i = 0; i < sim->machine_count; i++) {
        if (all || i == machine->index)
            *(disk ? &sim->machines[i].save_us : &sim->machines[i].event_us) = cost_us;
    }
}

/* Slow disks stay slow if `keep_slow`, for the ring must work with them. Returns the
 * longest save. */
static uint64_t mend_machines(struct sim *sim, bool keep_slow)
{
    uint64_t longest_us = 0;
    for (unsigned i = 0; i < sim->machine_count; i++) {
        struct machine *machine = &sim->machines[i];
        longest_us = MAX(longest_us, machine->save_us);
        machine->save_us = keep_slow ? machine->save_us : 200;
        machine->disk_broken = false;
        machine->event_us = machine->engine_life_us = 0;
    }
    return longest_us;
}

static bool anyone_departs(const struct sim *sim)
{
    for (unsigned i = 0; i < sim->machine_count; i++) {
        const struct process *process = sim->machines[i].process;
        if (process && process->core.departure.step != DEPARTURE_NONE)
            return true;
    }
    return false;
}

/* Of all at once; and most come back, so that a quorum often has to do without the newest copy. */
static void cut_power(struct sim *sim)
{
    bool ran[SIM_MACHINES_MAX] = { false };
    for (unsigned i = 0; i < sim->machine_count; i++) {
        ran[i] = sim->machines[i].process != NULL;
        machine_kill(&sim->machines[i], false);
    }
    for (unsigned i = 0; i < sim->machine_count; i++) {
        if (ran[i] && sim_random(sim, 4) != 0)
            machine_start(&sim->machines[i], any_machine(sim)->index);
    }
}

static void inflict_fault(struct sim *sim)
{
    struct machine *machine = any_machine(sim);
    switch (sim_random(sim, sim->registry ? 24 : 20)) {
    case 0:
    case 1:
        machine_kill(machine, sim_random(sim, 2));
        break;
    case 2:
        for (unsigned i = 0; sim_random(sim, 4) == 0 && i < sim->machine_count; i++)
            machine_kill(&sim->machines[(machine->index + i) % sim->machine_count], false);
        machine_kill(machine, false);
        break;
    case 3:
        /* In the middle of the view change that follows. */
        if (machine->process)
            machine->process->doom = 1 + (unsigned)sim_random(sim, 3 * sim->machine_count);
        engine_kill(sim_random(sim, 2) ? machine : any_machine(sim));
        break;
    case 4:
        engine_kill(machine);
        break;
    case 5:
        engine_hang(machine);
        break;
    case 6:
        machine_pause(machine, sim_random(sim, 3 * SIM_FAILURE_MS * 1000));
        break;
    case 7:
        partition(sim);
        break;
    case 8:
        break_link(sim, machine);
        break;
    case 9:
        sim->loss_percent = (unsigned)sim_random(sim, 40);
        break;
    case 10:
    case 11:
        sim_say(machine, "the network heals");
        sim_heal(sim);
        break;
    case 12:
        evict(sim, machine);
        break;
    case 13:
    case 14:
        slow_down(sim, machine);
        break;
    case 15:
        sim_say(machine, "cannot write its disk");
        machine->disk_broken = true;
        break;
    case 16:
        sim_say(machine, "keeps losing its engines");
        machine->engine_life_us = sim_random(sim, 2) ? 40000 : 2 * SIM_FAILURE_MS * 1000;
        engine_kill(machine);
        break;
    case 20:
    case 21:
        cut_power(sim);
        break;
    case 22:
        machine_kill(machine, false);
        replica_damage(machine);
        machine_start(machine, any_machine(sim)->index);
        break;
    default:
        change_in_order(sim);
    }
}

static void restart_all(struct sim *sim)
{
    for (unsigned i = 0; i < sim->machine_count; i++) {
        struct machine *machine = &sim->machines[i];
        if (machine->process)
            machine->process->doom = 0;
        if (machine->id != 0 && !machine->departed)
            machine_start(machine, 0);
    }
}

struct sim *scenario_random(uint64_t seed, unsigned machine_count, FILE *trace)
{
    static const uint64_t pauses_us[] = { 0, 500, 5000, 100000, 1000000, 3000000 };
    struct sim *sim = sim_create(seed, machine_count, trace);
    sim->encodes = seed % 9 == 1;
    if (seed % 7 == 0 && machine_count <= REGISTRY_MACHINES_MAX)
        sim_add_registry(sim);
    bool faults = sim_random(sim, 4) != 0;
    sim->delay_us = sim_random(sim, 3) == 0 && machine_count <= 8 ? 5000 : 200;

    unsigned founders = machine_count - (unsigned)sim_random(sim, MIN(machine_count, 4U));
    found_ring(sim);
    for (unsigned i = 1; i < founders; i++)
        machine_start(&sim->machines[i], (unsigned)sim_random(sim, i));
    if (machine_count > 8 || sim_random(sim, 2))
        check_settles(sim);
    if (!faults && sim_random(sim, 4) == 0)
        any_machine(sim)->save_us = sim_random(sim, SLOWEST_SAVE_US);
    for (uint64_t changes = 4 + sim_random(sim, 20); changes > 0; changes--) {
        run_with_traffic(sim, sim_random(sim, pauses_us[sim_random(sim, COUNT_OF(pauses_us))] + 1));
        if (faults)
            inflict_fault(sim);
        else
            change_in_order(sim);
    }
    run_with_traffic(sim, 0);

    sim_say(&sim->machines[0], "all is mended");
    sim_heal(sim);
    sim->mended = true;
    uint64_t save_ms = mend_machines(sim, sim_random(sim, 2)) / 1000;
    /* Departures that were under way end within their deadline; those that stopped then return. */
    for (uint64_t waited_ms = 0; anyone_departs(sim) && waited_ms < DEPARTURE_MS;
         waited_ms += 500) {
        restart_all(sim);
        sim_run_ms(sim, 500);
    }
    restart_all(sim);
    check_flows(sim, RECOVERY_MS + RECOVERY_SAVES * save_ms);
    check_settles(sim);
    if (!faults && (sim->outcomes[OUTCOME_UNKNOWN] > 0 || sim->gaps > 0))
        sim_fail(sim, "orderly changes alone gave %ju unknown outcomes and %ju gaps",
                 (uintmax_t)sim->outcomes[OUTCOME_UNKNOWN], (uintmax_t)sim->gaps);
    return sim;
}
