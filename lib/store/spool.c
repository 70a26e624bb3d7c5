/* A circular spool of entries. */
#include "lib/store/spool.h"

#include "lib/base/util.h"

void spool_read(const struct spool *spool, uint64_t offset, void *to, size_t size)
{
    uint64_t start = offset % spool->capacity;
    size_t first = MIN(size, spool->capacity - start);
    memcpy(to, spool->bytes + start, first);
    memcpy((unsigned char *)to + first, spool->bytes, size - first);
}

static void make_room(struct spool *spool, uint64_t end)
{
    uint64_t tail = atomic_load_explicit(&spool->marks->tail, memory_order_relaxed);
    if (end - tail <= spool->capacity)
        return;
    while (end - tail > spool->capacity) {
        assert(tail < spool->marks->visible);
        struct entry oldest = spool_entry(spool, tail);
        tail += entry_span(&oldest);
    }
    atomic_store_explicit(&spool->marks->tail, tail, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

void spool_put(const struct spool *spool, uint64_t offset, const void *from, size_t size)
{
    uint64_t start = offset % spool->capacity;
    size_t first = MIN(size, spool->capacity - start);
    memcpy(spool->bytes + start, from, first);
    memcpy(spool->bytes, (const unsigned char *)from + first, size - first);
}

void spool_copy(const struct spool *spool, uint64_t offset, const struct spool *from,
                uint64_t from_offset, size_t size)
{
    uint64_t start = from_offset % from->capacity;
    size_t first = MIN(size, from->capacity - start);
    spool_put(spool, offset, from->bytes + start, first);
    if (first < size)
        spool_put(spool, offset + first, from->bytes, size - first);
}

void spool_write(struct spool *spool, uint64_t offset, const void *from, size_t size)
{
    make_room(spool, offset + size);
    spool_put(spool, offset, from, size);
}

uint64_t spool_write_entry(struct spool *spool, uint64_t offset, const struct entry *entry,
                           const void *body)
{
    spool_write(spool, offset, entry, sizeof *entry);
    if (entry->size > 0)
        spool_write(spool, offset + sizeof *entry, body, entry->size);
    return offset + entry_span(entry);
}
