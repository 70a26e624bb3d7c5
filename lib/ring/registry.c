/* The registry's client. Values travel as JSON text, which the daemon never has to parse. */
#include "lib/ring/registry.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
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

int ring_registry_put_guarded(struct ring_client *client, const char *key, json_t *value,
                              unsigned flags, const char *guard, uint64_t *term)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (!text)
        return ring_fail(RING_ENOMEM, "cannot encode the value of \"%.80s\"", key);
    const struct request *request = REQUEST(
        REQUEST_REGISTRY_PUT, .key = key, .value = text, .guard = guard,
        .history = flags & RING_REGISTRY_HISTORY, .if_absent = flags & RING_REGISTRY_IF_ABSENT,
        .pinned = (flags & RING_REGISTRY_PINNED) == RING_REGISTRY_PINNED,
        .clears = flags & RING_REGISTRY_CLEARS, .saved = flags & RING_REGISTRY_SAVED);
    json_t *reply = NULL;
    int result =
        strlen(text) > RING_REGISTRY_VALUE_MAX
            ? ring_fail(RING_EINVAL, "the value of \"%.80s\" exceeds the limit of %zu bytes", key,
                        RING_REGISTRY_VALUE_MAX)
            : ask(client, request, RING_REGISTRY_TIMEOUT_MS, &reply);
    if (term)
        *term = unsigned_at(reply, "term");
    json_decref(reply);
    free(text);
    return result;
}

int ring_registry_put(struct ring_client *client, const char *key, json_t *value, unsigned flags)
{
    return ring_registry_put_guarded(client, key, value, flags, NULL, NULL);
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

/* Takes the reference to `reply`. */
static int take_list(json_t *reply, json_t **entries, uint64_t *revision)
{
    *entries = json_object();
    const char *key;
    json_t *text;
    json_object_foreach (json_object_get(reply, "entries"), key, text)
        json_object_set_new(*entries, key, decode(text));
    if (revision)
        *revision = unsigned_at(reply, "revision");
    json_decref(reply);
    return *entries ? 0 : ring_fail(RING_ENOMEM, "out of memory");
}

int ring_registry_list(struct ring_client *client, const char *prefix, json_t **entries,
                       uint64_t *revision)
{
    json_t *reply;
    *entries = NULL;
    int result = ask(client, REQUEST(REQUEST_REGISTRY_LIST, .key = prefix),
                     RING_REGISTRY_TIMEOUT_MS, &reply);
    return result == 0 ? take_list(reply, entries, revision) : result;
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

int ring_registry_follow(struct ring_client *client, const char *prefix, json_t **entries,
                         uint64_t *revision, int timeout_ms)
{
    json_t *reply = NULL;
    int result;
    if (client->followed_id != 0 && client->followed_id == client->request_id && !client->closed &&
        client->followed_revision == *revision) {
        result = ring_await_answer(client, clock_deadline_ms(timeout_ms), &reply);
    } else {
        /* Its timing out is no failure, so the client's patience does not apply. */
        int patience_ms = client->patience_ms;
        client->patience_ms = 0;
        result = ask(client,
                     REQUEST(REQUEST_REGISTRY_WAIT, .key = prefix, .revision = (int64_t)*revision,
                             .timeout_ms = RING_FOREVER),
                     timeout_ms, &reply);
        client->patience_ms = patience_ms;
    }
    client->followed_id = result == RING_ETIMEOUT ? client->request_id : 0;
    client->followed_revision = *revision;
    if (result == 0 && !json_object_get(reply, "entries"))
        result = ring_fail(RING_ECLOSED, "%s", text_at(reply, "error"));
    if (result != 0) {
        json_decref(reply);
        return result;
    }
    json_decref(*entries);
    return take_list(reply, entries, revision);
}

int ring_registry_glance(struct ring_client *client, const char *prefix, json_t **entries,
                         uint64_t *revision)
{
    json_t *reply;
    int result =
        ask(client, REQUEST(REQUEST_REGISTRY_WAIT, .key = prefix, .revision = (int64_t)*revision),
            RING_REGISTRY_TIMEOUT_MS, &reply);
    if (result == 0 && json_object_get(reply, "entries")) {
        json_decref(*entries);
        return take_list(reply, entries, revision);
    }
    json_decref(reply);
    return result == 0 ? RING_REGISTRY_ABSENT : result;
}
