/* The PMI server of a job: each world's key-value space and barriers, and the ring's names. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/ctl.h"
#include "ctl/job/internal.h"
#include "ctl/job/pmi_format.h"
#include "ctl/job/record.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    REQUEST_BYTES_MAX = 1024 * 1024,
    VALUES_MAX = 4096,  /* that one process has added; MPICH adds one at each start */
    BARRIERS_MAX = 256, /* that one process waits in, each from a thread of its own */
};

void pmi_reply(struct job_process *process, const char *format, ...)
{
    char line[2 * PMI_VALUE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length] = '\n';
    process_send(process, AGENT_PMI, line, length + 1);
}

/* A request's word, or "" if it lacks it. */
static const char *word(const struct bytes *request, const char *key)
{
    const char *value = fields_get(request, key);
    return value != NULL ? value : "";
}

static void serve_init(struct job_process *process, const struct bytes *request)
{
    if (fields_number(request, "pmi_version") != 1) {
        process_fail(process, CTL_FAILED, "speaks PMI version %s; use an MPICH that speaks 1",
                     word(request, "pmi_version"));
        return;
    }
    /* A script may run one MPI program after another. */
    process_initialized(process);
    process->finalized = false;
    world_expect_mpi(process->world);
    pmi_reply(process, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2");
}

static void serve_finalize(struct job_process *process, const struct bytes *request)
{
    (void)request;
    process->finalized = true;
    pmi_reply(process, "cmd=finalize_ack rc=0");
}

static void serve_abort(struct job_process *process, const struct bytes *request)
{
    long code = strtol(word(request, "exitcode"), NULL, 10);
    int status = (int)(code & 0xff);
    process_fail(process, status != 0 || code == 0 ? status : CTL_FAILED, "aborted with code %ld",
                 code);
}

static void serve_maxes(struct job_process *process, const struct bytes *request)
{
    (void)request;
    pmi_reply(process, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", PMI_NAME_MAX,
              PMI_KEY_MAX, PMI_VALUE_MAX);
}

static void serve_appnum(struct job_process *process, const struct bytes *request)
{
    (void)request;
    pmi_reply(process, "cmd=appnum rc=0 appnum=%u", process->program);
}

static void serve_kvsname(struct job_process *process, const struct bytes *request)
{
    (void)request;
    pmi_reply(process, "cmd=my_kvsname rc=0 kvsname=%s", process->world->name);
}

/* A ring can grow, so it has no size to promise. */
static void serve_universe_size(struct job_process *process, const struct bytes *request)
{
    (void)request;
    pmi_reply(process, "cmd=universe_size rc=0 size=-1");
}

static void serve_put(struct job_process *process, const struct bytes *request)
{
    json_t *values = process->world->values;
    const char *key = word(request, "key");
    const char *value = word(request, "value");
    if (strlen(key) > PMI_KEY_MAX || strlen(value) > PMI_VALUE_MAX) {
        process_fail(process, CTL_FAILED, "put a PMI key of over %d bytes or a value of over %d",
                     PMI_KEY_MAX, PMI_VALUE_MAX);
    } else if (json_object_get(values, key) == NULL && ++process->values > VALUES_MAX) {
        process_fail(process, CTL_FAILED, "put more than %d PMI values", VALUES_MAX);
    } else {
        int result = json_object_set_new_nocheck(values, key, json_string_nocheck(value));
        pmi_reply(process, "cmd=put_result rc=%d", result);
    }
}

static void put_mapping(struct job_world *world, const char *key)
{
    unsigned *nodes = must(calloc(world->size, sizeof *nodes));
    for (size_t rank = 0; rank < world->size; rank++)
        nodes[rank] = world->processes[rank].node_index;
    char mapping[PMI_VALUE_MAX];
    if (pmi_format_mapping(nodes, world->size, mapping))
        json_object_set_new(world->values, key, json_string(mapping));
    free(nodes);
}

static void serve_get(struct job_process *process, const struct bytes *request)
{
    struct job_world *world = process->world;
    const char *key = word(request, "key");
    if (strcmp(key, "PMI_process_mapping") == 0 && json_object_get(world->values, key) == NULL)
        put_mapping(world, key);
    const char *value = json_string_value(json_object_get(world->values, key));
    if (value != NULL)
        pmi_reply(process, "cmd=get_result rc=0 value=%s", value);
    else
        pmi_reply(process, "cmd=get_result rc=1 msg=no_such_key");
}

/* A group is "WORLD", "NODE" or a comma list of ranks, and then ":TAG". */
static size_t group_size(const struct job_process *process, const char *group)
{
    if (group[0] == '\0' || group[0] == 'W')
        return process->world->size;
    if (group[0] == 'N')
        return process->local_size;
    size_t size = 1;
    for (; *group != '\0'; group++)
        size += *group == ',';
    return size;
}

static void serve_barrier(struct job_process *process, const struct bytes *request)
{
    struct job_world *world = process->world;
    const char *group = word(request, "group");
    if (++process->barriers > BARRIERS_MAX) {
        process_fail(process, CTL_FAILED, "entered more than %d PMI barriers at once",
                     BARRIERS_MAX);
        return;
    }
    struct bytes key = { 0 };
    fields_add(&key, "%u/%s", group[0] == 'N' ? process->node_index : 0, group);
    json_t *waiting = json_object_get(world->barriers, key.data);
    if (waiting == NULL) {
        waiting = must(json_array());
        json_object_set_new_nocheck(world->barriers, key.data, waiting);
    }
    json_array_append_new(waiting, json_integer(process->rank));
    if (json_array_size(waiting) >= group_size(process, group)) {
        const char *tag = strchr(group, ':');
        size_t i;
        json_t *rank;
        json_array_foreach (waiting, i, rank) {
            struct job_process *waiter = &world->processes[json_integer_value(rank)];
            waiter->barriers--;
            pmi_reply(waiter, "cmd=barrier_out tag=%s", tag != NULL ? tag + 1 : "0");
        }
        json_object_del(world->barriers, key.data);
    }
    bytes_clear(&key);
}

/* An absent or taken name is the program's business; any other trouble is the user's too. */
static void answer_name(struct job_process *process, const char *verb, int result)
{
    if (result < 0)
        job_say(process->world->job, "cannot %s a name: %s", verb, ring_error_text());
    pmi_reply(process, "cmd=%s_result rc=%s", verb, result == 0 ? "0" : "1 msg=refused");
}

static struct bytes key_of_name(const struct bytes *request)
{
    struct bytes key = { 0 };
    fields_add(&key, RECORD_NAMES "%s", word(request, "service"));
    return key;
}

static void serve_publish(struct job_process *process, const struct bytes *request)
{
    struct job *job = process->world->job;
    struct bytes key = key_of_name(request);
    json_t *entry = json_pack("{ss sI ss}", "port", word(request, "port"), "job",
                              (json_int_t)job->number, "node", process->node->name);
    int result = ring_registry_put(job->client, key.data, entry, RING_REGISTRY_IF_ABSENT);
    if (result == 0)
        json_object_set_new(job->names, key.data, json_true());
    answer_name(process, "publish", result);
    bytes_clear(&key);
}

static void serve_unpublish(struct job_process *process, const struct bytes *request)
{
    struct job *job = process->world->job;
    struct bytes key = key_of_name(request);
    bool is_ours = json_object_del(job->names, key.data) == 0;
    answer_name(process, "unpublish",
                is_ours ? ring_registry_delete(job->client, key.data) : RING_REGISTRY_ABSENT);
    bytes_clear(&key);
}

static void serve_lookup(struct job_process *process, const struct bytes *request)
{
    struct bytes key = key_of_name(request);
    json_t *entry;
    int result = ring_registry_get(process->world->job->client, key.data, &entry);
    const char *port = json_string_value(json_object_get(entry, "port"));
    if (port != NULL)
        pmi_reply(process, "cmd=lookup_result rc=0 port=%s", port);
    else
        answer_name(process, "lookup", result < 0 ? result : RING_REGISTRY_ABSENT);
    json_decref(entry);
    bytes_clear(&key);
}

static const struct {
    const char *command;
    void (*serve)(struct job_process *process, const struct bytes *request);
} services[] = {
    { "get", serve_get },
    { "put", serve_put },
    { "barrier_in", serve_barrier },
    { "init", serve_init },
    { "finalize", serve_finalize },
    { "abort", serve_abort },
    { "get_maxes", serve_maxes },
    { "get_appnum", serve_appnum },
    { "get_my_kvsname", serve_kvsname },
    { "get_universe_size", serve_universe_size },
    { "publish_name", serve_publish },
    { "unpublish_name", serve_unpublish },
    { "lookup_name", serve_lookup },
};

static void serve(struct job_process *process, const char *text, size_t size)
{
    if (text[0] == 'm') {
        spawn_begin(process, text, size);
        return;
    }
    struct bytes request = { 0 };
    pmi_parse_line(text, size, &request);
    size_t i = 0;
    while (i < COUNT_OF(services) && strcmp(services[i].command, word(&request, "cmd")) != 0)
        i++;
    if (i < COUNT_OF(services))
        services[i].serve(process, &request);
    else
        process_fail(process, CTL_FAILED, "wrote \"%.*s\" to descriptor 3, which is for PMI",
                     (int)MIN(size - 1, 80), text);
    bytes_clear(&request);
}

void pmi_receive(struct job_process *process, const struct bytes *data)
{
    struct bytes *pending = &process->pmi;
    bytes_append(pending, data->data, data->size);
    for (size_t size; (size = pmi_request_size(pending->data, pending->size)) > 0;) {
        serve(process, pending->data, size);
        bytes_consume(pending, size);
    }
    if (pending->size > REQUEST_BYTES_MAX) {
        process_fail(process, CTL_FAILED, "sent a PMI request of over %d bytes", REQUEST_BYTES_MAX);
        bytes_clear(pending);
    }
}
