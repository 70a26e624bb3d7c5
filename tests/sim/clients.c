/* Simulated clients: they use the same sender and reader as libring. */
#include "lib/base/alloc.h"
#include "sim.h"

static void open_witness(struct memory *memory, struct witness *witness)
{
    unsigned slot = (unsigned)ledger_attach(memory);
    ledger_subscribe(memory, slot, CHANNEL_MASK_USERS, false);
    if (reader_open(&witness->reader, &memory->store, slot, CHANNEL_MASK_USERS, NULL, 0) != 0)
        abort();
}

void clients_open(struct machine *machine)
{
    struct process *process = machine->process;
    for (unsigned i = 0; i < SIM_SENDERS; i++)
        sender_init(&process->senders[i].sender, &process->memory.store,
                    (unsigned)ledger_attach(&process->memory));
    open_witness(&process->memory, &process->prompt);
    open_witness(&process->memory, &process->slow);
}

void clients_close(struct machine *machine)
{
    reader_close(&machine->process->prompt.reader);
    reader_close(&machine->process->slow.reader);
}

uint32_t clients_post(struct machine *machine, unsigned sender, int to, uint32_t size)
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
    if (!sender_post(&client->sender, to, "sim", bytes, size))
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

void clients_observe(struct machine *machine)
{
    struct process *process = machine->process;
    struct ring_event event;
    int result;
    while ((result = reader_next(&process->prompt.reader, &event)) == 0) {
        check_event(machine, &event);
        process->prompt.messages += event.kind == RING_EVENT_MESSAGE;
    }
    if (result != RING_ETIMEOUT)
        sim_fail(machine->sim, "m%u cannot read its spool: %d", machine->index, result);
    for (unsigned i = 0; i < SIM_SENDERS; i++)
        take_outcomes(machine, &process->senders[i]);
}

/* The slow subscriber reads on.  */
void clients_catch_up(struct machine *machine, unsigned most_events)
{
    struct process *process = machine->process;
    struct witness *slow = &process->slow;
    uint64_t before = slow->reader.cursor[SPOOL_BROADCAST] + slow->reader.cursor[SPOOL_INBOX];
    struct ring_event event;
    int result = RING_ETIMEOUT;
    for (; most_events > 0 && (result = reader_next(&slow->reader, &event)) == 0; most_events--)
        slow->messages += event.kind == RING_EVENT_MESSAGE;
    if (result != 0 && result != RING_ETIMEOUT)
        sim_fail(machine->sim, "m%u overran a subscriber: %d", machine->index, result);
    if (result == 0 ||
        slow->reader.cursor[SPOOL_BROADCAST] + slow->reader.cursor[SPOOL_INBOX] != before)
        engine_wake(machine); /* a real one polls while it is short of room */
}
