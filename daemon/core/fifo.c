/* A queue of bytes. */
#include "core/fifo.h"

#include <string.h>

#include "core/alloc.h"

unsigned char *fifo_reserve(struct fifo *fifo, size_t size)
{
    if (fifo->capacity - fifo->end < size) {
        size_t used = fifo_size(fifo);
        /* Half stays free, which keeps the cost of moving in proportion to what is pushed. */
        if (fifo->capacity < 2 * (used + size)) {
            fifo->capacity = 2 * (used + size);
            fifo->bytes = must(realloc(fifo->bytes, fifo->capacity));
        }
        memmove(fifo->bytes, fifo_front(fifo), used);
        fifo->start = 0;
        fifo->end = used;
    }
    return fifo->bytes + fifo->end;
}

void fifo_commit(struct fifo *fifo, size_t size)
{
    fifo->end += size;
}

void fifo_push(struct fifo *fifo, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    memcpy(fifo_reserve(fifo, size), bytes, size);
    fifo_commit(fifo, size);
}

void fifo_pop(struct fifo *fifo, size_t size)
{
    fifo->start += size;
    if (fifo->start == fifo->end)
        fifo->start = fifo->end = 0;
}

void fifo_clear(struct fifo *fifo)
{
    free(fifo->bytes);
    *fifo = (struct fifo){ 0 };
}
