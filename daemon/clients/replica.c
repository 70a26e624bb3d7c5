/* This node's copy of the registry, and the local requests that read and change it. */
#include "daemon/clients/replica.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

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

static bool post(struct replica *replica, json_t *message)
{
    size_t size;
    char *bytes = registry_encode(message, &size);
    bool taken = own_client_post(replica->own_client, RING_ALL, CHANNEL, bytes, size);
    free(bytes);
    return taken;
}

static json_t *make_operation(const char *op, uint64_t client)
{
    return must(json_pack("{s:i, s:s, s:I}", "version", REGISTRY_VERSION, "op", op, "client",
                          (json_int_t)client));
}

static bool refuse_if_out(struct replica *replica, struct local_client *client)
{
    if (membership_quorate(replica->membership))
        return false;
    local_fail(client, "this node is not in a working ring; see \"ringctl status\"");
    return true;
}

static void await_operation(void *context, struct local_client *client)
{
    refuse_if_out(context, client);
}

static void await_change(void *context, struct local_client *client)
{
    struct replica *replica = context;
    uint64_t deadline_ms = client->note;
    if (deadline_ms == 0)
        return;
    if (clock_now_ms() >= deadline_ms) {
        local_reply(client, NULL);
        return;
    }
    sd_event_source *alarm = replica->alarm;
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

static void begin_wait(struct replica *replica, struct local_client *client)
{
    const struct request *request = &client->request;
    if ((uint64_t)request->revision != registry_revision(replica->registry)) {
        local_reply(client, json_pack("{s:b}", "changed", true));
        return;
    }
    client->note =
        request->timeout_ms >= 0 ? clock_deadline_ms((int)MIN(request->timeout_ms, INT_MAX)) : 0;
    local_defer(client, await_change, replica);
}

/* A read changes nothing, and only marks a place in the order. */
static json_t *operation_for(const struct local_client *client)
{
    static const char *const changes[REQUEST_OP_COUNT] = {
        [REQUEST_REGISTRY_PUT] = "put",
        [REQUEST_REGISTRY_DELETE] = "delete",
        [REQUEST_REGISTRY_COUNT] = "count",
    };
    const struct request *request = &client->request;
    const char *change = changes[request->op];
    json_t *operation = make_operation(change ? change : "read", client->id);
    json_object_set_new(operation, "request", json_integer(client->request_id));
    if (change)
        json_object_set_new(operation, "key", json_string(request->key));
    if (request->op == REQUEST_REGISTRY_PUT)
        json_object_update_new(operation, json_pack("{s:o, s:b, s:b, s:b}", "value",
                                                    json_string_nocheck(request->value),
                                                    REGISTRY_FLAG_HISTORY, request->history,
                                                    REGISTRY_FLAG_IF_ABSENT, request->if_absent,
                                                    REGISTRY_FLAG_PINNED, request->pinned));
    return operation;
}

static void submit(struct replica *replica, struct local_client *client)
{
    if (client->request.op == REQUEST_REGISTRY_PUT && !client->request.history)
        json_object_set_new(replica->owners, owner_key(client->id).text, json_false());
    json_t *operation = operation_for(client);
    if (post(replica, operation))
        local_defer(client, await_operation, replica);
    else
        local_fail(client, "this node takes no messages now; see \"ringctl status\"");
    json_decref(operation);
}

void replica_serve(void *context, struct local_client *client)
{
    struct replica *replica = context;
    if (client->request.op == REQUEST_REGISTRY_WAIT)
        begin_wait(replica, client);
    else if (refuse_if_out(replica, client))
        return;
    else if (registry_is_synced(replica->registry))
        submit(replica, client);
    else
        local_defer(client, replica_serve, replica);
}

static json_t *result_of(const struct registry *registry, const struct request *request,
                         enum registry_outcome outcome)
{
    const char *key = request->key;
    if (request->op == REQUEST_REGISTRY_GET)
        return json_pack("{s:O*, s:b}", "value", registry_get(registry, key), "absent",
                         !registry_get(registry, key));
    if (request->op == REQUEST_REGISTRY_LIST)
        return json_pack("{s:o, s:I}", "entries", registry_list(registry, key), "revision",
                         (json_int_t)registry_revision(registry));
    if (request->op == REQUEST_REGISTRY_COUNT)
        return json_pack("{s:I}", "number", (json_int_t)registry_counter(registry, key));
    return json_pack("{s:b, s:b}", "absent", outcome == REGISTRY_ABSENT, "taken",
                     outcome == REGISTRY_TAKEN);
}

static void on_applied(void *context, int32_t from, const json_t *operation,
                       enum registry_outcome outcome)
{
    struct replica *replica = context;
    const struct node_record *sender = view_find_rank(replica->membership->saved.view, from);
    if (!sender || sender->id != replica->membership->self.id)
        return;
    uint64_t id = unsigned_at(operation, "client");
    if (strcmp(text_at(operation, "op"), "release") == 0)
        json_object_del(replica->owners, owner_key(id).text);

    struct local_client *client = local_find(replica->local, id);
    if (!client || client->retry != await_operation ||
        (uint64_t)client->request_id != unsigned_at(operation, "request"))
        return;
    if (outcome == REGISTRY_FULL)
        local_fail(client, "the ring's registry is full; end some jobs, or unpublish some names");
    else if (outcome == REGISTRY_INVALID)
        local_fail(client, "the registry cannot do that");
    else
        local_reply(client, result_of(replica->registry, &client->request, outcome));
}

static void on_changed(void *context, const char *key)
{
    struct replica *replica = context;
    struct local_client *client;
    TAILQ_FOREACH (client, &replica->local->clients, in_list) {
        if (client->retry != await_change)
            continue;
        const char *prefix = client->request.key;
        if (strncmp(key, prefix, strlen(prefix)) == 0)
            local_reply(client, json_pack("{s:b}", "changed", true));
    }
}

/* If the node takes no messages it is leaving the ring, and the next view brings a new snapshot. */
static void on_broadcast(void *context, json_t *message)
{
    post(context, message);
}

static void release(struct replica *replica, uint64_t client)
{
    json_t *operation = make_operation("release", client);
    if (membership_quorate(replica->membership) && registry_is_synced(replica->registry))
        post(replica, operation);
    json_decref(operation);
}

void replica_client_gone(struct replica *replica, const struct local_client *client)
{
    struct owner_key key = owner_key(client->id);
    if (!json_object_get(replica->owners, key.text))
        return;
    json_object_set_new(replica->owners, key.text, json_true());
    release(replica, client->id);
}

void replica_tick(struct replica *replica)
{
    const char *key;
    json_t *gone;
    json_object_foreach (replica->owners, key, gone) {
        if (json_is_true(gone))
            release(replica, strtoull(key, NULL, 10));
    }
}

void replica_hear(struct replica *replica, const struct ring_event *event)
{
    const struct view *view = replica->membership->saved.view;
    if (event->kind == RING_EVENT_VIEW && view_position(view, replica->membership->self.id) >= 0)
        registry_view(replica->registry, view, replica->membership->self.id);
    if (event->kind != RING_EVENT_MESSAGE || event->type != 'A' ||
        strcmp(event->channel, CHANNEL) != 0)
        return;
    json_t *message = registry_decode(event->data, event->size);
    registry_deliver(replica->registry, event->from, message);
    json_decref(message);
}

void replica_open(struct replica *replica, sd_event *loop, const struct membership *membership,
                  struct local *local, struct own_client *own_client)
{
    *replica =
        (struct replica){ .membership = membership, .local = local, .own_client = own_client };
    replica->registry =
        registry_create(&(struct registry_hooks){ replica, on_broadcast, on_applied, on_changed });
    replica->owners = must(json_object());
    sd_event_add_time(loop, &replica->alarm, CLOCK_MONOTONIC, 0, 1000, on_alarm, NULL);
    must(replica->alarm);
}

void replica_close(struct replica *replica)
{
    registry_destroy(replica->registry);
    json_decref(replica->owners);
    sd_event_source_unref(replica->alarm);
}
