/* Serving ringd's own entries in the registry. */
#include "daemon/clients/entries.h"

#include "daemon/clients/replica.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

/* `note` is the deadline, or 0. The replica answers as soon as a key changes. */
static void await_change(void *context, struct local_client *client)
{
    if (client->note != 0 && clock_now_ms() >= client->note)
        local_reply(client, NULL);
    else if (client->note != 0)
        replica_wake_by(context, client->note);
}

static void begin_wait(struct replica *replica, struct local_client *client)
{
    const struct request *request = &client->request;
    if ((uint64_t)request->revision != replica->registry.edition) {
        local_reply(client, json_pack("{s:b}", "changed", true));
        return;
    }
    client->note =
        request->timeout_ms >= 0 ? clock_deadline_ms((int)MIN(request->timeout_ms, INT_MAX)) : 0;
    local_defer(client, await_change, replica);
}

static void *next_with_prefix(json_t *entries, void *at, const char *prefix)
{
    while (at && strncmp(json_object_iter_key(at), prefix, strlen(prefix)) != 0)
        at = json_object_iter_next(entries, at);
    return at;
}

/* Both kinds, merged so that the least recently written comes first. */
static json_t *list(const struct table *table, const char *prefix)
{
    json_t *list = must(json_object());
    json_t *kinds[] = { table->entries[KIND_HISTORY], table->entries[KIND_OWNED] };
    void *at[] = { next_with_prefix(kinds[0], json_object_iter(kinds[0]), prefix),
                   next_with_prefix(kinds[1], json_object_iter(kinds[1]), prefix) };
    while (at[0] || at[1]) {
        unsigned i = !at[0] || (at[1] && number_at(json_object_iter_value(at[1]), "revision") <
                                             number_at(json_object_iter_value(at[0]), "revision"));
        json_object_set(list, json_object_iter_key(at[i]),
                        json_object_get(json_object_iter_value(at[i]), "value"));
        at[i] = next_with_prefix(kinds[i], json_object_iter_next(kinds[i], at[i]), prefix);
    }
    return list;
}

static json_t *result_of(const struct registry *registry, const struct request *request,
                         enum registry_outcome outcome)
{
    const struct table *table = &registry->table;
    json_t *value = json_object_get(operations_find_own(table, request->key), "value");
    if (request->op == REQUEST_REGISTRY_GET)
        return json_pack("{s:O*, s:b}", "value", value, "absent", !value);
    if (request->op == REQUEST_REGISTRY_LIST)
        return json_pack("{s:o, s:I}", "entries", list(table, request->key), "revision",
                         (json_int_t)registry->edition);
    if (request->op == REQUEST_REGISTRY_COUNT)
        return json_pack(
            "{s:I}", "number",
            strtoll(text_at(table_get(table, KIND_COUNTER, request->key), "value"), NULL, 10));
    return json_pack("{s:b, s:b}", "absent", outcome == REGISTRY_ABSENT, "taken",
                     outcome == REGISTRY_TAKEN);
}

/* These wait for no disk, so that jobs start and end however slow that is. */
static void answer(struct replica *replica, struct local_client *client,
                   const struct registry_result *result)
{
    if (result->outcome == REGISTRY_FULL)
        local_fail(client, "the ring's registry is full; end some jobs, or unpublish some names");
    else if (result->outcome == REGISTRY_NOT_OWNER)
        local_fail(client, "that entry in the registry belongs to another process");
    else if (result->outcome == REGISTRY_INVALID)
        local_fail(client, "the registry cannot do that");
    else
        local_reply(client, result_of(&replica->registry, &client->request, result->outcome));
}

static json_t *operation_for(const struct request *request)
{
    if (request->op == REQUEST_REGISTRY_PUT)
        return json_pack("{s:s, s:s, s:o, s:b, s:b, s:b}", "op", "put", "key", request->key,
                         "value", json_string_nocheck(request->value), REGISTRY_FLAG_HISTORY,
                         request->history, REGISTRY_FLAG_IF_ABSENT, request->if_absent,
                         REGISTRY_FLAG_PINNED, request->pinned);
    if (request->op == REQUEST_REGISTRY_DELETE)
        return json_pack("{s:s, s:s, s:b}", "op", "delete", "key", request->key, "force",
                         request->force);
    if (request->op == REQUEST_REGISTRY_COUNT)
        return json_pack("{s:s, s:s}", "op", "count", "key", request->key);
    return json_pack("{s:s}", "op", "read");
}

void entries_serve(void *context, struct local_client *client)
{
    struct replica *replica = context;
    const struct request *request = &client->request;
    if (request->op == REQUEST_REGISTRY_WAIT) {
        begin_wait(replica, client);
    } else if (replica_admits(replica, client, 1, entries_serve)) {
        if (request->op == REQUEST_REGISTRY_PUT && !request->history)
            replica_owner(replica, client);
        replica_submit(replica, client, 1, operation_for(request), answer);
    }
}
