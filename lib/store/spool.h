/* A circular spool of entries, with one writer and any number of readers in other processes.
 *
 * Offsets only grow; an offset's byte lies at offset % capacity. The writer moves `tail` past what
 * it is about to overwrite, so a reader copies first and then asks spool_holds() whether the copy
 * is good. Each change is published by one store, so a writer's death tears nothing. */
#ifndef STORE_SPOOL_H
#define STORE_SPOOL_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stddef.h>

#include "lib/store/format.h"

struct spool_marks {
    alignas(64) _Atomic uint64_t tail; /* the oldest entry that is still whole */
    _Atomic uint64_t visible;          /* the end of what is delivered */
};

struct spool {
    struct spool_marks *marks;
    unsigned char *bytes;
    uint64_t capacity;
};

void spool_read(const struct spool *spool, uint64_t offset, void *to, size_t size);

/* Write where the caller knows that there is room. */
void spool_put(const struct spool *spool, uint64_t offset, const void *from, size_t size);

/* The same, from another spool. */
void spool_copy(const struct spool *spool, uint64_t offset, const struct spool *from,
                uint64_t from_offset, size_t size);

/* Write beyond `visible`, dropping the oldest entries as needed. */
void spool_write(struct spool *spool, uint64_t offset, const void *from, size_t size);

/* Write an entry and its body. Returns the offset after them. */
uint64_t spool_write_entry(struct spool *spool, uint64_t offset, const struct entry *entry,
                           const void *body);

static inline struct entry spool_entry(const struct spool *spool, uint64_t offset)
{
    struct entry entry;
    spool_read(spool, offset, &entry, sizeof entry);
    return entry;
}

/* Whether what was just read from `offset` onwards had not been overwritten. */
static inline bool spool_holds(const struct spool *spool, uint64_t offset)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&spool->marks->tail, memory_order_relaxed) <= offset;
}

#endif
