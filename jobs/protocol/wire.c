/* One end of a tunnel in the event loop. */
#include "jobs/protocol/wire.h"

#include <errno.h>

#include "jobs/protocol/version1.h"

enum {
    BURST_BYTES = 4 * AGENT_CHUNK_BYTES,
};

static void take_frames(struct wire *wire)
{
    unsigned char *body;
    size_t size;
    while (stream_take_frame(&wire->stream, AGENT_HEADER_BYTES + AGENT_PAYLOAD_MAX, &body, &size)) {
        struct frame frame;
        if (frames_parse(body, size, &frame))
            wire->events->frame(wire->owner, &frame);
        else if (size > 0)
            stream_end(&wire->stream, EPROTO);
    }
}

static void on_input(void *context)
{
    struct wire *wire = context;
    struct bytes *in = &wire->stream.in;
    if (wire->peer == WIRE_PEER_UNHEARD && in->size >= VERSION1_TELLING_BYTES) {
        wire->peer = version1_is_spoken(in->data) ? WIRE_PEER_OUTDATED : WIRE_PEER_CURRENT;
        if (wire->peer == WIRE_PEER_OUTDATED)
            wire->events->outdated(wire->owner);
    }
    if (wire->peer == WIRE_PEER_CURRENT)
        take_frames(wire);
    else if (wire->peer == WIRE_PEER_OUTDATED)
        bytes_consume(in, in->size);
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

void wire_send(struct wire *wire, enum agent_frame type, uint32_t process, const void *data,
               size_t size)
{
    if (wire_is_open(wire) && stream_is_writable(&wire->stream) && wire->peer != WIRE_PEER_OUTDATED)
        frames_append(&wire->stream.out, type, process, data, size);
}

void wire_send_fields(struct wire *wire, enum agent_frame type, uint32_t process,
                      struct bytes *fields)
{
    wire_send(wire, type, process, fields->data, fields->size);
    bytes_clear(fields);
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
