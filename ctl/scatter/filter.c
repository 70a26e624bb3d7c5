/* Scatter with a command. Shares reach the agents as type-B messages, a window at a time, and all
 * nodes work at once. After any break, the rest of a share takes its site's tunnel instead. Output
 * that comes before its turn waits in a temporary file. */
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/foreground.h"
#include "ctl/scatter/progress.h"
#include "ctl/scatter/scatter.h"
#include "jobs/protocol/frames.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

enum {
    /* A multiple of the tunnel's, so that a late message never overlaps a part of one of those. */
    MESSAGE_BYTES = 4 * AGENT_CHUNK_BYTES,
    SEND_TIMEOUT_MS = 10000,
};

/* How far one share has got. */
struct part {
    uint64_t sent;
    uint64_t taken;
    bool input_ended;
    bool by_tunnel;
    int early; /* a temporary file of output that came before its turn, or -1 */
    off_t stored;
    off_t replayed;
};

struct filter {
    struct foreground foreground;
    struct ring_client *sender; /* apart, since it cannot follow its daemon through a restart */
    const struct placement *placement;
    const struct shares *shares;
    struct part *parts; /* by site, as the shares are */
    size_t head;        /* the share whose output is due */
    char channel[RING_CHANNEL_MAX + 1];
    struct progress progress;
    char block[sizeof(uint64_t) + MESSAGE_BYTES];
};

/* A share that fails leaves the others to finish, so that only its lines need doing again. */
static json_t *make_labels(const struct shares *shares, size_t count)
{
    json_t *labels = must(json_array());
    for (const struct share *share = shares->each; share < shares->each + count; share++)
        json_array_append_new(
            labels, share->lines > 0 ? json_sprintf("lines %" PRIu64 "-%" PRIu64, share->first_line,
                                                    share->first_line + share->lines - 1)
                                     : json_string("an empty share"));
    return labels;
}

/* Returns false if there is no more to send now. */
static bool send_piece(struct filter *filter, struct tail *tail)
{
    struct part *part = &filter->parts[tail->number];
    const struct share *share = &filter->shares->each[tail->number];
    off_t at = share->start + (off_t)part->sent;
    size_t size = MIN((size_t)(part->by_tunnel ? AGENT_CHUNK_BYTES : MESSAGE_BYTES),
                      (size_t)(share->end - at));
    if (size == 0 || part->sent - part->taken >= AGENT_INPUT_WINDOW || wire_is_busy(&tail->wire))
        return false;
    char *data = filter->block + sizeof(uint64_t);
    struct error error;
    if (shares_read(filter->shares, at, data, size, &error) < 0) {
        foreground_abort(&filter->foreground, error.text);
        return false;
    }
    memcpy(filter->block, &(uint64_t){ htole64(part->sent) }, sizeof(uint64_t));
    if (part->by_tunnel)
        wire_send(&tail->wire, FRAME(AGENT_INPUT, 0, part->sent, frames_bytes(data, size)));
    else if (ring_post(filter->sender, filter->placement->nodes[tail->number]->rank,
                       filter->channel, filter->block, sizeof(uint64_t) + size,
                       SEND_TIMEOUT_MS) < 0)
        wire_hang_up(&tail->wire);
    part->sent += size;
    return stream_is_writable(&tail->wire.stream);
}

static void send_input(struct filter *filter, struct tail *tail)
{
    struct part *part = &filter->parts[tail->number];
    const struct share *share = &filter->shares->each[tail->number];
    uint64_t size = (uint64_t)(share->end - share->start), before = part->sent;
    if (!tail->watched || tail->finished || part->input_ended)
        return;
    if (part->taken == size) {
        /* Only now can the end, which takes the tunnel, not overtake the messages. */
        wire_send(&tail->wire, FRAME(AGENT_INPUT, .number = size));
        part->input_ended = true;
    } else if (part->by_tunnel || part->sent - part->taken <= AGENT_INPUT_WINDOW / 2) {
        while (send_piece(filter, tail))
            continue;
    }
    /* The next connection tells how much has come. */
    if (!part->by_tunnel && part->sent > before &&
        ring_flush(filter->sender, SEND_TIMEOUT_MS, NULL) < 0)
        wire_hang_up(&tail->wire);
    stream_flush_later(&tail->wire.stream);
}

static void take_output(struct filter *filter, size_t share, const struct bytes *data)
{
    struct part *part = &filter->parts[share];
    struct error error;
    if (filter->foreground.order != NULL)
        return;
    if (share == filter->head && part->replayed == part->stored)
        output_write(&filter->foreground.viewer.output, STDOUT_FILENO, data->data, data->size);
    else if (temporary_append(&part->early, data->data, data->size, &error) == 0)
        part->stored += (off_t)data->size;
    else
        foreground_abort(&filter->foreground, error.text);
}

static bool hear(void *context, const struct tail *tail, const struct frame *frame)
{
    struct filter *filter = context;
    struct part *part = &filter->parts[tail->number];
    if (frame->type == AGENT_STDOUT) {
        take_output(filter, tail->number, &frame->payload);
    } else if (frame->type == AGENT_TAKEN) {
        part->taken = frame->number;
        part->sent = MAX(part->sent, part->taken);
    } else if (frame->type == AGENT_WATCHED) {
        part->sent = fields_number(&frame->payload, "received");
        part->taken = fields_number(&frame->payload, "taken");
        part->by_tunnel = tail->watches > 1 || fields_get(&frame->payload, "by_tunnel") != NULL;
        part->input_ended = false;
    }
    return frame->type == AGENT_STDOUT;
}

static void close_early(struct part *part)
{
    if (part->early >= 0)
        close(part->early);
    part->early = -1;
}

/* Returns whether any is left. */
static bool replay(struct filter *filter)
{
    struct viewer *viewer = &filter->foreground.viewer;
    while (filter->head < filter->placement->count && filter->foreground.order == NULL) {
        struct part *part = &filter->parts[filter->head];
        if (part->replayed == part->stored &&
            tail_is_done(viewer->tails.each.items[filter->head])) {
            close_early(part);
            filter->head++;
            continue;
        }
        if (part->replayed == part->stored || output_is_full(&viewer->output))
            return true;
        ssize_t size = pread(part->early, filter->block, sizeof filter->block, part->replayed);
        if (size > 0) {
            output_write(&viewer->output, STDOUT_FILENO, filter->block, (size_t)size);
            part->replayed += size;
        } else {
            struct error error;
            error_set(&error, "cannot read a temporary file: %s", strerror(errno));
            foreground_abort(&filter->foreground, error.text);
        }
    }
    return false;
}

/* The bar gives way for good to anything else that reaches the terminal. */
static bool bar_has_given_way(const struct filter *filter)
{
    const struct output *output = &filter->foreground.viewer.output;
    return output->used[1] || (output->used[0] && isatty(STDOUT_FILENO));
}

static int on_progress_due(sd_event_source *timer, uint64_t now_us, void *context)
{
    (void)now_us;
    struct filter *filter = context;
    if (bar_has_given_way(filter))
        return 0;
    uint64_t taken = 0;
    for (size_t rank = 0; rank < filter->placement->count; rank++)
        taken += filter->parts[rank].taken;
    progress_show(&filter->progress, taken);
    sd_event_source_set_time(timer, filter->progress.due_ms * 1000);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
    return 0;
}

static bool step(void *context)
{
    struct filter *filter = context;
    const struct table *tails = &filter->foreground.viewer.tails.each;
    for (size_t i = 0; i < tails->count && filter->foreground.order == NULL; i++)
        send_input(filter, tails->items[i]);
    bool more = replay(filter);
    if (filter->progress.shown && bar_has_given_way(filter))
        progress_hide(&filter->progress);
    return more;
}

static int launch_and_serve(struct filter *filter, struct ring_client *client,
                            const struct ring_members *members, const struct job_spec *spec)
{
    const struct foreground_filter hooks = { { filter, hear }, step };
    struct viewer *viewer = &filter->foreground.viewer;
    json_t *labels = make_labels(filter->shares, filter->placement->count);
    int result = foreground_launch(&filter->foreground, client, members, spec, filter->placement,
                                   labels, &hooks);
    json_decref(labels);
    if (result != 0)
        return CTL_FAILED;
    description_channel(viewer->follower.job, filter->channel);
    /* The loop owns the timer. */
    if (filter->progress.due_ms != UINT64_MAX)
        sd_event_add_time(viewer->loop, NULL, CLOCK_MONOTONIC, filter->progress.due_ms * 1000, 1,
                          on_progress_due, filter);
    return foreground_finish(&filter->foreground);
}

int scatter_filter(struct ring_client *client, const struct ring_members *members,
                   const struct placement *placement, const struct shares *shares,
                   const struct job_spec *spec)
{
    struct filter *filter = must(calloc(1, sizeof *filter));
    filter->sender = ctl_connect();
    filter->placement = placement;
    filter->shares = shares;
    filter->progress = progress_start((uint64_t)(shares->end - shares->start));
    filter->parts = must(calloc(placement->count, sizeof *filter->parts));
    for (size_t i = 0; i < placement->count; i++)
        filter->parts[i].early = -1;

    int status =
        filter->sender != NULL ? launch_and_serve(filter, client, members, spec) : CTL_FAILED;
    ring_close(filter->sender);
    progress_hide(&filter->progress);
    for (size_t i = 0; i < placement->count; i++)
        close_early(&filter->parts[i]);
    free(filter->parts);
    free(filter);
    return status;
}
