/* The receiving end of a shipment. */
#include "jobs/files/intake.h"

#include <poll.h>

#include "jobs/core/order.h"
#include "jobs/protocol/depot.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/ring/registry.h"

enum {
    REPORT_MS = 200,
};

void intake_refuse(struct wire *wire, const struct error *error)
{
    json_t *order = order_to_give_up(error->text);
    wire_send_json(wire, AGENT_STOPPING, order);
    wire_flush(wire);
    json_decref(order);
}

uint64_t intake_lacking_bytes(const struct intake *intake)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < intake->copies.count; i++)
        bytes += intake->wanted[i] ? (uint64_t)intake->copies.files[i].status.st_size : 0;
    return bytes;
}

static bool has_all(const struct intake *intake)
{
    return intake->next.file == intake->copies.count;
}

static void report(struct intake *intake, enum agent_frame type)
{
    wire_send(intake->pulse.wire,
              FRAME(type, (uint32_t)intake->next.file, (uint64_t)intake->next.offset));
    wire_flush(intake->pulse.wire);
    intake->unreported_bytes = 0;
    intake->report_ms = clock_deadline_ms(REPORT_MS);
}

static bool is_next(const struct intake *intake, const struct frame *frame)
{
    return !has_all(intake) && frame->process == intake->next.file &&
           frame->number == (uint64_t)intake->next.offset &&
           frame->payload.size == cutter_chunk_bytes(&intake->copies, intake->next);
}

/* The sender must hear of a leap over files that others want, or it would wait for this node. */
static int take_data(struct intake *intake, const struct bytes *data, struct error *error)
{
    size_t index = intake->next.file;
    const struct copy_file *file = &intake->copies.files[index];
    if (intake->next.offset == 0 && intake->target->open(intake, file, error) < 0)
        return -1;
    if (draft_write(&intake->draft, data) < 0)
        return draft_fail(file->path, error);
    intake->next.offset += (off_t)data->size;
    intake->unreported_bytes += data->size;
    if (intake->next.offset == file->status.st_size) {
        if (intake->target->keep(intake, file, error) < 0)
            return -1;
        intake->next = (struct cutter_place){ .file = cutter_next_wanted(
                                                  &intake->copies, intake->wanted, index + 1) };
    }
    if (intake->next.file > index + 1 || has_all(intake) ||
        intake->unreported_bytes >= AGENT_STORED_BYTES || clock_now_ms() >= intake->report_ms)
        report(intake, AGENT_STORED);
    return 0;
}

static void on_trouble(void *context, int code)
{
    (void)code;
    struct intake *intake = context;
    if (!intake->missed && !intake->over)
        report(intake, AGENT_MISSED);
    intake->missed = true;
}

/* Then the sender has left this node behind, and may since have given it up. */
static bool has_news(const struct wire *wire)
{
    return poll(&(struct pollfd){ wire->stream.fd, .events = POLLIN }, 1, 0) > 0;
}

static void on_event(void *context, const struct ring_event *event)
{
    struct intake *intake = context;
    struct frame frame;
    struct error error;
    if (event->kind == RING_EVENT_GAP)
        on_trouble(intake, 0);
    if (event->kind != RING_EVENT_MESSAGE || intake->over || has_news(intake->pulse.wire) ||
        !frames_parse((void *)event->data, event->size, &frame))
        return;
    if (is_next(intake, &frame)) {
        intake->over = take_data(intake, &frame.payload, &error) < 0;
        if (intake->over)
            intake_refuse(intake->pulse.wire, &error);
    } else if (frame.process > intake->next.file ||
               (frame.process == intake->next.file &&
                frame.number > (uint64_t)intake->next.offset)) {
        on_trouble(intake, 0);
    }
}

/* Other accounts could read a channel, and send on it. The first event shows that the subscription
 * is in force. */
static bool listen_to(struct intake *intake, const struct bytes *name)
{
    static const struct subscription_events events = { on_event, on_trouble };
    char channel[RING_CHANNEL_MAX + 1] = "";
    const struct ring_event *view;
    if (name->size == 0 || name->size > RING_CHANNEL_MAX || has_all(intake) ||
        fields_get(intake->node, "account") != NULL)
        return false;
    memcpy(channel, name->data, name->size);
    if (subscription_open(&intake->channel, intake->loop, fields_get(intake->node, "socket"),
                          channel, &events, intake) == 0 &&
        ring_receive(intake->channel.client, RING_REGISTRY_TIMEOUT_MS, &view) == 0)
        return true;
    subscription_close(&intake->channel);
    return false;
}

static int choose(struct intake *intake, struct error *error)
{
    intake->wanted = must(calloc(intake->copies.count + 1, 1));
    if (intake->target->choose(intake, error) < 0)
        return -1;
    intake->next.file = cutter_next_wanted(&intake->copies, intake->wanted, 0);
    return 0;
}

static int take(struct intake *intake, const struct frame *frame, struct error *error)
{
    bool is_whole = intake->wanted != NULL;
    if (frame->type == AGENT_FILE && !is_whole)
        return copy_take(&intake->copies, &frame->payload, error);
    if (frame->type == AGENT_OFFERED && !is_whole) {
        if (choose(intake, error) < 0)
            return -1;
        bool listens = listen_to(intake, &frame->payload);
        wire_send(intake->pulse.wire, FRAME(AGENT_WANTED, listens, 0,
                                            frames_bytes(intake->wanted, intake->copies.count)));
        return 0;
    }
    subscription_close(&intake->channel);
    /* The channel may have brought more than the sender had heard of. */
    if (frame->type == AGENT_FILE_DATA && is_whole)
        return is_next(intake, frame) ? take_data(intake, &frame->payload, error) : 0;
    if (frame->type == AGENT_SUPPLIED && has_all(intake))
        return !is_whole && choose(intake, error) < 0 ? -1 : intake->target->finish(intake, error);
    return error_set(error, "its copies came out of order");
}

int intake_take(struct intake *intake, const struct frame *frame, struct error *error)
{
    int result =
        intake->over ? error_set(error, "it takes no more copies") : take(intake, frame, error);
    intake->over = result < 0 || frame->type == AGENT_SUPPLIED;
    return result;
}

void intake_close(struct intake *intake)
{
    subscription_close(&intake->channel);
    draft_drop(&intake->draft);
    depot_release(&intake->copies);
    free(intake->wanted);
    *intake = (struct intake){ .over = true };
}
