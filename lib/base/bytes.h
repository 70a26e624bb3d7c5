/* A queue of bytes that grows as needed, by must(), and keeps its contents contiguous. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <stddef.h>

/* All zeros is an empty queue. */
struct bytes {
    char *data;
    size_t size;
    size_t consumed; /* allocated before `data` */
    size_t capacity;
};

/* Room for `size` more bytes at the end. Add to `bytes->size` what was written there. */
char *bytes_reserve(struct bytes *bytes, size_t size);
void bytes_append(struct bytes *bytes, const void *data, size_t size);

/* Drop the oldest bytes, which stay where they are until the queue next grows. */
void bytes_consume(struct bytes *bytes, size_t size);

/* Empty the queue and release its memory. */
void bytes_clear(struct bytes *bytes);

#endif
