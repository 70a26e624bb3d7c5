/* Killing an engine at any of its stores to shared memory. */
#include "stores.h"

#include <setjmp.h>

#include "accesses.h"

static struct store_watch {
    uint64_t fatal;
    uint64_t again;
    uint64_t counted;
    unsigned kills;
    const struct memory *memory; /* of the engine that is in a step, or NULL */
    size_t ledger_bytes;
} watch;

static jmp_buf death;

static bool lies_in(const volatile void *address, const void *start, size_t size)
{
    return (uintptr_t)address - (uintptr_t)start < size;
}

static bool is_shared(const volatile void *address)
{
    const struct memory *memory = watch.memory;
    const struct store_geometry *geometry = &memory->store.geometry;
    for (unsigned i = 0; i < geometry->slot_count; i++) {
        if (lies_in(address, memory->slots[i], store_slot_size(geometry)))
            return true;
    }
    return lies_in(address, memory->ledger, watch.ledger_bytes) ||
           lies_in(address, memory->store.header, store_size(geometry));
}

static void before_store(const volatile void *address)
{
    if (!watch.memory || !is_shared(address))
        return;
    watch.counted++;
    if (watch.counted == watch.fatal || watch.counted == watch.fatal + watch.again)
        longjmp(death, 1);
}

static bool guard(struct machine *machine, bool (*move)(struct machine *machine))
{
    struct memory *memory = &machine->process->memory;
    if (setjmp(death) == 0) {
        watch.ledger_bytes = ledger_size(&memory->store.geometry, 2 * machine->sim->machine_count);
        watch.memory = memory;
        bool busy = move(machine);
        watch.memory = NULL;
        return busy;
    }
    watch.memory = NULL;
    watch.kills++;
    sim_say(machine, "has its engine die before store %ju", (uintmax_t)watch.counted);
    /* Clients take no lock, and see what it left. Whoever takes the lock next freezes the view. */
    clients_catch_up(machine, (unsigned)(watch.counted % 4));
    ledger_freeze(memory);
    engine_kill(machine);
    return false;
}

void stores_watch(struct sim *sim, uint64_t fatal, uint64_t again)
{
    watch = (struct store_watch){ .fatal = fatal, .again = again };
    sim->guard = guard;
    accesses_listen(before_store);
}

uint64_t stores_counted(void)
{
    return watch.counted;
}

unsigned stores_kills(void)
{
    return watch.kills;
}
