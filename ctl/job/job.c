/* A job's coordinator: its event loop, from the first launch to the last clean node. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/internal.h"
#include "ctl/job/record.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/jobs.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    PATIENCE_MS = 1000,                 /* with a slow reader of a killed job's output */
    GIVE_UP_MS = AGENT_GRACE_MS + 3000, /* on a node that does not report its clean-up */
};

void job_say(struct job *job, const char *format, ...)
{
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);

    char *line = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&line, &size));
    fputs("ringctl: ", out);
    text_print_safe(out, words.text, strlen(words.text));
    fputc('\n', out);
    fclose(out);
    struct output_source source = { .fd = STDERR_FILENO };
    output_lines(&job->output, &source, line, size, false);
    free(line);
}

static void set_outcome(struct job *job, const char *state, int status, const char *reason)
{
    if (job->state != NULL)
        return;
    job->state = state;
    job->status = status;
    error_set(&job->reason, "%s", reason);
}

static void stop(struct job *job, int signal)
{
    job->stopping = true;
    job->give_up_at_ms = MIN(job->give_up_at_ms, clock_deadline_ms(GIVE_UP_MS));
    struct job_node *node;
    TAILQ_FOREACH (node, &job->nodes, link)
        node_stop(node, signal);
}

static void fail(struct job *job, int status, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
static void fail(struct job *job, int status, const char *format, va_list arguments)
{
    struct error reason;
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    if (!job->stopping)
        job_say(job, "job %" PRIu64 ": %s", job->number, reason.text);
    set_outcome(job, "failed", status, reason.text);
}

void job_fail(struct job *job, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(job, status, format, arguments);
    va_end(arguments);
}

void job_abort(struct job *job, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(job, status, format, arguments);
    va_end(arguments);
    stop(job, SIGTERM);
}

void job_kill(struct job *job, int signal, const char *reason)
{
    if (!job->stopping && signal != SIGPIPE)
        job_say(job, "job %" PRIu64 ": %s", job->number, reason);
    set_outcome(job, "killed", JOBS_STATUS_SIGNALLED + signal, reason);
    job->drop_output_at_ms = MIN(job->drop_output_at_ms, clock_deadline_ms(PATIENCE_MS));
    stop(job, signal == SIGINT ? SIGINT : SIGTERM);
}

static void read_signals(void *context)
{
    struct job *job = context;
    for (int number; (number = poller_take_signal(job->signals)) != 0;) {
        if (number == SIGINT && job->stopping) /* the agents clean up by themselves */
            job->give_up_at_ms = job->drop_output_at_ms = 0;
        struct error reason;
        error_set(&reason, "ringctl got SIG%s", sigabbrev_np(number));
        job_kill(job, number, number == SIGINT ? "interrupted" : reason.text);
    }
}

/* An error is the end of input too: in the background, a terminal answers EIO. */
static void read_input(void *context)
{
    struct job *job = context;
    char data[AGENT_CHUNK_BYTES];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);
    if (size < 0 && errno == EAGAIN)
        return;
    process_send(job->reader, AGENT_INPUT, data, (size_t)MAX(size, 0));
    if (size > 0)
        job->reader->input_sent += (size_t)size;
    else
        job->reader = NULL;
}

static void watch_input(struct job *job)
{
    const struct job_process *reader = job->reader;
    if (reader != NULL && reader->started && !reader->ended && !wire_is_busy(&reader->node->wire) &&
        reader->input_sent - reader->input_taken < AGENT_INPUT_WINDOW)
        poller_add(&job->poller, STDIN_FILENO, POLLIN, read_input, job);
}

static void take_order(struct job *job, const struct ring_event *message)
{
    json_t *order = json_loadb(message->data, message->size, 0, NULL);
    json_int_t number;
    const char *op, *reason = "killed";
    if (json_unpack(order, "{sI ss s?s}", "job", &number, "op", &op, "reason", &reason) == 0 &&
        (uint64_t)number == job->number) {
        if (strcmp(op, "kill") == 0)
            job_kill(job, SIGTERM, reason);
        else if (job->spec.hooks.order != NULL)
            job->spec.hooks.order(job, op, order);
    }
    json_decref(order);
}

static void take_view(struct job *job)
{
    struct ring_members *members;
    if (job->spec.hooks.view == NULL || job->stopping ||
        ring_members_get(job->client, CTL_REQUEST_TIMEOUT_MS, &members) < 0)
        return;
    job->spec.hooks.view(job, members);
    ring_members_destroy(members);
}

static void read_events(struct job *job)
{
    while (job->events != NULL) {
        const struct ring_event *event;
        int result = ring_receive(job->events, 0, &event);
        if (result == RING_ETIMEOUT) {
            poller_add(&job->poller, ring_fd(job->events), POLLIN, NULL, NULL);
            return;
        }
        if (result < 0) {
            job_abort(job, CTL_FAILED, "lost the daemon on this node: %s", ring_strerror(result));
            ring_close(job->events);
            job->events = NULL;
        } else if (event->kind == RING_EVENT_GAP) {
            job_abort(job, CTL_FAILED, "this node was out of the ring");
        } else if (event->kind == RING_EVENT_VIEW) {
            take_view(job);
        } else {
            take_order(job, event);
        }
    }
}

static void check_output(struct job *job)
{
    int cause = job->output.error;
    if (cause == EPIPE)
        job_kill(job, SIGPIPE, "the reader of its output went away");
    else if (cause != 0)
        job_abort(job, CTL_FAILED, "cannot write its output: %s", strerror(cause));
    job->output.error = 0;
}

/* Whether a deadline has passed. If not, the loop will wake for it. */
static bool is_due(struct job *job, uint64_t deadline_ms)
{
    if (clock_now_ms() >= deadline_ms)
        return true;
    job->wake_at_ms = MIN(job->wake_at_ms, deadline_ms);
    return false;
}

/* Do what needs no waiting, and say what to wait for. Returns false once the job is over. */
static bool step(struct job *job)
{
    job->wake_at_ms = UINT64_MAX;
    check_output(job);
    read_events(job);
    if (job->spec.hooks.step != NULL)
        job->spec.hooks.step(job);

    bool impatient = is_due(job, job->drop_output_at_ms);
    if (impatient)
        output_discharge(&job->output);
    /* A node cannot be blamed for silence while it is not being read. */
    if (job->stopping && output_is_full(&job->output))
        job->give_up_at_ms = clock_deadline_ms(GIVE_UP_MS);
    bool overdue = is_due(job, job->give_up_at_ms);
    bool busy = false;
    struct job_node *node;
    TAILQ_FOREACH (node, &job->nodes, link) {
        if (overdue)
            node_lose(node, "it did not answer");
        busy |= node_step(node);
    }
    if (impatient)
        output_discharge(&job->output);
    watch_input(job);
    poller_add(&job->poller, job->signals, POLLIN, read_signals, job);
    return output_watch(&job->output, &job->poller) || busy;
}

static void job_destroy(struct job *job)
{
    for (struct job_world *world; (world = TAILQ_FIRST(&job->worlds)) != NULL;) {
        TAILQ_REMOVE(&job->worlds, world, link);
        world_destroy(world);
    }
    for (struct job_node *node; (node = TAILQ_FIRST(&job->nodes)) != NULL;) {
        TAILQ_REMOVE(&job->nodes, node, link);
        node_destroy(node);
    }
    if (job->signals >= 0)
        close(job->signals);
    ring_close(job->events);
    json_decref(job->record);
    json_decref(job->names);
    bytes_clear(&job->processes);
    copy_clear(&job->copies);
    output_clear(&job->output);
    poller_clear(&job->poller);
    job_spec_clear(&job->spec);
    free(job->directory);
    free(job);
}

int job_finish(struct job *job)
{
    while (step(job))
        poller_turn(&job->poller, job->wake_at_ms);
    record_end(job);
    int status = job->status;
    job_destroy(job);
    return status;
}

static int open_copies(struct job *job, struct error *error)
{
    const struct job_spec *spec = &job->spec;
    if (spec->copy_program && copy_add_program(&job->copies, spec->argv[0], error) < 0)
        return -1;
    for (const char *path = NULL; (path = fields_next(&spec->copy_files, "path", path)) != NULL;) {
        if (copy_add_file(&job->copies, path, error) < 0)
            return -1;
    }
    return 0;
}

static int take_over_process(struct job *job, struct error *error)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    bool under_nohup = signal(SIGHUP, SIG_IGN) == SIG_IGN;
    job->signals =
        poller_open_signals((const int[]){ SIGINT, SIGTERM, under_nohup ? 0 : SIGHUP, 0 });
    return job->signals >= 0 ? 0 : error_set(error, "cannot watch signals: %s", strerror(errno));
}

static int prepare(struct job *job, struct error *error)
{
    job->directory = get_current_dir_name();
    if (job->directory == NULL)
        return error_set(error, "cannot tell the current directory: %s", strerror(errno));
    if (open_copies(job, error) < 0)
        return -1;
    if (ring_connect(ring_socket_path(job->client), &job->events) < 0 ||
        ring_subscribe(job->events, JOBS_CHANNEL, 0) < 0 ||
        ring_registry_count(job->client, "jobs", &job->number) < 0)
        return error_set(error, "cannot start a job: %s", ring_error_text());
    if (job->spec.trace_io && record_tracing(job, error) < 0)
        return -1;
    return take_over_process(job, error);
}

struct job *job_create(struct ring_client *client, struct job_spec *spec)
{
    struct job *job = must(malloc(sizeof *job));
    *job = (struct job){
        .spec = *spec,
        .client = client,
        .signals = -1,
        .names = must(json_object()),
        .give_up_at_ms = UINT64_MAX,
        .drop_output_at_ms = UINT64_MAX,
    };
    *spec = (struct job_spec){ 0 };
    TAILQ_INIT(&job->worlds);
    TAILQ_INIT(&job->nodes);
    struct error error;
    if (prepare(job, &error) == 0)
        return job;
    ctl_fail("%s", error.text);
    job_destroy(job);
    return NULL;
}

int job_run(struct ring_client *client, struct job_spec *spec, const struct placement *placement)
{
    struct job *job = job_create(client, spec);
    if (job == NULL)
        return CTL_FAILED;
    struct error error;
    if (job_launch(job, placement, NULL, &error) == NULL)
        job_abort(job, CTL_FAILED, "%s", error.text);
    return job_finish(job);
}
