/* The queue's order. */
#include "jobs/core/queue.h"

#include "jobs/core/sweep.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

struct round {
    const struct queue *queue;
    json_t *lines;     /* by user: the records that have yet to be tried, the first last */
    json_t *reservers; /* the next round's */
};

enum verdict {
    VERDICT_STARTED,
    VERDICT_RESERVES,
    VERDICT_WAITS,
};

bool queue_has(const json_t *record)
{
    return record_is_sweep(record) ? sweep_can_deal(record) : record_is_queued(record);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Adds "4 slots", "1 GPU" or "2.0 GiB of memory": the first that does not fit by itself. */
static void name_shortage(struct capacity *capacity, const struct needs *needs, enum room room,
                          struct error *why)
{
    struct amount there = capacity_sum(capacity, needs, room);
    struct needs slots = *needs, gpus = *needs;
    slots.each.gpus = slots.each.memory = gpus.each.memory = 0;
    const char *verb = room == ROOM_FREE ? "free" : "offered";
    uint64_t count = needs->processes;
    if (!capacity_fit(capacity, &slots, room))
        error_append(why, "%" PRIu64 " slot%s (%" PRIu64 " %s)", count * needs->each.slots,
                     plural(count * needs->each.slots), there.slots, verb);
    else if (!capacity_fit(capacity, &gpus, room))
        error_append(why, "%" PRIu64 " GPU%s (%" PRIu64 " %s)", count * needs->each.gpus,
                     plural(count * needs->each.gpus), there.gpus, verb);
    else
        error_append(why, "%.1f GiB of memory (%.1f %s)",
                     (double)(count * needs->each.memory) / (1024.0 * MIB),
                     (double)there.memory / (1024.0 * MIB), verb);

    size_t i;
    const json_t *label;
    json_array_foreach (json_object_get(needs->json, "labels"), i, label)
        error_append(why, "%s %s", i == 0 ? " on nodes labelled" : " and",
                     json_string_value(label));
    if (json_object_get(needs->json, "only") || json_object_get(needs->json, "avoid") ||
        json_object_get(needs->json, "places"))
        error_append(why, " on the nodes that it has chosen");
    if (needs->each.slots > 1 || needs->each.gpus > 1 || needs->each.memory > 0)
        error_append(why, count > 1 ? ", with each process's share on one node" : ", on one node");
}

bool queue_can_ever_fit(struct capacity *capacity, const json_t *record, struct error *why)
{
    const struct needs needs = needs_of(record);
    if (capacity_fit(capacity, &needs, ROOM_EVER))
        return true;
    error_set(why, "cannot start until the ring grows: it needs ");
    name_shortage(capacity, &needs, ROOM_EVER, why);
    return false;
}

static void explain(const struct round *round, const json_t *record, struct error *why)
{
    struct capacity *capacity = round->queue->capacity;
    const struct needs needs = needs_of(record);
    if (!queue_can_ever_fit(capacity, record, why))
        return;
    if (!capacity_fit(capacity, &needs, ROOM_OFFERED)) {
        error_set(why,
                  "waits for nodes that are drained, or have a full disk; see \"ringctl nodes\"");
    } else if (!capacity_fit(capacity, &needs, ROOM_FREE)) {
        error_set(why, "waits for ");
        name_shortage(capacity, &needs, ROOM_FREE, why);
    } else {
        error_set(why, "waits behind job %lld, for which free slots are reserved",
                  json_integer_value(json_array_get(round->reservers, 0)));
        if (!needs.brief)
            error_append(why, "; only work with a --time of up to %dm may go first",
                         CAPACITY_BRIEF_MS / 60000);
    }
}

/* One that the ring has forgotten was done, or the job that follows it would have been ended. */
static bool must_follow(const struct queue *queue, const json_t *record, struct error *why)
{
    uint64_t after = unsigned_at(json_object_get(record, "needs"), "after");
    json_t *first = after != 0
                        ? queue->source.find(queue->source.context, record_key(after, "", "").text)
                        : NULL;
    bool follows = first != NULL && strcmp(text_at(first, "state"), "done") != 0;
    json_decref(first);
    if (follows)
        error_set(why, "waits for job %" PRIu64 " to be done", after);
    return follows;
}

static enum verdict try(const struct round *round, json_t *record)
{
    const struct queue *queue = round->queue;
    const struct needs needs = needs_of(record);
    struct error why;
    bool follows = must_follow(queue, record, &why);
    if (!follows && capacity_fit(queue->capacity, &needs, ROOM_OPEN)) {
        queue->start(queue->context, record);
        return VERDICT_STARTED;
    }
    if (queue->waits != NULL && !follows)
        explain(round, record, &why);
    if (queue->waits != NULL)
        queue->waits(queue->context, record, &why);
    if (follows || capacity_sum(queue->capacity, NULL, ROOM_FREE).slots == 0 ||
        !capacity_reserve(queue->capacity, &needs))
        return VERDICT_WAITS;
    json_array_append_new(round->reservers, json_integer((json_int_t)record_number(record)));
    return VERDICT_RESERVES;
}

static void move_to_end(json_t *users, json_t *user)
{
    json_incref(user);
    json_array_remove(users, index_in(users, user));
    json_array_append_new(users, user);
}

/* Try the record at this place in its user's line. A sweep that has started stays there. */
static enum verdict serve(const struct round *round, json_t *line, size_t place)
{
    json_t *record = json_array_get(line, place);
    enum verdict verdict = try(round, record);
    if (verdict == VERDICT_STARTED)
        move_to_end(json_object_get(round->queue->turns, "users"), json_object_get(record, "user"));
    if (verdict != VERDICT_STARTED || !queue_has(record))
        json_array_remove(line, place);
    return verdict;
}

/* They keep their place while nothing is free, or the next free slot would be another's. */
static void serve_reservers(const struct round *round, json_t *by_number)
{
    size_t i;
    json_t *number;
    json_array_foreach (json_object_get(round->queue->turns, "reservers"), i, number) {
        const json_t *record = json_object_get(
            by_number, record_key((uint64_t)json_integer_value(number), "", "").text);
        json_t *line = json_object_get(round->lines, text_at(record, "user"));
        size_t place = record != NULL ? json_array_size(line) : 0;
        while (place > 0 && json_array_get(line, place - 1) != record)
            place--;
        if (place > 0 && serve(round, line, place - 1) == VERDICT_WAITS)
            json_array_append(round->reservers, number);
    }
}

static void serve_in_turn(const struct round *round)
{
    const struct queue *queue = round->queue;
    json_t *users = must(json_copy(json_object_get(queue->turns, "users")));
    while (json_array_size(users) > 0 &&
           (queue->waits != NULL || capacity_sum(queue->capacity, NULL, ROOM_FREE).slots > 0)) {
        json_t *user = json_array_get(users, 0);
        json_t *line = json_object_get(round->lines, json_string_value(user));
        if (json_array_size(line) == 0)
            json_array_remove(users, 0);
        else if (serve(round, line, json_array_size(line) - 1) != VERDICT_WAITS)
            move_to_end(users, user);
    }
    json_decref(users);
}

/* A user with work that runs keeps the place; one who is new comes first. */
static void update_users(const struct round *round)
{
    json_t *before = json_object_get(round->queue->turns, "users"), *users = must(json_array());
    const char *name;
    json_t *item;
    json_object_foreach (round->lines, name, item) {
        json_t *user = must(json_string(name));
        if (index_in(before, user) == json_array_size(before))
            json_array_insert(users, 0, user);
        json_decref(user);
    }
    size_t i;
    json_array_foreach (before, i, item) {
        if (json_is_string(item) && json_object_get(round->lines, json_string_value(item)) != NULL)
            json_array_append(users, item);
    }
    json_object_set_new(round->queue->turns, "users", users);
}

void queue_deal(const struct queue *queue, const json_t *records)
{
    struct round round = { queue, must(json_object()), must(json_array()) };
    json_t *by_number = must(json_object()), *sorted = must(record_sort(records));
    for (size_t i = json_array_size(sorted); i-- > 0;) {
        json_t *record = json_array_get(sorted, i);
        const char *user = json_string_value(json_object_get(record, "user"));
        if (user == NULL || !record_was_queued(record) || record_has_ended(record))
            continue;
        if (json_object_get(round.lines, user) == NULL)
            json_object_set_new(round.lines, user, json_array());
        if (!queue_has(record))
            continue;
        json_array_append(json_object_get(round.lines, user), record);
        json_object_set(by_number, record_key(record_number(record), "", "").text, record);
    }
    update_users(&round);
    serve_reservers(&round, by_number);
    serve_in_turn(&round);
    json_object_set_new(queue->turns, "reservers", round.reservers);
    json_decref(round.lines);
    json_decref(by_number);
    json_decref(sorted);
}
