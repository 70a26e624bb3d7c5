/* One end of a tunnel in the event loop: frames in and out, never blocking. As with a stream, no
 * call here calls back. */
#ifndef JOBS_PROTOCOL_WIRE_H
#define JOBS_PROTOCOL_WIRE_H

#include "jobs/protocol/frames.h"
#include "lib/base/stream.h"

struct wire_events {
    void (*frame)(void *owner, const struct frame *frame);
    /* The last call: the peer has gone or has broken the framing, or wire_hang_up() was called. */
    void (*closed)(void *owner);
};

/* All zeros is a closed wire. */
struct wire {
    struct stream stream;
    const struct wire_events *events;
    void *owner;
};

/* Takes over a socket. */
void wire_open(struct wire *wire, sd_event *loop, int fd, const struct wire_events *events,
               void *owner);

/* Close at once, with no `closed`. Not from one of its own events. */
void wire_close(struct wire *wire);

/* Drop what is queued either way, and close from the loop. */
void wire_hang_up(struct wire *wire);

bool wire_is_open(const struct wire *wire);

/* Queue a frame, to be written by wire_flush(). A wire that is closing drops it. */
void wire_send(struct wire *wire, const struct frame *frame);

/* The same for a payload of fields, which it clears, or of JSON. */
void wire_send_fields(struct wire *wire, enum agent_frame type, struct bytes *fields);
void wire_send_json(struct wire *wire, enum agent_frame type, const json_t *json);

/* Whether enough is queued that bulk data should wait. */
bool wire_is_busy(const struct wire *wire);

/* Stop or resume reading. A hang-up is heard even so; what precedes it is bounded. */
void wire_pause(struct wire *wire, bool paused);

/* Write what the socket takes, and leave the rest to the loop. If the peer has gone, `closed`
 * follows its last frames. */
void wire_flush(struct wire *wire);

#endif
