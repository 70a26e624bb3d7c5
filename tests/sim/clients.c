/* Simulated clients: they use the same sender and reader as libring. */
#include "daemon/core/traffic/overflow.h"
#include "lib/base/alloc.h"
#include "sim.h"

/* What tells one event from another. */
struct sighting {
    uint64_t kind;
    uint64_t number; /* a view's, or a message's `seq` */
    uint64_t digest;
};

/* Small enough that spools and lanes wrap, and messages split, many times in a short run. */
static struct store_geometry geometry_for(const struct sim *sim)
{
    uint64_t view_bytes = format_pad(2 * sim->machine_count * sizeof(int32_t));
    uint64_t spool_bytes = 6144 + 4 * view_bytes;
    return (struct store_geometry){
        .spool_bytes = spool_bytes,
        .lane_bytes = 2048,
        .lane_hot_bytes = 1536,
        .entry_bytes = MAX(view_bytes, 256U),
        .overflow_bytes = 3 * spool_bytes,
        .hold_bytes = 512,
        .slot_count = SIM_SENDERS + 1 + SIM_LAGGARDS + (sim->registry != NULL),
        .alignment = 64,
    };
}

static void *zeroed(const struct store_geometry *geometry, size_t size)
{
    return memset(must(aligned_alloc(geometry->alignment, size)), 0, size);
}

unsigned clients_attach(struct memory *memory)
{
    const struct store_geometry *geometry = &memory->store.geometry;
    unsigned slot = (unsigned)ledger_vacancy(memory, false);
    ledger_attach(memory, slot, zeroed(geometry, store_slot_size(geometry)));
    return slot;
}

static unsigned subscribe(struct memory *memory, struct reader *reader, const char *channel)
{
    unsigned slot = clients_attach(memory);
    uint32_t interest = channel ? channel_mask(channel) : CHANNEL_MASK_USERS;
    ledger_subscribe(memory, slot, filter_make(interest, channel), false);
    if (reader_open(reader, &memory->store, memory->slots[slot], interest, channel, 0) != 0)
        abort();
    return slot;
}

void clients_open(struct machine *machine)
{
    struct process *process = machine->process;
    struct memory *memory = &process->memory;
    struct store_geometry geometry = geometry_for(machine->sim);
    void *store = zeroed(&geometry, store_size(&geometry));
    store_format(store, &geometry);
    store_attach(&memory->store, store);
    unsigned members_max = MIN(2 * machine->sim->machine_count, (unsigned)MEMBERS_MAX);
    memory->ledger = must(calloc(1, ledger_size(&geometry, members_max)));

    for (unsigned i = 0; i < SIM_SENDERS; i++) {
        unsigned slot = clients_attach(memory);
        sender_init(&process->senders[i].sender, &memory->store, memory->slots[slot]);
    }
    subscribe(memory, &process->prompt.reader, NULL);
    for (unsigned i = 0; i < SIM_LAGGARDS; i++) {
        struct laggard *laggard = &process->laggards[i];
        laggard->slot = subscribe(memory, &laggard->reader, i == 0 ? NULL : SIM_CHANNEL);
    }
}

void clients_close(struct machine *machine)
{
    struct process *process = machine->process;
    reader_close(&process->prompt.reader);
    for (unsigned i = 0; i < SIM_LAGGARDS; i++) {
        reader_close(&process->laggards[i].reader);
        bytes_clear(&process->laggards[i].expected);
    }
    for (unsigned i = 0; i < process->memory.store.geometry.slot_count; i++)
        free(process->memory.slots[i]);
    free(process->memory.ledger);
    free(process->memory.store.header);
}

uint32_t clients_post(struct machine *machine, unsigned sender, int to, uint32_t size)
{
    bool other = machine->sim->message_count % 3 == 2;
    return clients_post_on(machine, sender, other ? SIM_OTHER_CHANNEL : SIM_CHANNEL, to, size);
}

uint32_t clients_post_on(struct machine *machine, unsigned sender, const char *channel, int to,
                         uint32_t size)
{
    struct sim *sim = machine->sim;
    struct process *process = machine->process;
    if (!process || !process->memory.store.header->accepting)
        return 0;
    struct sim_sender *client = &process->senders[sender];
    uint32_t id = sim->message_count + 1;
    unsigned char bytes[SIM_MESSAGE_MAX];
    size = MAX(size, (uint32_t)sizeof id);
    message_fill(id, bytes, size);
    engine_wake(machine);
    if (!sender_post(&client->sender, to, channel, bytes, size))
        return 0;

    sim_say(machine, "posts message %u to %d, of %u bytes", id, to, size);
    sim->messages = must(realloc(sim->messages, (id + 1) * sizeof *sim->messages));
    sim->messages[++sim->message_count] = (struct sim_message){
        .size = size,
        .origin = machine->rank,
        .to = to,
    };
    *(client->oldest != 0 ? &sim->messages[client->newest].next : &client->oldest) = id;
    client->newest = id;
    return id;
}

static void take_outcomes(struct machine *machine, struct sim_sender *client)
{
    struct sender *sender = &client->sender;
    while (sender->reaped < sender->slot->settled) {
        sender->latest = OUTCOME_OPEN;
        sender_reap(sender, sender->reaped + 1, false);
        if (sender->latest == OUTCOME_OPEN)
            continue; /* filler */
        check_outcome(machine, client->oldest, sender->latest);
        client->oldest = machine->sim->messages[client->oldest].next;
    }
}

static struct sighting sighting_of(const struct ring_event *event)
{
    return (struct sighting){ event->kind, event->view + event->seq,
                              channel_hash(event->data, event->size) };
}

static void expect(struct laggard *laggard, const struct ring_event *event)
{
    const char *channel = laggard->reader.channel;
    if (event->kind == RING_EVENT_MESSAGE && channel[0] != '\0' &&
        strcmp(channel, event->channel) != 0)
        return;
    struct sighting sighting = sighting_of(event);
    bytes_append(&laggard->expected, &sighting, sizeof sighting);
}

/* Returns whether it read anything. */
static bool read_on(struct machine *machine, struct laggard *laggard, unsigned most_events)
{
    struct reader *reader = &laggard->reader;
    uint64_t before =
        reader->cursor[SPOOL_BROADCAST] + reader->cursor[SPOOL_INBOX] + reader->messages;
    for (; most_events > 0; most_events--) {
        struct ring_event event;
        int result = reader_next(reader, &event);
        if (result == RING_ETIMEOUT && laggard->expected.size == 0)
            break;
        struct sighting sighting = result == 0 ? sighting_of(&event) : (struct sighting){ 0 };
        if (result != 0 || laggard->expected.size == 0 ||
            memcmp(&sighting, laggard->expected.data, sizeof sighting) != 0) {
            sim_fail(machine->sim, "a slow subscriber of m%u reads what a prompt one did not: %d",
                     machine->index, result);
            break;
        }
        bytes_consume(&laggard->expected, sizeof sighting);
    }
    return reader->cursor[SPOOL_BROADCAST] + reader->cursor[SPOOL_INBOX] + reader->messages !=
           before;
}

void clients_observe(struct machine *machine)
{
    struct process *process = machine->process;
    struct ring_event event;
    int result;
    while ((result = reader_next(&process->prompt.reader, &event)) == 0) {
        check_event(machine, &event);
        process->prompt.messages += event.kind == RING_EVENT_MESSAGE;
        for (unsigned i = 0; i < SIM_LAGGARDS; i++)
            expect(&process->laggards[i], &event);
    }
    if (result != RING_ETIMEOUT)
        sim_fail(machine->sim, "m%u cannot read its spool: %d", machine->index, result);
    for (unsigned i = 0; i < SIM_SENDERS; i++)
        take_outcomes(machine, &process->senders[i]);
    replica_hear(machine);
    for (unsigned i = 0; i < SIM_LAGGARDS; i++) {
        if (process->laggards[i].pace == PACE_PROMPT)
            read_on(machine, &process->laggards[i], UINT32_MAX);
    }
}

void clients_catch_up(struct machine *machine, unsigned most_events)
{
    clients_observe(machine);
    for (unsigned i = 0; i < SIM_LAGGARDS; i++) {
        struct laggard *laggard = &machine->process->laggards[i];
        if (laggard->pace == PACE_SLOW && read_on(machine, laggard, most_events))
            engine_wake(machine); /* a real one polls while it waits for a subscriber */
    }
}

/* Views do not wait for subscribers, and a run can have more of them than there is room for. In a
 * large ring they alone would have every node hold its channels, which is only slow to simulate. */
void clients_before_view(struct machine *machine)
{
    struct memory *memory = &machine->process->memory;
    bool far_behind = ledger_backlog(memory, machine->process->laggards[0].slot) >
                      memory->store.geometry.spool_bytes / 2;
    if ((far_behind && machine->sim->machine_count > 32) ||
        !overflow_make_room(memory, SPOOL_BROADCAST, memory->ledger->head, 0))
        clients_catch_up(machine, UINT32_MAX);
}

bool clients_have_read_all(const struct process *process)
{
    bool all = true;
    for (unsigned i = 0; i < SIM_LAGGARDS; i++)
        all &= process->laggards[i].expected.size == 0;
    return all;
}
