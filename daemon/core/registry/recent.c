/* The latest changes to users' values. */
#include "daemon/core/registry/recent.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

#define RECENT_BYTES (16 * MIB)
#define LIST_BYTES MIB

enum {
    CHANGE_OVERHEAD = 512,
};

static size_t size_of(const json_t *change)
{
    return CHANGE_OVERHEAD + strlen(text_at(change, "key")) +
           json_string_length(json_object_get(change, "value"));
}

/* By halves, so that each change is moved only now and then. */
static void trim(struct recent *recent)
{
    json_t *kept = must(json_array()), *change;
    size_t i;
    json_array_foreach (recent->changes, i, change) {
        if (recent->bytes > RECENT_BYTES / 2) {
            recent->bytes -= size_of(change);
            recent->since = unsigned_at(change, "revision");
        } else {
            json_array_append(kept, change);
        }
    }
    json_decref(recent->changes);
    recent->changes = kept;
}

void recent_add(struct recent *recent, const char *key, json_t *value, uint64_t revision)
{
    if (!recent->changes)
        recent->changes = must(json_array());
    /* A value that becomes leased, or ceases to be, goes and comes in one revision. */
    size_t count = json_array_size(recent->changes);
    const json_t *last = json_array_get(recent->changes, count - 1);
    if (unsigned_at(last, "revision") == revision && strcmp(text_at(last, "key"), key) == 0) {
        recent->bytes -= size_of(last);
        json_array_remove(recent->changes, count - 1);
    }
    json_t *change = must(json_pack("{s:s, s:I, s:O*}", "key", key, "revision",
                                    (json_int_t)revision, "value", value));
    recent->bytes += size_of(change);
    json_array_append_new(recent->changes, change);
    if (recent->bytes > RECENT_BYTES)
        trim(recent);
}

void recent_clear(struct recent *recent, uint64_t since)
{
    json_decref(recent->changes);
    *recent = (struct recent){ .since = since };
}

json_t *recent_list(const struct recent *recent, const char *prefix, uint64_t *revision,
                    uint64_t limit)
{
    size_t count = json_array_size(recent->changes), first = count, bytes = 0;
    while (first > 0 &&
           unsigned_at(json_array_get(recent->changes, first - 1), "revision") > *revision)
        first--;
    json_t *list = must(json_array());
    for (size_t i = first; i < count; i++) {
        json_t *change = json_array_get(recent->changes, i);
        uint64_t at = unsigned_at(change, "revision");
        if (at > limit)
            break;
        if (at > *revision && bytes >= LIST_BYTES)
            return list;
        *revision = at;
        if (strncmp(text_at(change, "key"), prefix, strlen(prefix)) == 0) {
            json_array_append(list, change);
            bytes += size_of(change);
        }
    }
    *revision = MAX(*revision, limit);
    return list;
}
