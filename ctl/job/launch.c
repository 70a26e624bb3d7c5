/* Starting a job. */
#include "ctl/job/launch.h"

#include <errno.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/sites.h"
#include "ctl/job/supplying.h"
#include "ctl/job/terminal.h"
#include "ctl/job/variables.h"
#include "io/model/record.h"
#include "jobs/core/plan.h"
#include "jobs/protocol/caller.h"
#include "jobs/protocol/inheritance.h"
#include "lib/base/date.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

enum {
    COMMAND_BYTES_MAX = 2048, /* of a command line, in a record */
    PATIENCE_MS = 30000,      /* with a ring that stalls just as the record is written */
};

int holder_open(struct holder *holder, struct ring_client *client, uint64_t job)
{
    snprintf(holder->token, sizeof holder->token, "%08" PRIx32 "%08" PRIx32, arc4random(),
             arc4random());
    struct record_key key = record_key(job, RECORD_GONE, holder->token);
    if (ring_request_fds(client, REQUEST(REQUEST_TETHER, .key = key.text), CTL_REQUEST_TIMEOUT_MS,
                         NULL, &holder->tether, 1) == 0)
        return 0;
    ctl_fail("cannot have a job in the foreground: %s", ring_error_text());
    return -1;
}

const char *launch_user(void)
{
    const struct passwd *user = getpwuid(getuid());
    return user != NULL ? user->pw_name : "";
}

void launch_channel(uint64_t job, char channel[RING_CHANNEL_MAX + 1])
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

/* A later variable overrides an earlier one. */
static void describe_surroundings(struct bytes *setup, const struct job_spec *spec)
{
    if (spec->cores != 0)
        fields_add(setup, "env=OMP_NUM_THREADS=%u", spec->cores);
    if (spec->input == INPUT_TERMINAL) {
        fields_add(setup, "terminal=%" PRIu64, terminal_size());
        fields_add(setup, "env=TERM=%s", getenv("TERM") != NULL ? getenv("TERM") : "dumb");
    }
    if (spec->whole_environment)
        variables_add_all(setup);
    bytes_append(setup, spec->environment.data, spec->environment.size);
    if (!spec->whole_environment)
        variables_point_out(setup);
    if (spec->bind != NULL || spec->unbound)
        fields_add(setup, "bind=%s", spec->unbound ? "none" : spec->bind);
    if (spec->cores != 0)
        fields_add(setup, "cores=%u", spec->cores);
    if (spec->time_ms != 0)
        fields_add(setup, "time_ms=%" PRIu64, spec->time_ms);
    if (spec->memory_bytes != 0)
        fields_add(setup, "memory=%" PRIu64, spec->memory_bytes);
}

static int describe_setup(struct bytes *setup, uint64_t job, const struct job_spec *spec,
                          const char *token, bool spans_nodes, struct error *error)
{
    char *directory = get_current_dir_name(), channel[RING_CHANNEL_MAX + 1];
    if (directory == NULL)
        return error_set(error, "cannot tell the current directory: %s", strerror(errno));
    fields_add(setup, "version=" AGENT_VERSION);
    fields_add(setup, "job=%" PRIu64, job);
    fields_add(setup, "caller=%s", directory);
    free(directory);
    caller_describe(setup);
    fields_add(setup, "holder=%s", token);
    for (char **word = spec->argv; *word != NULL; word++)
        fields_add(setup, "command=%s", *word);
    describe_surroundings(setup, spec);
    if (spec->trace_io)
        fields_add(setup, "trace_io=yes");
    if (spec->kind == JOB_RUN)
        fields_add(setup, "grows=yes");
    if (spec->kind == JOB_RUN && (spans_nodes || spec->follow_ring))
        fields_add(setup, "address_grace_ms=%" PRIu64, spec->limits.node_grace_ms);
    launch_channel(job, channel);
    if (spec->kind == JOB_SCATTER)
        fields_add(setup, "channel=%s", channel);
    return 0;
}

/* The site on a node, or the count if there is none. */
static size_t site_on(const struct launch *launch, const struct ring_member *node)
{
    size_t i = 0;
    while (i < launch->site_count && launch->sites[i].node != node)
        i++;
    return i;
}

static json_t *make_plan(const struct launch *launch, const struct job_spec *spec,
                         const struct placement *placement, const json_t *labels)
{
    struct life life;
    life_init(&life, spec->kind, 0, spec->limits, &(struct life_host){ 0 });
    for (const struct new_site *site = launch->sites; site < launch->sites + launch->site_count;
         site++)
        life_add_site(&life, site->id, site->node->rank, site->node->name);
    const struct job_site **sites = must(calloc(placement->count, sizeof(const struct job_site *)));
    for (size_t rank = 0; rank < placement->count; rank++)
        sites[rank] = life.shape.sites.items[site_on(launch, placement->nodes[rank])];
    const struct job_world *world = life_add_world(&life, sites, placement->count);
    free(sites);
    for (size_t rank = 0; rank < json_array_size(labels); rank++)
        life_label(&life, &world->processes[rank], json_string_value(json_array_get(labels, rank)));
    json_t *plan = must(json_pack("{ss}", "holder", launch->holder.token));
    plan_update(plan, &life);
    if (spec->programs != NULL)
        json_object_set(plan_world(plan, world), "programs", spec->programs);
    if (spec->hosts != NULL)
        json_object_set(plan, "hosts", spec->hosts);
    if (spec->universe != 0)
        json_object_set_new(plan, "universe", json_integer((json_int_t)spec->universe));
    if (spec->input == INPUT_ALL)
        json_object_set_new(plan, "all_read", json_true());
    life_clear(&life);
    return plan;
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

static json_t *make_record(const struct launch *launch, uint64_t job,
                           const struct ring_members *members, const struct job_spec *spec,
                           json_t *plan)
{
    json_t *nodes = must(json_array()), *followed = must(json_array());
    for (size_t i = 0; i < launch->site_count; i++)
        json_array_append_new(nodes, json_string(launch->sites[i].node->name));
    for (size_t i = 0; i < members->count; i++)
        json_array_append_new(followed, json_integer(members->members[i].rank));
    if (spec->follow_ring)
        json_object_set(plan, "followed", followed);
    json_decref(followed);
    return must(json_pack(
        "{sI ss? ss so ss so ss so so sI so}", "job", (json_int_t)job, "name", spec->name, "kind",
        plan_kind_name(spec->kind), "command", describe_command(spec->argv), "origin",
        ring_members_find(members, members->rank)->name, "user", utf8_json_string(launch_user()),
        "state", "running", "started", date_to_json(time(NULL)), "nodes", nodes, "processes",
        (json_int_t)number_at(plan, "processes"), "plan", plan));
}

/* So that "ringctl jobs" can tell what became of its number. Takes over the record. */
static void record_false_start(struct ring_client *client, json_t *record, const char *reason)
{
    json_object_update_new(record, json_pack("{ss sO si so}", "state", "failed", "ended",
                                             json_object_get(record, "started"), "status",
                                             CTL_FAILED, "reason", utf8_json_string(reason)));
    ring_registry_put(client, record_key(record_number(record), "", "").text, record,
                      RING_REGISTRY_HISTORY);
}

static int mark_as_traced(struct ring_client *client, uint64_t job, const struct job_spec *spec,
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

/* Each needs a few descriptors. */
static void choose_sites(struct launch *launch, const struct placement *placement)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    launch->sites = must(calloc(placement->count, sizeof *launch->sites));
    for (size_t rank = 0; rank < placement->count; rank++) {
        if (site_on(launch, placement->nodes[rank]) == launch->site_count)
            launch->sites[launch->site_count++].node = placement->nodes[rank];
    }
}

int launch_prepare(struct launch *launch, struct ring_client *client,
                   const struct ring_members *members, const struct job_spec *spec,
                   const struct placement *placement, const json_t *labels)
{
    *launch = (struct launch){ 0 };
    struct supply supply = { 0 };
    inheritance_describe(&supply.setup); /* before the next raises a limit */
    choose_sites(launch, placement);
    struct error error = { "" };
    uint64_t job = 0;
    int result = open_copies(&supply.copies, spec, &error);
    if (result == 0 && ring_registry_count(client, "jobs", &job) < 0)
        result = error_set(&error, "cannot start a job: %s", ring_error_text());
    if (result == 0 && !spec->detach)
        result = holder_open(&launch->holder, client, job);
    if (result == 0 && spec->trace_io)
        result = mark_as_traced(client, job, spec, &error);
    if (result == 0)
        result = describe_setup(&supply.setup, job, spec, launch->holder.token,
                                launch->site_count > 1, &error);
    if (result == 0) {
        result = supplying_sites(client, job, &supply, launch->sites, launch->site_count, &error);
        if (result != 0)
            record_false_start(
                client,
                make_record(launch, job, members, spec,
                            json_pack("{si s[] sI}", "version", PLAN_VERSION, "sites", "processes",
                                      (json_int_t)placement->count)),
                error.text);
    }
    supply_clear(&supply);
    launch->site_count = result == 0 ? launch->site_count : 0;
    if (result == 0)
        launch->record =
            make_record(launch, job, members, spec, make_plan(launch, spec, placement, labels));
    else if (error.text[0] != '\0')
        ctl_fail("%s", error.text);
    return result;
}

/* Nobody waits for a detached job, so its number is given only once a power cut cannot lose it. */
int launch_commit(const struct launch *launch, struct ring_client *client)
{
    unsigned flags = RING_REGISTRY_PINNED | RING_REGISTRY_IF_ABSENT |
                     (launch->holder.token[0] == '\0' ? RING_REGISTRY_SAVED : 0);
    uint64_t job = record_number(launch->record);
    ring_set_patience(client, PATIENCE_MS);
    int result =
        ring_registry_put(client, record_key(job, "", "").text, json_incref(launch->record), flags);
    ring_set_patience(client, 0);
    if (result >= 0)
        return 0;
    ctl_fail("cannot record job %" PRIu64 ": %s%s", job, ring_error_text(),
             ring_failure_may_pass(client, result) ? "; see \"ringctl jobs\" for whether it runs"
                                                   : "");
    return -1;
}

void launch_clear(struct launch *launch)
{
    for (size_t i = 0; i < launch->site_count; i++) {
        if (launch->sites[i].fd >= 0)
            close(launch->sites[i].fd);
    }
    free(launch->sites);
    json_decref(launch->record);
}

/* A file that somebody has begun to read is theirs, as in "while read ...; done <FILE". Returns 0,
 * or -1 after reporting why not. */
static int read_input(const struct job_spec *spec, struct bytes *frames)
{
    if (spec->input == INPUT_NONE) {
        frames_append(frames, FRAME(AGENT_INPUT));
        return 0;
    }
    struct stat status = { 0 };
    int waiting = 0;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
        ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
        ctl_fail("warning: a detached job does not read from a pipe; give it a file, or use "
                 "\"ringctl attach\"");
    if (!S_ISREG(status.st_mode) || lseek(STDIN_FILENO, 0, SEEK_CUR) != 0)
        return 0;
    char data[AGENT_CHUNK_BYTES];
    for (off_t offset = 0; status.st_size <= AGENT_INPUT_WINDOW && offset <= AGENT_INPUT_WINDOW;) {
        ssize_t size = pread(STDIN_FILENO, data, sizeof data, offset);
        frames_append(frames, FRAME(AGENT_INPUT, 0, (uint64_t)offset,
                                    frames_bytes(data, (size_t)MAX(size, 0))));
        if (size <= 0)
            return 0;
        offset += size;
    }
    ctl_fail("a detached job takes at most %d MiB of standard input; ship the file with "
             "--copy-file, and have the program open it",
             AGENT_INPUT_WINDOW / (int)MIB);
    return -1;
}

/* The agent answers a watch only once it has all that came before. */
static int send_input(const struct new_site *site, const struct bytes *frames)
{
    struct site_question question = { .fd = site->fd };
    sites_ask(&question, 1, frames, AGENT_WATCHED, PATIENCE_MS);
    bytes_clear(&question.answer);
    if (!question.answered)
        ctl_fail("cannot pass standard input to %s; see \"ringctl status\"", site->node->name);
    return question.answered ? 0 : -1;
}

int launch_detached(struct ring_client *client, const struct ring_members *members,
                    const struct job_spec *spec, const struct placement *placement)
{
    struct launch launch = { 0 };
    struct bytes input = { 0 };
    bool started = read_input(spec, &input) == 0 &&
                   launch_prepare(&launch, client, members, spec, placement, NULL) == 0;
    size_t readers = input.size == 0 ? 0 : spec->input == INPUT_ALL ? launch.site_count : 1;
    frames_append(&input, FRAME(AGENT_WATCH, .number = UINT64_MAX));
    for (size_t i = 0; started && i < readers; i++)
        started = send_input(&launch.sites[i], &input) == 0;
    started = started && launch_commit(&launch, client) == 0;
    if (started)
        printf("%" PRIu64 "\n", record_number(launch.record));
    bytes_clear(&input);
    launch_clear(&launch);
    return started ? CTL_DONE : CTL_FAILED;
}
