/* A socket in the event loop. */
#include "lib/base/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/frame.h"
#include "lib/base/util.h"

#define READ_BYTES (64 * KIB)
#define IDLE_CAPACITY_MAX (16 * KIB)

static void watch(struct stream *stream)
{
    bool writing = stream->out.size > 0 || stream->ending;
    bool reading = !stream->paused && !stream->ending;
    sd_event_source_set_io_events(stream->source,
                                  (writing ? EPOLLOUT : 0U) | (reading ? EPOLLIN : 0U));
}

/* Many connections are idle, so an empty buffer does not keep what a burst made it grow to. */
static void shrink(struct bytes *queue)
{
    if (queue->size == 0 && queue->capacity > IDLE_CAPACITY_MAX)
        bytes_clear(queue);
}

/* What has arrived can still be read, and the socket is now ready, whatever its state was. */
static void break_off(struct stream *stream, int error)
{
    if (stream->error == 0)
        stream->error = error;
    bytes_clear(&stream->out);
    shutdown(stream->fd, SHUT_RDWR);
}

void stream_end(struct stream *stream, int error)
{
    stream->ending = true;
    if (error != 0)
        break_off(stream, error);
    watch(stream);
}

void stream_flush(struct stream *stream)
{
    if (stream->error != 0)
        bytes_clear(&stream->out);
    if (stream->out.size == 0)
        return;
    ssize_t sent =
        send(stream->fd, stream->out.data, stream->out.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0)
        bytes_consume(&stream->out, (size_t)sent);
    else if (errno != EAGAIN)
        break_off(stream, errno);
    shrink(&stream->out);
    watch(stream);
}

void stream_flush_later(struct stream *stream)
{
    watch(stream);
}

void stream_write(struct stream *stream, const void *bytes, size_t size)
{
    bytes_append(&stream->out, bytes, size);
    stream_flush(stream);
}

void stream_pause(struct stream *stream, bool paused)
{
    stream->paused = paused;
    watch(stream);
}

static void read_input(struct stream *stream)
{
    static unsigned char buffer[READ_BYTES];
    ssize_t count = recv(stream->fd, buffer, sizeof buffer, MSG_DONTWAIT);
    if (count > 0) {
        bytes_append(&stream->in, buffer, (size_t)count);
        stream->events->input(stream->owner);
        shrink(&stream->in);
    } else if (count == 0 || errno != EAGAIN) {
        stream_end(stream, count == 0 ? 0 : errno);
        bytes_clear(&stream->out);
    }
}

static int on_ready(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)fd;
    struct stream *stream = context;
    bool broken = ready & (EPOLLHUP | EPOLLERR);
    /* Input first: a peer's last words are worth more than the error of writing to it. */
    if (!stream->ending && (broken || (ready & EPOLLIN))) {
        read_input(stream);
        if (broken && !stream->ending)
            return 0;
    }
    if (stream->out.size > 0 && (broken || (ready & EPOLLOUT))) {
        stream_flush(stream);
        if (stream->out.size == 0 && stream_is_writable(stream) && stream->events->drained)
            stream->events->drained(stream->owner);
    }
    if (stream->ending && stream->out.size == 0) {
        stream_abandon(stream);
        stream->events->closed(stream->owner, stream->error);
    }
    return 0;
}

static int on_failed(sd_event_source *source, void *context)
{
    (void)source;
    struct stream *stream = context;
    stream_abandon(stream);
    stream->events->closed(stream->owner, stream->error);
    return 0;
}

void stream_open(struct stream *stream, sd_event *loop, int fd, enum priority priority,
                 const struct stream_events *events, void *owner)
{
    *stream = (struct stream){ .fd = fd, .events = events, .owner = owner };
    int result =
        fd < 0 ? fd : sd_event_add_io(loop, &stream->source, fd, EPOLLIN, on_ready, stream);
    if (result < 0) {
        stream->ending = true;
        stream->error = -result;
        sd_event_add_defer(loop, &stream->source, on_failed, stream); /* needs only memory */
    }
    sd_event_source_set_priority(must(stream->source), priority);
}

void stream_abandon(struct stream *stream)
{
    if (!stream->source)
        return;
    stream->source = sd_event_source_disable_unref(stream->source);
    if (stream->fd >= 0)
        close(stream->fd);
    stream->fd = -1;
    bytes_clear(&stream->in);
    bytes_clear(&stream->out);
}

bool stream_take_frame(struct stream *stream, size_t max_bytes, unsigned char **bytes, size_t *size)
{
    struct bytes body;
    enum frame_state state =
        stream->ending ? FRAME_PARTIAL : frame_take(&stream->in, max_bytes, &body);
    if (state == FRAME_TOO_LARGE)
        stream_end(stream, EMSGSIZE);
    if (state != FRAME_WHOLE)
        return false;
    *bytes = (unsigned char *)body.data;
    *size = body.size;
    return true;
}
