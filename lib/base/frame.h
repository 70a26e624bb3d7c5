/* The one framing of ringd's own byte streams: a 32-bit little-endian size, and that many bytes. */
#ifndef BASE_FRAME_H
#define BASE_FRAME_H

#include <stdint.h>

#include "lib/base/bytes.h"

enum {
    FRAME_HEADER_BYTES = 4,
};

void frame_write_header(void *header, size_t size);
size_t frame_read_header(const void *header);

/* Add a frame to a queue. Returns where its `size` bytes are to be written. */
char *frame_reserve(struct bytes *queue, size_t size);
void frame_append(struct bytes *queue, const void *data, size_t size);

enum frame_state {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_TOO_LARGE,
};

/* Take the queue's first frame, if it is whole. *body is borrowed until the queue next grows. */
enum frame_state frame_take(struct bytes *queue, size_t max_bytes, struct bytes *body);

#endif
