/* A circular log of entries. */
#include "lib/store/log.h"

#include "lib/base/util.h"

void log_read(const struct log *log, uint64_t offset, void *to, size_t size)
{
    uint64_t start = offset % log->capacity;
    size_t first = MIN(size, log->capacity - start);
    memcpy(to, log->bytes + start, first);
    memcpy((unsigned char *)to + first, log->bytes, size - first);
}

static void make_room(struct log *log, uint64_t end)
{
    uint64_t tail = atomic_load_explicit(&log->marks->tail, memory_order_relaxed);
    if (end - tail <= log->capacity)
        return;
    while (end - tail > log->capacity) {
        assert(tail < log->marks->visible);
        struct entry oldest = log_entry(log, tail);
        tail += entry_span(&oldest);
    }
    atomic_store_explicit(&log->marks->tail, tail, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

void log_write(struct log *log, uint64_t offset, const void *from, size_t size)
{
    make_room(log, offset + size);
    uint64_t start = offset % log->capacity;
    size_t first = MIN(size, log->capacity - start);
    memcpy(log->bytes + start, from, first);
    memcpy(log->bytes, (const unsigned char *)from + first, size - first);
}

uint64_t log_write_entry(struct log *log, uint64_t offset, const struct entry *entry,
                         const void *body)
{
    log_write(log, offset, entry, sizeof *entry);
    if (entry->size > 0)
        log_write(log, offset + sizeof *entry, body, entry->size);
    return offset + entry_span(entry);
}
