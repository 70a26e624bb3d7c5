/* This node's copy of the registry, and the local requests that read and change it. */
#include "daemon/cluster/replica.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"

#define CHANNEL "ringd.registry"

struct owner_key {
    char text[24];
};

static struct owner_key owner_key(uint64_t client)
{
    struct owner_key key;
    snprintf(key.text, sizeof key.text, "%" PRIu64, client);
    return key;
}

static bool asks_to(const json_t *request, const char *verb)
{
    return strcmp(text_at(request, "verb"), verb) == 0;
}

static bool post(struct node *node, json_t *message)
{
    size_t size;
    char *bytes = registry_encode(message, &size);
    bool taken = feed_post(node, RING_ALL, CHANNEL, bytes, size);
    free(bytes);
    return taken;
}

static json_t *make_operation(const char *op, uint64_t client)
{
    return must(json_pack("{s:i, s:s, s:I}", "version", REGISTRY_VERSION, "op", op, "client",
                          (json_int_t)client));
}

static bool refuse_if_out(struct node *node, struct local_client *client)
{
    if (node_quorate(node))
        return false;
    local_fail(client, "this node is not in a working ring; see \"ringctl status\"");
    return true;
}

static void await_operation(struct node *node, struct local_client *client, json_t *request)
{
    (void)request;
    refuse_if_out(node, client);
}

static void await_change(struct node *node, struct local_client *client, json_t *request)
{
    uint64_t deadline_ms = unsigned_at(request, "deadline_ms");
    if (deadline_ms == 0)
        return;
    if (clock_now_ms() >= deadline_ms) {
        local_reply(client, NULL);
        return;
    }
    sd_event_source *alarm = node->replica.alarm;
    uint64_t set_us;
    sd_event_source_get_time(alarm, &set_us);
    if (sd_event_source_get_enabled(alarm, NULL) == 0 || set_us > deadline_ms * 1000) {
        sd_event_source_set_time(alarm, deadline_ms * 1000);
        sd_event_source_set_enabled(alarm, SD_EVENT_ONESHOT);
    }
}

/* Any event has deferred requests tried again. */
static int on_alarm(sd_event_source *source, uint64_t due_us, void *context)
{
    (void)source;
    (void)due_us;
    (void)context;
    return 0;
}

static void begin_wait(struct node *node, struct local_client *client, json_t *request)
{
    if (unsigned_at(request, "revision") != registry_revision(node->replica.registry)) {
        local_reply(client, json_pack("{s:b}", "changed", true));
        return;
    }
    json_int_t timeout_ms = number_at(request, "timeout_ms");
    uint64_t deadline_ms = timeout_ms >= 0 ? clock_deadline_ms((int)MIN(timeout_ms, INT_MAX)) : 0;
    json_object_set_new(request, "deadline_ms", json_integer((json_int_t)deadline_ms));
    local_defer(client, request, await_change);
}

static void submit(struct node *node, struct local_client *client, json_t *request)
{
    bool reads = asks_to(request, "get") || asks_to(request, "list");
    json_t *operation = make_operation(reads ? "read" : text_at(request, "verb"), client->id);
    json_object_set_new(operation, "request", json_integer(client->request_id));
    static const char *const passed[] = { "key", "value", "durable", "if_absent", "spared" };
    for (size_t i = 0; i < COUNT_OF(passed) && !reads; i++)
        json_object_set(operation, passed[i], json_object_get(request, passed[i]));

    if (asks_to(request, "put") && !json_is_true(json_object_get(request, "durable")))
        json_object_set_new(node->replica.owners, owner_key(client->id).text, json_false());
    if (post(node, operation))
        local_defer(client, request, await_operation);
    else
        local_fail(client, "this node takes no messages now; see \"ringctl status\"");
    json_decref(operation);
}

void replica_request(struct node *node, struct local_client *client, json_t *request)
{
    if (asks_to(request, "wait"))
        begin_wait(node, client, request);
    else if (refuse_if_out(node, client))
        return;
    else if (registry_is_synced(node->replica.registry))
        submit(node, client, request);
    else if (!client->deferred)
        local_defer(client, request, replica_request);
}

static json_t *result_of(const struct registry *registry, const json_t *request,
                         enum registry_outcome outcome)
{
    const char *key = text_at(request, "key");
    if (asks_to(request, "get"))
        return json_pack("{s:O*, s:b}", "value", registry_get(registry, key), "absent",
                         !registry_get(registry, key));
    if (asks_to(request, "list"))
        return json_pack("{s:o, s:I}", "entries", registry_list(registry, key), "revision",
                         (json_int_t)registry_revision(registry));
    if (asks_to(request, "count"))
        return json_pack("{s:I}", "number", (json_int_t)registry_counter(registry, key));
    return json_pack("{s:b, s:b}", "absent", outcome == REGISTRY_ABSENT, "taken",
                     outcome == REGISTRY_TAKEN);
}

static void on_applied(void *context, int32_t from, const json_t *operation,
                       enum registry_outcome outcome)
{
    struct node *node = context;
    const struct node_record *sender = view_find_rank(node_view(node), from);
    if (!sender || sender->id != node->self.id)
        return;
    uint64_t id = unsigned_at(operation, "client");
    if (strcmp(text_at(operation, "op"), "release") == 0)
        json_object_del(node->replica.owners, owner_key(id).text);

    struct local_client *client = local_find(node, id);
    if (!client || !client->deferred || client->retry != await_operation ||
        (uint64_t)client->request_id != unsigned_at(operation, "request"))
        return;
    if (outcome == REGISTRY_FULL)
        local_fail(client, "the ring's registry is full; end some jobs, or unpublish some names");
    else if (outcome == REGISTRY_INVALID)
        local_fail(client, "the registry cannot do that");
    else
        local_reply(client, result_of(node->replica.registry, client->deferred, outcome));
}

static void on_changed(void *context, const char *key)
{
    struct node *node = context;
    struct local_client *client;
    TAILQ_FOREACH (client, &node->local.clients, in_node) {
        if (!client->deferred || client->retry != await_change)
            continue;
        const char *prefix = text_at(client->deferred, "key");
        if (strncmp(key, prefix, strlen(prefix)) == 0)
            local_reply(client, json_pack("{s:b}", "changed", true));
    }
}

/* If the node takes no messages it is leaving the ring, and the next view brings a new snapshot. */
static void on_broadcast(void *context, json_t *message)
{
    post(context, message);
}

static void release(struct node *node, uint64_t client)
{
    json_t *operation = make_operation("release", client);
    if (node_quorate(node) && registry_is_synced(node->replica.registry))
        post(node, operation);
    json_decref(operation);
}

void replica_client_gone(struct node *node, const struct local_client *client)
{
    struct owner_key key = owner_key(client->id);
    if (!json_object_get(node->replica.owners, key.text))
        return;
    json_object_set_new(node->replica.owners, key.text, json_true());
    release(node, client->id);
}

void replica_tick(struct node *node)
{
    const char *key;
    json_t *gone;
    json_object_foreach (node->replica.owners, key, gone) {
        if (json_is_true(gone))
            release(node, strtoull(key, NULL, 10));
    }
}

void replica_hear(struct node *node, const struct ring_event *event)
{
    const struct view *view = node_view(node);
    if (event->kind == RING_EVENT_VIEW && view_position(view, node->self.id) >= 0)
        registry_view(node->replica.registry, view, node->self.id);
    if (event->kind != RING_EVENT_MESSAGE || event->type != 'A' ||
        strcmp(event->channel, CHANNEL) != 0)
        return;
    json_t *message = registry_decode(event->data, event->size);
    registry_deliver(node->replica.registry, event->from, message);
    json_decref(message);
}

void replica_open(struct node *node)
{
    struct replica *replica = &node->replica;
    replica->registry =
        registry_create(&(struct registry_hooks){ node, on_broadcast, on_applied, on_changed });
    replica->owners = must(json_object());
    sd_event_add_time(node->loop, &replica->alarm, CLOCK_MONOTONIC, 0, 1000, on_alarm, NULL);
    must(replica->alarm);
}

void replica_close(struct node *node)
{
    registry_destroy(node->replica.registry);
    json_decref(node->replica.owners);
    sd_event_source_unref(node->replica.alarm);
}
