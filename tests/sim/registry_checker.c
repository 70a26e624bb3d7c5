/* The registry's promises: equal copies, nothing confirmed lost, and one holder of a lock. */
#include "replica.h"

/* After each broadcast, every copy must be what every other was at that place in the order. */
void check_copy(struct machine *machine)
{
    const struct registry *registry = &machine->process->replica->registry;
    if (!registry->synced)
        return;
    char place[48];
    snprintf(place, sizeof place, "%ju.%ju", (uintmax_t)registry->view->number,
             (uintmax_t)registry->index);
    json_t *states = machine->sim->registry->states;
    json_t *state = json_pack("[I, I]", (json_int_t)registry->table.revision,
                              (json_int_t)registry->table.digest);
    const json_t *first = json_object_get(states, place);
    if (!first)
        json_object_set(states, place, state);
    else if (!json_equal(first, state))
        sim_fail(machine->sim, "m%u's registry differs from another's at %s", machine->index,
                 place);
    json_decref(state);
}

static void check_disks(struct machine *machine, const struct registry *registry)
{
    struct sim_registry *known = machine->sim->registry;
    const struct view *view = registry->view;
    if (registry->confirmed <= known->highest || known->copies_lost)
        return;
    known->highest = registry->confirmed;
    struct registry_position needed = { view->number, registry->confirmed };
    unsigned disks = 0;
    for (unsigned i = 0; i < view->member_count; i++) {
        const struct machine *member = sim_machine_of(machine->sim, view->nodes[i].id);
        disks += !member || !position_before(known->kept[member->index], needed);
    }
    if (2 * disks < view->member_count)
        sim_fail(machine->sim, "m%u confirms a revision that is on %u of %u disks", machine->index,
                 disks, view->member_count);
}

/* Keys that begin with 'w' are written once, and never deleted. */
void check_confirmed(struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    const struct registry *registry = &replica->registry;
    check_disks(machine, registry);
    uint64_t mark = registry->synced ? registry->confirmed + (registry->view->number << 32) : 0;
    bool news = mark != 0 && mark != replica->confirmed_checked;
    replica->confirmed_checked = mark;
    if (!news)
        return;
    json_t *confirmed = machine->sim->registry->confirmed, *value;
    const char *key;
    json_object_foreach (confirmed, key, value) {
        if ((uint64_t)json_integer_value(value) < registry->view->number &&
            !table_get(&registry->table, KIND_STORED, key))
            sim_fail(machine->sim, "%s was confirmed, and m%u lacks it", key, machine->index);
    }
    json_object_foreach (registry->table.entries[KIND_STORED], key, value) {
        if (key[0] == 'w' && unsigned_at(value, "revision") <= registry->confirmed &&
            !json_object_get(confirmed, key))
            json_object_set_new(confirmed, key, json_integer((json_int_t)registry->view->number));
    }
}

void check_renewal(struct machine *machine, uint64_t sent_us)
{
    struct sim *sim = machine->sim;
    struct sim_replica *replica = machine->process->replica;
    const struct registry *registry = &replica->registry;
    bool holds;
    const json_t *place =
        queue_find(&registry->table, KIND_LOCK, SIM_LOCK, registry_owner(registry, 1), &holds);
    uint64_t fence = unsigned_at(place, "fence"),
             until_us = sent_us + registry->tuning.lease_ms * 1000;
    if (!holds || registry->confirmed < fence || sent_us <= replica->unlocked_us ||
        until_us <= sim->now_us)
        return;
    sim_say(machine, "holds the lock, with fence %ju", (uintmax_t)fence);
    if (fence < sim->registry->fence)
        sim_fail(sim, "m%u holds the lock with a lower fence than an earlier holder's",
                 machine->index);
    sim->registry->fence = fence;
    uint64_t *safe_until_us = sim->registry->safe_until_us;
    safe_until_us[machine->index] = until_us;
    for (const struct machine *other = sim->machines; other < sim->machines + sim->machine_count;
         other++) {
        if (other != machine && safe_until_us[other->index] > sim->now_us)
            sim_fail(sim, "m%u and m%u both hold the lock", machine->index, other->index);
    }
}

void check_registry_notice(void *context, enum registry_notice notice)
{
    const struct machine *machine = context;
    struct sim_registry *known = machine->sim->registry;
    if (notice == REGISTRY_DIFFERED)
        sim_fail(machine->sim, "m%u takes its registry for different", machine->index);
    if (notice != REGISTRY_MAY_LACK)
        return;
    sim_say(machine, "resumes a registry that may lack something");
    if (!known->copies_lost && !known->anyone_left)
        sim_fail(machine->sim, "m%u resumes from a stale registry, though no copy was lost",
                 machine->index);
    if (!known->copies_lost)
        return;
    json_object_clear(known->confirmed);
    known->fence = 0;
}
