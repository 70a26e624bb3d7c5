/* A coordinator's dealings with the registry. */
#include "jobs/coordinator/recorder.h"

#include "lib/base/date.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    WRITE_DELAY_MS = 100,  /* so that a short job is written only at its end */
    CAUSE_BYTES_MAX = 200, /* so that those of the most attempts fit in a record */
};

static json_t *entry(const struct recorder *recorder, const char *rest)
{
    return json_object_get(recorder->entries, record_key(recorder->job, rest, "").text);
}

static int read_entries(struct recorder *recorder, int timeout_ms)
{
    return ring_registry_follow(recorder->client, record_key(recorder->job, RECORD_ALL, "").text,
                                &recorder->entries, &recorder->revision, timeout_ms);
}

/* The lease is a copy of the record, for the ringctl of release 0.1.0. */
bool recorder_open(struct recorder *recorder, struct ring_client *client, uint64_t job,
                   const char *node, int pid)
{
    *recorder = (struct recorder){ .client = client, .job = job, .unread = true };
    if (read_entries(recorder, RING_REGISTRY_TIMEOUT_MS) != 0 ||
        !record_is_running(entry(recorder, "")) || entry(recorder, RECORD_LEASE) != NULL)
        return false;
    recorder->lease = must(json_copy(entry(recorder, "")));
    json_object_del(recorder->lease, "plan");
    json_object_set_new(recorder->lease, "coordinator",
                        json_pack("{ss si}", "node", node, "pid", pid));
    if (ring_registry_put_guarded(client, record_key(job, RECORD_LEASE, "").text,
                                  json_incref(recorder->lease), RING_REGISTRY_IF_ABSENT,
                                  record_key(job, "", "").text, &recorder->term) != 0 ||
        read_entries(recorder, RING_REGISTRY_TIMEOUT_MS) != 0)
        return false;
    recorder->record = json_incref(entry(recorder, ""));
    recorder->plan = json_object_get(recorder->record, "plan");
    recorder->edited = json_object_get(recorder->record, "waiting") != NULL;
    return record_is_running(recorder->record) &&
           json_equal(entry(recorder, RECORD_LEASE), recorder->lease);
}

void recorder_close(struct recorder *recorder)
{
    json_decref(recorder->entries);
    json_decref(recorder->lease);
    json_decref(recorder->record);
}

void recorder_resign(struct recorder *recorder)
{
    recorder->resigned = true;
    ring_interrupt(recorder->client);
}

int recorder_check(struct recorder *recorder, int result)
{
    if (result < 0 && ring_failure_may_pass(recorder->client, result))
        recorder_resign(recorder);
    return result;
}

struct ring_members *recorder_get_members(struct recorder *recorder)
{
    struct ring_members *members;
    if (ring_members_get(recorder->client, RING_REGISTRY_TIMEOUT_MS, &members) == 0 &&
        members->quorate)
        return members;
    ring_members_destroy(members);
    recorder_resign(recorder);
    return NULL;
}

int recorder_put(struct recorder *recorder, const char *key, json_t *value, unsigned flags)
{
    int result = ring_registry_put_guarded(recorder->client, key, value, flags,
                                           record_key(recorder->job, RECORD_LEASE, "").text, NULL);
    if (result == RING_REGISTRY_ABSENT)
        recorder_resign(recorder);
    return recorder_check(recorder, result);
}

bool recorder_follow(struct recorder *recorder)
{
    int result = recorder->resigned ? RING_ETIMEOUT : read_entries(recorder, 0);
    if (result != RING_ETIMEOUT &&
        (result != 0 || !json_equal(entry(recorder, RECORD_LEASE), recorder->lease)))
        recorder_resign(recorder);
    bool news = !recorder->resigned && (result == 0 || recorder->unread);
    recorder->unread = false;
    return news;
}

static void list_awaited(json_t *record, const struct life *life)
{
    json_t *waiting = must(json_array());
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        const struct job_site *site = life->shape.sites.items[i];
        if (life_awaits(site))
            json_array_append_new(
                waiting,
                json_pack(
                    "{ss so so}", "node", site->name, "since",
                    date_to_json(time(NULL) - (time_t)(site->waited_ms / 1000)), "grace_s",
                    life_waits_for_ever(life)
                        ? json_null()
                        : json_integer((json_int_t)(life->limits.node_grace_ms + 999) / 1000)));
    }
    json_object_del(record, "waiting");
    if (json_array_size(waiting) > 0)
        json_object_set(record, "waiting", waiting);
    json_decref(waiting);
}

static void update(struct recorder *recorder, const struct life *life)
{
    plan_update(recorder->plan, life);
    for (size_t i = 0; i < life->shape.worlds.count; i++) {
        const struct job_world *world = life->shape.worlds.items[i];
        bool needed = false;
        for (size_t rank = 0; rank < world->size && !needed && i >= life->first_world; rank++)
            needed = !world->processes[rank].site->closed;
        if (!needed)
            json_object_del(plan_world(recorder->plan, world), "programs");
    }
    list_awaited(recorder->record, life);
    recorder->edited = false;
    recorder->written_changes = life->changes;
    recorder->due_ms = 0;
}

static bool put_record(struct recorder *recorder, unsigned flags)
{
    if (recorder_put(recorder, record_key(recorder->job, "", "").text,
                     json_incref(recorder->record), flags) != 0)
        recorder_resign(recorder);
    return !recorder->resigned;
}

bool recorder_write(struct recorder *recorder, const struct life *life, unsigned flags)
{
    update(recorder, life);
    return put_record(recorder, RING_REGISTRY_PINNED | flags);
}

uint64_t recorder_step(struct recorder *recorder, const struct life *life, uint64_t now_ms)
{
    if (recorder->resigned || (!recorder->edited && recorder->written_changes == life->changes))
        return UINT64_MAX;
    if (recorder->due_ms == 0)
        recorder->due_ms = now_ms + WRITE_DELAY_MS;
    if (now_ms < recorder->due_ms)
        return recorder->due_ms;
    recorder_write(recorder, life, 0);
    return UINT64_MAX;
}

/* Of the plan, only what leads to the output is kept. */
bool recorder_end(struct recorder *recorder, const struct life *life)
{
    update(recorder, life);
    json_t *record = recorder->record, *plan = recorder->plan;
    json_object_set_new(record, "state", json_string(order_state_name(life->outcome)));
    json_object_set_new(record, "ended", date_to_json(time(NULL)));
    if (life->outcome != OUTCOME_LOST)
        json_object_set_new(record, "status", json_integer(life->status));
    if (life->outcome != OUTCOME_DONE)
        json_object_set_new(record, "reason", utf8_json_string(life->reason.text));
    order_set_limit(record, life->limit);
    json_object_del(record, "kept");
    recorder->plan = must(json_pack(
        "{si sO s[O] sO* sO* sO* sI}", "version", PLAN_VERSION, "sites",
        json_object_get(plan, "sites"), "worlds",
        json_array_get(json_object_get(plan, "worlds"), 0), "notes", json_object_get(plan, "notes"),
        "node_grace_ms", json_object_get(plan, "node_grace_ms"), "restarts",
        json_object_get(plan, "restarts"), "processes", (json_int_t)life->shape.processes.count));
    json_object_set_new(record, "plan", recorder->plan);
    return put_record(recorder, RING_REGISTRY_HISTORY | RING_REGISTRY_CLEARS);
}

static void add_node(json_t *nodes, const char *name)
{
    size_t i;
    const json_t *node;
    json_array_foreach (nodes, i, node) {
        if (strcmp(json_string_value(node), name) == 0)
            return;
    }
    json_array_append_new(nodes, json_string(name));
}

void recorder_add_world(struct recorder *recorder, const struct job_world *world)
{
    json_t *record = recorder->record;
    json_object_set_new(record, "processes",
                        json_integer(number_at(record, "processes") + (json_int_t)world->size));
    for (size_t rank = 0; rank < world->size; rank++)
        add_node(json_object_get(record, "nodes"), world->processes[rank].site->name);
}

void recorder_set_members(struct recorder *recorder, const struct roster *roster)
{
    size_t count = roster_member_count(roster);
    json_t *members = must(json_array()), *nodes = must(json_array());
    json_t *seen = must(json_object());
    for (size_t i = 0; i < count; i++) {
        const struct roster_process *process = &roster->processes[i];
        json_array_append_new(members, json_pack("{si ss si}", "id", process->id, "node",
                                                 process->node, "pid", process->pid));
        if (json_object_get(seen, process->node) == NULL)
            json_array_append_new(nodes, json_string(process->node));
        json_object_set_new(seen, process->node, json_true());
    }
    if (count > 0 && !json_equal(members, json_object_get(recorder->record, "members"))) {
        json_object_update_new(recorder->record,
                               json_pack("{sO sO sI}", "members", members, "nodes", nodes,
                                         "processes", (json_int_t)count));
        recorder->edited = true;
    }
    json_decref(seen);
    json_decref(nodes);
    json_decref(members);
}

void recorder_end_attempt(struct recorder *recorder, const struct life *life, const char *cause)
{
    struct error words;
    error_set(&words, "%.*s", CAUSE_BYTES_MAX, cause);
    json_object_update_missing_new(recorder->record, json_pack("{s[]}", "attempts"));
    json_array_append_new(json_object_get(recorder->record, "attempts"),
                          json_pack("{si so so}", "attempt", (int)life->attempt, "ended",
                                    date_to_json(time(NULL)), "cause",
                                    utf8_json_string(words.text)));
}

void recorder_begin_attempt(struct recorder *recorder, const struct life *life)
{
    json_object_del(recorder->record, "members");
    json_object_update_new(recorder->record, json_pack("{si si s[]}", "attempt", (int)life->attempt,
                                                       "processes", 0, "nodes"));
}

void recorder_set_trouble(struct recorder *recorder, const char *kind, const char *words)
{
    if (strcmp(text_at(json_object_get(recorder->plan, "troubles"), kind), words) == 0)
        return;
    json_object_update_missing_new(recorder->plan, json_pack("{s{}}", "troubles"));
    json_t *troubles = json_object_get(recorder->plan, "troubles");
    if (words[0] != '\0')
        json_object_set_new(troubles, kind, utf8_json_string(words));
    else
        json_object_del(troubles, kind);
    recorder->edited = true;
}

void recorder_add_note(struct recorder *recorder, const char *words)
{
    json_t *note = must(utf8_json_string(words));
    plan_add_note(recorder->plan, note);
    json_decref(note);
    recorder->edited = true;
}
