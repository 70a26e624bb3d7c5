/* Keeping a job's record in the registry true. */
#include "jobs/coordinator/recorder.h"

#include <pwd.h>
#include <time.h>
#include <unistd.h>

#include "io/model/record.h"
#include "jobs/protocol/record.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

enum {
    COMMAND_BYTES_MAX = 2048, /* of a command line, in a record */
};

static const char *const kind_names[] = {
    [JOB_RUN] = "run",
    [JOB_EXEC] = "exec",
    [JOB_SCATTER] = "scatter",
};

static const char *const outcome_names[] = {
    [OUTCOME_DONE] = "done",
    [OUTCOME_FAILED] = "failed",
    [OUTCOME_KILLED] = "killed",
};

static json_t *now_as_text(void)
{
    char text[32];
    struct tm now;
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){ time(NULL) }, &now));
    return json_string(text);
}

static json_t *describe_command(char **argv)
{
    json_t *command = json_array();
    for (size_t size = 0; *argv != NULL && size <= COMMAND_BYTES_MAX; argv++) {
        size += strlen(*argv) + 1;
        json_array_append_new(command, utf8_json_string(size <= COMMAND_BYTES_MAX ? *argv : "..."));
    }
    return command;
}

static json_t *describe(uint64_t job, const struct job_spec *spec,
                        const struct ring_members *members)
{
    const char *origin = "";
    for (size_t i = 0; i < members->count; i++) {
        if (members->members[i].rank == members->rank)
            origin = members->members[i].name;
    }
    const struct passwd *user = getpwuid(getuid());
    return must(json_pack("{sI ss? ss so ss so ss so s[] si}", "job", (json_int_t)job, "name",
                          spec->name, "kind", kind_names[spec->kind], "command",
                          describe_command(spec->argv), "origin", origin, "user",
                          utf8_json_string(user != NULL ? user->pw_name : ""), "state", "running",
                          "started", now_as_text(), "nodes", "processes", 0));
}

static int mark_as_traced(struct ring_client *client, uint64_t job, const struct job_spec *spec,
                          struct error *error)
{
    char key[RECORD_KEY_SIZE];
    snprintf(key, sizeof key, IO_KEY_JOB "%" PRIu64, job);
    json_t *marker =
        json_pack("{si sI ss? so}", "version", IO_RECORD_VERSION, "job", (json_int_t)job, "name",
                  spec->name, "program", utf8_json_string(spec->argv[0]));
    if (ring_registry_put(client, key, marker, RING_REGISTRY_HISTORY) != 0)
        return error_set(error, "cannot begin the I/O report: %s", ring_error_text());
    return 0;
}

int recorder_open(struct recorder *recorder, struct ring_client *client, uint64_t job,
                  const struct job_spec *spec, const struct ring_members *members,
                  struct error *error)
{
    *recorder = (struct recorder){ .client = client, .record = describe(job, spec, members) };
    return spec->trace_io ? mark_as_traced(client, job, spec, error) : 0;
}

static int put(struct recorder *recorder, bool live)
{
    char key[RECORD_KEY_SIZE];
    record_key(record_number(recorder->record), live, key);
    return ring_registry_put(recorder->client, key, json_incref(recorder->record),
                             live ? 0 : RING_REGISTRY_HISTORY);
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

int recorder_add_world(struct recorder *recorder, const struct job_site *const *sites, size_t size,
                       struct error *error)
{
    bool is_first = !recorder->begun;
    recorder->begun = true;
    json_t *processes = json_object_get(recorder->record, "processes");
    json_integer_set(processes, json_integer_value(processes) + (json_int_t)size);
    for (size_t rank = 0; rank < size; rank++)
        add_node(json_object_get(recorder->record, "nodes"), sites[rank]->name);
    if (put(recorder, true) < 0 || (is_first && put(recorder, false) < 0))
        return error_set(error, "cannot record the job: %s", ring_error_text());
    return 0;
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
        put(recorder, true);
    }
    json_decref(seen);
    json_decref(nodes);
    json_decref(members);
}

void recorder_end(struct recorder *recorder, enum job_outcome outcome, int status,
                  const char *reason)
{
    if (!recorder->begun)
        return;
    json_object_set_new(recorder->record, "state", json_string(outcome_names[outcome]));
    json_object_set_new(recorder->record, "ended", now_as_text());
    json_object_set_new(recorder->record, "status", json_integer(status));
    if (outcome != OUTCOME_DONE)
        json_object_set_new(recorder->record, "reason", utf8_json_string(reason));
    put(recorder, false);
}

void recorder_close(struct recorder *recorder)
{
    json_decref(recorder->record);
    recorder->record = NULL;
}
