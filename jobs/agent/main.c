/* ringd-agent: runs one job's processes on one node, and leaves nothing of them behind.
 *
 * The daemon starts it with a tunnel as descriptor 3, and its state directory as the argument. */
#include <err.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/process.h"
#include "jobs/agent/workdir.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/jobs.h"
#include "lib/ring/ring.h"

enum {
    TUNNEL_FD = 3,
    DAEMON_TIMEOUT_MS = 10000,
};

struct agent {
    struct wire wire;
    struct workdir workdir;
    char *directory; /* the caller's, from the set-up until it has been tried */
    bool set_up;
    LIST_HEAD(, process) processes;
    struct bytes segments; /* fields "shm": MPICH's shared memory, which a crash leaves behind */

    struct ring_client *orders; /* hears "kill" even if ringctl is suspended, and a dead daemon */
    struct ring_client *feed;   /* brings one process its input, or is NULL */
    uint32_t fed;

    bool stopping;
    uint64_t kill_at_ms;
};

static void signal_all(struct agent *agent, int number)
{
    struct process *process;
    LIST_FOREACH (process, &agent->processes, link)
        kill(-process->child.pid, number);
}

static void stop(struct agent *agent, int number)
{
    if (agent->stopping)
        return;
    agent->stopping = true;
    agent->kill_at_ms = clock_deadline_ms(AGENT_GRACE_MS);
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

/* The first event shows that the subscription is in force. */
static int subscribe(const char *channel, struct ring_client **client, struct error *error)
{
    const struct ring_event *view;
    if (ring_connect(NULL, client) < 0 || ring_subscribe(*client, channel, 0) < 0 ||
        ring_receive(*client, DAEMON_TIMEOUT_MS, &view) < 0)
        return error_set(error, "%s", ring_error_text());
    return 0;
}

static int set_up(struct agent *agent, const struct bytes *fields, struct error *error)
{
    const char *version = fields_get(fields, "version");
    const char *directory = fields_get(fields, "directory");
    if (agent->set_up || directory == NULL || version == NULL ||
        strcmp(version, AGENT_VERSION) != 0)
        return error_set(error, "its ringd " RINGD_VERSION " cannot run jobs for this ringctl; "
                                "install the same release on both nodes");
    agent->set_up = true;
    agent->workdir.job = fields_number(fields, "job");
    agent->directory = must(strdup(directory));
    return subscribe(JOBS_CHANNEL, &agent->orders, error);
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
    if (channel != NULL && agent->feed == NULL) {
        agent->fed = frame->process;
        if (subscribe(channel, &agent->feed, error) < 0)
            return -1;
    }
    for (const char *name = NULL; (name = fields_next(fields, "shm", name)) != NULL;)
        fields_add(&agent->segments, "shm=%s", name);
    struct process *process = process_start(&agent->wire, frame, agent->workdir.program);
    if (process != NULL)
        LIST_INSERT_HEAD(&agent->processes, process, link);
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
        process_feed(process, payload->data, payload->size);
    else if (frame->type == AGENT_PMI)
        process_write_pmi(process, payload);
    else if (frame->type == AGENT_READ && fields_get(payload, "path") != NULL)
        process_read_file(process, fields_get(payload, "path"));
    else if (frame->type == AGENT_KILL)
        kill(-process->child.pid, SIGKILL);
    return 0;
}

static void read_tunnel(void *context)
{
    struct agent *agent = context;
    if (!wire_fill(&agent->wire)) {
        wire_close(&agent->wire);
        stop(agent, SIGTERM);
    }
    struct error error;
    for (struct frame frame; wire_next(&agent->wire, &frame);) {
        if (!agent->stopping && obey(agent, &frame, &error) < 0)
            quit(agent, "error", error.text);
    }
}

static const struct ring_event *next_message(struct agent *agent, struct ring_client *client)
{
    while (client != NULL && !agent->stopping) {
        const struct ring_event *event;
        int result = ring_receive(client, 0, &event);
        if (result == RING_ETIMEOUT)
            break;
        if (result < 0)
            quit(agent, "error", "its daemon has gone");
        else if (event->kind == RING_EVENT_GAP)
            quit(agent, "error", "it was out of the ring");
        else if (event->kind == RING_EVENT_MESSAGE)
            return event;
    }
    return NULL;
}

static void read_ring(struct agent *agent, struct poller *poller)
{
    for (const struct ring_event *event; (event = next_message(agent, agent->orders)) != NULL;) {
        json_t *order = json_loadb(event->data, event->size, 0, NULL);
        json_int_t job;
        const char *op, *reason;
        if (json_unpack(order, "{sI ss ss}", "job", &job, "op", &op, "reason", &reason) == 0 &&
            (uint64_t)job == agent->workdir.job && strcmp(op, "kill") == 0)
            quit(agent, "killed", reason);
        json_decref(order);
    }
    for (const struct ring_event *event; (event = next_message(agent, agent->feed)) != NULL;) {
        struct process *process = find_process(agent, agent->fed);
        if (process != NULL && event->size > 0)
            process_feed(process, event->data, event->size);
    }
    if (!agent->stopping && agent->orders != NULL)
        poller_add(poller, ring_fd(agent->orders), POLLIN, NULL, NULL);
    if (!agent->stopping && agent->feed != NULL)
        poller_add(poller, ring_fd(agent->feed), POLLIN, NULL, NULL);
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

static void serve(struct agent *agent, int signals)
{
    struct poller poller = { 0 };
    for (;;) {
        read_ring(agent, &poller);
        if (agent->stopping && LIST_EMPTY(&agent->processes))
            break;
        wire_flush(&agent->wire);
        poller_add(&poller, signals, POLLIN, NULL, NULL);
        poller_add(&poller, agent->wire.fd, POLLIN, read_tunnel, agent);
        if (agent->wire.out.size > 0)
            poller_add(&poller, agent->wire.fd, POLLOUT, NULL, NULL);
        struct process *process;
        LIST_FOREACH (process, &agent->processes, link)
            process_watch(process, &poller);
        poller_turn(&poller, agent->kill_at_ms);

        for (int number; (number = poller_take_signal(signals)) != 0;) {
            if (number == SIGCHLD)
                collect_children(agent);
            else
                quit(agent, "error", "its daemon is stopping");
        }
        if (clock_now_ms() >= agent->kill_at_ms) {
            signal_all(agent, SIGKILL);
            agent->kill_at_ms = UINT64_MAX;
        }
    }
    poller_clear(&poller);
}

static void clean_up(struct agent *agent)
{
    launch_kill_descendants();
    for (const char *name = NULL; (name = fields_next(&agent->segments, "shm", name)) != NULL;)
        shm_unlink(name);
    if (workdir_clean(&agent->workdir)) {
        struct error words;
        error_set(&words, "the files that the job wrote are in %s", agent->workdir.path);
        note(agent, &words);
    }
    ring_close(agent->orders);
    ring_close(agent->feed);
    bytes_clear(&agent->segments);
    free(agent->directory);
}

/* The coordinator hangs up once it has read everything, so no last frame is lost to a reset. */
static void say_goodbye(struct agent *agent)
{
    struct poller poller = { 0 };
    wire_send(&agent->wire, AGENT_GOODBYE, 0, NULL, 0);
    while (agent->wire.fd >= 0) {
        wire_flush(&agent->wire);
        poller_add(&poller, agent->wire.fd, POLLIN, read_tunnel, agent);
        if (agent->wire.out.size > 0)
            poller_add(&poller, agent->wire.fd, POLLOUT, NULL, NULL);
        poller_turn(&poller, UINT64_MAX);
    }
    poller_clear(&poller);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "this is a part of ringd; see \"ringctl run --help\"");
    struct agent agent = {
        .wire = { .fd = TUNNEL_FD },
        .workdir = { .state_dir = argv[1] },
        .kill_at_ms = UINT64_MAX,
    };
    int signals = poller_open_signals((const int[]){ SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0 });
    if (fcntl(TUNNEL_FD, F_SETFD, FD_CLOEXEC) < 0 || signals < 0)
        err(EXIT_FAILURE, "cannot start");
    launch_prepare();
    serve(&agent, signals);
    clean_up(&agent);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    say_goodbye(&agent);
    return EXIT_SUCCESS;
}
