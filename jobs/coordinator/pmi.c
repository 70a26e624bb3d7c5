/* The PMI server of a job: each world's key-value space and barriers, and the ring's names. */
#include "jobs/coordinator/pmi.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/coordinator/pmi_format.h"
#include "lib/base/util.h"

enum {
    REQUEST_BYTES_MAX = 1024 * 1024,
    VALUES_MAX = 4096,  /* that one process has added; MPICH adds one at each start */
    BARRIERS_MAX = 256, /* that one process waits in, each from a thread of its own */
};

/* What the processes of one world share. */
struct space {
    char name[64]; /* unique on every machine */
    json_t *values;
    json_t *barriers; /* the processes that wait in each */
};

/* One process's side of the conversation. */
struct session {
    struct pmi *pmi;
    const struct job_process *process;
    struct space *space;
    unsigned program;
    struct bytes pending; /* an unfinished request */
    unsigned values;      /* that it has added to its space */
    unsigned barriers;    /* that it waits in */
};

static void reply(const struct session *session, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
static void reply(const struct session *session, const char *format, ...)
{
    char line[2 * PMI_VALUE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length] = '\n';
    const struct pmi_hooks *hooks = &session->pmi->hooks;
    hooks->send(hooks->context, session->process, line, length + 1);
}

/* A request's word, or "" if it lacks it. */
static const char *word(const struct bytes *request, const char *key)
{
    const char *value = fields_get(request, key);
    return value != NULL ? value : "";
}

static void serve_init(struct session *session, const struct bytes *request)
{
    if (fields_number(request, "pmi_version") != 1) {
        life_process_failed(session->pmi->life, session->process, JOBS_STATUS_FAILED,
                            "speaks PMI version %s; use an MPICH that speaks 1",
                            word(request, "pmi_version"));
        return;
    }
    life_process_initialized(session->pmi->life, session->process);
    reply(session, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2");
}

static void serve_finalize(struct session *session, const struct bytes *request)
{
    (void)request;
    life_process_finalized(session->pmi->life, session->process);
    reply(session, "cmd=finalize_ack rc=0");
}

static void serve_abort(struct session *session, const struct bytes *request)
{
    life_process_aborted(session->pmi->life, session->process,
                         strtol(word(request, "exitcode"), NULL, 10));
}

static void serve_maxes(struct session *session, const struct bytes *request)
{
    (void)request;
    reply(session, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", PMI_NAME_MAX,
          PMI_KEY_MAX, PMI_VALUE_MAX);
}

static void serve_appnum(struct session *session, const struct bytes *request)
{
    (void)request;
    reply(session, "cmd=appnum rc=0 appnum=%u", session->program);
}

static void serve_kvsname(struct session *session, const struct bytes *request)
{
    (void)request;
    reply(session, "cmd=my_kvsname rc=0 kvsname=%s", session->space->name);
}

/* A ring can grow, so it has no size to promise. */
static void serve_universe_size(struct session *session, const struct bytes *request)
{
    (void)request;
    reply(session, "cmd=universe_size rc=0 size=-1");
}

static void serve_put(struct session *session, const struct bytes *request)
{
    json_t *values = session->space->values;
    const char *key = word(request, "key");
    const char *value = word(request, "value");
    if (strlen(key) > PMI_KEY_MAX || strlen(value) > PMI_VALUE_MAX) {
        life_process_failed(session->pmi->life, session->process, JOBS_STATUS_FAILED,
                            "put a PMI key of over %d bytes or a value of over %d", PMI_KEY_MAX,
                            PMI_VALUE_MAX);
    } else if (json_object_get(values, key) == NULL && ++session->values > VALUES_MAX) {
        life_process_failed(session->pmi->life, session->process, JOBS_STATUS_FAILED,
                            "put more than %d PMI values", VALUES_MAX);
    } else {
        int result = json_object_set_new_nocheck(values, key, json_string_nocheck(value));
        reply(session, "cmd=put_result rc=%d", result);
    }
}

static void put_mapping(json_t *values, const struct job_world *world, const char *key)
{
    unsigned *nodes = must(calloc(world->size, sizeof *nodes));
    for (size_t rank = 0; rank < world->size; rank++)
        nodes[rank] = world->processes[rank].site_index;
    char mapping[PMI_VALUE_MAX];
    if (pmi_format_mapping(nodes, world->size, mapping))
        json_object_set_new(values, key, json_string(mapping));
    free(nodes);
}

static void serve_get(struct session *session, const struct bytes *request)
{
    json_t *values = session->space->values;
    const char *key = word(request, "key");
    if (strcmp(key, "PMI_process_mapping") == 0 && json_object_get(values, key) == NULL)
        put_mapping(values, session->process->world, key);
    const char *value = json_string_value(json_object_get(values, key));
    if (value != NULL)
        reply(session, "cmd=get_result rc=0 value=%s", value);
    else
        reply(session, "cmd=get_result rc=1 msg=no_such_key");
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

static void serve_barrier(struct session *session, const struct bytes *request)
{
    const struct job_process *process = session->process;
    json_t *barriers = session->space->barriers;
    const char *group = word(request, "group");
    if (++session->barriers > BARRIERS_MAX) {
        life_process_failed(session->pmi->life, session->process, JOBS_STATUS_FAILED,
                            "entered more than %d PMI barriers at once", BARRIERS_MAX);
        return;
    }
    struct bytes key = { 0 };
    fields_add(&key, "%u/%s", group[0] == 'N' ? process->site_index : 0, group);
    json_t *waiting = json_object_get(barriers, key.data);
    if (waiting == NULL) {
        waiting = must(json_array());
        json_object_set_new_nocheck(barriers, key.data, waiting);
    }
    json_array_append_new(waiting, json_integer(process->number));
    if (json_array_size(waiting) >= group_size(process, group)) {
        const char *tag = strchr(group, ':');
        size_t i;
        json_t *number;
        json_array_foreach (waiting, i, number) {
            struct session *waiter =
                table_at(&session->pmi->sessions, (size_t)json_integer_value(number));
            waiter->barriers--;
            reply(waiter, "cmd=barrier_out tag=%s", tag != NULL ? tag + 1 : "0");
        }
        json_object_del(barriers, key.data);
    }
    bytes_clear(&key);
}

/* An absent or taken name is the program's business; any other trouble is the user's too. */
static void answer_name(struct session *session, const char *verb, int result)
{
    if (result < 0)
        life_say(session->pmi->life, "cannot %s a name: %s", verb, ring_error_text());
    reply(session, "cmd=%s_result rc=%s", verb, result == 0 ? "0" : "1 msg=refused");
}

static void serve_publish(struct session *session, const struct bytes *request)
{
    answer_name(session, "publish",
                names_publish(session->pmi->names, word(request, "service"), word(request, "port"),
                              session->process->site->name));
}

static void serve_unpublish(struct session *session, const struct bytes *request)
{
    answer_name(session, "unpublish",
                names_unpublish(session->pmi->names, word(request, "service")));
}

static void serve_lookup(struct session *session, const struct bytes *request)
{
    char *port;
    int result = names_look_up(session->pmi->names, word(request, "service"), &port);
    if (result == 0)
        reply(session, "cmd=lookup_result rc=0 port=%s", port);
    else
        answer_name(session, "lookup", result);
    free(port);
}

static const struct {
    const char *command;
    void (*serve)(struct session *session, const struct bytes *request);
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

static void serve(struct session *session, const char *text, size_t size)
{
    if (text[0] == 'm') {
        session->pmi->hooks.spawn(session->pmi->hooks.context, session->process, text, size);
        return;
    }
    struct bytes request = { 0 };
    pmi_parse_line(text, size, &request);
    size_t i = 0;
    while (i < COUNT_OF(services) && strcmp(services[i].command, word(&request, "cmd")) != 0)
        i++;
    if (i < COUNT_OF(services))
        services[i].serve(session, &request);
    else
        life_process_failed(session->pmi->life, session->process, JOBS_STATUS_FAILED,
                            "wrote \"%.*s\" to descriptor 3, which is for PMI",
                            (int)MIN(size - 1, 80), text);
    bytes_clear(&request);
}

void pmi_receive(struct pmi *pmi, const struct job_process *process, const struct bytes *data)
{
    struct session *session = table_at(&pmi->sessions, process->number);
    if (session == NULL)
        return;
    struct bytes *pending = &session->pending;
    bytes_append(pending, data->data, data->size);
    for (size_t size; (size = pmi_request_size(pending->data, pending->size)) > 0;) {
        serve(session, pending->data, size);
        bytes_consume(pending, size);
    }
    if (pending->size > REQUEST_BYTES_MAX) {
        life_process_failed(session->pmi->life, session->process, JOBS_STATUS_FAILED,
                            "sent a PMI request of over %d bytes", REQUEST_BYTES_MAX);
        bytes_clear(pending);
    }
}

void pmi_answer_spawn(struct pmi *pmi, const struct job_process *process, bool succeeded)
{
    reply(table_at(&pmi->sessions, process->number), "cmd=spawn_result rc=%s",
          succeeded ? "0" : "1 msg=refused");
}

static struct space *space_of(struct pmi *pmi, const struct job_world *world)
{
    struct space *space = table_at(&pmi->spaces, world->number);
    if (space != NULL)
        return space;
    space = must(malloc(sizeof *space));
    *space = (struct space){ .values = must(json_object()), .barriers = must(json_object()) };
    /* Two rings on one machine have the same job numbers. */
    snprintf(space->name, sizeof space->name, "ring-%" PRIu64 "-%u-%08" PRIx32, pmi->life->number,
             world->number, arc4random());
    table_put(&pmi->spaces, world->number, space);
    return space;
}

void pmi_put(struct pmi *pmi, const struct job_world *world, const char *key, const char *value)
{
    json_object_set_new_nocheck(space_of(pmi, world)->values, key, json_string_nocheck(value));
}

void pmi_add_process(struct pmi *pmi, const struct job_process *process, unsigned program,
                     struct bytes *fields)
{
    struct session *session = must(malloc(sizeof *session));
    *session = (struct session){ pmi, process, space_of(pmi, process->world), .program = program };
    table_put(&pmi->sessions, process->number, session);

    fields_add(fields, "pmi=yes");
    fields_add(fields, "env=PMI_RANK=%u", process->rank);
    fields_add(fields, "env=PMI_SIZE=%zu", process->world->size);
    fields_add(fields, "env=MPI_LOCALRANKID=%u", process->local_rank);
    fields_add(fields, "env=MPI_LOCALNRANKS=%u", process->local_size);
    if (process->local_rank == 0) {
        uint32_t id = pmi_world_id(session->space->name);
        fields_add(fields, "shm=/mpich_shm_%" PRIx32 "_%u", id, process->site_index);
        fields_add(fields, "shm=/mpich_vci_%" PRIx32 "_%u", id, process->site_index);
    }
}

void pmi_process_ended(struct pmi *pmi, const struct job_process *process)
{
    struct session *session = table_at(&pmi->sessions, process->number);
    if (session != NULL)
        bytes_clear(&session->pending);
}

static void destroy_session(void *item)
{
    struct session *session = item;
    bytes_clear(&session->pending);
    free(session);
}

static void destroy_space(void *item)
{
    struct space *space = item;
    json_decref(space->values);
    json_decref(space->barriers);
    free(space);
}

void pmi_clear(struct pmi *pmi)
{
    table_clear(&pmi->sessions, destroy_session);
    table_clear(&pmi->spaces, destroy_space);
}
