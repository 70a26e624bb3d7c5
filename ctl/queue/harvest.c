/* A sweep's results, gathered from the nodes. */
#include "ctl/queue/harvest.h"

#include <endian.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "jobs/core/sweep.h"
#include "jobs/protocol/supply.h"
#include "lib/base/frame.h"
#include "lib/base/text.h"

enum {
    SLICE_BYTES = 4 * AGENT_CHUNK_BYTES,
};

static struct harvest_source *new_source(int rank, const char *id, bool is_batch)
{
    struct harvest_source *source = must(malloc(sizeof *source));
    *source = (struct harvest_source){ .rank = rank, .is_batch = is_batch, .fd = -1 };
    text_copy(source->id, sizeof source->id, id);
    return source;
}

static struct harvest_source *store_on(struct harvest *harvest, int rank)
{
    if (table_at(&harvest->stores, (size_t)rank) == NULL)
        table_put(&harvest->stores, (size_t)rank,
                  new_source(rank, text_at(record_plan(harvest->record), "key"), false));
    return table_at(&harvest->stores, (size_t)rank);
}

static void hang_up(struct harvest_source *source)
{
    if (source->fd >= 0)
        close(source->fd);
    source->fd = -1;
}

static void destroy_source(void *item)
{
    struct harvest_source *source = item;
    hang_up(source);
    bytes_clear(&source->slice);
    free(source);
}

/* A tunnel that was open may have been cut since. There may be thousands of batches, and an agent
 * stays while it has a caller, so theirs are not kept. */
static int ask(const struct harvest *harvest, struct harvest_source *source,
               const struct frame *question, struct bytes *reply, struct error *error)
{
    int result = source->fd >= 0 ? result_ask(source->fd, question, reply, error) : -1;
    if (result != 0) {
        hang_up(source);
        source->fd = supply_reach(harvest->client, source->rank, source->id);
        result = source->fd >= 0 ? result_ask(source->fd, question, reply, error)
                                 : error_set(error, "%s", ring_error_text());
    }
    if (result != 0 || source->is_batch)
        hang_up(source);
    return result;
}

/* Only the last batch to have had a task can be the one that counts. */
static void note_result(struct harvest *harvest, struct harvest_source *source,
                        const struct result *result)
{
    struct harvest_task *task = &harvest->tasks[result->index];
    const struct harvest_source *first = task->copies[0].source;
    const struct harvest_copy copy = { source, result->offset };
    if (result->batch > task->result.batch ||
        (result->batch == task->result.batch && first == NULL))
        *task = (struct harvest_task){ *result, { copy } };
    else if (result->batch == task->result.batch && source != first && !source->is_batch)
        task->copies[1] = copy;
    if (source->is_batch && harvest->states[result->index] == TASK_QUEUED)
        harvest->states[result->index] = TASK_RUNNING;
}

static bool list(struct harvest *harvest, struct harvest_source *source)
{
    struct bytes reply = { 0 };
    struct error error;
    bool answered;
    size_t count;
    do {
        answered = ask(harvest, source, FRAME(AGENT_RESULTS, .number = source->position), &reply,
                       &error) == 0;
        count = answered ? reply.size / RESULT_BYTES : 0;
        source->position += count;
        for (struct result result; answered && result_take(&reply, &result);) {
            if (result.index < harvest->count && result.batch != 0)
                note_result(harvest, source, &result);
        }
    } while (count == RESULTS_AT_ONCE);
    bytes_clear(&reply);
    return answered;
}

static void mark(const struct harvest *harvest, uint64_t index, uint64_t count,
                 enum task_state state)
{
    if (index < harvest->count)
        memset(harvest->states + index, (int)state, MIN(count, harvest->count - index));
}

static void mark_ranges(const struct harvest *harvest, const char *name, enum task_state state)
{
    size_t i;
    const json_t *range;
    json_array_foreach (json_object_get(record_plan(harvest->record), name), i, range)
        mark(harvest, (uint64_t)json_integer_value(json_array_get(range, 0)),
             (uint64_t)json_integer_value(json_array_get(range, 1)), state);
}

static void forget_batches(struct harvest *harvest)
{
    for (uint64_t i = 0; harvest->batches.count > 0 && i < harvest->count; i++) {
        const struct harvest_source *source = harvest->tasks[i].copies[0].source;
        if (source != NULL && source->is_batch)
            harvest->tasks[i] = (struct harvest_task){ 0 };
    }
    table_clear(&harvest->batches, destroy_source);
}

static void list_batches(struct harvest *harvest, bool asks)
{
    size_t i;
    const json_t *batch;
    json_array_foreach (record_sites(harvest->record), i, batch) {
        uint64_t index = unsigned_at(batch, "index"), count = unsigned_at(batch, "count");
        mark(harvest, index, count, TASK_QUEUED);
        if (asks)
            table_put(&harvest->batches, i,
                      new_source((int)number_at(batch, "rank"), text_at(batch, "id"), true));
        if (!asks || !list(harvest, harvest->batches.items[i]))
            mark(harvest, index, count, TASK_RUNNING);
    }
}

static void list_stores(struct harvest *harvest)
{
    struct ring_members *members;
    bool known = ring_members_get(harvest->client, CTL_REQUEST_TIMEOUT_MS, &members) == 0;
    const struct ring_members all = known ? ring_members_all(members) : (struct ring_members){ 0 };
    error_set(&harvest->unreached, "%s", known ? "" : "all, since ringd does not answer here");
    for (size_t i = 0; i < all.count; i++) {
        if (i >= members->count || !list(harvest, store_on(harvest, all.members[i].rank)))
            error_append(&harvest->unreached, "%s%s",
                         harvest->unreached.text[0] != '\0' ? ", " : "", all.members[i].name);
    }
    ring_members_destroy(members);
}

void harvest_update(struct harvest *harvest, json_t *record, bool running)
{
    json_incref(record);
    json_decref(harvest->record);
    harvest->record = record;
    forget_batches(harvest);
    mark(harvest, 0, harvest->count, TASK_MISSING);
    mark_ranges(harvest, "todo", record_has_ended(record) ? TASK_CANCELLED : TASK_QUEUED);
    mark_ranges(harvest, "lost", TASK_LOST);
    list_stores(harvest);
    list_batches(harvest, running);

    uint32_t batch = 0;
    bool counts = false;
    for (uint64_t i = 0; i < harvest->count; i++) {
        const struct result *result = &harvest->tasks[i].result;
        if (harvest->states[i] != TASK_MISSING || result->batch == 0)
            continue;
        if (result->batch != batch)
            counts = sweep_counts(record, batch = result->batch);
        if (counts)
            harvest->states[i] = result->status == 0 ? TASK_DONE : TASK_FAILED;
    }
}

static int fetch_selection(struct harvest *harvest, const char *deposit)
{
    struct ring_members *members;
    struct bytes fields = { 0 };
    struct error error;
    fields_add(&fields, "deposit=%s", deposit);
    int result = ring_members_get(harvest->client, CTL_REQUEST_TIMEOUT_MS, &members) == 0
                     ? ask(harvest, store_on(harvest, members->rank),
                           FRAME(AGENT_SELECTION, .payload = fields), &harvest->selection, &error)
                     : error_set(&error, "%s", ring_error_text());
    if (result == 0 && harvest->selection.size != harvest->count * sizeof(uint32_t))
        result = error_set(&error, "their list is damaged");
    if (result != 0)
        ctl_fail("cannot tell which tasks job %" PRIu64 " has: %s", record_number(harvest->record),
                 error.text);
    ring_members_destroy(members);
    bytes_clear(&fields);
    return result;
}

int harvest_open(struct harvest *harvest, struct ring_client *client, json_t *record)
{
    uint64_t count =
        MIN(unsigned_at(json_object_get(record, "tasks"), "total"), (uint64_t)SWEEP_TASKS_MAX);
    *harvest = (struct harvest){
        .client = client,
        .record = json_incref(record),
        .count = count,
        .tasks = must(calloc(count + 1, sizeof *harvest->tasks)),
        .states = must(calloc(count + 1, sizeof *harvest->states)),
    };
    if (!record_is_sweep(record)) {
        ctl_fail("job %" PRIu64
                 " has no tasks; those come of \"ringctl submit --array\" or --each-line",
                 record_number(record));
        return -1;
    }
    const char *deposit = text_at(json_object_get(record, "deposits"), "selection");
    return deposit[0] != '\0' ? fetch_selection(harvest, deposit) : 0;
}

void harvest_close(struct harvest *harvest)
{
    table_clear(&harvest->stores, destroy_source);
    table_clear(&harvest->batches, destroy_source);
    bytes_clear(&harvest->selection);
    json_decref(harvest->record);
    free(harvest->tasks);
    free(harvest->states);
}

uint32_t harvest_origin(const struct harvest *harvest, uint64_t index)
{
    return result_origin(&harvest->selection, index);
}

uint64_t harvest_number(const struct harvest *harvest, uint64_t index)
{
    return unsigned_at(record_plan(harvest->record), "first") + harvest_origin(harvest, index);
}

uint64_t harvest_find(const struct harvest *harvest, uint64_t number)
{
    uint64_t origin = number - unsigned_at(record_plan(harvest->record), "first"), index = 0;
    while (index < harvest->count && harvest_origin(harvest, index) != origin)
        index++;
    return index;
}

bool harvest_has_result(const struct harvest *harvest, uint64_t index)
{
    const struct harvest_source *source = harvest->tasks[index].copies[0].source;
    return harvest->states[index] == TASK_DONE || harvest->states[index] == TASK_FAILED ||
           (harvest->states[index] == TASK_RUNNING && source != NULL && source->is_batch);
}

/* The tasks that follow in its batch lie beside it, and are fetched with it. */
static uint32_t worth_fetching(const struct harvest *harvest, uint64_t index)
{
    uint64_t size = 0;
    for (const struct harvest_task *task = &harvest->tasks[index];
         task->result.batch == harvest->tasks[index].result.batch && size < SLICE_BYTES; task++)
        size += task->result.size;
    return (uint32_t)MIN(size, (uint64_t)SLICE_BYTES);
}

/* Returns false if this copy lacks the frame. It then tells where it goes on, if it does. */
static bool next_frame(const struct harvest *harvest, uint64_t index,
                       const struct harvest_copy *copy, uint64_t done, struct frame *frame)
{
    struct harvest_source *source = copy->source;
    uint64_t offset = copy->offset + done;
    struct error error;
    *frame = (struct frame){ 0 };
    if (source == NULL)
        return false;
    if (source->slice.size == 0 || source->slice_offset != offset) {
        source->slice_offset = offset;
        ask(harvest, source, FRAME(AGENT_SLICE, worth_fetching(harvest, index), .number = offset),
            &source->slice, &error);
    }
    if (!frames_take_logged(&source->slice, frame)) {
        source->slice.size = 0;
        return false;
    }
    source->slice_offset += frames_size(frame);
    return true;
}

bool harvest_read(struct harvest *harvest, uint64_t index, uint64_t *done,
                  void (*take)(void *context, const struct frame *frame), void *context)
{
    const struct harvest_task *task = &harvest->tasks[index];
    bool whole = true;
    while (*done < task->result.size) {
        struct frame frame, other;
        if (next_frame(harvest, index, &task->copies[0], *done, &frame)) {
            other = frame;
        } else if (!next_frame(harvest, index, &task->copies[1], *done, &other)) {
            bool goes_on =
                frame.type == AGENT_MISSING && frame.number > task->copies[0].offset + *done;
            *done = goes_on ? frame.number - task->copies[0].offset : task->result.size;
            whole = false;
            continue;
        }
        *done += frames_size(&other);
        take(context, &other);
    }
    return whole;
}
