/* The host of the real registry in a simulated daemon: its messages, its file, and its users. */
#include "replica.h"

#include "lib/base/alloc.h"

#define CHANNEL "ringd.registry"

static void send(void *context, int to, json_t *message)
{
    const struct machine *machine = context;
    json_array_append_new(machine->process->replica->unposted, json_pack("[i, O]", to, message));
}

static void post_waiting(struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    if (!machine->process->memory.store.header->accepting)
        json_array_clear(replica->unposted);
    for (const json_t *next; (next = json_array_get(replica->unposted, 0));) {
        size_t size;
        char *bytes = registry_encode(json_array_get(next, 1), &size);
        bool taken = sender_post(&replica->sender, (int)json_integer_value(json_array_get(next, 0)),
                                 CHANNEL, bytes, size);
        free(bytes);
        if (!taken)
            return;
        json_array_remove(replica->unposted, 0);
        engine_wake(machine);
    }
}

static void begin_write(void *context, struct bytes text, uint64_t offset)
{
    struct machine *machine = context;
    machine->process->replica->writing = text;
    machine->process->replica->offset = offset;
    machine_schedule(machine,
                     machine->save_us / 4 + sim_random(machine->sim, machine->save_us / 4 + 1),
                     (struct sim_event){ .kind = EVENT_WRITTEN });
}

static void write_some(struct machine *machine, size_t size)
{
    struct sim_replica *replica = machine->process->replica;
    if (replica->offset > machine->file.size)
        sim_fail(machine->sim, "m%u writes beyond the end of its registry", machine->index);
    machine->file.size = MIN(machine->file.size, replica->offset);
    bytes_append(&machine->file, replica->writing.data, size);
    bytes_clear(&replica->writing);
}

void replica_written(struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    if (machine->disk_broken) {
        machine_schedule(machine, 500000, (struct sim_event){ .kind = EVENT_WRITTEN });
        return;
    }
    write_some(machine, replica->writing.size);
    registry_written(&replica->registry);
    machine->sim->registry->kept[machine->index] = replica->registry.journal.kept;
    membership_note_registry(membership_of(machine), journal_position(&replica->registry.journal));
}

static void applied(void *context, int32_t from, const json_t *operation,
                    const struct registry_result *result)
{
    (void)result;
    struct machine *machine = context;
    if (from == machine->rank && json_object_get(operation, "sent_us"))
        check_renewal(machine, unsigned_at(operation, "sent_us"));
}

static void changed(void *context, const char *key)
{
    (void)context;
    (void)key;
}

void replica_open(struct machine *machine, unsigned slot)
{
    struct process *process = machine->process;
    struct sim_replica *replica = process->replica = must(calloc(1, sizeof *replica));
    struct memory *memory = &process->memory;
    ledger_subscribe(memory, slot, filter_make(CHANNEL_MASK_DAEMON, NULL), false);
    if (reader_open(&replica->reader, &memory->store, memory->slots[slot], CHANNEL_MASK_DAEMON,
                    NULL, 0) != 0)
        abort();
    sender_init(&replica->sender, &memory->store, memory->slots[slot]);
    replica->unposted = json_array();
    struct registry_hooks hooks = { machine, send,    begin_write,
                                    applied, changed, check_registry_notice };
    struct registry_tuning tuning = { 300, 5 * SIM_FAILURE_MS, 2000 };
    enum journal_finding finding = registry_open(&replica->registry, &hooks, tuning, machine->id,
                                                 machine->file.data, machine->file.size);
    if (finding != JOURNAL_SOUND && !machine->sim->registry->copies_lost)
        sim_fail(machine->sim, "m%u takes its registry for damaged", machine->index);
    membership_note_registry(membership_of(machine), journal_position(&replica->registry.journal));
}

/* A replacement is whole or absent. An addition may be cut short, and have holes. */
static void tear(struct machine *machine)
{
    struct sim *sim = machine->sim;
    struct sim_replica *replica = machine->process->replica;
    size_t size = replica->writing.size;
    if (size == 0 || machine->disk_broken || sim_random(sim, 3) == 0)
        return;
    if (replica->offset > 0 && sim_random(sim, 2)) {
        size_t hole = sim_random(sim, size);
        memset(replica->writing.data + hole, 0, sim_random(sim, 2) * sim_random(sim, size - hole));
        size = sim_random(sim, 2) ? size : sim_random(sim, size);
    }
    write_some(machine, size);
}

void replica_close(struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    if (!replica)
        return;
    tear(machine);
    bytes_clear(&replica->writing);
    registry_close(&replica->registry);
    reader_close(&replica->reader);
    json_decref(replica->unposted);
    free(replica);
}

void replica_hear(struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    if (!replica || machine->process->dead)
        return;
    const struct view *view = membership_of(machine)->saved.view;
    struct ring_event event;
    int result;
    while ((result = reader_next(&replica->reader, &event)) == 0) {
        if (event.kind == RING_EVENT_VIEW && view_position(view, machine->id) >= 0)
            registry_view(&replica->registry, view);
        if (event.kind == RING_EVENT_MESSAGE) {
            json_t *message = registry_decode(event.data, event.size);
            registry_deliver(&replica->registry, event.from, event.type == 'A', message);
            json_decref(message);
        }
        check_copy(machine);
        check_confirmed(machine);
    }
    if (result != RING_ETIMEOUT)
        sim_fail(machine->sim, "m%u cannot read its own channels: %d", machine->index, result);
}

static void submit(struct machine *machine, int version, json_t *operation)
{
    json_object_update_new(must(operation),
                           json_pack("{s:i, s:i}", "version", version, "client", 1));
    send(machine, RING_ALL, operation);
    json_decref(operation);
}

static bool serves(const struct machine *machine)
{
    const struct process *process = machine->process;
    return process && process->replica && process->replica->registry.synced &&
           membership_quorate(membership_of(machine));
}

static void renew(struct machine *machine)
{
    submit(machine, 2,
           json_pack("{s:s, s:I}", "op", "read", "sent_us", (json_int_t)machine->sim->now_us));
}

void replica_after_event(struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    if (!replica || machine->process->dead)
        return;
    struct registry *registry = &replica->registry;
    if (machine->sim->now_us >= replica->next_tick_us) {
        replica->next_tick_us = machine->sim->now_us + SIM_FAILURE_MS * 1000 / 2;
        registry_tick(registry, machine->sim->now_us / 1000, machine->disk_broken);
        bool holds = false;
        if (serves(machine) && !machine->sim->mended)
            queue_find(&registry->table, KIND_LOCK, SIM_LOCK, registry_owner(registry, 1), &holds);
        if (holds)
            renew(machine);
    }
    while (registry_flush(registry))
        continue;
    post_waiting(machine);
}

static json_t *any_commit(struct sim *sim)
{
    char key[] = { (char)('a' + sim_random(sim, 3)), '\0' };
    json_t *step = json_pack("{s:s, s:b}", "key", key, "lease", (int)sim_random(sim, 2));
    json_object_set_new(step, sim_random(sim, 3) ? "value" : "delete", json_string("v"));
    if (sim_random(sim, 4) == 0)
        json_object_set_new(step, "if_revision", json_integer(0));
    if (json_object_get(step, "delete"))
        json_object_set_new(step, "delete", json_true());
    return json_pack("{s:s, s:[o]}", "op", "commit", "steps", step);
}

void replica_use(struct machine *machine)
{
    struct sim *sim = machine->sim;
    if (!serves(machine) || machine->paused_until_us > sim->now_us)
        return;
    struct sim_replica *replica = machine->process->replica;
    uint64_t choice = sim_random(sim, 12);
    if (choice < 4) {
        submit(machine, 2,
               json_pack("{s:s, s:[{s:o, s:s}]}", "op", "commit", "steps", "key",
                         json_sprintf("w%u", ++sim->registry->keys), "value", "v"));
    } else if (choice < 6) {
        submit(machine, 2, any_commit(sim));
    } else if (choice == 6) {
        submit(machine, 1,
               json_pack("{s:s, s:s, s:s, s:b}", "op", sim_random(sim, 2) ? "put" : "count", "key",
                         "k", "value", "v", REGISTRY_FLAG_HISTORY, (int)sim_random(sim, 2)));
    } else if (choice == 7) {
        submit(machine, 2, json_pack("{s:s, s:s, s:i}", "op", "barrier", "key", "b", "count", 2));
    } else if (choice < 10) {
        submit(machine, 2,
               json_pack("{s:s, s:s, s:I}", "op", "lock", "key", SIM_LOCK, "lease_ms",
                         (json_int_t)replica->registry.tuning.lease_ms));
        renew(machine);
    } else {
        sim->registry->safe_until_us[machine->index] = 0;
        replica->unlocked_us = sim->now_us;
        submit(machine, choice == 10 ? 1 : 2,
               json_pack("{s:s, s:s}", "op", choice == 10 ? "release" : "unlock", "key", SIM_LOCK));
    }
    post_waiting(machine);
}

void replica_damage(struct machine *machine)
{
    struct bytes *file = &machine->file;
    if (!machine->sim->registry || machine->process || file->size < 2)
        return;
    /* Damage to the last sound line cannot be told from a torn write. */
    const char *end = file->data + file->size;
    for (unsigned lines = 0; end && lines < 3; lines++)
        end = memrchr(file->data, '\n', (size_t)(end - file->data));
    if (!end)
        return;
    sim_say(machine, "has its registry damaged");
    file->data[sim_random(machine->sim, (size_t)(end - file->data))] ^= 1;
    machine->sim->registry->copies_lost = true;
}

bool replica_holds_back(const struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    return replica && membership_quorate(membership_of(machine)) &&
           (registry_is_needed(&replica->registry) ||
            (machine->process->core.departure.wish == WISH_LEAVE &&
             !registry_hand_over(&replica->registry)));
}

void replica_step_out(const struct machine *machine)
{
    struct sim_replica *replica = machine->process->replica;
    if (!replica || machine->process->core.departure.wish != WISH_LEAVE)
        return;
    machine->sim->registry->anyone_left = true;
    machine->sim->registry->copies_lost |=
        !replica->registry.synced || !registry_hand_over(&replica->registry);
}

bool replica_is_at_rest(const struct machine *machine)
{
    const struct sim_replica *replica = machine->process->replica;
    if (!replica)
        return true;
    const struct registry *registry = &replica->registry;
    return registry->synced && registry->confirmed >= registry->table.user_revision &&
           !registry->journal.writing && !registry->journal.damaged;
}

void sim_add_registry(struct sim *sim)
{
    sim->registry = must(calloc(1, sizeof *sim->registry));
    sim->registry->states = json_object();
    sim->registry->confirmed = json_object();
}

void sim_note_eviction(struct sim *sim)
{
    if (sim->registry)
        sim->registry->copies_lost = true;
}

void sim_drop_registry(struct sim *sim)
{
    if (!sim->registry)
        return;
    json_decref(sim->registry->states);
    json_decref(sim->registry->confirmed);
    free(sim->registry);
}
