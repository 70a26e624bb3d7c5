/* MPI's service names in the registry. */
#include "jobs/coordinator/names.h"

#include "jobs/protocol/fields.h"
#include "lib/ring/registry.h"

static struct bytes key_of(const char *service)
{
    struct bytes key = { 0 };
    fields_add(&key, RECORD_NAMES "%s", service);
    return key;
}

static int get(struct recorder *recorder, const char *service, json_t **entry)
{
    struct bytes key = key_of(service);
    int result = recorder_check(recorder, ring_registry_get(recorder->client, key.data, entry));
    bytes_clear(&key);
    return result;
}

int names_publish(struct recorder *recorder, const struct life *life, const char *service,
                  const char *port, const struct job_process *process, uint64_t request)
{
    /* So that whoever ends the job knows to look for names. */
    if (json_object_get(recorder->plan, "names") == NULL) {
        json_object_set_new(recorder->plan, "names", json_true());
        recorder_write(recorder, life, 0);
    }
    struct bytes key = key_of(service);
    json_t *entry =
        json_pack("{ss sI ss s[II]}", "port", port, "job", (json_int_t)recorder->job, "node",
                  process->site->name, "request", (json_int_t)process->number, (json_int_t)request);
    json_t *found = NULL;
    unsigned flags = RING_REGISTRY_PINNED | RING_REGISTRY_SAVED;
    int result =
        recorder_put(recorder, key.data, json_incref(entry), flags | RING_REGISTRY_IF_ABSENT);
    if (result == RING_REGISTRY_TAKEN && get(recorder, service, &found) == 0 &&
        json_equal(found, entry))
        result = recorder_put(recorder, key.data, json_incref(entry), flags);
    json_decref(found);
    json_decref(entry);
    bytes_clear(&key);
    return result;
}

int names_unpublish(struct recorder *recorder, const char *service, bool again)
{
    json_t *entry;
    int result = get(recorder, service, &entry);
    bool is_ours = record_number(entry) == recorder->job ||
                   (entry != NULL && strstr(service, RECORD_HIDDEN_NAME) == service);
    json_decref(entry);
    if (!is_ours)
        return result < 0 ? result : again ? 0 : RING_REGISTRY_ABSENT;
    struct bytes key = key_of(service);
    result = recorder_check(recorder, ring_registry_delete(recorder->client, key.data));
    bytes_clear(&key);
    return result;
}

int names_look_up(struct recorder *recorder, const char *service, char **port)
{
    json_t *entry;
    int result = get(recorder, service, &entry);
    const char *found = json_string_value(json_object_get(entry, "port"));
    *port = found != NULL ? must(strdup(found)) : NULL;
    json_decref(entry);
    return result == 0 && *port == NULL ? RING_REGISTRY_ABSENT : result;
}

void names_withdraw_all(struct recorder *recorder)
{
    json_t *entries = NULL, *entry;
    if (json_object_get(recorder->plan, "names") != NULL)
        recorder_check(recorder,
                       ring_registry_list(recorder->client, RECORD_NAMES, &entries, NULL));
    const char *key;
    json_object_foreach (entries, key, entry) {
        if (record_number(entry) == recorder->job)
            recorder_check(recorder, ring_registry_delete(recorder->client, key));
    }
    json_decref(entries);
}
