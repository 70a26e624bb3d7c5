/* Making new sites. */
#include "jobs/protocol/supply.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "jobs/core/warden.h"
#include "lib/base/alloc.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    SILENCE_MAX_S = 60, /* of all the sites that are not ready */
};

/* The way to one new site. */
struct delivery {
    struct new_site *site;
    struct wire wire;
    struct copy_progress copied;
    bool sent;
    bool ready;
    struct error *error; /* of them all: the first, or "" */
};

static int open_tunnel(struct ring_client *client, int rank, const char *id, bool create)
{
    int fd;
    const struct request *request =
        REQUEST(REQUEST_TUNNEL, .rank = rank, .key = id, .create = create);
    return ring_request_fds(client, request, RING_REGISTRY_TIMEOUT_MS, NULL, &fd, 1) == 0 ? fd : -1;
}

int supply_reach(struct ring_client *client, int rank, const char *id)
{
    return open_tunnel(client, rank, id, false);
}

static void fail(const struct delivery *delivery, const char *cause)
{
    if (delivery->error->text[0] == '\0')
        error_set(delivery->error, "cannot reach node %s: %s", delivery->site->node->name, cause);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct delivery *delivery = context;
    delivery->ready |= frame->type == AGENT_READY;
    if (frame->type != AGENT_STOPPING || delivery->error->text[0] != '\0')
        return;
    json_t *order = frames_to_json(frame);
    error_set(delivery->error, "%s: %s", delivery->site->node->name, text_at(order, "error"));
    json_decref(order);
}

static void on_closed(void *context)
{
    struct delivery *delivery = context;
    if (!delivery->ready)
        fail(delivery, "the connection to it broke; see \"ringctl status\", and its log");
}

/* What is queued here is left to the loop, whose waking for it brings on the next part. */
static void send_more(struct delivery *delivery, const struct copy_list *copies)
{
    struct wire *wire = &delivery->wire;
    if (delivery->sent || !wire_is_open(wire) ||
        copy_send(copies, &delivery->copied, wire, delivery->error) < 0)
        return;
    delivery->sent = delivery->copied.file == copies->count;
    if (delivery->sent) {
        wire_send(wire, FRAME(AGENT_SUPPLIED));
        wire_flush(wire);
    } else {
        stream_flush_later(&wire->stream);
    }
}

static void begin(struct delivery *delivery, sd_event *loop, struct ring_client *client,
                  uint64_t job, const struct supply *supply)
{
    static const struct wire_events events = { on_frame, on_closed };
    struct new_site *site = delivery->site;
    snprintf(site->id, sizeof site->id, "%" PRIu64 "-%08" PRIx32, job, arc4random());
    site->fd = open_tunnel(client, site->node->rank, site->id, true);
    if (site->fd < 0) {
        fail(delivery, ring_error_text());
        return;
    }
    wire_open(&delivery->wire, loop, fcntl(site->fd, F_DUPFD_CLOEXEC, 0), &events, delivery);
    wire_send(&delivery->wire, FRAME(AGENT_SETUP, .payload = supply->setup));
    send_more(delivery, &supply->copies);
}

static void await_all(sd_event *loop, struct delivery *deliveries, size_t count,
                      const struct copy_list *copies)
{
    for (size_t first = 0; first < count && deliveries->error->text[0] == '\0';) {
        if (deliveries[first].ready) {
            first++;
            continue;
        }
        if (sd_event_run(loop, (uint64_t)SILENCE_MAX_S * 1000000) <= 0)
            fail(&deliveries[first], "its agent does not answer; see whether its disk has stalled");
        for (size_t i = first; i < count; i++)
            send_more(&deliveries[i], copies);
    }
}

int supply_sites(struct ring_client *client, uint64_t job, const struct supply *supply,
                 struct new_site *sites, size_t count, struct error *error)
{
    sd_event *loop;
    int result = sd_event_new(&loop);
    if (result < 0)
        return error_set(error, "cannot start a job: %s", strerror(-result));
    struct delivery *deliveries = must(calloc(count + 1, sizeof *deliveries));
    error->text[0] = '\0';
    size_t begun = 0;
    for (; begun < count && error->text[0] == '\0'; begun++) {
        deliveries[begun] = (struct delivery){ .site = &sites[begun], .error = error };
        begin(&deliveries[begun], loop, client, job, supply);
    }
    await_all(loop, deliveries, count, &supply->copies);

    bool failed = error->text[0] != '\0';
    for (size_t i = 0; i < begun; i++) {
        if (failed && sites[i].fd >= 0) {
            wire_send(&deliveries[i].wire, FRAME(AGENT_WARDEN + WARDEN_DISMISS));
            wire_flush(&deliveries[i].wire);
            close(sites[i].fd);
        }
        wire_close(&deliveries[i].wire);
    }
    free(deliveries);
    sd_event_unref(loop);
    return failed ? -1 : 0;
}

static bool is_program(const struct bytes *fields, const char *name)
{
    const char *program = fields_get(fields, "program");
    while (program != NULL && strcmp(program, name) != 0)
        program = fields_next(fields, "program", program);
    return program != NULL;
}

int supply_take_over(struct supply *supply, const struct bytes *fields, struct error *error)
{
    const char *name = NULL, *path = NULL;
    while ((name = fields_next(fields, "copy", name)) != NULL &&
           (path = fields_next(fields, "path", path)) != NULL) {
        if (copy_add(&supply->copies, path, name, is_program(fields, name), error) < 0)
            return -1;
    }
    bytes_append(&supply->setup, fields->data,
                 MIN(fields_number(fields, "setup_bytes"), fields->size));
    return 0;
}

void supply_clear(struct supply *supply)
{
    bytes_clear(&supply->setup);
    copy_clear(&supply->copies);
}
