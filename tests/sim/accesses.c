/* Hearing of each store that some code makes. */
#include "accesses.h"

#include <stdint.h>
#include <string.h>

static void (*listener)(const volatile void *address);

void accesses_listen(void (*hear)(const volatile void *address))
{
    listener = hear;
}

static void before_store(const volatile void *address)
{
    if (listener)
        listener(address);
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
