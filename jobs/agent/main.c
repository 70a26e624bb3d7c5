/* ringd-agent: runs one job's processes on one node, and leaves nothing of them behind.
 *
 * The daemon starts it with a tunnel as descriptor 3, and its state directory as the argument. It
 * sends SIGUSR1 if it has no task left for an engine, and the job must end. */
#include <err.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/descendants.h"
#include "jobs/agent/process.h"
#include "jobs/agent/workdir.h"
#include "jobs/protocol/jobs.h"
#include "jobs/protocol/subscription.h"
#include "jobs/protocol/version1.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"
#include "lib/ring/request.h"

enum {
    TUNNEL_FD = 3,
};

struct agent {
    sd_event *loop;
    struct wire wire;
    struct workdir workdir;
    char *directory; /* the caller's, from the set-up until it has been tried */
    bool set_up;
    LIST_HEAD(, process) processes;
    bool paused;           /* their output waits for the tunnel */
    struct bytes segments; /* fields "shm": MPICH's shared memory, which a crash leaves behind */

    struct subscription orders; /* hears "kill" even if ringctl is suspended, and a dead daemon */
    struct subscription input;  /* for the process `input_for`, if one asked */
    uint32_t input_for;

    bool stopping;
    sd_event_source *grace; /* made beforehand, since a job may use up the descriptors */
};

static void signal_all(struct agent *agent, int number)
{
    struct process *process;
    LIST_FOREACH (process, &agent->processes, link)
        kill(-process->child.pid, number);
}

static int on_grace_over(sd_event_source *source, uint64_t now_us, void *agent)
{
    (void)source;
    (void)now_us;
    signal_all(agent, SIGKILL);
    return 0;
}

static void stop(struct agent *agent, int number)
{
    if (agent->stopping)
        return;
    agent->stopping = true;
    sd_event_source_set_time(agent->grace, clock_deadline_ms(AGENT_GRACE_MS) * 1000);
    signal_all(agent, number);
}

static void quit(struct agent *agent, const char *key, const char *words)
{
    if (agent->stopping)
        return;
    struct bytes fields = { 0 };
    fields_add(&fields, "%s=%s", key, words);
    wire_send_fields(&agent->wire, AGENT_QUIT, 0, &fields);
    stop(agent, SIGTERM);
}

static void note(struct agent *agent, const struct error *words)
{
    wire_send(&agent->wire, AGENT_NOTE, 0, words->text, strlen(words->text));
}

static struct process *find_process(struct agent *agent, uint32_t number)
{
    struct process *process;
    LIST_FOREACH (process, &agent->processes, link) {
        if (process->number == number)
            break;
    }
    return process;
}

/* Whether an event is a message that is still of use. */
static bool is_message(struct agent *agent, const struct ring_event *event)
{
    if (event->kind == RING_EVENT_GAP)
        quit(agent, "error", "it was out of the ring");
    return event->kind == RING_EVENT_MESSAGE && !agent->stopping;
}

static void on_order(void *context, const struct ring_event *event)
{
    struct agent *agent = context;
    if (!is_message(agent, event))
        return;
    json_t *order = json_loadb(event->data, event->size, 0, NULL);
    json_int_t job;
    const char *op, *reason;
    if (json_unpack(order, "{sI ss ss}", "job", &job, "op", &op, "reason", &reason) == 0 &&
        (uint64_t)job == agent->workdir.job && strcmp(op, JOBS_ORDER_KILL) == 0)
        quit(agent, "killed", reason);
    json_decref(order);
}

static void on_input(void *context, const struct ring_event *event)
{
    struct agent *agent = context;
    struct process *process = find_process(agent, agent->input_for);
    if (is_message(agent, event) && process != NULL && event->size > 0)
        process_add_input(process, event->data, event->size);
}

static void on_daemon_gone(void *agent, int code)
{
    (void)code;
    quit(agent, "error", "its daemon has gone");
}

static const struct subscription_events order_events = { on_order, on_daemon_gone };
static const struct subscription_events input_events = { on_input, on_daemon_gone };

/* The first event shows that the subscription is in force. */
static int subscribe(struct agent *agent, struct subscription *subscription, const char *channel,
                     const struct subscription_events *events, struct error *error)
{
    const struct ring_event *view;
    if (subscription_open(subscription, agent->loop, NULL, channel, events, agent) < 0 ||
        ring_receive(subscription->client, JOBS_REQUEST_TIMEOUT_MS, &view) < 0)
        return error_set(error, "%s", ring_error_text());
    return 0;
}

static int set_up(struct agent *agent, const struct bytes *fields, struct error *error)
{
    const char *version = fields_get(fields, "version");
    const char *directory = fields_get(fields, "directory");
    if (agent->set_up || directory == NULL || version == NULL ||
        strcmp(version, AGENT_VERSION) != 0)
        return error_set(error, VERSION_AGENT_DIFFERS);
    agent->set_up = true;
    agent->workdir.job = fields_number(fields, "job");
    agent->directory = must(strdup(directory));
    /* At once, so that the next frames travel while it subscribes. */
    wire_send(&agent->wire, AGENT_READY, 0, NULL, 0);
    wire_flush(&agent->wire);
    return subscribe(agent, &agent->orders, JOBS_CHANNEL, &order_events, error);
}

static int start(struct agent *agent, const struct frame *frame, struct error *error)
{
    const struct bytes *fields = &frame->payload;
    if (fields_get(fields, "arg") == NULL)
        return error_set(error, "a process has no command");
    if (agent->directory != NULL) {
        int entered = workdir_enter(&agent->workdir, agent->directory, error);
        if (entered < 0)
            return -1;
        if (entered > 0)
            note(agent, error);
        free(agent->directory);
        agent->directory = NULL;
    }
    const char *channel = fields_get(fields, "channel");
    if (channel != NULL && agent->input.client == NULL) {
        agent->input_for = frame->process;
        if (subscribe(agent, &agent->input, channel, &input_events, error) < 0)
            return -1;
    }
    for (const char *name = NULL; (name = fields_next(fields, "shm", name)) != NULL;)
        fields_add(&agent->segments, "shm=%s", name);
    struct process *process =
        process_start(agent->loop, &agent->wire, frame, agent->workdir.program);
    if (process != NULL) {
        LIST_INSERT_HEAD(&agent->processes, process, link);
        process_pause(process, agent->paused);
    }
    return 0;
}

static int obey(struct agent *agent, const struct frame *frame, struct error *error)
{
    const struct bytes *payload = &frame->payload;
    if (!agent->set_up || frame->type == AGENT_SETUP)
        return set_up(agent, payload, error);
    if (frame->type == AGENT_FILE)
        return workdir_begin_copy(&agent->workdir, payload, error);
    if (frame->type == AGENT_FILE_DATA)
        return workdir_write_copy(&agent->workdir, payload, error);
    if (frame->type == AGENT_START)
        return start(agent, frame, error);
    if (frame->type == AGENT_STOP)
        stop(agent, (int)fields_number(payload, "signal"));

    struct process *process = find_process(agent, frame->process);
    if (process == NULL)
        return 0;
    if (frame->type == AGENT_INPUT)
        process_add_input(process, payload->data, payload->size);
    else if (frame->type == AGENT_PMI)
        process_write_pmi(process, payload);
    else if (frame->type == AGENT_READ && fields_get(payload, "path") != NULL)
        process_read_file(process, fields_get(payload, "path"));
    else if (frame->type == AGENT_KILL)
        kill(-process->child.pid, SIGKILL);
    return 0;
}

static void on_frame(void *context, const struct frame *frame)
{
    struct agent *agent = context;
    struct error error;
    if (!agent->stopping && obey(agent, frame, &error) < 0)
        quit(agent, "error", error.text);
}

static void on_outdated(void *context)
{
    struct agent *agent = context;
    version1_refuse(&agent->wire.stream.out);
    stop(agent, SIGTERM);
}

static void on_closed(void *agent)
{
    stop(agent, SIGTERM);
}

static void collect_children(struct agent *agent)
{
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        struct process *process;
        LIST_FOREACH (process, &agent->processes, link) {
            if (process->child.pid == pid) {
                LIST_REMOVE(process, link);
                process_finish(process, wait_status);
                break;
            }
        }
    }
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *agent)
{
    (void)source;
    if (info->ssi_signo == SIGCHLD)
        collect_children(agent);
    else if (info->ssi_signo == SIGUSR1)
        quit(agent, "error", "its jobs left it no task for a new engine, and were ended");
    else
        quit(agent, "error", "its daemon is stopping");
    return 0;
}

/* Send what the last event has queued, and handle the next. */
static void turn(struct agent *agent)
{
    wire_flush(&agent->wire);
    if (agent->paused != wire_is_busy(&agent->wire)) {
        agent->paused = !agent->paused;
        struct process *process;
        LIST_FOREACH (process, &agent->processes, link)
            process_pause(process, agent->paused);
    }
    int result = sd_event_run(agent->loop, UINT64_MAX);
    if (result < 0)
        errx(EXIT_FAILURE, "cannot wait for events: %s", strerror(-result));
}

static void clean_up(struct agent *agent)
{
    descendants_kill();
    for (const char *name = NULL; (name = fields_next(&agent->segments, "shm", name)) != NULL;)
        shm_unlink(name);
    if (workdir_clean(&agent->workdir)) {
        struct error words;
        error_set(&words, "the files that the job wrote are in %s", agent->workdir.path);
        note(agent, &words);
    }
    subscription_close(&agent->orders);
    subscription_close(&agent->input);
    bytes_clear(&agent->segments);
    free(agent->directory);
}

/* Run the job and clean up. Afterwards signals act as usual, since nothing is left to protect. */
static void serve(struct agent *agent)
{
    static const int numbers[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1 };
    sd_event_source *sources[COUNT_OF(numbers)] = { 0 };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        int result = sd_event_add_signal(agent->loop, &sources[i], numbers[i], on_signal, agent);
        if (result < 0)
            errx(EXIT_FAILURE, "cannot watch signals: %s", strerror(-result));
    }
    while (!agent->stopping || !LIST_EMPTY(&agent->processes))
        turn(agent);
    clean_up(agent);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sd_event_source_unref(sources[i]);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

/* The coordinator hangs up once it has read everything, so no last frame is lost to a reset. */
static void say_goodbye(struct agent *agent)
{
    wire_send(&agent->wire, AGENT_GOODBYE, 0, NULL, 0);
    while (wire_is_open(&agent->wire))
        turn(agent);
}

int main(int argc, char **argv)
{
    static const struct wire_events wire_events = { on_frame, on_outdated, on_closed };
    if (argc != 2)
        errx(2, "this is a part of ringd; see \"ringctl run --help\"");
    ring_claim_control();
    struct agent agent = { .workdir = { .state_dir = argv[1] } };
    if (fcntl(TUNNEL_FD, F_SETFD, FD_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot start");
    int result = sd_event_new(&agent.loop);
    if (result >= 0)
        result = sd_event_add_time(agent.loop, &agent.grace, CLOCK_MONOTONIC, UINT64_MAX, 1,
                                   on_grace_over, &agent);
    if (result < 0)
        errx(EXIT_FAILURE, "cannot start: %s", strerror(-result));
    launch_prepare();
    wire_open(&agent.wire, agent.loop, TUNNEL_FD, &wire_events, &agent);
    serve(&agent);
    say_goodbye(&agent);
    sd_event_source_unref(agent.grace);
    sd_event_unref(agent.loop);
    return EXIT_SUCCESS;
}
