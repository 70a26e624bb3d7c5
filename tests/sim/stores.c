/* Killing an engine at any of its stores to shared memory. */
#include "stores.h"

#include <setjmp.h>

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
}

uint64_t stores_counted(void)
{
    return watch.counted;
}

unsigned stores_kills(void)
{
    return watch.kills;
}

/* What the compiler calls. It leaves an atomic access, and a copy, for the hook to make. */
#define HOOK(result, name, ...)                               \
    result hook_##name(__VA_ARGS__) __asm__("__tsan_" #name); \
    result hook_##name(__VA_ARGS__)

#define IGNORED(name)      \
    HOOK(void, name, void) \
    {                      \
    }

#define PLAIN(prefix, size)                              \
    IGNORED(prefix##read##size)                          \
    HOOK(void, prefix##write##size, const void *address) \
    {                                                    \
        before_store(address);                           \
    }

#define ATOMIC(bits)                                                                \
    HOOK(uint##bits##_t, atomic##bits##_load, const uint##bits##_t *address)        \
    {                                                                               \
        return *address;                                                            \
    }                                                                               \
    HOOK(void, atomic##bits##_store, uint##bits##_t *address, uint##bits##_t value) \
    {                                                                               \
        before_store(address);                                                      \
        *address = value;                                                           \
    }

IGNORED(init)
IGNORED(func_entry)
IGNORED(func_exit)
IGNORED(atomic_thread_fence)
PLAIN(, 1)
PLAIN(, 2)
PLAIN(, 4)
PLAIN(, 8)
PLAIN(, 16)
PLAIN(, _range)
PLAIN(unaligned_, 2)
PLAIN(unaligned_, 4)
PLAIN(unaligned_, 8)
PLAIN(unaligned_, 16)
ATOMIC(32)
ATOMIC(64)

HOOK(uint32_t, atomic32_exchange, uint32_t *address, uint32_t value)
{
    uint32_t old = *address;
    hook_atomic32_store(address, value);
    return old;
}

HOOK(uint32_t, atomic32_fetch_and, uint32_t *address, uint32_t value)
{
    return hook_atomic32_exchange(address, *address & value);
}

/* A copy can also be cut off in the middle. */
HOOK(void *, memcpy, unsigned char *to, const unsigned char *from, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t piece = done == 0 ? (size + 1) / 2 : size - done;
        before_store(to + done);
        memcpy(to + done, from + done, piece);
        done += piece;
    }
    return to;
}

HOOK(void *, memset, void *to, int byte, size_t size)
{
    before_store(to);
    return memset(to, byte, size);
}
