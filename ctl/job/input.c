/* ringctl's standard input while it has a job in the foreground. */
#include "ctl/job/input.h"

#include <errno.h>
#include <unistd.h>

#include "ctl/job/standard.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    BACKGROUND_LOOK_MS = 200, /* "fg" sends no signal to a job that is running */
};

/* There, what is typed is the shell's. */
static bool is_in_background(void)
{
    pid_t owner = tcgetpgrp(STDIN_FILENO);
    return owner > 0 && owner != getpgrp();
}

static int on_readable(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)fd;
    (void)ready;
    struct input *input = context;
    ssize_t size =
        read(STDIN_FILENO, bytes_reserve(&input->kept, AGENT_CHUNK_BYTES), AGENT_CHUNK_BYTES);
    if (size > 0)
        input->kept.size += (size_t)size;
    else
        input->ended = size == 0 || (errno != EAGAIN && !is_in_background());
    return 0;
}

static void forget_up_to(struct input *input, uint64_t offset)
{
    size_t size = offset > input->offset ? MIN(offset - input->offset, input->kept.size) : 0;
    bytes_consume(&input->kept, size);
    input->offset += size;
}

void input_hear(struct input *input, const struct tail *tail, const struct frame *frame)
{
    if (frame->type == AGENT_TAKEN)
        forget_up_to(input, frame->number);
    if (frame->type != AGENT_WATCHED)
        return;
    input->sent = fields_number(&frame->payload, "received");
    input->end_sent = false;
    if (tail->watches > 1)
        forget_up_to(input, fields_number(&frame->payload, "taken"));
    /* An earlier holder has given the rest. */
    if (tail->watches == 1 || input->sent > input->offset + input->kept.size)
        input->offset = input->sent;
}

static void send_kept(struct input *input, struct wire *wire)
{
    while (!input->end_sent && !wire_is_busy(wire)) {
        size_t done = input->sent - input->offset;
        size_t size = MIN(input->kept.size - done, (size_t)AGENT_CHUNK_BYTES);
        if (size == 0 && !input->ended)
            break;
        wire_send(wire,
                  FRAME(AGENT_INPUT, 0, input->sent,
                        size > 0 ? frames_bytes(input->kept.data + done, size) : frames_text("")));
        input->sent += size;
        input->end_sent = size == 0;
    }
    stream_flush_later(&wire->stream);
}

uint64_t input_step(struct input *input, struct tail *tail, sd_event *loop)
{
    bool open = tail->watched && !tail->finished;
    if (open)
        send_kept(input, &tail->wire);
    bool wanted = open && !input->ended && input->kept.size < AGENT_INPUT_WINDOW;
    bool barred = wanted && is_in_background();
    standard_watch(loop, &input->source, wanted && !barred, STDIN_FILENO, EPOLLIN, on_readable,
                   input);
    return barred ? clock_deadline_ms(BACKGROUND_LOOK_MS) : UINT64_MAX;
}

void input_clear(struct input *input)
{
    input->source = sd_event_source_disable_unref(input->source);
    bytes_clear(&input->kept);
}
