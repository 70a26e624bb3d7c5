/* Reading the logs of all a job's sites as one. */
#include "ctl/job/tails.h"

#include <poll.h>

#include "ctl/ctl.h"
#include "jobs/protocol/supply.h"
#include "lib/base/clock.h"

enum {
    QUEUE_BYTES = 4 * AGENT_CHUNK_BYTES,
    RETRY_MS = 200,
    SO_FAR_PATIENCE_MS = 3000, /* with a member that does not answer */
    DRAIN_MS = 1000,
};

static void report_gap(struct tail *tail, const char *why)
{
    if (!tail->has_gap)
        tail->tails->hooks.missing(tail->tails->hooks.context, tail, why);
    tail->has_gap = true;
}

static void report_cleared(struct tail *tail)
{
    report_gap(tail, "it gave way to newer output (job_output_mib), or the disk lost it");
}

static void on_frame(void *context, const struct frame *frame)
{
    struct tail *tail = context;
    const struct tails *tails = tail->tails;
    if (frames_is_logged(frame) && !tail->finished) {
        frames_append(&tail->queue, frame);
        tail->offset += frames_size(frame);
    } else if (frame->type == AGENT_MISSING && !tail->finished) {
        tail->offset = frame->number;
        report_cleared(tail);
    } else if (frame->type == AGENT_WATCHED) {
        tail->offset = fields_number(&frame->payload, "from");
        tail->size =
            tails->extent != TAILS_SO_FAR || tail->watches == 0 ? frame->number : tail->size;
        tail->watched = true;
        tail->watches++;
        tail->broken_ms = 0;
    }
    tail->finished |= frame->type == AGENT_FINAL || (tails->extent == TAILS_SO_FAR &&
                                                     tail->watched && tail->offset >= tail->size);
    if (!frames_is_logged(frame))
        tails->hooks.told(tails->hooks.context, tail, frame);
}

static void on_closed(void *context)
{
    struct tail *tail = context;
    tail->watched = false;
}

static void watch(struct tail *tail, int fd)
{
    static const struct wire_events events = { on_frame, on_closed };
    const struct tails *tails = tail->tails;
    wire_open(&tail->wire, tails->loop, fd, &events, tail);
    wire_send(&tail->wire, FRAME(AGENT_WATCH, tails->extent == TAILS_RECENT && tail->watches == 0,
                                 tail->offset, frames_text(tails->token)));
    wire_flush(&tail->wire);
}

static struct tail *add_tail(struct tails *tails, const json_t *record)
{
    struct tail *tail = must(calloc(1, sizeof *tail));
    tail->tails = tails;
    tail->number = tails->each.count;
    tail->node = must(strdup(text_at(json_array_get(record_sites(record), tail->number), "node")));
    tail->unwanted = tails->only != SIZE_MAX && tails->only != tail->number;
    tail->finished = tail->unwanted;
    table_put(&tails->each, tail->number, tail);
    return tail;
}

void tails_adopt(struct tails *tails, const json_t *record, int fd)
{
    struct tail *tail = add_tail(tails, record);
    tail->attempts++;
    watch(tail, fd);
}

static bool has_left(struct ring_client *client, int rank)
{
    struct ring_members *members;
    bool left = ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) == 0 &&
                members->quorate && !ring_members_know(members, rank);
    ring_members_destroy(members);
    return left;
}

/* A site that was lost has no known end. If it was followed until then, the job's record has all
 * that there is to say. */
static void give_up_if_due(struct tail *tail, const json_t *record, const json_t *site,
                           bool refused, uint64_t now_ms)
{
    const struct tails *tails = tail->tails;
    bool lost = !record_site_is_open(site) && json_object_get(site, "output") == NULL;
    bool left = refused && has_left(tails->client, (int)number_at(site, "rank"));
    bool is_new = record_site_is_open(site) && record_site_is_granted(text_at(site, "id"));
    uint64_t waited_ms = now_ms - tail->broken_ms;
    if (record_is_running(record) && !lost && tails->extent != TAILS_SO_FAR)
        tail->broken_ms = MAX(tail->broken_ms, now_ms - SO_FAR_PATIENCE_MS);
    if (tails->extent == TAILS_SO_FAR || lost)
        tail->finished = (refused && !is_new) || waited_ms >= SO_FAR_PATIENCE_MS;
    else if (!record_site_is_open(site))
        tail->finished =
            left || (!record_is_running(record) &&
                     waited_ms >= unsigned_at(json_object_get(record, "plan"), "node_grace_ms"));
    if (tail->finished && !record_site_is_spare(site) &&
        !(lost && tail->watches > 0 && tails->extent != TAILS_SO_FAR))
        report_gap(tail, left ? "that node has left the ring"
                              : "that node is out of reach; try again when it is back");
}

/* Returns when to try again. */
static uint64_t tend(struct tail *tail, const json_t *record, uint64_t now_ms)
{
    const json_t *site = json_array_get(record_sites(record), tail->number);
    const json_t *end = json_object_get(site, "output");
    if (end != NULL && tail->offset >= (uint64_t)json_integer_value(end))
        tail->finished = true;
    else if (end != NULL && tail->finished && !tail->unwanted)
        report_cleared(tail);
    if (tail->finished || wire_is_open(&tail->wire))
        return UINT64_MAX;
    tail->broken_ms = tail->broken_ms != 0 ? tail->broken_ms : now_ms;
    if (now_ms < tail->retry_ms)
        return tail->retry_ms;
    tail->retry_ms = now_ms + RETRY_MS;
    int fd = supply_reach(tail->tails->client, (int)number_at(site, "rank"), text_at(site, "id"));
    if (fd < 0 || tail->attempts > 0)
        give_up_if_due(tail, record, site, fd < 0, now_ms);
    tail->attempts++;
    if (fd >= 0)
        watch(tail, fd);
    return tail->retry_ms;
}

/* Whether frames that it had before this moment are still on their way. */
static bool is_behind(const struct tail *tail)
{
    if (tail->finished || !wire_is_open(&tail->wire))
        return false;
    return tail->watched ? tail->offset < tail->size : tail->attempts == 1;
}

/* The tail whose frame is the earliest, or NULL if there is none or that cannot be known yet. */
static struct tail *choose(const struct tails *tails)
{
    struct tail *earliest = NULL;
    uint64_t earliest_us = UINT64_MAX;
    for (size_t i = 0; i < tails->each.count; i++) {
        struct tail *tail = tails->each.items[i];
        struct bytes queue = tail->queue;
        struct frame frame;
        if (queue.size == 0 && is_behind(tail))
            return NULL;
        if (queue.size > 0 && frames_take_logged(&queue, &frame) && frame.number <= earliest_us) {
            earliest = tail;
            earliest_us = frame.number;
        }
    }
    return earliest;
}

uint64_t tails_step(struct tails *tails, const json_t *record, uint64_t now_ms)
{
    const struct tails_hooks *hooks = &tails->hooks;
    while (tails->each.count < json_array_size(record_sites(record)))
        add_tail(tails, record);
    uint64_t due_ms = UINT64_MAX;
    for (size_t i = 0; i < tails->each.count; i++) {
        uint64_t retry_ms = tend(tails->each.items[i], record, now_ms);
        due_ms = MIN(due_ms, retry_ms);
    }
    struct frame frame;
    for (struct tail *tail; hooks->has_room(hooks->context) && (tail = choose(tails)) != NULL &&
                            frames_take_logged(&tail->queue, &frame);)
        hooks->logged(hooks->context, tail, &frame);
    for (size_t i = 0; i < tails->each.count; i++) {
        struct tail *tail = tails->each.items[i];
        wire_pause(&tail->wire, tail->queue.size >= QUEUE_BYTES);
    }
    return due_ms;
}

bool tails_are_done(const struct tails *tails)
{
    size_t i = 0;
    while (i < tails->each.count && tail_is_done(tails->each.items[i]))
        i++;
    return i == tails->each.count;
}

void tails_tell(struct tails *tails, const struct frame *frame)
{
    for (size_t i = 0; i < tails->each.count; i++) {
        struct tail *tail = tails->each.items[i];
        wire_send(&tail->wire, frame);
        wire_flush(&tail->wire);
    }
}

void tails_drain(struct tails *tails)
{
    uint64_t deadline_ms = clock_deadline_ms(DRAIN_MS);
    for (size_t i = 0; i < tails->each.count; i++) {
        struct wire *wire = &((struct tail *)tails->each.items[i])->wire;
        while (wire_is_open(wire) && wire->stream.out.size > 0 &&
               poll(&(struct pollfd){ wire->stream.fd, POLLOUT, 0 }, 1,
                    clock_left_ms(deadline_ms)) > 0)
            wire_flush(wire);
    }
}

static void destroy(void *item)
{
    struct tail *tail = item;
    wire_close(&tail->wire);
    bytes_clear(&tail->queue);
    free(tail->node);
    free(tail);
}

void tails_clear(struct tails *tails)
{
    table_clear(&tails->each, destroy);
}
