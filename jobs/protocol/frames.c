/* The body of a frame between a coordinator and an agent. */
#include "jobs/protocol/frames.h"

#include <endian.h>
#include <string.h>

#include "lib/base/frame.h"

void frames_append(struct bytes *queue, enum agent_frame type, uint32_t process, const void *data,
                   size_t size)
{
    char *body = frame_reserve(queue, AGENT_HEADER_BYTES + size);
    body[0] = (char)type;
    memcpy(body + 1, &(uint32_t){ htole32(process) }, sizeof process);
    if (size > 0)
        memcpy(body + AGENT_HEADER_BYTES, data, size);
}

bool frames_parse(void *body, size_t size, struct frame *frame)
{
    if (size < AGENT_HEADER_BYTES)
        return false;
    uint32_t process;
    memcpy(&process, (char *)body + 1, sizeof process);
    *frame = (struct frame){
        .type = *(unsigned char *)body,
        .process = le32toh(process),
        .payload = { .data = (char *)body + AGENT_HEADER_BYTES, .size = size - AGENT_HEADER_BYTES },
    };
    return true;
}
