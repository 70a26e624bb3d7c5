/* Bringing a copy to newcomers at protocol level 2. */
#include "daemon/core/registry/legacy.h"

#include "lib/base/alloc.h"
#include "lib/base/object.h"

enum {
    PART_BYTES = 512 * 1024,
};

static const struct node_record *eldest(const struct view *view)
{
    const struct node_record *found = &view->nodes[0];
    for (unsigned i = 1; i < view->member_count; i++) {
        if (view->nodes[i].since < found->since)
            found = &view->nodes[i];
    }
    return found;
}

/* Returns the part's entries, to be filled. */
static json_t *add_part(json_t *parts, const struct view *view)
{
    json_t *entries = must(json_object());
    json_array_append_new(parts,
                          must(json_pack("{s:i, s:s, s:I, s:o}", "version", 1, "op", "snapshot",
                                         "view", (json_int_t)view->number, "entries", entries)));
    return entries;
}

/* Only the last part has the counters. */
static void make_snapshot(json_t *parts, const struct table *table, const struct view *view)
{
    json_t *entries = add_part(parts, view), *counters = must(json_object()), *entry;
    size_t bytes = 0;
    const char *key;
    for (enum table_kind kind = KIND_HISTORY; kind <= KIND_OWNED; kind++) {
        json_object_foreach (table->entries[kind], key, entry) {
            if (bytes >= PART_BYTES) {
                entries = add_part(parts, view);
                bytes = 0;
            }
            json_object_set(entries, key, entry);
            bytes += table_size_of(key, entry);
        }
    }
    json_object_foreach (table->entries[KIND_COUNTER], key, entry)
        json_object_set_new(counters, key,
                            json_integer(strtoll(text_at(entry, "value"), NULL, 10)));
    json_object_set_new(json_array_get(parts, json_array_size(parts) - 1), "counters", counters);
}

json_t *legacy_view(struct legacy *legacy, const struct table *table, const struct view *view,
                    unsigned self, bool current)
{
    legacy_close(legacy);
    legacy->snapshot_wanted |= !current;
    for (unsigned i = 0; i < view->member_count; i++)
        legacy->snapshot_wanted |= view->nodes[i].since == view->number;
    json_t *parts = must(json_array());
    if (legacy->snapshot_wanted && eldest(view) == &view->nodes[self])
        make_snapshot(parts, table, view);
    return parts;
}

static void adopt(struct table *table, json_t *entries, json_t *counters)
{
    for (enum table_kind kind = KIND_COUNTER; kind <= KIND_OWNED; kind++) {
        for (void *first; (first = json_object_iter(table->entries[kind]));)
            table_place(table, kind, json_object_iter_key(first), NULL);
    }
    const char *key;
    json_t *value;
    json_object_foreach (entries, key, value) {
        if (json_is_object(value))
            table_write(table, json_object_get(value, "rank") ? KIND_OWNED : KIND_HISTORY, key,
                        json_copy(value));
    }
    json_object_foreach (counters, key, value)
        table_write(table, KIND_COUNTER, key,
                    json_pack("{s:o}", "value", json_sprintf("%lld", json_integer_value(value))));
    table_commit(table);
}

bool legacy_hear(struct legacy *legacy, struct table *table, const struct view *view, int32_t from,
                 const json_t *part, bool current)
{
    if (unsigned_at(part, "view") != view->number || from != eldest(view)->rank)
        return false;
    json_t *counters = json_object_get(part, "counters");
    if (counters)
        legacy->snapshot_wanted = false;
    if (current)
        return false;
    if (!legacy->arriving)
        legacy->arriving = must(json_object());
    json_object_update(legacy->arriving, json_object_get(part, "entries"));
    if (!counters)
        return false;
    adopt(table, legacy->arriving, counters);
    legacy_close(legacy);
    return true;
}

void legacy_close(struct legacy *legacy)
{
    json_decref(legacy->arriving);
    legacy->arriving = NULL;
}
