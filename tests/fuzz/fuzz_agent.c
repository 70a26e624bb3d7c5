/* The frames of a tunnel and the fields in them, arriving in pieces of any size. */
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "jobs/protocol/wire.h"

struct reader {
    struct bytes sent; /* and not yet seen as a frame */
    bool closed;
};

static void read_fields(const struct bytes *fields)
{
    for (const char *value = NULL; (value = fields_next(fields, "arg", value));)
        assert(value >= fields->data && value + strlen(value) < fields->data + fields->size);
    assert(fields_number(fields, "job") == 0 || fields_get(fields, "job"));
}

/* Written again, each frame is the next bytes that were sent. */
static void on_frame(void *owner, const struct frame *frame)
{
    struct reader *reader = owner;
    assert(!reader->closed);
    read_fields(&frame->payload);
    struct bytes again = { 0 };
    frames_append(&again, frame);
    assert(again.size <= reader->sent.size && !memcmp(again.data, reader->sent.data, again.size));
    bytes_consume(&reader->sent, again.size);
    bytes_clear(&again);
}

static void on_closed(void *owner)
{
    struct reader *reader = owner;
    assert(!reader->closed);
    reader->closed = true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct wire_events events = { on_frame, on_closed };
    int ends[2];
    sd_event *loop;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0 || sd_event_new(&loop) < 0)
        abort();
    struct reader reader = { 0 };
    struct wire wire;
    wire_open(&wire, loop, ends[0], &events, &reader);
    for (struct input input = { data, size }; input.size > 0 && !reader.closed;) {
        struct input piece = input_piece(&input);
        bytes_append(&reader.sent, piece.data, piece.size);
        if (send(ends[1], piece.data, piece.size, MSG_NOSIGNAL) < 0 || sd_event_run(loop, 0) < 0)
            abort();
    }
    close(ends[1]);
    sd_event_run(loop, 0);
    assert(reader.closed && !wire_is_open(&wire));
    bytes_clear(&reader.sent);
    sd_event_unref(loop);
    return 0;
}
