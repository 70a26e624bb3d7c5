/* MPI's service names in the registry. */
#include "jobs/coordinator/names.h"

#include "jobs/protocol/fields.h"
#include "jobs/protocol/record.h"
#include "lib/base/alloc.h"
#include "lib/ring/registry.h"

void names_init(struct names *names, struct ring_client *client, uint64_t job)
{
    *names = (struct names){ client, job, must(json_object()) };
}

void names_clear(struct names *names)
{
    json_decref(names->published);
    names->published = NULL;
}

static struct bytes key_of(const char *service)
{
    struct bytes key = { 0 };
    fields_add(&key, RECORD_NAMES "%s", service);
    return key;
}

int names_publish(struct names *names, const char *service, const char *port, const char *node)
{
    struct bytes key = key_of(service);
    json_t *entry =
        json_pack("{ss sI ss}", "port", port, "job", (json_int_t)names->job, "node", node);
    int result = ring_registry_put(names->client, key.data, entry, RING_REGISTRY_IF_ABSENT);
    if (result == 0)
        json_object_set_new(names->published, key.data, json_true());
    bytes_clear(&key);
    return result;
}

int names_unpublish(struct names *names, const char *service)
{
    struct bytes key = key_of(service);
    bool is_ours = json_object_del(names->published, key.data) == 0;
    int result = is_ours ? ring_registry_delete(names->client, key.data) : RING_REGISTRY_ABSENT;
    bytes_clear(&key);
    return result;
}

int names_look_up(const struct names *names, const char *service, char **port)
{
    struct bytes key = key_of(service);
    json_t *entry;
    int result = ring_registry_get(names->client, key.data, &entry);
    const char *found = json_string_value(json_object_get(entry, "port"));
    *port = found != NULL ? must(strdup(found)) : NULL;
    json_decref(entry);
    bytes_clear(&key);
    return result == 0 && *port == NULL ? RING_REGISTRY_ABSENT : result;
}

int names_withdraw_all(struct names *names)
{
    const char *key;
    json_t *unused;
    json_object_foreach (names->published, key, unused) {
        int result = ring_registry_delete(names->client, key);
        if (result < 0)
            return result;
    }
    return 0;
}
