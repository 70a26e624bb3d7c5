/* A growing queue of bytes. */
#include "lib/base/bytes.h"

#include <string.h>

#include "lib/base/alloc.h"

char *bytes_reserve(struct bytes *bytes, size_t size)
{
    if (bytes->data == NULL || bytes->consumed + bytes->size + size > bytes->capacity) {
        char *base = NULL;
        if (bytes->data != NULL)
            base = memmove(bytes->data - bytes->consumed, bytes->data, bytes->size);
        /* Half stays free, so that each byte is moved a bounded number of times. */
        size_t wanted = 2 * bytes->size + size + 1;
        if (base == NULL || wanted > bytes->capacity) {
            base = must(realloc(base, wanted));
            bytes->capacity = wanted;
        }
        bytes->data = base;
        bytes->consumed = 0;
    }
    return bytes->data + bytes->size;
}

void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(bytes_reserve(bytes, size), data, size);
    bytes->size += size;
}

void bytes_consume(struct bytes *bytes, size_t size)
{
    if (size == 0)
        return;
    bytes->data += size;
    bytes->consumed += size;
    bytes->size -= size;
    /* Starting over keeps a busy queue in the cache. */
    if (bytes->size == 0) {
        bytes->data -= bytes->consumed;
        bytes->consumed = 0;
    }
}

void bytes_clear(struct bytes *bytes)
{
    if (bytes->data != NULL)
        free(bytes->data - bytes->consumed);
    *bytes = (struct bytes){ 0 };
}
