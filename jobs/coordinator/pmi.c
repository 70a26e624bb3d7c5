/* The PMI server of a job. */
#include "jobs/coordinator/pmi.h"

#include <stdarg.h>
#include <stdio.h>

#include "jobs/coordinator/hosts.h"
#include "jobs/coordinator/names.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/util.h"

enum {
    VALUES_MAX = 4096,  /* that one process has added; MPICH adds one at each start */
    BARRIERS_MAX = 256, /* that one process waits in, each from a thread of its own */
    GROUPS_MAX = 65536, /* different barriers that it has ever entered */
};

/* The memos. All but the first are followed by a key, or by a barrier's group. */
#define MEMO_STATE "state"
#define MEMO_PUT "put "
#define MEMO_POST "post "
#define MEMO_BARRIER "barrier "

/* What the processes of one world share. */
struct space {
    json_t *values;
    json_t *barriers; /* {"passed": how often, "waiting": {PROCESS: its request}} for each */
    bool spoken[2];   /* whether the first program of some process has used PMI-1, and PMIx */
};

/* One process's side of the conversation. */
struct session {
    unsigned values;   /* that it has added to its space */
    unsigned barriers; /* that it waits in */
    json_t *passes;    /* by group: [how often it has passed, by which request the last time] */
};

/* A request being served. */
struct call {
    struct pmi *pmi;
    struct life *life;
    const struct job_process *process;
    struct session *session;
    struct space *space;
    const struct frame *frame;
    struct bytes words;
};

struct space_name {
    char text[96];
};

/* Unique on every machine, as a site's id is. MPICH names its shared memory after it, and the
 * secret keeps colleagues from taking that name beforehand. */
static struct space_name space_name(const struct pmi *pmi, const struct job_world *world)
{
    struct space_name name;
    snprintf(name.text, sizeof name.text, "ring-%s-%u-%.16s", world->processes->site->id,
             world->number, text_at(pmi->worlds->recorder->plan, "secret"));
    return name;
}

/* A spawned world finds its parent's port among the values that its first program brings. */
static struct space *space_of(struct pmi *pmi, const struct job_world *world)
{
    struct space *space = table_at(&pmi->spaces, world->number);
    if (space != NULL)
        return space;
    space = must(malloc(sizeof *space));
    *space = (struct space){ .values = must(json_object()), .barriers = must(json_object()) };
    table_put(&pmi->spaces, world->number, space);
    struct bytes fields = { 0 };
    worlds_program(pmi->worlds, world->processes, &fields);
    for (const char *key = NULL, *value = NULL; (key = fields_next(&fields, "pmi_key", key)) &&
                                                (value = fields_next(&fields, "pmi_value", value));)
        json_object_set_new_nocheck(space->values, key, json_string_nocheck(value));
    bytes_clear(&fields);
    return space;
}

static struct call call_of(struct pmi *pmi, const struct job_process *process,
                           const struct frame *frame)
{
    struct session *session = table_at(&pmi->sessions, process->number);
    if (session == NULL) {
        session = must(calloc(1, sizeof *session));
        session->passes = must(json_object());
        table_put(&pmi->sessions, process->number, session);
    }
    return (struct call){
        pmi, pmi->worlds->life, process, session, space_of(pmi, process->world), frame, { 0 }
    };
}

/* `memo` may be NULL, or else is cleared. */
static void reply(const struct call *call, struct bytes *memo, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
static void reply(const struct call *call, struct bytes *memo, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) < 0)
        line = NULL;
    va_end(arguments);
    struct bytes fields = memo != NULL ? *memo : (struct bytes){ 0 };
    fields_add(&fields, "line=%s\n", (char *)must(line));
    free(line);
    tunnels_send(call->pmi->worlds->tunnels, call->process->site,
                 FRAME(AGENT_ANSWER, call->process->number, call->frame->number, fields));
    bytes_clear(&fields);
}

/* With a last word whose value may be anything. */
static void reply_value(const struct call *call, const char *start, const char *value)
{
    struct bytes escaped = { 0 };
    pmi_escape(value, &escaped);
    reply(call, NULL, "%s=%s", start, escaped.data);
    bytes_clear(&escaped);
}

static struct bytes make_memo(const char *kind, const char *key, const char *value)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "memo=%s%s", kind, key);
    fields_add(&fields, "value=%s", value);
    return fields;
}

/* A request's word, or "" if it lacks it. */
static const char *word(const struct call *call, const char *key)
{
    const char *value = fields_get(&call->words, key);
    return value != NULL ? value : "";
}

static void serve_init(const struct call *call)
{
    if (fields_number(&call->words, "pmi_version") != 1) {
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "speaks PMI version %s; use an MPICH that speaks 1",
                            word(call, "pmi_version"));
        return;
    }
    bool by_pmix = fields_get(&call->words, "pmix") != NULL;
    call->space->spoken[by_pmix] |= !call->process->initialized;
    if (!call->process->initialized && call->space->spoken[!by_pmix]) {
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "uses %s, and another rank %s; build all programs with one MPI",
                            by_pmix ? "Open MPI" : "MPICH", by_pmix ? "MPICH" : "Open MPI");
        return;
    }
    life_process_initialized(call->life, call->process);
    struct bytes memo = make_memo(MEMO_STATE, "", "initialized");
    reply(call, &memo, "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=2");
}

static void serve_finalize(const struct call *call)
{
    life_process_finalized(call->life, call->process);
    struct bytes memo = make_memo(MEMO_STATE, "", "finalized");
    reply(call, &memo, "cmd=finalize_ack rc=0");
}

static void serve_abort(const struct call *call)
{
    life_process_aborted(call->life, call->process, strtol(word(call, "exitcode"), NULL, 10));
}

static void serve_maxes(const struct call *call)
{
    reply(call, NULL, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d", PMI_NAME_MAX,
          PMI_KEY_MAX, PMI_VALUE_MAX);
}

static void serve_appnum(const struct call *call)
{
    reply(call, NULL, "cmd=appnum rc=0 appnum=%u",
          worlds_program(call->pmi->worlds, call->process, NULL));
}

static void serve_kvsname(const struct call *call)
{
    reply(call, NULL, "cmd=my_kvsname rc=0 kvsname=%s",
          space_name(call->pmi, call->process->world).text);
}

static void serve_universe_size(const struct call *call)
{
    struct recorder *recorder = call->pmi->worlds->recorder;
    size_t size = hosts_universe(recorder, &call->life->shape);
    if (size > 0)
        reply(call, NULL, "cmd=universe_size rc=0 size=%zu", size);
}

static void serve_alone(const struct call *call)
{
    life_process_is_alone(call->life, call->process);
}

/* Those that have a process at the caller's site. */
static void serve_worlds(const struct call *call)
{
    json_t *numbers = must(json_array());
    for (size_t i = 0, last = SIZE_MAX; i < call->life->shape.processes.count; i++) {
        const struct job_process *process = call->life->shape.processes.items[i];
        if (process->site == call->process->site && process->state != PROCESS_ENDED &&
            process->world->number != last)
            json_array_append_new(numbers,
                                  json_integer((json_int_t)(last = process->world->number)));
    }
    char *text = must(json_dumps(numbers, JSON_COMPACT));
    reply_value(call, "cmd=worlds_result rc=0 value", text);
    free(text);
    json_decref(numbers);
}

static void serve_world(const struct call *call)
{
    struct worlds *worlds = call->pmi->worlds;
    const struct job_world *world =
        table_at(&call->life->shape.worlds, fields_number(&call->words, "world"));
    size_t universe = hosts_universe(worlds->recorder, &call->life->shape);
    json_t *description = world != NULL ? worlds_describe(worlds, world, universe) : NULL;
    char *text = json_dumps(description, JSON_COMPACT);
    if (text == NULL)
        reply(call, NULL, "cmd=world_result rc=1 msg=no_such_world");
    else if (universe > 0)
        reply_value(call, "cmd=world_result rc=0 value", text);
    free(text);
    json_decref(description);
}

static void serve_post(const struct call *call)
{
    const char *key = word(call, "key"), *value = word(call, "value");
    if (!posts_add(call->pmi->posts, call->process, key, value)) {
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "gave PMIx over %d bytes of data", POSTS_BYTES_MAX);
        return;
    }
    struct bytes memo = make_memo(MEMO_POST, key, value);
    reply(call, &memo, "cmd=post_result rc=0");
}

static void serve_await(const struct call *call)
{
    posts_await(call->pmi->posts, call->process, call->frame->number, word(call, "key"),
                word(call, "from"));
}

static void set_value(const struct call *call, const char *key, const char *value)
{
    call->session->values += json_object_get(call->space->values, key) == NULL;
    json_object_set_new_nocheck(call->space->values, key, json_string_nocheck(value));
}

static void serve_put(const struct call *call)
{
    const char *key = word(call, "key"), *value = word(call, "value");
    if (strlen(key) > PMI_KEY_MAX || strlen(value) > PMI_VALUE_MAX) {
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "put a PMI key of over %d bytes or a value of over %d", PMI_KEY_MAX,
                            PMI_VALUE_MAX);
    } else if (json_object_get(call->space->values, key) == NULL &&
               call->session->values >= VALUES_MAX) {
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "put more than %d PMI values", VALUES_MAX);
    } else {
        set_value(call, key, value);
        struct bytes memo = make_memo(MEMO_PUT, key, value);
        reply(call, &memo, "cmd=put_result rc=0");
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

/* A site that has not reported may have the value, or a newer one. */
static void serve_get(const struct call *call)
{
    json_t *values = call->space->values;
    const char *key = word(call, "key");
    if (strcmp(key, "PMI_process_mapping") == 0 && json_object_get(values, key) == NULL)
        put_mapping(values, call->process->world, key);
    const char *value = json_string_value(json_object_get(values, key));
    if (!life_is_whole(call->life))
        call->pmi->deferred = true;
    else if (value != NULL)
        reply_value(call, "cmd=get_result rc=0 value", value);
    else
        reply(call, NULL, "cmd=get_result rc=1 msg=no_such_key");
}

/* A group is "WORLD", "NODE" or a comma list of ranks, and then ":TAG". Those at closed sites are
 * not waited for: they may have passed, under a coordinator that did not live to tell the rest. */
static size_t group_size(const struct job_process *process, const char *group)
{
    const struct job_world *world = process->world;
    if (group[0] == 'N')
        return process->local_size;
    size_t size = 0;
    if (group[0] == '\0' || group[0] == 'W') {
        for (size_t rank = 0; world->running < world->size && rank < world->size; rank++)
            size += world->processes[rank].site->closed;
        return world->size - size;
    }
    for (const char *at = group; at != NULL; at = strchr(at + 1, ',')) {
        size_t rank = strtoul(at + (*at == ','), NULL, 10);
        size += rank >= world->size || !world->processes[rank].site->closed;
    }
    return size;
}

static json_t *barrier_of(const struct call *call, const char *group)
{
    struct bytes key = { 0 };
    fields_add(&key, "%u/%s", group[0] == 'N' ? call->process->site_index : 0, group);
    if (json_object_get(call->space->barriers, key.data) == NULL)
        json_object_set_new_nocheck(call->space->barriers, key.data, json_pack("{s{}}", "waiting"));
    json_t *barrier = json_object_get(call->space->barriers, key.data);
    bytes_clear(&key);
    return barrier;
}

static json_int_t pass_at(const struct session *session, const char *group, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(session->passes, group), index));
}

static void note_pass(struct session *session, const char *group, json_int_t round,
                      uint64_t request)
{
    json_object_set_new_nocheck(session->passes, group,
                                json_pack("[II]", round, (json_int_t)request));
}

static void let_pass(const struct call *call, const char *group, json_int_t round)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", round);
    note_pass(call->session, group, round, call->frame->number);
    struct bytes memo = make_memo(MEMO_BARRIER, group, text);
    const char *tag = strchr(group, ':');
    reply(call, &memo, "cmd=barrier_out tag=%s", tag != NULL ? tag + 1 : "0");
}

/* All who wait are in the round after the last that is known to have been passed. */
static void complete_round(struct pmi *pmi, json_t *barrier, const char *group, json_int_t round)
{
    json_t *waiting = json_object_get(barrier, "waiting"), *request;
    const char *number;
    json_object_foreach (waiting, number, request) {
        struct call waiter =
            call_of(pmi, table_at(&pmi->worlds->life->shape.processes, strtoul(number, NULL, 10)),
                    FRAME(AGENT_REQUEST, .number = (uint64_t)json_integer_value(request)));
        waiter.session->barriers--;
        let_pass(&waiter, group, pass_at(waiter.session, group, 0) + 1);
    }
    json_object_clear(waiting);
    json_object_set_new(barrier, "passed", json_integer(round));
}

static void serve_barrier(const struct call *call)
{
    struct session *session = call->session;
    const char *group = word(call, "group");
    if (session->barriers >= BARRIERS_MAX || json_object_size(session->passes) >= GROUPS_MAX) {
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "entered more than %d PMI barriers at once, or %d different ones",
                            BARRIERS_MAX, GROUPS_MAX);
        return;
    }
    json_t *barrier = barrier_of(call, group), *waiting = json_object_get(barrier, "waiting");
    bool is_repeat = (uint64_t)pass_at(session, group, 1) == call->frame->number;
    json_int_t round = pass_at(session, group, 0) + !is_repeat;
    if (round <= number_at(barrier, "passed")) {
        let_pass(call, group, round);
        return;
    }
    char number[16];
    snprintf(number, sizeof number, "%" PRIu32, call->process->number);
    session->barriers += json_object_get(waiting, number) == NULL;
    json_object_set_new(waiting, number, json_integer((json_int_t)call->frame->number));
    if (json_object_size(waiting) >= group_size(call->process, group))
        complete_round(call->pmi, barrier, group, round);
}

/* An absent or taken name is the program's business; any other trouble is the user's too. */
static void answer_name(const struct call *call, const char *verb, int result)
{
    if (call->pmi->worlds->recorder->resigned)
        return;
    if (result < 0)
        life_say(call->life, "cannot %s a name: %s", verb, ring_error_text());
    reply(call, NULL, "cmd=%s_result rc=%s", verb, result == 0 ? "0" : "1 msg=refused");
}

static void serve_publish(const struct call *call)
{
    const char *port = word(call, "port");
    if (port[0] == '\0' || strstr(port, " port=") != NULL) {
        life_say(call->life, "cannot publish a name: its port is empty, or one of the two has "
                             "\" port=\" in it");
        reply(call, NULL, "cmd=publish_result rc=1 msg=refused");
        return;
    }
    answer_name(call, "publish",
                names_publish(call->pmi->worlds->recorder, call->life, word(call, "service"), port,
                              call->process, call->frame->number));
}

static void serve_unpublish(const struct call *call)
{
    answer_name(call, "unpublish",
                names_unpublish(call->pmi->worlds->recorder, word(call, "service"),
                                call->frame->type == AGENT_REQUEST_AGAIN));
}

static void serve_lookup(const struct call *call)
{
    char *port;
    int result = names_look_up(call->pmi->worlds->recorder, word(call, "service"), &port);
    if (result == 0)
        reply_value(call, "cmd=lookup_result rc=0 port", port);
    else
        answer_name(call, "lookup", result);
    free(port);
}

static const struct {
    const char *command;
    void (*serve)(const struct call *call);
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
    { "ringd_alone", serve_alone },
    { "ringd_worlds", serve_worlds },
    { "ringd_world", serve_world },
    { "ringd_post", serve_post },
    { "ringd_await", serve_await },
};

static void serve_line(struct call *call, const struct bytes *line)
{
    pmi_parse_line(line->data, line->size, &call->words);
    size_t i = 0;
    while (i < COUNT_OF(services) && strcmp(services[i].command, word(call, "cmd")) != 0)
        i++;
    if (i < COUNT_OF(services))
        services[i].serve(call);
    else
        life_process_failed(call->life, call->process, JOBS_STATUS_FAILED,
                            "wrote \"%.*s\" to descriptor 3, which is for PMI",
                            (int)MIN(line->size - 1, 80), line->data);
    bytes_clear(&call->words);
}

void pmi_serve(struct pmi *pmi, const struct job_process *process, const struct frame *frame)
{
    if (process->world->cancelled && life_is_restarting(pmi->worlds->life))
        return;
    struct call call = call_of(pmi, process, frame);
    const struct bytes *text = &frame->payload;
    if (text->size == 0 || text->size > AGENT_REQUEST_MAX)
        life_process_failed(call.life, process, JOBS_STATUS_FAILED,
                            "sent a PMI request of over %d bytes", AGENT_REQUEST_MAX);
    else if (text->data[0] != 'm')
        serve_line(&call, text);
    else if (life_is_whole(call.life))
        pmi->spawn(pmi->context, process, frame);
    else
        pmi->deferred = true;
}

static void recall_pass(const struct call *call, const char *group, json_int_t round)
{
    if (round > pass_at(call->session, group, 0))
        note_pass(call->session, group, round, 0);
    json_t *barrier = barrier_of(call, group);
    if (round > number_at(barrier, "passed"))
        complete_round(call->pmi, barrier, group, round);
}

void pmi_recall(struct pmi *pmi, const struct job_process *process, const struct bytes *fields)
{
    struct call call = call_of(pmi, process, NULL);
    const char *memo = fields_get(fields, "memo"), *value = fields_get(fields, "value");
    if (memo == NULL || value == NULL)
        return;
    if (strcmp(memo, MEMO_STATE) == 0) {
        life_process_initialized(call.life, process);
        if (strcmp(value, "finalized") == 0)
            life_process_finalized(call.life, process);
    } else if (strncmp(memo, MEMO_PUT, strlen(MEMO_PUT)) == 0) {
        set_value(&call, memo + strlen(MEMO_PUT), value);
    } else if (strncmp(memo, MEMO_POST, strlen(MEMO_POST)) == 0) {
        posts_add(pmi->posts, process, memo + strlen(MEMO_POST), value);
    } else if (strncmp(memo, MEMO_BARRIER, strlen(MEMO_BARRIER)) == 0) {
        recall_pass(&call, memo + strlen(MEMO_BARRIER), strtoll(value, NULL, 10));
    }
}

void pmi_describe(const struct pmi *pmi, const struct job_process *process, struct bytes *fields)
{
    fields_add(fields, "pmi=yes");
    fields_add(fields, "env=PMI_RANK=%u", process->rank);
    fields_add(fields, "env=PMI_SIZE=%zu", process->world->size);
    fields_add(fields, "env=MPI_LOCALRANKID=%u", process->local_rank);
    fields_add(fields, "env=MPI_LOCALNRANKS=%u", process->local_size);
    fields_add(fields, "env=PMIX_NAMESPACE=" PMI_NAMESPACE, record_job_of_site(process->site->id),
               process->world->number);
    fields_add(fields, "env=PMIX_RANK=%u", process->rank);
    /* For scripts that were written for Open MPI's launcher. */
    fields_add(fields, "env=OMPI_COMM_WORLD_RANK=%u", process->rank);
    fields_add(fields, "env=OMPI_COMM_WORLD_SIZE=%zu", process->world->size);
    fields_add(fields, "env=OMPI_COMM_WORLD_LOCAL_RANK=%u", process->local_rank);
    fields_add(fields, "env=OMPI_COMM_WORLD_LOCAL_SIZE=%u", process->local_size);
    fields_add(fields, "neighbours=%zu", process->site->running);
    if (process->local_rank == 0) {
        uint32_t id = pmi_world_id(space_name(pmi, process->world).text);
        fields_add(fields, "shm=/mpich_shm_%" PRIx32 "_%u", id, process->site_index);
        fields_add(fields, "shm=/mpich_vci_%" PRIx32 "_%u", id, process->site_index);
    }
}

static void destroy_session(void *item)
{
    struct session *session = item;
    json_decref(session->passes);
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
