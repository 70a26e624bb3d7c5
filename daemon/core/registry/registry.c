/* The registry as a replicated state machine. */
#include "daemon/core/registry/registry.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/ring/registry.h"

enum {
    SNAPSHOT_PART_BYTES = 512 * 1024,
};

struct usage {
    size_t count;
    size_t bytes;
};

struct registry {
    struct registry_hooks hooks;
    struct view *view;
    uint64_t since; /* this node's */
    uint64_t revision;

    /* Each is {"value"}, with "rank", "since" and "client" if it is owned, or else perhaps
     * REGISTRY_FLAG_PINNED. Jansson keeps the order of insertion, in which history entries are
     * crowded out. */
    json_t *entries;
    json_t *counters;
    struct usage owned;
    struct usage history;
    size_t pinned_count;

    bool snapshot_wanted;
    json_t *held;     /* [from, operation] since the view; NULL once synced */
    json_t *arriving; /* the entries of a snapshot so far */
};

char *registry_encode(json_t *message, size_t *size)
{
    const json_t *value = json_object_get(message, "value");
    json_t *rest = must(json_copy(message));
    json_object_del(rest, "value");
    char *bytes = must(json_dumps(rest, JSON_COMPACT));
    json_decref(rest);
    *size = strlen(bytes);
    if (!json_is_string(value))
        return bytes;
    bytes = must(realloc(bytes, *size + 1 + json_string_length(value)));
    bytes[(*size)++] = '\n';
    memcpy(bytes + *size, json_string_value(value), json_string_length(value));
    *size += json_string_length(value);
    return bytes;
}

json_t *registry_decode(const char *bytes, size_t size)
{
    const char *end = memchr(bytes, '\n', size);
    size_t line = end ? (size_t)(end - bytes) : size;
    json_t *message = json_loadb(bytes, line, 0, NULL);
    /* A value with a zero byte could not be parsed as part of a snapshot. */
    if (end && !memchr(end, '\0', size - line))
        json_object_set_new(message, "value", json_stringn(end + 1, size - line - 1));
    return message;
}

struct registry *registry_create(const struct registry_hooks *hooks)
{
    struct registry *registry = must(calloc(1, sizeof *registry));
    registry->hooks = *hooks;
    registry->entries = must(json_object());
    registry->counters = must(json_object());
    registry->held = must(json_array());
    registry->arriving = must(json_object());
    return registry;
}

void registry_destroy(struct registry *registry)
{
    if (!registry)
        return;
    view_release(registry->view);
    json_decref(registry->entries);
    json_decref(registry->counters);
    json_decref(registry->held);
    json_decref(registry->arriving);
    free(registry);
}

static bool is_owned(const json_t *entry)
{
    return json_object_get(entry, "rank") != NULL;
}

static bool is_pinned(const json_t *entry)
{
    return json_is_true(json_object_get(entry, REGISTRY_FLAG_PINNED));
}

static size_t size_of(const char *key, const json_t *entry)
{
    return strlen(key) + json_string_length(json_object_get(entry, "value"));
}

static struct usage *usage_of(struct registry *registry, const json_t *entry)
{
    return is_owned(entry) ? &registry->owned : &registry->history;
}

static void note_change(struct registry *registry, const char *key)
{
    registry->revision++;
    registry->hooks.changed(registry->hooks.context, key);
}

static bool erase(struct registry *registry, const char *key)
{
    const json_t *entry = json_object_get(registry->entries, key);
    if (!entry)
        return false;
    usage_of(registry, entry)->count--;
    usage_of(registry, entry)->bytes -= size_of(key, entry);
    registry->pinned_count -= is_pinned(entry);
    note_change(registry, key);
    json_object_del(registry->entries, key);
    return true;
}

static void insert(struct registry *registry, const char *key, json_t *entry)
{
    erase(registry, key);
    usage_of(registry, entry)->count++;
    usage_of(registry, entry)->bytes += size_of(key, entry);
    registry->pinned_count += is_pinned(entry);
    json_object_set(registry->entries, key, entry);
    note_change(registry, key);
}

static void crowd_out(struct registry *registry)
{
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (registry->entries, next, key, entry) {
        if (registry->history.count <= REGISTRY_HISTORY_MAX &&
            registry->history.bytes <= REGISTRY_HISTORY_BYTES)
            break;
        if (!is_owned(entry) && (!is_pinned(entry) || registry->pinned_count > REGISTRY_PINNED_MAX))
            erase(registry, key);
    }
}

static bool has_room_to_own(const struct registry *registry, const char *key, const json_t *entry)
{
    const json_t *old = json_object_get(registry->entries, key);
    size_t freed = is_owned(old) ? size_of(key, old) : 0;
    return registry->owned.count - is_owned(old) < REGISTRY_OWNED_MAX &&
           registry->owned.bytes - freed + size_of(key, entry) <= REGISTRY_OWNED_BYTES;
}

static const struct node_record *find_member(const struct registry *registry, json_int_t rank)
{
    const struct node_record *node = view_find_rank(registry->view, (int32_t)rank);
    return node && node->standing == STANDING_MEMBER ? node : NULL;
}

static enum registry_outcome put(struct registry *registry, int32_t from, const char *key,
                                 const json_t *operation)
{
    json_t *value = json_object_get(operation, "value");
    const struct node_record *owner = find_member(registry, from);
    if (!owner || !json_is_string(value) || json_string_length(value) > RING_REGISTRY_VALUE_MAX)
        return REGISTRY_INVALID;
    if (json_is_true(json_object_get(operation, REGISTRY_FLAG_IF_ABSENT)) &&
        json_object_get(registry->entries, key))
        return REGISTRY_TAKEN;

    json_t *entry =
        must(json_is_true(json_object_get(operation, REGISTRY_FLAG_HISTORY))
                 ? json_pack("{sO}", "value", value)
                 : json_pack("{sO si sI sI}", "value", value, "rank", from, "since",
                             (json_int_t)owner->since, "client", number_at(operation, "client")));
    if (!is_owned(entry) && is_pinned(operation) &&
        size_of(key, entry) <= REGISTRY_PINNED_ENTRY_BYTES)
        json_object_set_new(entry, REGISTRY_FLAG_PINNED, json_true());
    bool fits = !is_owned(entry) || has_room_to_own(registry, key, entry);
    if (fits) {
        insert(registry, key, entry);
        crowd_out(registry);
    }
    json_decref(entry);
    return fits ? REGISTRY_DONE : REGISTRY_FULL;
}

static enum registry_outcome count(struct registry *registry, const char *key)
{
    json_int_t last = number_at(registry->counters, key);
    if (last == 0 && json_object_size(registry->counters) >= REGISTRY_COUNTERS_MAX)
        return REGISTRY_FULL;
    json_object_set_new(registry->counters, key, json_integer(last + 1));
    return REGISTRY_DONE;
}

static void release(struct registry *registry, int32_t from, json_int_t client)
{
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (registry->entries, next, key, entry) {
        if (is_owned(entry) && number_at(entry, "rank") == from &&
            number_at(entry, "client") == client)
            erase(registry, key);
    }
}

static enum registry_outcome perform(struct registry *registry, int32_t from,
                                     const json_t *operation)
{
    const char *op = json_string_value(json_object_get(operation, "op"));
    const char *key = json_string_value(json_object_get(operation, "key"));
    if (strcmp(op, "read") == 0)
        return REGISTRY_DONE;
    if (strcmp(op, "release") == 0) {
        release(registry, from, number_at(operation, "client"));
        return REGISTRY_DONE;
    }
    if (!key || strlen(key) > RING_REGISTRY_KEY_MAX)
        return REGISTRY_INVALID;
    if (strcmp(op, "put") == 0)
        return put(registry, from, key, operation);
    if (strcmp(op, "delete") == 0)
        return erase(registry, key) ? REGISTRY_DONE : REGISTRY_ABSENT;
    return strcmp(op, "count") == 0 ? count(registry, key) : REGISTRY_INVALID;
}

static void apply(struct registry *registry, int32_t from, const json_t *operation)
{
    registry->hooks.applied(registry->hooks.context, from, operation,
                            perform(registry, from, operation));
}

/* Only the last part has the counters. */
static void broadcast_part(struct registry *registry, json_t *entries, json_t *counters)
{
    json_t *part = must(json_pack("{si ss sI so sO*}", "version", REGISTRY_VERSION, "op",
                                  "snapshot", "view", (json_int_t)registry->view->number, "entries",
                                  entries, "counters", counters));
    registry->hooks.broadcast(registry->hooks.context, part);
    json_decref(part);
}

static void broadcast_snapshot(struct registry *registry)
{
    json_t *part = json_object(), *entry;
    size_t bytes = 0;
    const char *key;
    json_object_foreach (registry->entries, key, entry) {
        json_object_set(part, key, entry);
        bytes += size_of(key, entry);
        if (bytes >= SNAPSHOT_PART_BYTES) {
            broadcast_part(registry, part, NULL);
            part = json_object();
            bytes = 0;
        }
    }
    broadcast_part(registry, part, registry->counters);
}

static void adopt(struct registry *registry, json_t *counters)
{
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (registry->entries, next, key, entry)
        erase(registry, key);
    json_object_foreach (registry->arriving, key, entry)
        insert(registry, key, entry);
    json_object_clear(registry->arriving);
    json_object_clear(registry->counters);
    json_object_update(registry->counters, counters);

    json_t *held = registry->held;
    registry->held = NULL;
    size_t i;
    json_array_foreach (held, i, entry)
        apply(registry, (int32_t)json_integer_value(json_array_get(entry, 0)),
              json_array_get(entry, 1));
    json_decref(held);
}

static const struct node_record *eldest(const struct view *view)
{
    const struct node_record *found = &view->nodes[0];
    for (unsigned i = 1; i < view->member_count; i++) {
        if (view->nodes[i].since < found->since)
            found = &view->nodes[i];
    }
    return found;
}

static void take_snapshot_part(struct registry *registry, int32_t from, const json_t *part)
{
    if (unsigned_at(part, "view") != registry->view->number || from != eldest(registry->view)->rank)
        return;
    json_t *counters = json_object_get(part, "counters");
    if (counters)
        registry->snapshot_wanted = false;
    if (registry_is_synced(registry))
        return;
    json_object_update(registry->arriving, json_object_get(part, "entries"));
    if (counters)
        adopt(registry, counters);
}

void registry_deliver(struct registry *registry, int32_t from, json_t *message)
{
    const char *op = json_string_value(json_object_get(message, "op"));
    if (!op || number_at(message, "version") != REGISTRY_VERSION)
        return;
    if (strcmp(op, "snapshot") == 0)
        take_snapshot_part(registry, from, message);
    else if (registry_is_synced(registry))
        apply(registry, from, message);
    else
        json_array_append_new(registry->held, must(json_pack("[iO]", from, message)));
}

static void drop_orphans(struct registry *registry)
{
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (registry->entries, next, key, entry) {
        const struct node_record *owner = find_member(registry, number_at(entry, "rank"));
        if (is_owned(entry) && (!owner || owner->since != unsigned_at(entry, "since")))
            erase(registry, key);
    }
}

void registry_view(struct registry *registry, const struct view *view, uint64_t self)
{
    view_release(registry->view);
    registry->view = view_copy(view, 0);
    uint64_t since = view_find(view, self)->since;
    if (since != registry->since || !registry_is_synced(registry)) {
        registry->since = since;
        registry->snapshot_wanted = true;
        json_decref(registry->held);
        registry->held = must(json_array());
        json_object_clear(registry->arriving);
    }
    for (unsigned i = 0; i < view->member_count; i++)
        registry->snapshot_wanted |= view->nodes[i].since == view->number;
    drop_orphans(registry);
    if (registry->snapshot_wanted && eldest(view)->id == self)
        broadcast_snapshot(registry);
}

bool registry_is_synced(const struct registry *registry)
{
    return !registry->held;
}

uint64_t registry_revision(const struct registry *registry)
{
    return registry->revision;
}

uint64_t registry_counter(const struct registry *registry, const char *key)
{
    return unsigned_at(registry->counters, key);
}

json_t *registry_get(const struct registry *registry, const char *key)
{
    return json_object_get(json_object_get(registry->entries, key), "value");
}

json_t *registry_list(const struct registry *registry, const char *prefix)
{
    json_t *list = must(json_object()), *entry;
    size_t length = strlen(prefix);
    const char *key;
    json_object_foreach (registry->entries, key, entry) {
        if (strncmp(key, prefix, length) == 0)
            json_object_set(list, key, json_object_get(entry, "value"));
    }
    return list;
}
