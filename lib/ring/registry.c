/* The registry's client. Values travel as JSON text, which the daemon never has to parse. */
#include "lib/ring/registry.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/object.h"
#include "lib/base/utf8.h"
#include "lib/ring/client.h"

static int ask(struct ring_client *client, const struct request *request, int timeout_ms,
               json_t **reply)
{
    *reply = NULL;
    if (strlen(request->key) > RING_REGISTRY_KEY_MAX || !utf8_valid(request->key))
        return ring_fail(RING_EINVAL, "\"%.80s\" is not UTF-8 of at most %d bytes", request->key,
                         RING_REGISTRY_KEY_MAX);
    int result = ring_request(client, request, timeout_ms, reply);
    if (result < 0)
        return result;
    if (json_is_true(json_object_get(*reply, "absent")))
        return RING_REGISTRY_ABSENT;
    return json_is_true(json_object_get(*reply, "taken")) ? RING_REGISTRY_TAKEN : 0;
}

static int tell(struct ring_client *client, const struct request *request)
{
    json_t *reply;
    int result = ask(client, request, RING_REGISTRY_TIMEOUT_MS, &reply);
    json_decref(reply);
    return result;
}

static json_t *decode(const json_t *text)
{
    return json_loadb(json_string_value(text), json_string_length(text), JSON_DECODE_ANY, NULL);
}

int ring_registry_put(struct ring_client *client, const char *key, json_t *value, unsigned flags)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (!text)
        return ring_fail(RING_ENOMEM, "cannot encode the value of \"%.80s\"", key);
    int result =
        strlen(text) > RING_REGISTRY_VALUE_MAX
            ? ring_fail(RING_EINVAL, "the value of \"%.80s\" exceeds the limit of %zu bytes", key,
                        RING_REGISTRY_VALUE_MAX)
            : tell(client, REQUEST(REQUEST_REGISTRY_PUT, .key = key, .value = text,
                                   .history = flags & RING_REGISTRY_HISTORY,
                                   .if_absent = flags & RING_REGISTRY_IF_ABSENT,
                                   .pinned = flags & RING_REGISTRY_PINNED));
    free(text);
    return result;
}

int ring_registry_delete(struct ring_client *client, const char *key)
{
    return tell(client, REQUEST(REQUEST_REGISTRY_DELETE, .key = key));
}

int ring_registry_revoke(struct ring_client *client, const char *key)
{
    return tell(client, REQUEST(REQUEST_REGISTRY_DELETE, .key = key, .force = true));
}

int ring_registry_get(struct ring_client *client, const char *key, json_t **value)
{
    json_t *reply;
    int result =
        ask(client, REQUEST(REQUEST_REGISTRY_GET, .key = key), RING_REGISTRY_TIMEOUT_MS, &reply);
    *value = result == 0 ? decode(json_object_get(reply, "value")) : NULL;
    json_decref(reply);
    if (result == 0 && !*value)
        return ring_fail(RING_EPROTOCOL, "the value of \"%.80s\" is not JSON", key);
    return result;
}

int ring_registry_list(struct ring_client *client, const char *prefix, json_t **entries,
                       uint64_t *revision)
{
    json_t *reply, *text;
    int result = ask(client, REQUEST(REQUEST_REGISTRY_LIST, .key = prefix),
                     RING_REGISTRY_TIMEOUT_MS, &reply);
    *entries = result == 0 ? json_object() : NULL;
    const char *key;
    json_object_foreach (json_object_get(reply, "entries"), key, text)
        json_object_set_new(*entries, key, decode(text));
    if (revision)
        *revision = unsigned_at(reply, "revision");
    json_decref(reply);
    return result == 0 && !*entries ? ring_fail(RING_ENOMEM, "out of memory") : result;
}

int ring_registry_count(struct ring_client *client, const char *key, uint64_t *number)
{
    json_t *reply;
    int result =
        ask(client, REQUEST(REQUEST_REGISTRY_COUNT, .key = key), RING_REGISTRY_TIMEOUT_MS, &reply);
    *number = unsigned_at(reply, "number");
    json_decref(reply);
    return result;
}

int ring_registry_wait(struct ring_client *client, const char *prefix, uint64_t revision,
                       int timeout_ms)
{
    /* The daemon keeps the time, so that every request has its answer. */
    const struct request *request =
        REQUEST(REQUEST_REGISTRY_WAIT, .key = prefix, .revision = (int64_t)revision,
                .timeout_ms = timeout_ms);
    json_t *reply;
    bool bounded = timeout_ms >= 0 && timeout_ms < INT32_MAX - RING_REGISTRY_TIMEOUT_MS;
    int result = ask(client, request,
                     bounded ? timeout_ms + RING_REGISTRY_TIMEOUT_MS : RING_FOREVER, &reply);
    bool changed = json_is_true(json_object_get(reply, "changed"));
    json_decref(reply);
    return result == 0 && !changed ? ring_fail(RING_ETIMEOUT, "nothing changed in time") : result;
}
