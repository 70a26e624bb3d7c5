/* Serving users' values. */
#include "daemon/clients/values.h"

#include "daemon/clients/replica.h"
#include "lib/base/alloc.h"

#define PAGE_BYTES (4 * MIB)

enum {
    ITEM_OVERHEAD = 256,
};

static void answer_commit(struct replica *replica, struct local_client *client,
                          const struct registry_result *result)
{
    json_t *answer = NULL;
    if (result->outcome == REGISTRY_DONE)
        answer =
            json_pack("{s:I, s:i}", "revision", (json_int_t)replica->registry.table.user_revision,
                      "deleted", (int)result->deleted);
    else if (result->outcome == REGISTRY_TAKEN)
        answer = json_pack("{s:s, s:I}", "conflict", result->key, "revision",
                           (json_int_t)result->revision);
    else if (result->outcome == REGISTRY_NOT_OWNER)
        local_fail(client,
                   "the key \"%.80s\" is leased by another client, and only that one may change it",
                   result->key);
    else if (result->outcome == REGISTRY_FULL)
        local_fail(client,
                   "the registry is full: it holds %d stored values of %d MiB in all, and %d "
                   "leased ones of %d MiB; delete some",
                   REGISTRY_STORED_MAX, (int)(REGISTRY_STORED_BYTES / MIB), REGISTRY_OWNED_MAX,
                   (int)(REGISTRY_OWNED_BYTES / MIB));
    else
        local_fail(client,
                   "a commit needs 1 to %d different keys, each of 1 to %d bytes, and values of at "
                   "most %d KiB in all",
                   KV_STEPS_MAX, KV_KEY_MAX, (int)(KV_VALUE_MAX / KIB));
    if (answer)
        replica_reply_confirmed(replica, client, answer);
}

static void commit(struct replica *replica, struct local_client *client)
{
    bool adds = false;
    size_t i;
    const json_t *step;
    json_array_foreach (client->request.steps, i, step) {
        adds |= json_object_get(step, "value") || json_object_get(step, "delete");
        if (json_is_true(json_object_get(step, "lease")))
            replica_owner(replica, client);
    }
    if (!adds || !replica_refuses_writes(replica, client))
        replica_submit(replica, client, 2,
                       json_pack("{s:s, s:O?}", "op", "commit", "steps", client->request.steps),
                       answer_commit);
}

static json_t *item_of(const struct registry *registry, const char *key)
{
    json_t *entry = operations_find_value(&registry->table, key);
    const struct node_record *owner =
        json_object_get(entry, "rank")
            ? view_find_rank(registry->view, (int32_t)number_at(entry, "rank"))
            : NULL;
    return entry ? json_pack("{s:s, s:O, s:I, s:s*}", "key", key, "value",
                             json_object_get(entry, "value"), "revision",
                             number_at(entry, "revision"), "lease", owner ? owner->name : NULL)
                 : NULL;
}

static int compare_keys(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

/* Returns whether there is more. */
static bool list(const struct registry *registry, const struct request *request, json_t *items)
{
    const struct table *table = &registry->table;
    json_t *kinds[] = { table->entries[KIND_STORED], table->entries[KIND_LEASED] }, *entry;
    const char **keys = must(calloc(json_object_size(kinds[0]) + json_object_size(kinds[1]) + 1,
                                    sizeof *keys)),
               *key;
    size_t count = 0, taken = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        json_object_foreach (kinds[i], key, entry) {
            if (strncmp(key, request->key, strlen(request->key)) == 0 &&
                strcmp(key, request->after) > 0)
                keys[count++] = key;
        }
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t bytes = 0; taken < count && bytes < PAGE_BYTES; taken++) {
        json_array_append_new(items, item_of(registry, keys[taken]));
        bytes +=
            ITEM_OVERHEAD + table_size_of(keys[taken], operations_find_value(table, keys[taken]));
    }
    free(keys);
    return taken < count;
}

static void answer_read(struct replica *replica, struct local_client *client,
                        const struct registry_result *result)
{
    (void)result;
    const struct registry *registry = &replica->registry;
    json_t *items = must(json_array());
    bool more = client->request.op == REQUEST_KV_LIST && list(registry, &client->request, items);
    if (client->request.op == REQUEST_KV_GET)
        json_array_append_new(items, item_of(registry, client->request.key));
    replica_reply_confirmed(replica, client,
                            json_pack("{s:I, s:o, s:b}", "revision",
                                      (json_int_t)registry->table.user_revision, "entries", items,
                                      "more", more));
}

/* `note` is the revision up to which the client has missed nothing. */
static void watch(void *context, struct local_client *client)
{
    struct replica *replica = context;
    const struct registry *registry = &replica->registry;
    if (!replica_still_serves(replica, client))
        return;
    if (client->note < registry->recent.since) {
        local_reply(client, json_pack("{s:b, s:I}", "expired", true, "revision",
                                      (json_int_t)registry->recent.since));
        return;
    }
    uint64_t limit = MIN(registry->confirmed, registry->table.user_revision);
    json_t *changes = limit > client->note ? recent_list(&registry->recent, client->request.key,
                                                         &client->note, limit)
                                           : NULL;
    if (json_array_size(changes) > 0)
        local_reply(client, json_pack("{s:I, s:O}", "revision", (json_int_t)client->note, "changes",
                                      changes));
    else
        local_defer(client, watch, replica);
    json_decref(changes);
}

void values_serve(void *context, struct local_client *client)
{
    struct replica *replica = context;
    if (!replica_admits(replica, client, 2, values_serve))
        return;
    if (client->request.op == REQUEST_KV_COMMIT) {
        commit(replica, client);
    } else if (client->request.op == REQUEST_KV_WATCH) {
        client->note = (uint64_t)MAX(client->request.revision, 0);
        watch(replica, client);
    } else {
        replica_submit(replica, client, 2, json_pack("{s:s}", "op", "read"), answer_read);
    }
}
