/* PMIx's published names. */
#include "jobs/pmix/names.h"

#include <pmix.h>

#include "jobs/core/record.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

enum {
    PATIENCE_S = 600, /* with a hidden name that is taken, as Open MPI has with an absent one */
};

/* A call for one name, which is all that Open MPI makes. */
struct call {
    pmix_proc_t caller;
    pmix_key_t key;
    bool hidden;
    pmix_value_t value;
    uint64_t deadline_ms;
    pmix_op_cbfunc_t done;
    pmix_lookup_cbfunc_t found;
    void *token;
};

static bool put(const char *prefix, const char *name, const char *port)
{
    return agent_agreed(agent_ask(AGENT_ANY_PROCESS, "cmd=publish_name service=%s%s port=%s\n",
                                  prefix, name, port));
}

/* Returns its port, for the caller to free; or NULL. */
static char *get(const char *prefix, const char *name)
{
    struct bytes answer =
        agent_ask(AGENT_ANY_PROCESS, "cmd=lookup_name service=%s%s\n", prefix, name);
    const char *port = fields_get(&answer, "port");
    char *copy = port != NULL ? must(strdup(port)) : NULL;
    bytes_clear(&answer);
    return copy;
}

static bool withdraw(const char *prefix, const char *name)
{
    return agent_agreed(
        agent_ask(AGENT_ANY_PROCESS, "cmd=unpublish_name service=%s%s\n", prefix, name));
}

/* A port may not be empty, so it ends with a comma. */
bool names_put_hidden(const char *name, const void *data, size_t size)
{
    char *word = agent_encode(data, size);
    struct bytes port = { 0 };
    fields_add(&port, "%s,", word);
    bool result = put(RECORD_HIDDEN_NAME, name, port.data);
    bytes_clear(&port);
    free(word);
    return result;
}

bool names_get_hidden(const char *name, struct bytes *data)
{
    char *port = get(RECORD_HIDDEN_NAME, name);
    if (port == NULL)
        return false;
    agent_decode(port, data);
    free(port);
    return true;
}

/* Its value may be of any type. Another client of the same port may have its turn first. */
static bool publish_hidden(struct call *call)
{
    pmix_data_buffer_t buffer;
    PMIX_DATA_BUFFER_CONSTRUCT(&buffer);
    bool going = PMIx_Data_pack(NULL, &buffer, &call->value, 1, PMIX_VALUE) == PMIX_SUCCESS;
    for (unsigned pause_ms = 0;
         going && !names_put_hidden(call->key, buffer.base_ptr, buffer.bytes_used);
         agent_pause(&pause_ms))
        going = clock_now_ms() < call->deadline_ms;
    PMIX_DATA_BUFFER_DESTRUCT(&buffer);
    return going;
}

static void *publish(void *argument)
{
    struct call *call = argument;
    const char *port = call->value.type == PMIX_STRING ? call->value.data.string : NULL;
    pmix_status_t status = PMIX_ERR_BAD_PARAM;
    if (call->hidden)
        status = publish_hidden(call) ? PMIX_SUCCESS : PMIX_ERR_TIMEOUT;
    else if (port != NULL && strchr(port, '\n') == NULL)
        status = put("", call->key, port) ? PMIX_SUCCESS : PMIX_ERR_DUPLICATE_KEY;
    call->done(status, call->token);
    PMIX_VALUE_DESTRUCT(&call->value);
    free(call);
    return NULL;
}

/* A hidden name is waited for, and is read only once. */
static bool take_hidden(const struct call *call, pmix_value_t *value)
{
    struct bytes data = { 0 };
    for (unsigned pause_ms = 0; !names_get_hidden(call->key, &data); agent_pause(&pause_ms)) {
        if (clock_now_ms() >= call->deadline_ms)
            return false;
    }
    withdraw(RECORD_HIDDEN_NAME, call->key);
    pmix_data_buffer_t buffer;
    PMIX_DATA_BUFFER_CONSTRUCT(&buffer);
    bool sound =
        PMIx_Data_embed(&buffer, &(pmix_byte_object_t){ data.data, data.size }) == PMIX_SUCCESS &&
        PMIx_Data_unpack(NULL, &buffer, value, &(int32_t){ 1 }, PMIX_VALUE) == PMIX_SUCCESS;
    PMIX_DATA_BUFFER_DESTRUCT(&buffer);
    bytes_clear(&data);
    return sound;
}

static void *look_up(void *argument)
{
    struct call *call = argument;
    pmix_pdata_t result = { .proc = call->caller };
    PMIX_LOAD_KEY(result.key, call->key);
    bool found;
    if (call->hidden) {
        found = take_hidden(call, &result.value);
    } else {
        char *port = get("", call->key);
        found = port != NULL && PMIx_Value_load(&result.value, port, PMIX_STRING) == PMIX_SUCCESS;
        free(port);
    }
    call->found(found ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, found ? &result : NULL, found,
                call->token);
    PMIX_VALUE_DESTRUCT(&result.value);
    free(call);
    return NULL;
}

static void *unpublish(void *argument)
{
    struct call *call = argument;
    call->done(withdraw("", call->key) ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, call->token);
    free(call);
    return NULL;
}

static pmix_status_t begin(void *(*work)(void *), struct call call, const char *key,
                           const pmix_info_t *info, size_t count)
{
    if (key == NULL || strchr(key, '\n') != NULL)
        return PMIX_ERR_BAD_PARAM;
    PMIX_LOAD_KEY(call.key, key);
    int patience_s = PATIENCE_S;
    for (const pmix_info_t *each = info; each < info + count; each++) {
        call.hidden |= PMIX_CHECK_KEY(each, PMIX_WAIT) ||
                       (PMIX_CHECK_KEY(each, PMIX_PERSISTENCE) &&
                        each->value.data.persist == PMIX_PERSIST_FIRST_READ);
        if (PMIX_CHECK_KEY(each, PMIX_TIMEOUT) && each->value.data.integer > 0)
            patience_s = each->value.data.integer;
        if (PMIX_CHECK_KEY(each, key) && work == publish)
            PMIx_Value_xfer(&call.value, &each->value);
    }
    call.deadline_ms = clock_now_ms() + 1000 * (uint64_t)patience_s;
    agent_begin(work, memcpy(must(malloc(sizeof call)), &call, sizeof call));
    return PMIX_SUCCESS;
}

/* PMIx's own keys are directives, and the other is the name. */
static pmix_status_t on_publish(const pmix_proc_t *caller, const pmix_info_t info[], size_t count,
                                pmix_op_cbfunc_t done, void *token)
{
    const char *key = NULL;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(info[i].key, "pmix.", strlen("pmix.")) == 0)
            continue;
        if (key != NULL)
            return PMIX_ERR_NOT_SUPPORTED;
        key = info[i].key;
    }
    return begin(publish, (struct call){ *caller, .done = done, .token = token }, key, info, count);
}

static const char *only_key(char **keys)
{
    return keys != NULL && keys[0] != NULL && keys[1] == NULL ? keys[0] : NULL;
}

static pmix_status_t on_lookup(const pmix_proc_t *caller, char **keys, const pmix_info_t info[],
                               size_t count, pmix_lookup_cbfunc_t found, void *token)
{
    return begin(look_up, (struct call){ *caller, .found = found, .token = token }, only_key(keys),
                 info, count);
}

static pmix_status_t on_unpublish(const pmix_proc_t *caller, char **keys, const pmix_info_t info[],
                                  size_t count, pmix_op_cbfunc_t done, void *token)
{
    return begin(unpublish, (struct call){ *caller, .done = done, .token = token }, only_key(keys),
                 info, count);
}

void names_serve(pmix_server_module_t *module)
{
    module->publish = on_publish;
    module->lookup = on_lookup;
    module->unpublish = on_unpublish;
}
