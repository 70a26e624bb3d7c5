/* Putting a batch's results on two nodes, and serving results. */
#include "jobs/agent/keeper.h"

#include <unistd.h>

#include "jobs/agent/grant.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/request.h"

enum {
    MEMBERS_MS = 5000,
    SINGLE_MS = 10000, /* for which other members may refuse, before one copy has to do */
};

static int send_all(const struct keeper *keeper, int fd, struct error *error)
{
    struct log_cursor cursor = { .fd = -1 };
    struct bytes reply = { 0 };
    int result = 0;
    while (result == 0 && cursor.offset < keeper->log->end) {
        struct bytes frames = { 0 };
        log_read(keeper->log, &cursor, &frames);
        result = result_ask(fd, FRAME(AGENT_KEEP_OUTPUT, .payload = frames), &reply, error);
        bytes_clear(&frames);
    }
    if (result == 0)
        result = result_ask(fd, FRAME(AGENT_KEEP, .payload = *keeper->results), &reply, error);
    log_cursor_close(&cursor);
    bytes_clear(&reply);
    return result;
}

static unsigned copies(const struct keeper *keeper)
{
    return (unsigned)keeper->has_own + keeper->has_other;
}

/* To the nearest on its right that will take them. Returns how many copies there are then. */
static unsigned pass_on(struct keeper *keeper, struct ring_client *client,
                        const struct ring_members *members, const char *key, struct error *error)
{
    size_t self = (size_t)(ring_members_find(members, members->rank) - members->members);
    unsigned count = copies(keeper);
    for (size_t step = 1; step < members->count && count < 2; step++) {
        const struct ring_member *member = &members->members[(self + step) % members->count];
        if (keeper->has_other && keeper->other == member->rank)
            continue;
        int fd = supply_reach(client, member->rank, key);
        if ((fd < 0 ? error_set(error, "%s", ring_error_text()) : send_all(keeper, fd, error)) ==
            0) {
            keeper->has_other = true;
            keeper->other = member->rank;
            count++;
        } else {
            error_wrap(error, "cannot keep its results on %s", member->name);
        }
        if (fd >= 0)
            close(fd);
    }
    return count;
}

enum keeper_outcome keeper_keep(struct keeper *keeper, const char *key, struct error *error)
{
    keeper->has_own =
        keeper->has_own || results_keep(keeper->log, key, *keeper->results, error) == 0;
    struct ring_client *client = NULL;
    struct ring_members *members = NULL;
    enum keeper_outcome outcome = KEEPER_LATER;
    if (ring_connect(fields_get(keeper->node, "socket"), &client) != 0 ||
        ring_members_get(client, MEMBERS_MS, &members) != 0 || !members->quorate) {
        error->text[0] = '\0';
        keeper->single_ms = 0;
    } else if (pass_on(keeper, client, members, key, error) == 2) {
        outcome = KEEPER_DOUBLE;
    } else {
        if (keeper->single_ms == 0)
            keeper->single_ms = clock_deadline_ms(members->count > 1 ? SINGLE_MS : 0);
        if (copies(keeper) == 1 && clock_now_ms() >= keeper->single_ms)
            outcome = KEEPER_SINGLE;
    }
    ring_members_destroy(members);
    ring_close(client);
    return outcome;
}

static struct log *spool_of(struct keeper *keeper)
{
    if (keeper->spool.site == NULL) {
        text_append(keeper->spool_name, sizeof keeper->spool_name, "%s-in%d", keeper->log->site,
                    getpid());
        keeper->spool = *keeper->log;
        keeper->spool.site = keeper->spool_name;
        log_remove(&keeper->spool);
    }
    return &keeper->spool;
}

/* The reader may stop at any frame, so all of a part that reaches beyond the size is left out. */
static void slice(const struct log *log, uint64_t offset, uint64_t size, struct bytes *out)
{
    struct log_cursor cursor = { offset, -1, 0 };
    if (offset < log->end)
        log_read(log, &cursor, out);
    log_cursor_close(&cursor);
    struct bytes rest = *out;
    for (struct frame frame; out->size - rest.size < size && frames_take_logged(&rest, &frame);)
        continue;
    if (rest.size < out->size)
        out->size -= rest.size;
}

static int fetch_selection(const struct keeper *keeper, const struct frame *frame,
                           struct bytes *out, struct error *error)
{
    struct supply supply = { 0 };
    int result =
        grant_get_deposit(keeper->node, fields_get(&frame->payload, "deposit"), &supply, error);
    if (result == 0)
        bytes_append(out, supply.setup.data, supply.setup.size);
    supply_clear(&supply);
    return result;
}

static int answer(struct keeper *keeper, const struct frame *frame, struct bytes *out,
                  struct error *error)
{
    if (frame->type == AGENT_RESULTS && keeper->results == NULL) {
        results_list(keeper->log, frame->number, out);
    } else if (frame->type == AGENT_RESULTS) {
        bytes_append(out, keeper->results->data, frame->number == 0 ? keeper->results->size : 0);
    } else if (frame->type == AGENT_SLICE) {
        slice(keeper->log, frame->number, frame->process, out);
    } else if (frame->type == AGENT_SELECTION) {
        return fetch_selection(keeper, frame, out, error);
    } else if (frame->type == AGENT_KEEP_OUTPUT) {
        log_mirror(spool_of(keeper), frame->payload, 0);
        if (keeper->spool.has_failed)
            return error_set(error, "its disk is full, or failing");
    } else {
        int result = results_keep(spool_of(keeper), keeper->log->site, frame->payload, error);
        log_remove(&keeper->spool);
        return result;
    }
    return 0;
}

bool keeper_serve(struct keeper *keeper, struct wire *wire, const struct frame *frame)
{
    if (frame->type < AGENT_RESULTS || frame->type >= AGENT_REPLY)
        return false;
    struct bytes out = { 0 };
    struct error error;
    bool failed = answer(keeper, frame, &out, &error) != 0;
    wire_send(wire, FRAME(AGENT_REPLY, failed, .payload = failed ? frames_text(error.text) : out));
    bytes_clear(&out);
    return true;
}

void keeper_close(struct keeper *keeper)
{
    if (keeper->spool.site != NULL)
        log_remove(&keeper->spool);
}
