/* Serving ringd's own entries in the registry. */
#include "daemon/clients/entries.h"

#include "daemon/clients/replica.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

static bool is_under(const char *key, const char *prefix)
{
    size_t length = strlen(prefix);
    bool is_parent = length > 0 && prefix[length - 1] == '/' &&
                     strncmp(key, prefix, length - 1) == 0 && key[length - 1] == '\0';
    return is_parent || strncmp(key, prefix, length) == 0;
}

static void *next_with_prefix(json_t *entries, void *at, const char *prefix)
{
    while (at && !is_under(json_object_iter_key(at), prefix))
        at = json_object_iter_next(entries, at);
    return at;
}

/* A new reference to as much of it as the client may see, or NULL. */
static json_t *screen(const struct replica *replica, const struct local_client *client,
                      const char *key, json_t *value)
{
    return value && replica->screen ? replica->screen(replica->screen_context, client, key, value)
                                    : json_incref(value);
}

/* Both kinds, merged so that the least recently written comes first. The list's "revision" is a
 * checksum, so that it stays the same whatever happens to other keys, or to this daemon. */
static json_t *list(const struct replica *replica, const struct local_client *client)
{
    const struct table *table = &replica->registry.table;
    const char *prefix = client->request.key;
    json_t *list = must(json_object());
    uint64_t sums[2] = { 0 };
    json_t *kinds[] = { table->entries[KIND_HISTORY], table->entries[KIND_OWNED] };
    void *at[] = { next_with_prefix(kinds[0], json_object_iter(kinds[0]), prefix),
                   next_with_prefix(kinds[1], json_object_iter(kinds[1]), prefix) };
    while (at[0] || at[1]) {
        unsigned i = !at[0] || (at[1] && number_at(json_object_iter_value(at[1]), "revision") <
                                             number_at(json_object_iter_value(at[0]), "revision"));
        const json_t *entry = json_object_iter_value(at[i]);
        const char *key = json_object_iter_key(at[i]);
        json_t *value = screen(replica, client, key, json_object_get(entry, "value"));
        if (value) {
            json_object_set_new(list, key, value);
            sums[1] = unsigned_at(entry, "revision");
            sums[0] = table_checksum(sums, sizeof sums);
        }
        at[i] = next_with_prefix(kinds[i], json_object_iter_next(kinds[i], at[i]), prefix);
    }
    return must(json_pack("{s:o, s:I}", "entries", list, "revision", (json_int_t)(sums[0] | 1)));
}

/* `note` is the deadline, or 0. There is a `draft` while nothing has changed since the last look.
 */
static void await_change(void *context, struct local_client *client)
{
    struct replica *replica = context;
    if (!client->draft && membership_quorate(replica->membership) &&
        registry_is_current(&replica->registry)) {
        json_t *answer = list(replica, client);
        if (number_at(answer, "revision") != client->request.revision) {
            json_object_set_new(answer, "changed", json_true());
            local_reply(client, answer);
            return;
        }
        json_decref(answer);
        client->draft = json_true();
    }
    if (client->note != 0 && clock_now_ms() >= client->note)
        local_reply(client, NULL);
    else if (client->note != 0)
        replica_wake_by(replica, client->note);
}

static void begin_wait(struct replica *replica, struct local_client *client)
{
    int64_t timeout_ms = client->request.timeout_ms;
    client->note = timeout_ms >= 0 ? clock_deadline_ms((int)MIN(timeout_ms, INT_MAX)) : 0;
    local_defer(client, await_change, replica);
}

void entries_note_change(struct local *local, const char *key)
{
    struct local_client *client;
    TAILQ_FOREACH (client, &local->clients, in_list) {
        if (client->retry == await_change && (!key || is_under(key, client->request.key)))
            client->draft = NULL;
    }
}

static json_t *take_number(const struct table *table, struct local_client *client)
{
    const char *key = client->request.key;
    json_int_t number = strtoll(text_at(table_get(table, KIND_COUNTER, key), "value"), NULL, 10);
    if (strcmp(key, "jobs") == 0)
        client->job = (uint64_t)number;
    return json_pack("{s:I}", "number", number);
}

static json_t *result_of(const struct replica *replica, struct local_client *client,
                         enum registry_outcome outcome)
{
    const struct request *request = &client->request;
    const struct registry *registry = &replica->registry;
    const struct table *table = &registry->table;
    if (request->op == REQUEST_REGISTRY_GET) {
        json_t *value = screen(replica, client, request->key,
                               json_object_get(operations_find_own(table, request->key), "value"));
        return json_pack("{s:o*, s:b}", "value", value, "absent", !value);
    }
    if (request->op == REQUEST_REGISTRY_LIST)
        return list(replica, client);
    if (request->op == REQUEST_REGISTRY_COUNT)
        return take_number(table, client);
    /* A power cut can take revisions back, but far fewer than a later view makes up for. */
    return json_pack("{s:b, s:b, s:I}", "absent", outcome == REGISTRY_ABSENT, "taken",
                     outcome == REGISTRY_TAKEN, "term",
                     (json_int_t)((registry->view->number << 32) + table->revision));
}

/* `note` is the revision. */
static void await_saving(void *context, struct local_client *client)
{
    if (replica_has_saved(context, client->note))
        local_reply(client, json_incref(client->draft));
    else
        replica_still_serves(context, client);
}

/* Unless asked to, these wait for no disk, so that jobs start and end however slow that is. */
static void answer(struct replica *replica, struct local_client *client,
                   const struct registry_result *result)
{
    if (result->outcome == REGISTRY_DONE && client->request.saved) {
        client->draft = result_of(replica, client, result->outcome);
        client->note = replica->registry.table.revision;
        local_defer(client, await_saving, replica);
    } else if (result->outcome == REGISTRY_FULL)
        local_fail(client, "the ring's registry is full; end some jobs, or unpublish some names");
    else if (result->outcome == REGISTRY_NOT_OWNER)
        local_fail(client, "that entry in the registry belongs to another process");
    else if (result->outcome == REGISTRY_INVALID)
        local_fail(client, "the registry cannot do that");
    else
        local_reply(client, result_of(replica, client, result->outcome));
}

/* What a guard's holder writes is saved at once, even if it does not wait for that. */
static json_t *put_operation(const struct request *request)
{
    bool guarded = request->guard[0] != '\0';
    return json_pack("{s:s, s:s, s:o, s:b, s:b, s:b, s:s*, s:b, s:b}", "op", "put", "key",
                     request->key, "value", json_string_nocheck(request->value),
                     REGISTRY_FLAG_HISTORY, request->history, REGISTRY_FLAG_IF_ABSENT,
                     request->if_absent, REGISTRY_FLAG_PINNED, request->pinned, "guard",
                     guarded ? request->guard : NULL, "clears", request->clears, "saved",
                     request->saved || (guarded && request->history));
}

static json_t *operation_for(const struct request *request)
{
    if (request->op == REQUEST_REGISTRY_PUT)
        return put_operation(request);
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
