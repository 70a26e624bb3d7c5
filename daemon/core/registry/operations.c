/* What each operation does to a table. */
#include "daemon/core/registry/operations.h"

#include "lib/base/alloc.h"
#include "lib/base/escape.h"
#include "lib/ring/protocol.h"
#include "lib/ring/registry.h"

static const struct room {
    size_t count;
    size_t bytes;
} rooms[KIND_COUNT] = {
    [KIND_STORED] = { REGISTRY_STORED_MAX, REGISTRY_STORED_BYTES },
    [KIND_HISTORY] = { REGISTRY_HISTORY_MAX, REGISTRY_HISTORY_BYTES },
    [KIND_OWNED] = { REGISTRY_OWNED_MAX, REGISTRY_OWNED_BYTES },
    [KIND_LEASED] = { REGISTRY_OWNED_MAX, REGISTRY_OWNED_BYTES },
};

/* An operation, and who asks for it. */
struct call {
    struct table *table;
    const json_t *operation;
    const char *key;
    struct owner owner;
    bool guarded; /* a node of level 2 lets anyone change any entry, so then all must */
};

static bool flag_at(const json_t *object, const char *field)
{
    return json_is_true(json_object_get(object, field));
}

json_t *operations_find_own(const struct table *table, const char *key)
{
    json_t *entry = table_get(table, KIND_OWNED, key);
    return entry ? entry : table_get(table, KIND_HISTORY, key);
}

json_t *operations_find_value(const struct table *table, const char *key)
{
    json_t *entry = table_get(table, KIND_STORED, key);
    return entry ? entry : table_get(table, KIND_LEASED, key);
}

static struct room use_of(const struct table *table, enum table_kind kind)
{
    return (struct room){ json_object_size(table->entries[kind]), table->bytes[kind] };
}

static bool fits(struct room use, enum table_kind kind)
{
    return use.count <= rooms[kind].count && use.bytes <= rooms[kind].bytes;
}

/* What `use` becomes if the key gets `value`, which is NULL to remove it. */
static struct room after(struct room use, const json_t *old, const char *key, const json_t *value)
{
    use.count += (value != NULL) - (old != NULL);
    use.bytes +=
        (value ? strlen(key) + json_string_length(value) : 0) - (old ? table_size_of(key, old) : 0);
    return use;
}

static bool is_anothers(const struct call *call, enum table_kind kind, const char *key)
{
    const json_t *entry = table_get(call->table, kind, key);
    return call->guarded && entry && !owner_has(call->owner, entry);
}

/* Whether the operation names a guard that is neither pinned nor its sender's. */
static bool lacks_guard(const struct call *call)
{
    const char *guard = json_string_value(json_object_get(call->operation, "guard"));
    if (!guard || !call->guarded)
        return false;
    const json_t *owned = table_get(call->table, KIND_OWNED, guard);
    return owned ? !owner_has(call->owner, owned)
                 : !flag_at(table_get(call->table, KIND_HISTORY, guard), REGISTRY_FLAG_PINNED);
}

static void crowd_out(const struct call *call)
{
    struct table *table = call->table;
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (table->entries[KIND_HISTORY], next, key, entry) {
        struct room use = use_of(table, KIND_HISTORY);
        if (call->guarded)
            use = (struct room){ use.count - table->pinned_count, use.bytes - table->pinned_bytes };
        if (fits(use, KIND_HISTORY))
            break;
        if (!flag_at(entry, REGISTRY_FLAG_PINNED) ||
            (!call->guarded && table->pinned_count > REGISTRY_LEVEL2_PINNED_MAX))
            table_place(table, KIND_HISTORY, key, NULL);
    }
}

/* An entry that is pinned already may grow beyond the limit, so that a full registry stops no job
 * that runs. */
static bool can_pin(const struct call *call, const json_t *value)
{
    const struct table *table = call->table;
    size_t bytes = table->pinned_bytes + strlen(call->key) + json_string_length(value);
    if (flag_at(table_get(table, KIND_HISTORY, call->key), REGISTRY_FLAG_PINNED))
        return bytes <= 2 * (size_t)REGISTRY_PINNED_BYTES;
    return table->pinned_count < REGISTRY_PINNED_MAX && bytes <= REGISTRY_PINNED_BYTES;
}

static void clear_below(struct table *table, const char *parent)
{
    size_t length = strlen(parent);
    for (enum table_kind kind = KIND_HISTORY; kind <= KIND_OWNED; kind++) {
        const char *key;
        json_t *entry;
        void *next;
        json_object_foreach_safe (table->entries[kind], next, key, entry) {
            if (strncmp(key, parent, length) == 0 && key[length] == '/')
                table_place(table, kind, key, NULL);
        }
    }
}

static enum registry_outcome check_put(const struct call *call, const json_t *value)
{
    const struct table *table = call->table;
    if (!json_is_string(value) || json_string_length(value) > RING_REGISTRY_VALUE_MAX)
        return REGISTRY_INVALID;
    if (lacks_guard(call))
        return REGISTRY_ABSENT;
    if (flag_at(call->operation, REGISTRY_FLAG_IF_ABSENT) && operations_find_own(table, call->key))
        return REGISTRY_TAKEN;
    if (is_anothers(call, KIND_OWNED, call->key))
        return REGISTRY_NOT_OWNER;
    const json_t *old = table_get(table, KIND_OWNED, call->key);
    bool room = flag_at(call->operation, REGISTRY_FLAG_HISTORY)
                    ? !call->guarded || !flag_at(call->operation, REGISTRY_FLAG_PINNED) ||
                          can_pin(call, value)
                    : fits(after(use_of(table, KIND_OWNED), old, call->key, value), KIND_OWNED);
    return room ? REGISTRY_DONE : REGISTRY_FULL;
}

static enum registry_outcome put(const struct call *call)
{
    struct table *table = call->table;
    json_t *value = json_object_get(call->operation, "value");
    bool history = flag_at(call->operation, REGISTRY_FLAG_HISTORY);
    enum registry_outcome outcome = check_put(call, value);
    if (outcome != REGISTRY_DONE)
        return outcome;

    json_t *entry = must(json_pack("{s:O}", "value", value));
    if (!history)
        owner_mark(entry, call->owner);
    else if (flag_at(call->operation, REGISTRY_FLAG_PINNED) &&
             (call->guarded ||
              table_size_of(call->key, entry) <= REGISTRY_LEVEL2_PINNED_ENTRY_BYTES))
        json_object_set_new(entry, REGISTRY_FLAG_PINNED, json_true());
    table_place(table, history ? KIND_OWNED : KIND_HISTORY, call->key, NULL);
    table_write(table, history ? KIND_HISTORY : KIND_OWNED, call->key, entry);
    if (call->guarded && flag_at(call->operation, "clears"))
        clear_below(table, call->key);
    if (call->guarded && flag_at(call->operation, "saved"))
        table->user_revision = table->revision + 1;
    crowd_out(call);
    return REGISTRY_DONE;
}

static enum registry_outcome erase(const struct call *call)
{
    if (is_anothers(call, KIND_OWNED, call->key) && !flag_at(call->operation, "force"))
        return REGISTRY_NOT_OWNER;
    bool found = table_place(call->table, KIND_OWNED, call->key, NULL) ||
                 table_place(call->table, KIND_HISTORY, call->key, NULL);
    return found ? REGISTRY_DONE : REGISTRY_ABSENT;
}

static enum registry_outcome count(const struct call *call)
{
    const json_t *old = table_get(call->table, KIND_COUNTER, call->key);
    if (!old && json_object_size(call->table->entries[KIND_COUNTER]) >= REGISTRY_COUNTERS_MAX)
        return REGISTRY_FULL;
    unsigned long long next = strtoull(text_at(old, "value"), NULL, 10) + 1;
    table_write(call->table, KIND_COUNTER, call->key,
                json_pack("{s:o}", "value", json_sprintf("%llu", next)));
    return REGISTRY_DONE;
}

/* A key may stand in one step only, so that the steps' order does not matter. */
static bool steps_are_sound(const json_t *steps)
{
    size_t i, bytes = 0;
    const json_t *step;
    json_array_foreach (steps, i, step) {
        size_t key_size = escape_size(text_at(step, "key"));
        const json_t *value = json_object_get(step, "value");
        if (i == KV_STEPS_MAX || key_size == 0 || key_size > KV_KEY_MAX ||
            (value && !json_is_string(value)))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(text_at(json_array_get(steps, earlier), "key"), text_at(step, "key")) == 0)
                return false;
        }
        bytes += escape_size(text_at(step, "value"));
    }
    return i > 0 && bytes <= KV_VALUE_MAX;
}

static struct registry_result check_commit(const struct call *call, const json_t *steps)
{
    const struct table *table = call->table;
    struct room stored = use_of(table, KIND_STORED), leased = use_of(table, KIND_LEASED);
    size_t i;
    const json_t *step;
    json_array_foreach (steps, i, step) {
        const char *key = text_at(step, "key");
        const json_t *value = json_object_get(step, "value");
        uint64_t revision = unsigned_at(operations_find_value(table, key), "revision");
        if (json_object_get(step, "if_revision") && unsigned_at(step, "if_revision") != revision)
            return (struct registry_result){ .outcome = REGISTRY_TAKEN,
                                             .key = key,
                                             .revision = revision };
        if (!value && !flag_at(step, "delete"))
            continue;
        if (is_anothers(call, KIND_LEASED, key))
            return (struct registry_result){ .outcome = REGISTRY_NOT_OWNER, .key = key };
        bool lease = flag_at(step, "lease");
        stored = after(stored, table_get(table, KIND_STORED, key), key, lease ? NULL : value);
        leased = after(leased, table_get(table, KIND_LEASED, key), key, lease ? value : NULL);
    }
    bool room = fits(stored, KIND_STORED) && fits(leased, KIND_LEASED);
    return (struct registry_result){ .outcome = room ? REGISTRY_DONE : REGISTRY_FULL };
}

static struct registry_result commit(const struct call *call)
{
    struct table *table = call->table;
    const json_t *steps = json_object_get(call->operation, "steps"), *step;
    if (!steps_are_sound(steps))
        return (struct registry_result){ .outcome = REGISTRY_INVALID };
    struct registry_result result = check_commit(call, steps);
    size_t i;
    json_array_foreach (result.outcome == REGISTRY_DONE ? steps : NULL, i, step) {
        const char *key = text_at(step, "key");
        json_t *value = json_object_get(step, "value");
        bool lease = flag_at(step, "lease");
        if (value) {
            json_t *entry = must(json_pack("{s:O}", "value", value));
            table_place(table, lease ? KIND_STORED : KIND_LEASED, key, NULL);
            table_write(table, lease ? KIND_LEASED : KIND_STORED, key,
                        lease ? owner_mark(entry, call->owner) : entry);
        } else if (flag_at(step, "delete")) {
            result.deleted += table_place(table, KIND_STORED, key, NULL) ||
                              table_place(table, KIND_LEASED, key, NULL);
        }
    }
    return result;
}

/* The entries of one client, or else of all whose nodes have gone from `view`. */
static void drop_entries(struct table *table, const struct owner *owner, const struct view *view)
{
    for (enum table_kind kind = KIND_OWNED; kind <= KIND_LEASED; kind++) {
        const char *key;
        json_t *entry;
        void *next;
        json_object_foreach_safe (table->entries[kind], next, key, entry) {
            if (owner ? owner_has(*owner, entry) : !owner_remains(view, entry))
                table_place(table, kind, key, NULL);
        }
    }
}

static enum registry_outcome perform_on_key(const struct call *call, const char *op,
                                            json_t **passed)
{
    bool own = number_at(call->operation, "version") == 1;
    if (!call->key ||
        (own ? strlen(call->key) > RING_REGISTRY_KEY_MAX : escape_size(call->key) > KV_KEY_MAX))
        return REGISTRY_INVALID;
    if (own && strcmp(op, "put") == 0)
        return put(call);
    if (own && strcmp(op, "delete") == 0)
        return erase(call);
    if (own)
        return strcmp(op, "count") == 0 ? count(call) : REGISTRY_INVALID;
    if (strcmp(op, "lock") == 0 && escape_size(text_at(call->operation, "value")) <= KV_KEY_MAX)
        return queue_lock(call->table, call->owner, call->operation);
    if (strcmp(op, "barrier") == 0)
        return queue_barrier(call->table, call->owner, call->operation, passed);
    if (strcmp(op, "unlock") == 0)
        return queue_leave(call->table, KIND_LOCK, call->key, call->owner);
    if (strcmp(op, "unbarrier") == 0)
        return queue_leave(call->table, KIND_BARRIER, call->key, call->owner);
    return REGISTRY_INVALID;
}

struct registry_result operations_perform(struct table *table, const struct view *view,
                                          int32_t from, const json_t *operation)
{
    const struct node_record *sender = view_find_rank(view, from);
    if (!sender || sender->standing != STANDING_MEMBER)
        return (struct registry_result){ .outcome = REGISTRY_INVALID };
    struct call call = {
        .table = table,
        .operation = operation,
        .key = json_string_value(json_object_get(operation, "key")),
        .owner = { from, sender->since, unsigned_at(operation, "client") },
        .guarded = view->protocol > PROTOCOL_UNRECORDED,
    };
    const char *op = text_at(operation, "op");
    bool own = number_at(operation, "version") == 1;
    struct registry_result result = { .outcome = REGISTRY_DONE };
    if (own && strcmp(op, "release") == 0) {
        drop_entries(table, &call.owner, view);
        queue_release(table, call.owner);
    } else if (!own && strcmp(op, "commit") == 0) {
        result = commit(&call);
    } else if (!own && strcmp(op, "expire") == 0) {
        queue_expire(table, unsigned_at(operation, "view"));
    } else if (strcmp(op, "read") != 0) {
        result.outcome = perform_on_key(&call, op, &result.passed);
    }
    table_commit(table);
    return result;
}

void operations_follow_view(struct table *table, const struct view *view)
{
    drop_entries(table, NULL, view);
    queue_follow_view(table, view);
    table_commit(table);
}
