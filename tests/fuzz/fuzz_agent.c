/* The frames of a tunnel and the fields in them, arriving in pieces of any size. */
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "jobs/protocol/wire.h"

static void read_fields(const struct bytes *fields)
{
    for (const char *value = NULL; (value = fields_next(fields, "arg", value));)
        assert(value >= fields->data && value + strlen(value) < fields->data + fields->size);
    assert(fields_number(fields, "job") == 0 || fields_get(fields, "job"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        abort();
    struct wire wire = { .fd = ends[0] };
    for (struct input input = { data, size }; input.size > 0;) {
        struct input piece = input_piece(&input);
        if (send(ends[1], piece.data, piece.size, 0) < 0 || !wire_fill(&wire))
            break;
        for (struct frame frame; wire_next(&wire, &frame);)
            read_fields(&frame.payload);
    }
    wire_close(&wire);
    close(ends[1]);
    return 0;
}
