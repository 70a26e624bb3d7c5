/* One end of a tunnel in the event loop. */
#include "jobs/protocol/wire.h"

#include <errno.h>

enum {
    BURST_BYTES = 4 * AGENT_CHUNK_BYTES,
};

static void on_input(void *context)
{
    struct wire *wire = context;
    unsigned char *body;
    size_t size;
    while (stream_take_frame(&wire->stream, AGENT_HEADER_BYTES + AGENT_PAYLOAD_MAX, &body, &size)) {
        struct frame frame;
        if (frames_parse(body, size, &frame))
            wire->events->frame(wire->owner, &frame);
        else
            stream_end(&wire->stream, EPROTO);
    }
}

static void on_closed(void *context, int error)
{
    (void)error;
    struct wire *wire = context;
    wire->events->closed(wire->owner);
}

void wire_open(struct wire *wire, sd_event *loop, int fd, const struct wire_events *events,
               void *owner)
{
    static const struct stream_events stream_events = { .input = on_input, .closed = on_closed };
    *wire = (struct wire){ .events = events, .owner = owner };
    stream_open(&wire->stream, loop, fd, PRIORITY_OTHERS, &stream_events, wire);
}

void wire_close(struct wire *wire)
{
    stream_abandon(&wire->stream);
}

bool wire_is_open(const struct wire *wire)
{
    return wire->stream.source != NULL;
}

void wire_hang_up(struct wire *wire)
{
    if (wire_is_open(wire))
        stream_end(&wire->stream, ECONNABORTED);
}

void wire_send(struct wire *wire, const struct frame *frame)
{
    if (wire_is_open(wire) && stream_is_writable(&wire->stream))
        frames_append(&wire->stream.out, frame);
}

void wire_send_fields(struct wire *wire, enum agent_frame type, struct bytes *fields)
{
    wire_send(wire, FRAME(type, .payload = *fields));
    bytes_clear(fields);
}

void wire_send_json(struct wire *wire, enum agent_frame type, const json_t *json)
{
    struct bytes payload = frames_from_json(json);
    wire_send_fields(wire, type, &payload);
}

void wire_pause(struct wire *wire, bool paused)
{
    if (wire_is_open(wire) && wire->stream.paused != paused)
        stream_pause(&wire->stream, paused);
}

bool wire_is_busy(const struct wire *wire)
{
    return wire->stream.out.size >= BURST_BYTES;
}

void wire_flush(struct wire *wire)
{
    if (wire_is_open(wire))
        stream_flush(&wire->stream);
}
