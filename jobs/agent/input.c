/* The standard input of a site. */
#include "jobs/agent/input.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/ring/registry.h"

static void watch(struct input *input)
{
    if (input->ended && input->queue.size == 0)
        input->source = sd_event_source_disable_unref(input->source);
    if (input->source != NULL)
        sd_event_source_set_enabled(input->source,
                                    input->queue.size > 0 ? SD_EVENT_ON : SD_EVENT_OFF);
}

/* Input that a process no longer wants is never reported as taken, which stops its sender. */
static int on_writable(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)ready;
    struct input *input = context;
    ssize_t written = write(fd, input->queue.data, input->queue.size);
    if (written > 0) {
        bytes_consume(&input->queue, (size_t)written);
        input->taken += (size_t)written;
        readers_tell(input->readers, FRAME(AGENT_TAKEN, .number = input->taken));
    } else if (errno != EAGAIN) {
        input->source = sd_event_source_disable_unref(source);
    }
    watch(input);
    return 0;
}

void input_connect(struct input *input, int fd)
{
    sd_event_source_disable_unref(input->source);
    sd_event_add_io(input->loop, &input->source, fd, EPOLLOUT, on_writable, input);
    sd_event_source_set_io_fd_own(must(input->source), true);
    watch(input);
}

void input_add(struct input *input, uint64_t offset, const struct bytes *data)
{
    if (input->ended || offset != input->received ||
        input->queue.size > 2 * (size_t)AGENT_INPUT_WINDOW)
        return;
    input->ended = data->size == 0;
    input->received += data->size;
    bytes_append(&input->queue, data->data, data->size);
    watch(input);
}

/* Messages may have been missed. The sender finds out what has come when it connects again. */
static void on_trouble(void *context, int code)
{
    (void)code;
    const struct input *input = context;
    struct log_reader *reader;
    LIST_FOREACH (reader, &input->readers->all, link)
        wire_hang_up(reader->wire);
}

static void on_event(void *context, const struct ring_event *event)
{
    uint64_t offset;
    if (event->kind == RING_EVENT_GAP)
        on_trouble(context, 0);
    if (event->kind != RING_EVENT_MESSAGE || event->size <= sizeof offset)
        return;
    memcpy(&offset, event->data, sizeof offset);
    struct bytes data =
        frames_bytes((const char *)event->data + sizeof offset, event->size - sizeof offset);
    input_add(context, le64toh(offset), &data);
}

/* The first event shows that the subscription is in force. */
int input_listen(struct input *input, const char *socket, const char *channel, struct error *error)
{
    static const struct subscription_events events = { on_event, on_trouble };
    const struct ring_event *view;
    if (subscription_open(&input->channel, input->loop, socket, channel, &events, input) < 0 ||
        ring_receive(input->channel.client, RING_REGISTRY_TIMEOUT_MS, &view) < 0)
        return error_set(error, "%s", ring_error_text());
    return 0;
}

void input_close(struct input *input)
{
    input->source = sd_event_source_disable_unref(input->source);
    subscription_close(&input->channel);
    bytes_clear(&input->queue);
}
