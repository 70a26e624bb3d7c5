/* Sending a list of copies to several nodes. */
#include "jobs/protocol/shipment.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jobs/protocol/convoy.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    CONVOY_MIN_BYTES = 1024 * 1024, /* less has gone through the tunnels before all could listen */
    STALL_MS = 3000,                /* for which one silent node holds up the others */
    RING_STALL_MS = 15000,          /* for which the ring may bring nothing to any */
    LAST_WORD_MS = 250, /* for one that has been sent everything, once enough are ready */
    LOOK_MS = 50,
};

enum stage {
    STAGE_OFFERING,
    STAGE_OFFERED,
    STAGE_WAITING, /* for the others' answers */
    STAGE_CONVOY,
    STAGE_TUNNEL,
    STAGE_SUPPLIED,
    STAGE_OVER,
};

/* The way to one recipient. */
struct delivery {
    struct recipient *recipient;
    const struct copy_list *copies;
    struct wire wire;
    enum stage stage;
    size_t offered;
    bool listens;
    char *wanted;
    struct cutter cutter;
    struct cutter_place taken;
    uint64_t taken_bytes; /* of the files before that */
    uint64_t heard_ms;    /* or when nothing was last due from it */
};

struct run {
    const struct shipment *shipment;
    sd_event *loop;
    struct delivery *deliveries, *end;
    struct convoy convoy;
    int own_rank; /* if there may be a convoy */
    bool routed;
    uint64_t now_ms;
};

int shipment_tunnel(struct ring_client *client, int rank, const char *site, bool create)
{
    int fd;
    const struct request *request =
        REQUEST(REQUEST_TUNNEL, .rank = rank, .key = site, .create = create);
    return ring_request_fds(client, request, RING_REGISTRY_TIMEOUT_MS, NULL, &fd, 1) == 0 ? fd : -1;
}

static void lose(struct delivery *delivery, const char *cause)
{
    struct recipient *recipient = delivery->recipient;
    if (delivery->stage != STAGE_OVER)
        error_set(&recipient->failure, "cannot reach node %s: %s", recipient->node->name, cause);
    delivery->stage = STAGE_OVER;
}

static void take_tunnel(struct delivery *delivery)
{
    delivery->stage = STAGE_TUNNEL;
    cutter_seek(&delivery->cutter, delivery->taken);
}

static void hear_wanted(struct delivery *delivery, const struct frame *frame)
{
    const struct copy_list *copies = delivery->copies;
    delivery->wanted = must(calloc(copies->count, 1));
    for (size_t i = 0; i < MIN(copies->count, frame->payload.size); i++) {
        if (frame->payload.data[i] == 0 || !S_ISREG(copies->files[i].status.st_mode))
            continue;
        delivery->wanted[i] = true;
        delivery->recipient->lacked_files++;
        delivery->recipient->lacked_bytes += (uint64_t)copies->files[i].status.st_size;
    }
    delivery->cutter = (struct cutter){ .copies = copies, .wanted = delivery->wanted };
    delivery->taken.file = cutter_next_wanted(copies, delivery->wanted, 0);
    delivery->listens = frame->process == 1;
    delivery->stage = STAGE_WAITING;
}

static void hear_stored(struct delivery *delivery, const struct frame *frame)
{
    const struct copy_list *copies = delivery->copies;
    struct cutter_place *taken = &delivery->taken;
    for (; taken->file < MIN((size_t)frame->process, copies->count); taken->file++) {
        if (delivery->wanted[taken->file])
            delivery->taken_bytes += (uint64_t)copies->files[taken->file].status.st_size;
    }
    off_t size = taken->file < copies->count ? copies->files[taken->file].status.st_size : 0;
    taken->offset = (off_t)MIN(frame->number, (uint64_t)size);
    delivery->listens &= frame->type != AGENT_MISSED;
    if (delivery->stage == STAGE_CONVOY && (!delivery->listens || taken->file == copies->count))
        take_tunnel(delivery);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct delivery *delivery = context;
    struct recipient *recipient = delivery->recipient;
    if (delivery->stage == STAGE_OVER)
        return;
    delivery->heard_ms = clock_now_ms();
    if (frame->type == AGENT_WANTED && delivery->stage == STAGE_OFFERED) {
        hear_wanted(delivery, frame);
    } else if ((frame->type == AGENT_STORED || frame->type == AGENT_MISSED) && delivery->wanted) {
        hear_stored(delivery, frame);
    } else if (frame->type == AGENT_READY) {
        recipient->ready = true;
        recipient->answer = frame->number;
        delivery->stage = STAGE_OVER;
    } else if (frame->type == AGENT_STOPPING) {
        json_t *order = frames_to_json(frame);
        error_set(&recipient->failure, "%s: %s", recipient->node->name, text_at(order, "error"));
        json_decref(order);
        recipient->refused = true;
        delivery->stage = STAGE_OVER;
    }
}

static void on_closed(void *context)
{
    lose(context, "the connection to it broke; see \"ringctl status\", and its log");
}

static bool is_remote(const struct run *run, const struct delivery *delivery)
{
    return delivery->recipient->node->rank != run->own_rank;
}

static void offer(const struct run *run, struct delivery *delivery)
{
    const struct copy_list *copies = delivery->copies;
    struct wire *wire = &delivery->wire;
    while (delivery->offered < copies->count && !wire_is_busy(wire)) {
        copy_announce(&copies->files[delivery->offered++], &wire->stream.out);
        delivery->heard_ms = run->now_ms;
    }
    if (delivery->offered < copies->count)
        return;
    const char *channel = is_remote(run, delivery) ? run->convoy.channel : "";
    wire_send(wire, copies->count > 0 ? FRAME(AGENT_OFFERED, .payload = frames_text(channel))
                                      : FRAME(AGENT_SUPPLIED));
    delivery->stage = copies->count > 0 ? STAGE_OFFERED : STAGE_SUPPLIED;
}

/* What is queued here is left to the loop, whose waking for it brings on the next part. */
static int send_more(const struct run *run, struct delivery *delivery, struct error *error)
{
    struct wire *wire = &delivery->wire;
    if (!wire_is_open(wire) || !stream_is_writable(&wire->stream))
        return 0;
    if (delivery->stage == STAGE_OFFERING)
        offer(run, delivery);
    while (delivery->stage == STAGE_TUNNEL && !wire_is_busy(wire)) {
        if (cutter_has_ended(&delivery->cutter)) {
            wire_send(wire, FRAME(AGENT_SUPPLIED));
            delivery->stage = STAGE_SUPPLIED;
        } else if (cutter_next(&delivery->cutter, &wire->stream.out, error) < 0) {
            return -1;
        }
    }
    if (delivery->stage == STAGE_OFFERING || delivery->stage == STAGE_TUNNEL)
        stream_flush_later(&wire->stream);
    else
        wire_flush(wire);
    return 0;
}

static void begin(const struct run *run, struct delivery *delivery)
{
    static const struct wire_events events = { on_frame, on_closed };
    struct recipient *recipient = delivery->recipient;
    recipient->fd = shipment_tunnel(run->shipment->client, recipient->node->rank,
                                    recipient->site != NULL ? recipient->site : SHIPMENT_SERVER,
                                    recipient->site != NULL);
    if (recipient->fd < 0) {
        lose(delivery, ring_error_text());
        return;
    }
    wire_open(&delivery->wire, run->loop, fcntl(recipient->fd, F_DUPFD_CLOEXEC, 0), &events,
              delivery);
    wire_send(&delivery->wire, run->shipment->opening);
    delivery->heard_ms = clock_now_ms();
    struct error unused;
    send_more(run, delivery, &unused);
}

static uint64_t silence_ms(const struct run *run, const struct delivery *delivery)
{
    return run->now_ms > delivery->heard_ms ? run->now_ms - delivery->heard_ms : 0;
}

/* Once all have answered, but for those that have fallen silent. */
static void route(struct run *run)
{
    size_t listeners = 0;
    for (const struct delivery *each = run->deliveries; each < run->end; each++) {
        if (each->stage < STAGE_WAITING && silence_ms(run, each) < STALL_MS)
            return;
        listeners += each->stage == STAGE_WAITING && each->listens;
    }
    run->routed = true;
    if (listeners < 2)
        return;
    for (const struct delivery *each = run->deliveries; each < run->end; each++) {
        if (each->stage == STAGE_WAITING && each->listens)
            convoy_add(&run->convoy, each->copies, each->wanted);
    }
    if (!convoy_set_out(&run->convoy, ring_socket_path(run->shipment->client)))
        return;
    for (struct delivery *each = run->deliveries; each < run->end; each++) {
        if (each->stage == STAGE_WAITING && each->listens)
            each->stage = STAGE_CONVOY;
    }
}

static bool is_before(struct cutter_place a, struct cutter_place b)
{
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

/* A recipient does not report every frame, so one that is this near has all that was sent. */
static bool keeps_up(const struct run *run, const struct delivery *delivery)
{
    return delivery->listens && delivery->recipient->failure.text[0] == '\0' &&
           delivery->wanted != NULL &&
           convoy_lead(&run->convoy, delivery->taken) < AGENT_STORED_BYTES;
}

static int drive_convoy(struct run *run, struct error *error)
{
    bool any_keeps_up = false;
    for (const struct delivery *each = run->deliveries; each < run->end; each++)
        any_keeps_up |= keeps_up(run, each);
    const struct delivery *slowest = NULL;
    for (struct delivery *each = run->deliveries; each < run->end; each++) {
        if (each->stage != STAGE_CONVOY)
            continue;
        if (keeps_up(run, each) && !cutter_has_ended(&run->convoy.cutter))
            each->heard_ms = run->now_ms;
        if (silence_ms(run, each) >= (any_keeps_up ? STALL_MS : RING_STALL_MS))
            take_tunnel(each);
        else if (slowest == NULL || is_before(each->taken, slowest->taken))
            slowest = each;
    }
    int result = slowest != NULL ? convoy_send(&run->convoy, slowest->taken, error) : 0;
    for (struct delivery *each = run->deliveries; result > 0 && each < run->end; each++) {
        if (each->stage == STAGE_CONVOY)
            take_tunnel(each);
    }
    return MIN(result, 0);
}

static int count_ready(const struct run *run)
{
    int ready = 0;
    for (const struct delivery *each = run->deliveries; each < run->end; each++)
        ready += each->recipient->ready;
    return ready;
}

/* One that has been sent everything finishes by itself. */
static void check_silence(const struct run *run, struct delivery *delivery, bool has_enough)
{
    bool has_all = delivery->stage == STAGE_SUPPLIED && delivery->wire.stream.out.size == 0;
    if (has_enough && silence_ms(run, delivery) >= (has_all ? LAST_WORD_MS : 2 * STALL_MS))
        delivery->stage = STAGE_OVER;
    if (silence_ms(run, delivery) >= (uint64_t)run->shipment->silence_ms)
        lose(delivery, "its agent does not answer; see whether its disk has stalled");
}

static void show_progress(const struct run *run, bool is_last)
{
    uint64_t total_bytes = 0, left_bytes = 0;
    for (const struct delivery *each = run->deliveries; each < run->end; each++) {
        uint64_t lacked = each->recipient->lacked_bytes;
        uint64_t taken = MIN(each->taken_bytes + (uint64_t)each->taken.offset, lacked);
        total_bytes = MAX(total_bytes, lacked);
        if (each->stage != STAGE_OVER && !is_last)
            left_bytes = MAX(left_bytes, lacked - taken);
    }
    const struct shipment_watcher *watcher = &run->shipment->watcher;
    if (watcher->show != NULL)
        watcher->show(watcher->context, total_bytes - left_bytes, total_bytes);
}

/* Time for which this process was suspended, or its own disk slow, is not the nodes' silence. */
static void tell_time(struct run *run)
{
    uint64_t before_ms = run->now_ms;
    run->now_ms = clock_now_ms();
    for (struct delivery *each = run->deliveries; each < run->end; each++) {
        if (run->now_ms > before_ms + STALL_MS / 2)
            each->heard_ms = run->now_ms;
    }
}

/* Returns 1 while there is more to wait for, then 0; or -1 with an error. */
static int step(struct run *run, struct error *error)
{
    const struct shipment *shipment = run->shipment;
    tell_time(run);
    if (!run->routed)
        route(run);
    if (run->convoy.client != NULL && drive_convoy(run, error) < 0)
        return -1;
    bool has_enough = shipment->enough > 0 && (size_t)count_ready(run) >= shipment->enough;
    int more = 0;
    for (struct delivery *each = run->deliveries; each < run->end; each++) {
        if (each->stage == STAGE_WAITING)
            each->heard_ms = run->now_ms;
        if (each->stage == STAGE_WAITING && run->routed)
            take_tunnel(each);
        if (send_more(run, each, error) < 0)
            return -1;
        check_silence(run, each, has_enough);
        if (shipment->all_or_none && each->recipient->failure.text[0] != '\0')
            return 0;
        if (each->recipient->failure.text[0] != '\0' && each->recipient->fd >= 0)
            shutdown(each->recipient->fd, SHUT_RDWR); /* so that it stops listening */
        more |= each->stage != STAGE_OVER;
    }
    show_progress(run, false);
    return more;
}

static void plan_convoy(struct run *run)
{
    struct ring_members *members;
    if (run->shipment->by_tunnels || run->shipment->count < 2 ||
        copy_total_bytes(run->shipment->copies) < CONVOY_MIN_BYTES ||
        ring_members_get(run->shipment->client, RING_REGISTRY_TIMEOUT_MS, &members) < 0)
        return;
    run->own_rank = members->rank;
    size_t others = run->shipment->count;
    for (size_t i = 0; i < run->shipment->count; i++)
        others -= run->shipment->recipients[i].node->rank == members->rank;
    if (others >= 2)
        convoy_name(&run->convoy);
    ring_members_destroy(members);
}

static void begin_all(struct run *run)
{
    const struct shipment *shipment = run->shipment;
    for (size_t i = 0; i < shipment->count; i++) {
        *run->end = (struct delivery){ &shipment->recipients[i], .copies = shipment->copies };
        run->now_ms = clock_now_ms();
        begin(run, run->end++);
        if (shipment->all_or_none && shipment->recipients[i].fd < 0)
            return;
    }
}

int shipment_run(const struct shipment *shipment, struct error *error)
{
    for (size_t i = 0; i < shipment->count; i++)
        shipment->recipients[i].fd = -1;
    struct run run = { .shipment = shipment };
    int result = sd_event_new(&run.loop);
    if (result < 0)
        return error_set(error, "cannot reach the nodes: %s", strerror(-result));
    run.deliveries = run.end = must(calloc(shipment->count + 1, sizeof *run.deliveries));
    plan_convoy(&run);
    begin_all(&run);
    while ((result = step(&run, error)) > 0)
        sd_event_run(run.loop, LOOK_MS * 1000);
    show_progress(&run, true);
    result = result < 0 ? -1 : count_ready(&run);

    for (struct delivery *each = run.deliveries; each < run.end; each++) {
        if (each->wanted != NULL)
            cutter_seek(&each->cutter, each->taken);
        free(each->wanted);
        wire_close(&each->wire);
    }
    convoy_clear(&run.convoy);
    free(run.deliveries);
    sd_event_unref(run.loop);
    return result;
}

void shipment_address(struct shipment *shipment, const struct ring_member *const *nodes,
                      size_t count)
{
    shipment->recipients = must(calloc(count + 1, sizeof *shipment->recipients));
    shipment->count = count;
    for (size_t i = 0; i < count; i++)
        shipment->recipients[i] = (struct recipient){ .node = nodes[i], .fd = -1 };
}

void shipment_clear(struct shipment *shipment)
{
    for (size_t i = 0; i < shipment->count; i++) {
        if (shipment->recipients[i].fd >= 0)
            close(shipment->recipients[i].fd);
    }
    free(shipment->recipients);
}
