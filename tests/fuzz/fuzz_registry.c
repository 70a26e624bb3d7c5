/* Operations and snapshots, one a line, at the eldest member and at an entrant. The input as a
 * whole is one more: an operation and its value. */
#include "daemon/core/registry/registry.h"
#include "fuzz/fuzz.h"

static void on_broadcast(void *context, json_t *message)
{
    json_array_append_new(context, json_deep_copy(message));
}

static void on_applied(void *context, int32_t from, const json_t *operation,
                       enum registry_outcome outcome)
{
    (void)context;
    (void)from;
    assert(json_is_object(operation) && outcome <= REGISTRY_INVALID);
}

static void on_changed(void *context, const char *key)
{
    (void)context;
    assert(key);
}

static void enter_view(struct registry *registry, unsigned count, uint64_t self)
{
    struct view *view = view_copy(NULL, count);
    view->number = view->count = view->member_count = count;
    for (unsigned i = 0; i < count; i++)
        view->nodes[i] = (struct node_record){ .id = i + 1, .rank = (int32_t)i, .since = i + 1 };
    registry_view(registry, view, self);
    view_release(view);
}

static void deliver_all(struct registry *registry, json_t *messages)
{
    for (size_t i = 0; i < json_array_size(messages); i++)
        registry_deliver(registry, 0, json_array_get(messages, i));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *messages = json_array();
    for (struct input input = { data, size }; input.size > 0;)
        json_array_append_new(messages, input_json(input_line(&input)));
    json_array_append_new(messages, registry_decode((const char *)data, size));
    json_t *snapshot = json_array();
    struct registry_hooks hooks = { snapshot, on_broadcast, on_applied, on_changed };
    struct registry *eldest = registry_create(&hooks);
    struct registry *entrant = registry_create(&hooks);

    enter_view(eldest, 1, 1);
    deliver_all(eldest, messages);
    deliver_all(eldest, snapshot);
    json_array_clear(snapshot);
    enter_view(eldest, 2, 1);
    enter_view(entrant, 2, 2);
    deliver_all(entrant, snapshot);

    /* Whatever the first was fed, a snapshot makes the second the same. */
    json_t *original = registry_list(eldest, "");
    json_t *copy = registry_list(entrant, "");
    assert(registry_is_synced(entrant) && json_equal(original, copy));
    json_decref(copy);
    json_decref(original);
    registry_destroy(entrant);
    registry_destroy(eldest);
    json_decref(snapshot);
    json_decref(messages);
    return 0;
}
