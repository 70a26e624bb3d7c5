/* One end of a tunnel: frames in and out of a socket, never blocking. */
#ifndef JOBS_PROTOCOL_WIRE_H
#define JOBS_PROTOCOL_WIRE_H

#include <stdbool.h>

#include "jobs/protocol/fields.h"
#include "jobs/protocol/protocol.h"

struct wire {
    int fd; /* -1 once closed */
    struct bytes in;
    struct bytes out;
};

struct frame {
    enum agent_frame type;
    uint32_t process;
    struct bytes payload; /* borrowed until the next wire_fill() */
};

/* Queue a frame, to be written by wire_flush(). A closed wire drops it. */
void wire_send(struct wire *wire, enum agent_frame type, uint32_t process, const void *data,
               size_t size);

/* The same for fields, which it clears. */
void wire_send_fields(struct wire *wire, enum agent_frame type, uint32_t process,
                      struct bytes *fields);

/* Whether enough is queued that bulk data should wait. */
bool wire_is_busy(const struct wire *wire);

/* Write what the socket takes. If the peer has gone the queue is dropped, and wire_fill() reports
 * that after the peer's last frames. */
void wire_flush(struct wire *wire);

/* Read what has arrived. Returns false if the peer has gone or has broken the framing. */
bool wire_fill(struct wire *wire);

/* Take the next whole frame that was read, if there is one. */
bool wire_next(struct wire *wire, struct frame *frame);

void wire_close(struct wire *wire);

#endif
