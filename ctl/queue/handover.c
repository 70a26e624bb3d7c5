/* Giving others the results that this node keeps. */
#include "ctl/queue/handover.h"

#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/record.h"
#include "ctl/queue/harvest.h"
#include "jobs/protocol/supply.h"

enum {
    PART_BYTES = 4 * AGENT_CHUNK_BYTES,
    LOAD_BYTES = 16 * 1024 * 1024, /* of output, after which the results so far are kept */
};

/* What is on its way to one node. */
struct load {
    int fd;
    struct bytes frames;
    struct bytes results;
    uint64_t end; /* of their output */
    int outcome;
    struct error error;
};

static void send_part(struct load *load, enum agent_frame type, struct bytes *payload)
{
    struct bytes reply = { 0 };
    if (load->outcome == 0 && payload->size > 0)
        load->outcome =
            result_ask(load->fd, FRAME(type, .payload = *payload), &reply, &load->error);
    bytes_clear(&reply);
    bytes_clear(payload);
}

static void deliver(struct load *load)
{
    send_part(load, AGENT_KEEP_OUTPUT, &load->frames);
    send_part(load, AGENT_KEEP, &load->results);
    load->end = 0;
}

static void add_frame(void *context, const struct frame *frame)
{
    struct load *load = context;
    frames_append(&load->frames, frame);
    load->end += frames_size(frame);
    if (load->frames.size >= PART_BYTES)
        send_part(load, AGENT_KEEP_OUTPUT, &load->frames);
}

/* What has given way stays a gap, at the end. */
static void add_task(struct load *load, struct harvest *harvest, uint64_t index)
{
    struct result result = harvest->tasks[index].result;
    uint64_t done = 0;
    result.offset = load->end;
    if (!harvest_read(harvest, index, &done, add_frame, load)) {
        send_part(load, AGENT_KEEP_OUTPUT, &load->frames);
        load->end = result.offset + result.size;
        frames_append(&load->frames, FRAME(AGENT_MISSING, .number = load->end));
        send_part(load, AGENT_KEEP_OUTPUT, &load->frames);
    }
    result_append(&load->results, &result);
    if (load->end >= LOAD_BYTES || load->results.size == RESULTS_AT_ONCE * RESULT_BYTES)
        deliver(load);
}

static bool is_on(const struct harvest_task *task, int rank)
{
    return (task->copies[0].source != NULL && task->copies[0].source->rank == rank) ||
           (task->copies[1].source != NULL && task->copies[1].source->rank == rank);
}

/* Those that it does not have. With `only_from`, just those that are also there, or nowhere else.
 */
static void pass_to(struct harvest *harvest, int self, const struct ring_member *heir,
                    const struct ring_member *only_from)
{
    const char *key = text_at(record_plan(harvest->record), "key");
    struct load load = { .fd = supply_reach(harvest->client, heir->rank, key) };
    for (uint64_t i = 0; i < harvest->count && load.outcome == 0; i++) {
        const struct harvest_task *task = &harvest->tasks[i];
        if (harvest_has_result(harvest, i) && is_on(task, self) && !is_on(task, heir->rank) &&
            (only_from == NULL || is_on(task, only_from->rank) || task->copies[1].source == NULL))
            add_task(&load, harvest, i);
    }
    deliver(&load);
    if (load.outcome != 0)
        ctl_fail("warning: cannot pass the results of job %" PRIu64 " on to %s: %s",
                 record_number(harvest->record), heir->name, load.error.text);
    if (load.fd >= 0)
        close(load.fd);
}

/* The next member takes this one's place, or where it has a copy already, the one after it. */
void handover_results(struct ring_client *client)
{
    struct ring_members *members;
    bool has_heirs = ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) == 0 &&
                     members->quorate && members->count > 1;
    json_t *records = has_heirs ? record_list(client) : NULL, *record;
    size_t i;
    json_array_foreach (records, i, record) {
        size_t self = (size_t)(ring_members_find(members, members->rank) - members->members);
        const struct ring_member *next = &members->members[(self + 1) % members->count];
        struct harvest harvest = { 0 };
        if (record_is_sweep(record) && harvest_open(&harvest, client, record) == 0) {
            harvest_update(&harvest, record, false);
            pass_to(&harvest, members->rank, next, NULL);
            if (members->count > 2)
                pass_to(&harvest, members->rank, &members->members[(self + 2) % members->count],
                        next);
        }
        harvest_close(&harvest);
    }
    json_decref(records);
    ring_members_destroy(members);
}
