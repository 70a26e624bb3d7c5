/* The values that users store: reading, watching and changing them. */
#include <assert.h>
#include <stdlib.h>

#include "lib/base/escape.h"
#include "lib/base/object.h"
#include "lib/ring/call.h"

static_assert(RING_KEY_MAX == KV_KEY_MAX && RING_COMMIT_MAX == KV_VALUE_MAX &&
                  RING_STEPS_MAX == KV_STEPS_MAX,
              "ring.h states the daemon's limits");

struct entries_block {
    struct ring_entries entries;
    json_t *answer; /* owns the bytes */
    struct ring_entry list[];
};

static int take_entries(json_t *answer, const char *field, struct ring_entries **out)
{
    json_t *list = json_object_get(answer, field);
    size_t count = json_array_size(list);
    struct entries_block *block = calloc(1, sizeof *block + count * sizeof block->list[0]);
    if (!block)
        return ring_fail(RING_ENOMEM, NULL);
    block->answer = json_incref(answer);
    block->entries = (struct ring_entries){
        .revision = unsigned_at(answer, "revision"),
        .more = json_is_true(json_object_get(answer, "more")),
        .count = count,
        .entries = block->list,
    };
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(list, i);
        block->list[i] = (struct ring_entry){
            .key = ring_take_bytes(entry, "key"),
            .value = ring_take_bytes(entry, "value"),
            .revision = unsigned_at(entry, "revision"),
            .lease = json_string_value(json_object_get(entry, "lease")),
            .deleted = !json_is_string(json_object_get(entry, "value")),
        };
    }
    *out = &block->entries;
    return 0;
}

void ring_entries_destroy(struct ring_entries *entries)
{
    struct entries_block *block = (struct entries_block *)entries;
    if (block)
        json_decref(block->answer);
    free(block);
}

int ring_kv_get(struct ring_client *client, struct ring_bytes key, int timeout_ms,
                struct ring_entries **out)
{
    *out = NULL;
    char *text;
    json_t *answer = NULL;
    int result = ring_escape_key("the key", key, 1, &text);
    if (result == 0)
        result = ring_call(client, REQUEST(REQUEST_KV_GET, .key = text), 0, timeout_ms, &answer);
    if (result == 0 && json_array_size(json_object_get(answer, "entries")) == 0)
        result = ring_fail(RING_EABSENT, "there is no key \"%.200s\"", text);
    if (result == 0)
        result = take_entries(answer, "entries", out);
    json_decref(answer);
    free(text);
    return result;
}

int ring_kv_list(struct ring_client *client, struct ring_bytes prefix, struct ring_bytes after,
                 int timeout_ms, struct ring_entries **out)
{
    *out = NULL;
    char *text, *last = NULL;
    json_t *answer = NULL;
    int result = ring_escape_key("the prefix", prefix, 0, &text);
    if (result == 0)
        result = ring_escape_key("the key", after, 0, &last);
    if (result == 0)
        result = ring_call(client, REQUEST(REQUEST_KV_LIST, .key = text, .after = last), 0,
                           timeout_ms, &answer);
    if (result == 0)
        result = take_entries(answer, "entries", out);
    json_decref(answer);
    free(last);
    free(text);
    return result;
}

static int check_revision(uint64_t revision)
{
    if (revision <= INT64_MAX)
        return 0;
    return ring_fail(RING_EINVAL, "no revision is as great as %ju", (uintmax_t)revision);
}

int ring_kv_watch(struct ring_client *client, struct ring_bytes prefix, uint64_t revision,
                  int timeout_ms, struct ring_entries **out)
{
    *out = NULL;
    char *text;
    json_t *answer = NULL;
    int result = ring_escape_key("the prefix", prefix, 0, &text);
    if (result == 0)
        result = check_revision(revision);
    if (result == 0)
        result =
            ring_call(client, REQUEST(REQUEST_KV_WATCH, .key = text, .revision = (int64_t)revision),
                      CALL_WAITS, timeout_ms, &answer);
    if (result == 0 && json_object_get(answer, "expired"))
        result = ring_fail(RING_EEXPIRED,
                           "cannot watch from revision %ju: this node keeps the changes only from "
                           "%lld; list the keys again, and watch from there",
                           (uintmax_t)revision, number_at(answer, "revision"));
    if (result == 0)
        result = take_entries(answer, "changes", out);
    json_decref(answer);
    free(text);
    return result;
}

static bool same_bytes(struct ring_bytes a, struct ring_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static int check_flags(const struct ring_step *step)
{
    unsigned change = step->flags & ~(unsigned)RING_IF_REVISION;
    bool puts = (change & ~(unsigned)RING_LEASED) == RING_PUT;
    if (step->flags == 0 || (change != 0 && change != RING_DELETE && !puts))
        return ring_fail(RING_EINVAL, "a step has RING_IF_REVISION, or RING_PUT or RING_DELETE, or "
                                      "both; only RING_PUT goes with RING_LEASED");
    if (puts && !step->value.data && step->value.size > 0)
        return ring_fail(RING_EINVAL, "the value has a size but no data");
    return step->flags & RING_IF_REVISION ? check_revision(step->revision) : 0;
}

static json_t *encode_step(const struct ring_step *step, const char *key)
{
    char *value = step->flags & RING_PUT ? escape_text(step->value.data, step->value.size) : NULL;
    json_t *json = NULL;
    if (value || !(step->flags & RING_PUT))
        json = json_pack("{s:s, s:s*, s:o*, s:o*}", "key", key, "value", value, "delete",
                         step->flags & RING_DELETE ? json_true() : NULL, "lease",
                         step->flags & RING_LEASED ? json_true() : NULL);
    free(value);
    if ((step->flags & RING_IF_REVISION) &&
        json_object_set_new(json, "if_revision", json_integer((json_int_t)step->revision)) != 0) {
        json_decref(json);
        return NULL;
    }
    return json;
}

/* Add steps[index] to the list, counting its bytes against *room. */
static int add_step(json_t *list, const struct ring_step *steps, size_t index, size_t *room)
{
    const struct ring_step *step = &steps[index];
    char *key;
    int result = ring_escape_key("the key", step->key, 1, &key);
    if (result == 0)
        result = check_flags(step);
    for (size_t i = 0; result == 0 && i < index; i++) {
        if (same_bytes(steps[i].key, step->key))
            result = ring_fail(RING_EINVAL, "the key \"%.200s\" is in two steps", key);
    }
    size_t size = step->key.size + (step->flags & RING_PUT ? MIN(step->value.size, *room) : 0);
    if (result == 0 && size > *room)
        result = ring_fail(RING_EINVAL, "too large: keys and values may have %zu bytes together",
                           RING_COMMIT_MAX);
    if (result == 0 && json_array_append_new(list, encode_step(step, key)) != 0)
        result = ring_fail(RING_ENOMEM, NULL);
    *room -= MIN(size, *room);
    free(key);
    return result;
}

static int explain_conflict(json_t *answer, const struct ring_step *steps, size_t count,
                            struct ring_outcome *outcome)
{
    struct ring_bytes key = ring_take_bytes(answer, "conflict");
    while (outcome->conflict + 1 < count && !same_bytes(steps[outcome->conflict].key, key))
        outcome->conflict++;
    if (outcome->revision == 0)
        return ring_fail(RING_ECONFLICT, "nothing was changed: there is no key \"%.200s\"",
                         (const char *)key.data);
    return ring_fail(RING_ECONFLICT, "nothing was changed: \"%.200s\" has revision %ju, not %ju",
                     (const char *)key.data, (uintmax_t)outcome->revision,
                     (uintmax_t)steps[outcome->conflict].revision);
}

int ring_kv_commit(struct ring_client *client, const struct ring_step *steps, size_t count,
                   int timeout_ms, struct ring_outcome *outcome)
{
    json_t *list = json_array(), *answer = NULL;
    int result = 0;
    if (count == 0 || count > RING_STEPS_MAX)
        result =
            ring_fail(RING_EINVAL, "the commit has %zu steps; use 1 to %d", count, RING_STEPS_MAX);
    for (size_t i = 0, room = RING_COMMIT_MAX; result == 0 && i < count; i++)
        result = add_step(list, steps, i, &room);
    if (result == 0)
        result = ring_call(client, REQUEST(REQUEST_KV_COMMIT, .steps = list), CALL_CHANGES,
                           timeout_ms, &answer);
    struct ring_outcome told = {
        .revision = unsigned_at(answer, "revision"),
        .deleted = unsigned_at(answer, "deleted"),
    };
    if (json_object_get(answer, "conflict"))
        result = explain_conflict(answer, steps, count, &told);
    if (outcome)
        *outcome = told;
    json_decref(answer);
    json_decref(list);
    return result;
}

int ring_kv_put(struct ring_client *client, struct ring_bytes key, struct ring_bytes value,
                int timeout_ms, uint64_t *revision)
{
    struct ring_step step = { .flags = RING_PUT, .key = key, .value = value };
    struct ring_outcome outcome;
    int result = ring_kv_commit(client, &step, 1, timeout_ms, &outcome);
    if (revision)
        *revision = outcome.revision;
    return result;
}

int ring_kv_delete(struct ring_client *client, struct ring_bytes key, int timeout_ms)
{
    struct ring_step step = { .flags = RING_DELETE, .key = key };
    struct ring_outcome outcome;
    int result = ring_kv_commit(client, &step, 1, timeout_ms, &outcome);
    return result == 0 && outcome.deleted == 0 ? ring_fail(RING_EABSENT, NULL) : result;
}
