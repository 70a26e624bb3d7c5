/* From a job's spec to what the ring gets. */
#include "ctl/job/description.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/terminal.h"
#include "ctl/job/variables.h"
#include "io/model/record.h"
#include "jobs/core/plan.h"
#include "jobs/protocol/caller.h"
#include "jobs/protocol/inheritance.h"
#include "jobs/protocol/piece.h"
#include "lib/base/date.h"
#include "lib/base/escape.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

enum {
    COMMAND_BYTES_MAX = 2048, /* of a command line, in a record */
};

void description_channel(uint64_t job, char channel[RING_CHANNEL_MAX + 1])
{
    snprintf(channel, RING_CHANNEL_MAX + 1, "ringd.tools.scatter.%" PRIu64, job);
}

static int open_copies(struct copy_list *copies, const struct job_spec *spec, struct error *error)
{
    if (spec->copy_program && copy_add_program(copies, spec->argv[0], error) < 0)
        return -1;
    for (const char *command = NULL;
         (command = fields_next(&spec->copy_files, "command", command));) {
        if (copy_add_program(copies, command, error) < 0)
            return -1;
    }
    for (const char *path = NULL; (path = fields_next(&spec->copy_files, "path", path)) != NULL;) {
        if (copy_add_file(copies, path, error) < 0)
            return -1;
    }
    return copy_place_programs(copies, error);
}

/* A later variable overrides an earlier one. A queued job has only the cores that it is given,
 * whatever number of threads suits the caller's machine. */
static void describe_surroundings(struct bytes *setup, const struct job_spec *spec)
{
    if (spec->cores != 0 && !spec->is_queued)
        fields_add(setup, "env=OMP_NUM_THREADS=%u", spec->cores);
    if (spec->input == INPUT_TERMINAL) {
        fields_add(setup, "terminal=%" PRIu64, terminal_size());
        fields_add(setup, "env=TERM=%s", getenv("TERM") != NULL ? getenv("TERM") : "dumb");
    }
    if (spec->whole_environment)
        variables_add_all(setup);
    if (spec->is_queued)
        fields_add(setup, "env=OMP_NUM_THREADS=%u", spec->cores);
    bytes_append(setup, spec->environment.data, spec->environment.size);
    if (!spec->whole_environment)
        variables_point_out(setup);
    if (spec->bind != NULL || spec->unbound)
        fields_add(setup, "bind=%s", spec->unbound ? "none" : spec->bind);
    if (spec->cores != 0)
        fields_add(setup, "cores=%u", spec->cores);
    for (unsigned gpu = 0; gpu < spec->gpus_there; gpu++)
        fields_add(setup, "gpu=%u", gpu);
    if (spec->gpus_there != 0 || spec->is_queued)
        fields_add(setup, "gpus=%u", spec->gpus);
    if (spec->time_ms != 0)
        fields_add(setup, "time_ms=%" PRIu64, spec->time_ms);
    if (spec->memory_bytes != 0)
        fields_add(setup, "memory=%" PRIu64, spec->memory_bytes);
}

/* A file that somebody has begun to read is theirs, as in "while read ...; done <FILE". */
static bool has_file_as_input(const struct job_spec *spec, struct stat *status)
{
    return spec->input != INPUT_NONE && fstat(STDIN_FILENO, status) == 0 &&
           S_ISREG(status->st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0;
}

/* Returns false if it has more than `max_bytes`. */
static bool read_input(const struct stat *status, size_t max_bytes, struct bytes *input)
{
    while ((size_t)status->st_size <= max_bytes && input->size <= max_bytes) {
        ssize_t size = pread(STDIN_FILENO, bytes_reserve(input, AGENT_CHUNK_BYTES),
                             AGENT_CHUNK_BYTES, (off_t)input->size);
        if (size <= 0)
            return true;
        input->size += (size_t)size;
    }
    return false;
}

static bool may_restart(const struct job_spec *spec)
{
    return spec->limits.restarts > 0 && !spec->is_sweep;
}

bool description_has_input(const struct job_spec *spec)
{
    struct stat status;
    return may_restart(spec) && has_file_as_input(spec, &status);
}

static int describe_restarts(struct bytes *setup, const struct job_spec *spec, struct error *error)
{
    fields_add(setup, "restarts=%u", spec->limits.restarts);
    bytes_append(setup, spec->checkpoints.data, spec->checkpoints.size);
    struct stat status;
    if (!has_file_as_input(spec, &status))
        return 0;
    struct bytes input = { 0 };
    bool fits = read_input(&status, PIECE_STDIN_MAX, &input);
    char *text = must(escape_text(input.data, input.size));
    fields_add(setup, "stdin=%s", text);
    free(text);
    bytes_clear(&input);
    return fits ? 0
                : error_set(error,
                            "a job with --restart takes at most %d MiB of standard input; ship the "
                            "file with --copy-file, and have the program open it",
                            PIECE_STDIN_MAX / (int)MIB);
}

int description_supply(struct supply *supply, const struct job_spec *spec, bool spans_nodes,
                       struct error *error)
{
    struct bytes *setup = &supply->setup;
    char *directory = get_current_dir_name();
    if (directory == NULL)
        return error_set(error, "cannot tell the current directory: %s", strerror(errno));
    fields_add(setup, "version=" AGENT_VERSION);
    inheritance_describe(setup);
    fields_add(setup, "caller=%s", directory);
    free(directory);
    caller_describe(setup);
    for (char **word = spec->argv; *word != NULL; word++)
        fields_add(setup, "command=%s", *word);
    describe_surroundings(setup, spec);
    if (spec->trace_io)
        fields_add(setup, "trace_io=yes");
    if (spec->kind == JOB_RUN)
        fields_add(setup, "grows=yes");
    if (spec->kind == JOB_RUN && (spans_nodes || spec->follow_ring))
        fields_add(setup, "address_grace_ms=%" PRIu64, spec->limits.node_grace_ms);
    if (may_restart(spec) && describe_restarts(setup, spec, error) < 0)
        return -1;
    return open_copies(&supply->copies, spec, error);
}

int description_input(const struct job_spec *spec, struct bytes *input)
{
    if (spec->input == INPUT_NONE || description_has_input(spec))
        return 1;
    struct stat status;
    int waiting = 0;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
        ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
        ctl_fail("warning: a detached job does not read from a pipe; give it a file%s",
                 spec->is_queued ? "" : ", or use \"ringctl attach\"");
    if (!has_file_as_input(spec, &status))
        return 0;
    if (read_input(&status, AGENT_INPUT_WINDOW, input))
        return 1;
    ctl_fail("a detached job takes at most %d MiB of standard input; ship the file with "
             "--copy-file, and have the program open it",
             AGENT_INPUT_WINDOW / (int)MIB);
    return -1;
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

static json_t *describe_needs(const struct job_spec *spec, size_t processes)
{
    const struct {
        const char *name;
        uint64_t amount;
    } amounts[] = { { "processes", processes },
                    { "cores", spec->cores },
                    { "gpus", spec->gpus },
                    { "memory", spec->memory_bytes },
                    { "time_ms", spec->time_ms } };
    json_t *needs = must(json_pack("{sO* sO*}", "labels", spec->labels, "avoid", spec->avoided));
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        if (amounts[i].amount != 0)
            json_object_set_new(needs, amounts[i].name,
                                json_integer((json_int_t)amounts[i].amount));
    }
    return needs;
}

json_t *description_record(const struct job_spec *spec, size_t processes)
{
    json_t *plan = must(json_pack("{ss sO* so* so*}", "holder", "", "hosts", spec->hosts,
                                  "followed", spec->follow_ring ? json_array() : NULL, "all_read",
                                  spec->input == INPUT_ALL ? json_true() : NULL));
    struct life life;
    life_init(&life, spec->kind, 0, spec->limits, &(struct life_host){ 0 });
    plan_update(plan, &life);
    json_object_set_new(plan, "processes", json_integer((json_int_t)processes));
    if (spec->universe != 0)
        json_object_set_new(plan, "universe", json_integer((json_int_t)spec->universe));
    json_t *record = must(
        json_pack("{si ss? ss so sI so so}", "job", 0, "name", spec->name, "kind",
                  plan_kind_name(spec->kind), "command", describe_command(spec->argv), "processes",
                  (json_int_t)processes, "needs", describe_needs(spec, processes), "plan", plan));
    if (may_restart(spec))
        json_object_update_new(record,
                               json_pack("{si si s[]}", "restarts", (int)spec->limits.restarts,
                                         "attempt", 1, "attempts"));
    return record;
}

void description_sign(json_t *record, uint64_t job, const struct ring_members *members)
{
    json_object_update_new(record,
                           json_pack("{sI ss so ss so s[]}", "job", (json_int_t)job, "origin",
                                     ring_members_find(members, members->rank)->name, "user",
                                     utf8_json_string(ctl_user()), "state", "running", "started",
                                     date_to_json(time(NULL)), "nodes"));
    json_object_set_new(record_plan(record), "secret",
                        json_sprintf("%08" PRIx32 "%08" PRIx32, arc4random(), arc4random()));
}

int description_mark_traced(struct ring_client *client, uint64_t job, const struct job_spec *spec,
                            struct error *error)
{
    char key[64];
    snprintf(key, sizeof key, IO_KEY_JOB "%" PRIu64, job);
    json_t *marker =
        json_pack("{si sI ss? so}", "version", IO_RECORD_VERSION, "job", (json_int_t)job, "name",
                  spec->name, "program", utf8_json_string(spec->argv[0]));
    if (ring_registry_put(client, key, marker, RING_REGISTRY_HISTORY) != 0)
        return error_set(error, "cannot begin the I/O report: %s", ring_error_text());
    return 0;
}
