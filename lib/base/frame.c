/* The one framing of ringd's own byte streams. */
#include "lib/base/frame.h"

#include <endian.h>
#include <string.h>

void frame_write_header(void *header, size_t size)
{
    memcpy(header, &(uint32_t){ htole32((uint32_t)size) }, FRAME_HEADER_BYTES);
}

size_t frame_read_header(const void *header)
{
    uint32_t size;
    memcpy(&size, header, FRAME_HEADER_BYTES);
    return le32toh(size);
}

char *frame_reserve(struct bytes *queue, size_t size)
{
    char *header = bytes_reserve(queue, FRAME_HEADER_BYTES + size);
    frame_write_header(header, size);
    queue->size += FRAME_HEADER_BYTES + size;
    return header + FRAME_HEADER_BYTES;
}

void frame_append(struct bytes *queue, const void *data, size_t size)
{
    char *body = frame_reserve(queue, size);
    if (size > 0)
        memcpy(body, data, size);
}

enum frame_state frame_take(struct bytes *queue, size_t max_bytes, struct bytes *body)
{
    if (queue->size < FRAME_HEADER_BYTES)
        return FRAME_PARTIAL;
    size_t size = frame_read_header(queue->data);
    if (size > max_bytes)
        return FRAME_TOO_LARGE;
    if (queue->size - FRAME_HEADER_BYTES < size)
        return FRAME_PARTIAL;
    *body = (struct bytes){ .data = queue->data + FRAME_HEADER_BYTES, .size = size };
    bytes_consume(queue, FRAME_HEADER_BYTES + size);
    return FRAME_WHOLE;
}
