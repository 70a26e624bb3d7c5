/* Locks and barriers. */
#include "daemon/core/registry/queues.h"

#include "lib/base/alloc.h"
#include "lib/ring/protocol.h"

#define QUEUES_BYTES (4 * MIB) /* of each kind */
#define ALL_LOCKS ""
#define LONGEST_LEASE "longest lease" /* a counter, and so on disk, while there is any lock */

static json_t *queue_of(const struct table *table, enum table_kind kind, const char *name)
{
    return json_object_get(table_get(table, kind, name), "queue");
}

/* Takes the reference to `queue`. */
static void replace(struct table *table, enum table_kind kind, const char *name, json_t *queue)
{
    if (json_array_size(queue) > 0)
        table_write(table, kind, name, json_pack("{s:O}", "queue", queue));
    else
        table_place(table, kind, name, NULL);
    json_decref(queue);
    if (kind == KIND_LOCK && json_object_size(table->entries[KIND_LOCK]) == 0)
        table_place(table, KIND_COUNTER, LONGEST_LEASE, NULL);
}

uint64_t queue_longest_lease_ms(const struct table *table)
{
    return strtoull(text_at(table_get(table, KIND_COUNTER, LONGEST_LEASE), "value"), NULL, 10);
}

static void note_lease(struct table *table, uint64_t lease_ms)
{
    if (lease_ms > queue_longest_lease_ms(table))
        table_write(table, KIND_COUNTER, LONGEST_LEASE,
                    json_pack("{s:o}", "value", json_sprintf("%ju", (uintmax_t)lease_ms)));
}

const json_t *queue_holder(const struct table *table, const char *name)
{
    return table_get(table, KIND_LOCK, ALL_LOCKS)
               ? NULL
               : json_array_get(queue_of(table, KIND_LOCK, name), 0);
}

const json_t *queue_find(const struct table *table, enum table_kind kind, const char *name,
                         struct owner owner, bool *holds)
{
    size_t i;
    const json_t *place;
    json_array_foreach (queue_of(table, kind, name), i, place) {
        *holds = i == 0 && !table_get(table, KIND_LOCK, ALL_LOCKS);
        if (owner_has(owner, place))
            return place;
    }
    *holds = false;
    return NULL;
}

/* Returns the longer queue, or NULL if there is no room. Takes the reference to `place`. */
static json_t *lengthen(const struct table *table, enum table_kind kind, const char *name,
                        json_t *place)
{
    json_t *old = queue_of(table, kind, name), *queue = NULL;
    if (json_array_size(old) < QUEUE_LENGTH_MAX && table->bytes[kind] < QUEUES_BYTES) {
        queue = must(old ? json_copy(old) : json_array());
        json_array_append(queue, place);
    }
    json_decref(place);
    return queue;
}

enum registry_outcome queue_lock(struct table *table, struct owner owner, const json_t *operation)
{
    const char *name = text_at(operation, "key");
    bool holds;
    if (strcmp(name, ALL_LOCKS) == 0)
        return REGISTRY_INVALID;
    if (queue_find(table, KIND_LOCK, name, owner, &holds))
        return REGISTRY_DONE;
    if (json_is_true(json_object_get(operation, "at_once")) &&
        (queue_of(table, KIND_LOCK, name) || queue_of(table, KIND_LOCK, ALL_LOCKS)))
        return REGISTRY_TAKEN;
    uint64_t fence = table->revision + 1;
    json_t *place =
        json_pack("{s:I, s:s, s:I}", "fence", (json_int_t)fence, "note",
                  text_at(operation, "value"), "lease_ms", number_at(operation, "lease_ms"));
    json_t *queue = lengthen(table, KIND_LOCK, name, owner_mark(must(place), owner));
    if (!queue)
        return REGISTRY_FULL;
    replace(table, KIND_LOCK, name, queue);
    note_lease(table, unsigned_at(operation, "lease_ms"));
    table->user_revision = fence; /* so that no power cut lets a later holder have a lower one */
    return REGISTRY_DONE;
}

enum registry_outcome queue_barrier(struct table *table, struct owner owner,
                                    const json_t *operation, json_t **passed)
{
    const char *name = text_at(operation, "key");
    uint64_t count = unsigned_at(operation, "count");
    const json_t *first = json_array_get(queue_of(table, KIND_BARRIER, name), 0);
    bool holds;
    if (count == 0 || count > QUEUE_LENGTH_MAX)
        return REGISTRY_INVALID;
    if (first && unsigned_at(first, "count") != count)
        return REGISTRY_TAKEN;
    if (queue_find(table, KIND_BARRIER, name, owner, &holds))
        return REGISTRY_DONE;
    json_t *queue =
        lengthen(table, KIND_BARRIER, name,
                 owner_mark(must(json_pack("{s:I}", "count", (json_int_t)count)), owner));
    if (!queue)
        return REGISTRY_FULL;
    if (json_array_size(queue) == count) {
        *passed = queue;
        queue = NULL;
    }
    replace(table, KIND_BARRIER, name, queue);
    return REGISTRY_DONE;
}

/* Returns a new reference to what is to stand in that place, or NULL for nothing. */
typedef json_t *place_filter(json_t *place, bool is_holder, const void *context);

static bool filter_queue(struct table *table, enum table_kind kind, const char *name,
                         place_filter *filter, const void *context)
{
    json_t *queue = must(json_array()), *place;
    bool changed = false;
    size_t i;
    json_array_foreach (queue_of(table, kind, name), i, place) {
        json_t *kept = filter(place, kind == KIND_LOCK && i == 0, context);
        changed |= kept != place;
        json_array_append_new(queue, kept);
    }
    if (changed)
        replace(table, kind, name, queue);
    else
        json_decref(queue);
    return changed;
}

static void filter_all(struct table *table, place_filter *filter, const void *context)
{
    for (enum table_kind kind = KIND_LOCK; kind <= KIND_BARRIER; kind++) {
        json_t *entries = must(json_copy(table->entries[kind])), *entry;
        const char *name;
        json_object_foreach (entries, name, entry)
            filter_queue(table, kind, name, filter, context);
        json_decref(entries);
    }
}

static json_t *unless_owned(json_t *place, bool is_holder, const void *owner)
{
    (void)is_holder;
    return owner_has(*(const struct owner *)owner, place) ? NULL : json_incref(place);
}

enum registry_outcome queue_leave(struct table *table, enum table_kind kind, const char *name,
                                  struct owner owner)
{
    return filter_queue(table, kind, name, unless_owned, &owner) ? REGISTRY_DONE : REGISTRY_ABSENT;
}

void queue_release(struct table *table, struct owner owner)
{
    filter_all(table, unless_owned, &owner);
}

static json_t *unless_departed(json_t *place, bool is_holder, const void *context)
{
    const struct view *view = context;
    if (json_object_get(place, "lost") || owner_remains(view, place))
        return json_incref(place);
    json_t *marked = is_holder ? must(json_copy(place)) : NULL;
    json_object_set_new(marked, "lost", json_integer((json_int_t)view->number));
    return marked;
}

void queue_follow_view(struct table *table, const struct view *view)
{
    filter_all(table, unless_departed, view);
}

void queue_distrust(struct table *table, uint64_t view, uint64_t lease_ms)
{
    replace(table, KIND_LOCK, ALL_LOCKS,
            must(json_pack("[{s:I, s:I}]", "lost", (json_int_t)view, "lease_ms",
                           (json_int_t)lease_ms)));
    note_lease(table, lease_ms);
}

uint64_t queue_latest_loss(const struct table *table, uint64_t *lease_ms)
{
    uint64_t latest = *lease_ms = 0;
    const char *name;
    json_t *entry;
    json_object_foreach (table->entries[KIND_LOCK], name, entry) {
        const json_t *holder = json_array_get(json_object_get(entry, "queue"), 0);
        latest = MAX(latest, unsigned_at(holder, "lost"));
        if (json_object_get(holder, "lost"))
            *lease_ms = MAX(*lease_ms, unsigned_at(holder, "lease_ms"));
    }
    return latest;
}

static json_t *unless_expired(json_t *place, bool is_holder, const void *view)
{
    uint64_t lost = unsigned_at(place, "lost");
    return is_holder && lost != 0 && lost <= *(const uint64_t *)view ? NULL : json_incref(place);
}

void queue_expire(struct table *table, uint64_t view)
{
    filter_all(table, unless_expired, &view);
}
