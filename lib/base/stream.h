/* A socket in the event loop, with buffers both ways.
 *
 * No call here calls back: closing, like everything else, is reported later from the loop. So an
 * owner frees itself only in `closed`, and never while one of its own functions is running. */
#ifndef BASE_STREAM_H
#define BASE_STREAM_H

#include <stdbool.h>
#include <systemd/sd-event.h>

#include "lib/base/bytes.h"

/* When several sources are ready, the ring's own traffic goes first, so that a flood elsewhere
 * cannot make a neighbour look silent; and timers come after it, for the same reason. */
enum priority {
    PRIORITY_RING = -10,
    PRIORITY_TIMERS = -5,
    PRIORITY_OTHERS = 0,
};

struct stream_events {
    void (*input)(void *owner);             /* `in` has grown; consume what is whole */
    void (*drained)(void *owner);           /* `out` had to wait, and is now empty. May be NULL */
    void (*closed)(void *owner, int error); /* the last call. `error` is an errno value, or 0 */
};

struct stream {
    int fd;
    sd_event_source *source;
    struct bytes in;
    struct bytes out;
    bool paused;
    bool ending; /* nothing more is read; it closes once `out` is empty */
    int error;
    const struct stream_events *events;
    void *owner;
};

/* Takes over a socket, which may still be connecting. If the loop cannot watch it, or `fd` is a
 * negated errno value in its place, the stream has that `error` at once, and closes. */
void stream_open(struct stream *stream, sd_event *loop, int fd, enum priority priority,
                 const struct stream_events *events, void *owner);

/* Close at once, with no `closed`. */
void stream_abandon(struct stream *stream);

static inline bool stream_is_writable(const struct stream *stream)
{
    return !stream->ending && stream->error == 0;
}

/* If the write fails, the stream closes, but only after giving all the input that had arrived. */
void stream_write(struct stream *stream, const void *bytes, size_t size);

/* Send what the caller has put in `out`. */
void stream_flush(struct stream *stream);

/* The same, but from the loop, which therefore wakes as soon as the socket has room. */
void stream_flush_later(struct stream *stream);

/* Stop or resume reading from the socket. */
void stream_pause(struct stream *stream, bool paused);

/* Close: with an `error` at once, and with 0 after writing what is queued. */
void stream_end(struct stream *stream, int error);

/* Take the next frame, if it is whole. The bytes last until the event ends. A size above
 * `max_bytes` ends the stream with EMSGSIZE. */
bool stream_take_frame(struct stream *stream, size_t max_bytes, unsigned char **bytes,
                       size_t *size);

#endif
