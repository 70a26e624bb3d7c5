/* How requests are spelt on the local socket. A running program may have been linked with an
 * earlier release's libring, so a spelling never changes. */
#include "lib/ring/protocol.h"

#include <stddef.h>
#include <string.h>

#include "lib/base/object.h"

static const struct {
    const char *op;
    const char *verb;
} spellings[REQUEST_OP_COUNT] = {
    [REQUEST_ATTACH] = { .op = "attach" },
    [REQUEST_SLOT] = { .op = "slot" },
    [REQUEST_SUBSCRIBE] = { .op = "subscribe" },
    [REQUEST_STATUS] = { .op = "status" },
    [REQUEST_WAIT] = { .op = "wait" },
    [REQUEST_INVITE] = { .op = "invite" },
    [REQUEST_LEAVE] = { .op = "leave" },
    [REQUEST_HOLD] = { .op = "hold" },
    [REQUEST_AWAIT_LEAVE] = { .op = "await_leave" },
    [REQUEST_EVICT] = { .op = "evict" },
    [REQUEST_REKEY] = { .op = "rekey" },
    [REQUEST_ACCESS] = { .op = "access" },
    [REQUEST_TUNNEL] = { .op = "tunnel" },
    [REQUEST_TETHER] = { .op = "tether" },
    [REQUEST_REGISTRY_PUT] = { "registry", "put" },
    [REQUEST_REGISTRY_DELETE] = { "registry", "delete" },
    [REQUEST_REGISTRY_GET] = { "registry", "get" },
    [REQUEST_REGISTRY_LIST] = { "registry", "list" },
    [REQUEST_REGISTRY_COUNT] = { "registry", "count" },
    [REQUEST_REGISTRY_WAIT] = { "registry", "wait" },
    [REQUEST_KV_COMMIT] = { "kv", "commit" },
    [REQUEST_KV_GET] = { "kv", "get" },
    [REQUEST_KV_LIST] = { "kv", "list" },
    [REQUEST_KV_WATCH] = { "kv", "watch" },
    [REQUEST_LOCK] = { "lock", "take" },
    [REQUEST_RENEW] = { "lock", "renew" },
    [REQUEST_UNLOCK] = { "lock", "leave" },
    [REQUEST_LOCKS] = { "lock", "list" },
    [REQUEST_BARRIER] = { "barrier", "enter" },
    [REQUEST_UNBARRIER] = { "barrier", "leave" },
};

static const struct field {
    const char *name;
    enum {
        NUMBER,
        TEXT,
        FLAG,
        LIST
    } type;
    size_t offset;
} fields[] = {
    { "interest", NUMBER, offsetof(struct request, interest) },
    { "members", NUMBER, offsetof(struct request, members) },
    { "seconds", NUMBER, offsetof(struct request, seconds) },
    { "rank", NUMBER, offsetof(struct request, rank) },
    { "job", NUMBER, offsetof(struct request, job) },
    { "revision", NUMBER, offsetof(struct request, revision) },
    { "ticket", NUMBER, offsetof(struct request, ticket) },
    { "timeout_ms", NUMBER, offsetof(struct request, timeout_ms) },
    { "channel", TEXT, offsetof(struct request, channel) },
    { "node", TEXT, offsetof(struct request, node) },
    { "key", TEXT, offsetof(struct request, key) },
    { "value", TEXT, offsetof(struct request, value) },
    { "after", TEXT, offsetof(struct request, after) },
    { "guard", TEXT, offsetof(struct request, guard) },
    { "steps", LIST, offsetof(struct request, steps) },
    { "at_once", FLAG, offsetof(struct request, at_once) },
    { "control", FLAG, offsetof(struct request, control) },
    { "own_channel", FLAG, offsetof(struct request, own_channel) },
    { "replay", FLAG, offsetof(struct request, replay) },
    { "force", FLAG, offsetof(struct request, force) },
    { "durable", FLAG, offsetof(struct request, history) },
    { "if_absent", FLAG, offsetof(struct request, if_absent) },
    { "spared", FLAG, offsetof(struct request, pinned) },
    { "clears", FLAG, offsetof(struct request, clears) },
    { "saved", FLAG, offsetof(struct request, saved) },
    { "create", FLAG, offsetof(struct request, create) },
    { "hold", FLAG, offsetof(struct request, hold) },
    { "release", FLAG, offsetof(struct request, release) },
};

static int put_field(json_t *json, const struct field *field, const void *place)
{
    if (field->type == NUMBER && *(const int64_t *)place != 0)
        return json_object_set_new(json, field->name, json_integer(*(const int64_t *)place));
    if (field->type == TEXT && *(const char *const *)place)
        return json_object_set_new(json, field->name, json_string(*(const char *const *)place));
    if (field->type == FLAG && *(const bool *)place)
        return json_object_set_new(json, field->name, json_true());
    if (field->type == LIST && *(json_t *const *)place)
        return json_object_set(json, field->name, *(json_t *const *)place);
    return 0;
}

json_t *request_encode(const struct request *request, json_int_t id)
{
    json_t *json = json_pack("{s:i, s:I, s:s, s:s*}", "version", LOCAL_VERSION, "id", id, "op",
                             spellings[request->op].op, "verb", spellings[request->op].verb);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (put_field(json, &fields[i], (const char *)request + fields[i].offset) != 0) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}

static bool is_spelt(const json_t *json, enum request_op op)
{
    return strcmp(text_at(json, "op"), spellings[op].op) == 0 &&
           (!spellings[op].verb || strcmp(text_at(json, "verb"), spellings[op].verb) == 0);
}

bool request_decode(const json_t *json, struct request *request)
{
    *request = (struct request){ 0 };
    while (request->op < REQUEST_OP_COUNT && !is_spelt(json, request->op))
        request->op++;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        void *place = (char *)request + fields[i].offset;
        if (fields[i].type == NUMBER)
            *(int64_t *)place = number_at(json, fields[i].name);
        else if (fields[i].type == TEXT)
            *(const char **)place = text_at(json, fields[i].name);
        else if (fields[i].type == LIST)
            *(json_t **)place = json_object_get(json, fields[i].name);
        else
            *(bool *)place = json_is_true(json_object_get(json, fields[i].name));
    }
    return request->op < REQUEST_OP_COUNT;
}
