/* A queue of bytes that grows as needed and keeps its contents contiguous. Zeroed, it is empty. */
#ifndef CORE_FIFO_H
#define CORE_FIFO_H

#include <stddef.h>

struct fifo {
    unsigned char *bytes;
    size_t start;
    size_t end;
    size_t capacity;
};

static inline size_t fifo_size(const struct fifo *fifo)
{
    return fifo->end - fifo->start;
}

/* The oldest bytes of a queue that is not empty; valid until it next grows. */
static inline unsigned char *fifo_front(const struct fifo *fifo)
{
    return fifo->bytes + fifo->start;
}

/* Room for `size` more bytes, of which fifo_commit() adds the first so many. */
unsigned char *fifo_reserve(struct fifo *fifo, size_t size);
void fifo_commit(struct fifo *fifo, size_t size);

void fifo_push(struct fifo *fifo, const void *bytes, size_t size);
void fifo_pop(struct fifo *fifo, size_t size);

/* Empty the queue and release its memory. */
void fifo_clear(struct fifo *fifo);

#endif
