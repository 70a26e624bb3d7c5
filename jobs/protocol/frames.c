/* The body of a frame to or from an agent. */
#include "jobs/protocol/frames.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/frame.h"

struct bytes frames_bytes(const void *data, size_t size)
{
    return (struct bytes){ .data = (char *)data, .size = size };
}

struct bytes frames_text(const char *text)
{
    return frames_bytes(text, strlen(text));
}

struct bytes frames_from_json(const json_t *json)
{
    struct bytes payload = { 0 };
    char *text = json != NULL ? json_dumps(json, JSON_COMPACT) : NULL;
    if (text != NULL)
        bytes_append(&payload, text, strlen(text));
    free(text);
    return payload;
}

json_t *frames_to_json(const struct frame *frame)
{
    return json_loadb(frame->payload.data, frame->payload.size, 0, NULL);
}

size_t frames_size(const struct frame *frame)
{
    return FRAME_HEADER_BYTES + AGENT_HEADER_BYTES + frame->payload.size;
}

void frames_write_head(char *head, const struct frame *frame)
{
    frame_write_header(head, AGENT_HEADER_BYTES + frame->payload.size);
    char *body = head + FRAME_HEADER_BYTES;
    body[0] = (char)frame->type;
    memcpy(body + 1, &(uint32_t){ htole32(frame->process) }, sizeof frame->process);
    memcpy(body + 5, &(uint64_t){ htole64(frame->number) }, sizeof frame->number);
}

void frames_append(struct bytes *queue, const struct frame *frame)
{
    char *body = frame_reserve(queue, AGENT_HEADER_BYTES + frame->payload.size);
    frames_write_head(body - FRAME_HEADER_BYTES, frame);
    if (frame->payload.size > 0)
        memcpy(body + AGENT_HEADER_BYTES, frame->payload.data, frame->payload.size);
}

bool frames_parse(void *body, size_t size, struct frame *frame)
{
    if (size < AGENT_HEADER_BYTES)
        return false;
    uint32_t process;
    uint64_t number;
    memcpy(&process, (char *)body + 1, sizeof process);
    memcpy(&number, (char *)body + 5, sizeof number);
    *frame = (struct frame){ *(unsigned char *)body, le32toh(process), le64toh(number),
                             frames_bytes((char *)body + AGENT_HEADER_BYTES,
                                          size - AGENT_HEADER_BYTES) };
    return true;
}

bool frames_take_logged(struct bytes *queue, struct frame *frame)
{
    struct bytes body;
    return frame_take(queue, AGENT_HEADER_BYTES + AGENT_CHUNK_BYTES, &body) == FRAME_WHOLE &&
           frames_parse(body.data, body.size, frame) && frames_is_logged(frame);
}
