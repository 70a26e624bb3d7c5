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

/* The way to one site. */
struct feed {
    struct bytes kept;
    uint64_t offset; /* of its first byte, in all that the process is given */
    uint64_t sent;
    bool end_sent;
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
    char data[AGENT_CHUNK_BYTES];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);
    for (size_t i = 0; size > 0 && i < input->count; i++)
        bytes_append(&input->feeds[i].kept, data, (size_t)size);
    if (size > 0)
        input->has_data = true;
    else
        input->ended = size == 0 || (errno != EAGAIN && !is_in_background());
    return 0;
}

static void forget_up_to(struct feed *feed, uint64_t offset)
{
    size_t size = offset > feed->offset ? MIN(offset - feed->offset, feed->kept.size) : 0;
    bytes_consume(&feed->kept, size);
    feed->offset += size;
}

void input_hear(struct input *input, const struct tail *tail, const struct frame *frame)
{
    if (tail->number >= input->count)
        return;
    struct feed *feed = &input->feeds[tail->number];
    if (frame->type == AGENT_TAKEN)
        forget_up_to(feed, frame->number);
    if (frame->type != AGENT_WATCHED)
        return;
    feed->sent = fields_number(&frame->payload, "received");
    feed->end_sent = false;
    if (tail->watches > 1)
        forget_up_to(feed, fields_number(&frame->payload, "taken"));
    /* An earlier holder has given the rest. */
    if (tail->watches == 1 || feed->sent > feed->offset + feed->kept.size)
        feed->offset = feed->sent;
}

static void send_kept(struct feed *feed, struct wire *wire, bool ended)
{
    while (!feed->end_sent && !wire_is_busy(wire)) {
        size_t done = feed->sent - feed->offset;
        size_t size = MIN(feed->kept.size - done, (size_t)AGENT_CHUNK_BYTES);
        if (size == 0 && !ended)
            break;
        wire_send(wire,
                  FRAME(AGENT_INPUT, 0, feed->sent,
                        size > 0 ? frames_bytes(feed->kept.data + done, size) : frames_text("")));
        feed->sent += size;
        feed->end_sent = size == 0;
    }
    stream_flush_later(&wire->stream);
}

/* The slowest sets the pace. */
uint64_t input_step(struct input *input, struct tails *tails)
{
    bool any = false, all_have_room = true;
    for (size_t i = 0; i < input->count; i++) {
        struct tail *tail = tails->each.items[i];
        struct feed *feed = &input->feeds[i];
        if (tail->finished) {
            bytes_clear(&feed->kept);
            continue;
        }
        if (tail->watched)
            send_kept(feed, &tail->wire, input->ended);
        any = true;
        all_have_room &= tail->watched && feed->kept.size < AGENT_INPUT_WINDOW;
    }
    bool wanted = any && all_have_room && !input->ended;
    bool barred = wanted && is_in_background();
    standard_watch(tails->loop, &input->source, wanted && !barred, STDIN_FILENO, EPOLLIN,
                   on_readable, input);
    return barred ? clock_deadline_ms(BACKGROUND_LOOK_MS) : UINT64_MAX;
}

void input_open(struct input *input, size_t count, bool ended)
{
    *input = (struct input){ count, must(calloc(count, sizeof *input->feeds)), .ended = ended };
}

void input_clear(struct input *input)
{
    sd_event_source_disable_unref(input->source);
    for (size_t i = 0; i < input->count; i++)
        bytes_clear(&input->feeds[i].kept);
    free(input->feeds);
    *input = (struct input){ 0 };
}
