/* Those who read a site's log. */
#include "jobs/agent/readers.h"

#include <stdio.h>
#include <time.h>

#include "lib/base/util.h"

/* What the holder is sent beyond a busy wire: the last words of processes that end. */
#define HOLDER_BACKLOG_MAX (8 * MIB)

void readers_add(struct readers *readers, struct log_reader *reader, struct wire *wire,
                 const struct frame *frame)
{
    readers_remove(reader);
    *reader = (struct log_reader){ .wire = wire, .cursor = { frame->number, -1, 0 } };
    snprintf(reader->token, sizeof reader->token, "%.*s", (int)frame->payload.size,
             frame->payload.data);
    LIST_INSERT_HEAD(&readers->all, reader, link);
}

void readers_remove(struct log_reader *reader)
{
    if (reader->wire == NULL)
        return;
    LIST_REMOVE(reader, link);
    log_cursor_close(&reader->cursor);
    reader->wire = NULL;
}

bool readers_is_holder(const struct readers *readers, const struct log_reader *reader)
{
    return reader->token[0] != '\0' && strcmp(reader->token, readers->holder) == 0;
}

void readers_log(struct readers *readers, enum agent_frame type, uint32_t process,
                 struct bytes payload)
{
    if (readers->final)
        return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    payload.size = MIN(payload.size, (size_t)AGENT_CHUNK_BYTES);
    const struct frame *frame = FRAME(
        type, process, (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000, payload);
    struct log_reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        bool room = readers_is_holder(readers, reader)
                        ? reader->wire->stream.out.size < HOLDER_BACKLOG_MAX
                        : !wire_is_busy(reader->wire);
        if (room && reader->cursor.offset == readers->log.end) {
            wire_send(reader->wire, frame);
            log_cursor_close(&reader->cursor);
            reader->cursor.offset += frames_size(frame);
        }
    }
    struct bytes bytes = { 0 };
    frames_append(&bytes, frame);
    log_append(&readers->log, &bytes);
    bytes_clear(&bytes);
}

void readers_tell(struct readers *readers, const struct frame *frame)
{
    struct log_reader *reader;
    LIST_FOREACH (reader, &readers->all, link)
        wire_send(reader->wire, frame);
}

/* What is read here is left to the loop, whose waking for it brings on the next part. */
static void serve(const struct readers *readers, struct log_reader *reader)
{
    struct stream *stream = &reader->wire->stream;
    wire_flush(reader->wire);
    if (!stream_is_writable(stream))
        return;
    if (reader->cursor.offset < readers->log.end && !wire_is_busy(reader->wire))
        log_read(&readers->log, &reader->cursor, &stream->out);
    if (readers->final && reader->cursor.offset >= readers->log.end && !reader->finished) {
        wire_send(reader->wire, FRAME(AGENT_FINAL));
        reader->finished = true;
    }
    stream_flush_later(stream);
}

bool readers_serve(struct readers *readers)
{
    bool waits = false;
    struct log_reader *reader;
    LIST_FOREACH (reader, &readers->all, link) {
        serve(readers, reader);
        waits |= readers_is_holder(readers, reader) &&
                 (wire_is_busy(reader->wire) || reader->cursor.offset < readers->log.end);
    }
    return waits;
}
