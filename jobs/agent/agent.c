/* An agent's connections, and its event loop. */
#include "jobs/agent/agent.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/agent/cgroup.h"
#include "jobs/agent/den.h"
#include "jobs/agent/granted.h"
#include "jobs/agent/leftovers.h"
#include "jobs/core/order.h"
#include "jobs/core/warden.h"
#include "jobs/files/tidy.h"
#include "lib/base/address.h"
#include "lib/base/clock.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/request.h"

enum {
    CHECK_MS = 2000,
    ACCEPT_PAUSE_MS = 100,
    UNRECORDED_MAX = 2, /* such words, after its supplier has gone */
};

struct connection {
    LIST_ENTRY(connection) link;
    struct agent *agent;
    struct wire wire;
    struct log_reader reader;
    bool attached; /* as a coordinator, so it may be obeyed while it is the latest */
};

struct agent {
    struct site site; /* first, as the context of the account's hooks */
    sd_event *loop;
    sd_event_source *timer; /* made beforehand, since a job may use up the descriptors */
    struct account account;
    struct readers readers;
    struct bytes verdict;
    struct granted granted;
    struct keeper keeper; /* unless it has a batch, whose runner has one */

    sd_event_source *listener; /* NULL if it only reads, and once it has been dismissed */
    char socket[PATH_MAX];
    char mark[PATH_MAX]; /* or "" */
    uint64_t check_ms;
    uint64_t address_seen_ms;
    LIST_HEAD(, connection) connections;
    struct connection *supplier; /* any may be NULL */
    struct connection *coordinator;
    struct connection *warden;
    unsigned unrecorded;
    bool dismissed;
    bool hurried; /* it does not wait for readers */
};

static void send_to_coordinator(void *context, const struct frame *frame)
{
    struct agent *agent = context;
    if (agent->granted.is_batch)
        runner_hear(&agent->granted.runner, frame);
    else if (agent->coordinator != NULL)
        wire_send(&agent->coordinator->wire, frame);
}

static void give_up(struct agent *agent, const char *words)
{
    json_t *order = order_to_give_up(words);
    if (!agent->site.supplied && agent->supplier != NULL && agent->account.order == NULL)
        wire_send_json(&agent->supplier->wire, AGENT_STOPPING, order);
    account_stop(&agent->account, order);
    json_decref(order);
}

static void dismiss(struct agent *agent, const char *words)
{
    give_up(agent, words);
    agent->dismissed = true;
}

static void supply(struct agent *agent, struct connection *connection, const struct frame *frame)
{
    struct error error;
    if (site_supply(&agent->site, &connection->wire, frame, &error) < 0)
        give_up(agent, error.text);
    else if (frame->type == AGENT_SUPPLIED)
        wire_send(&connection->wire, FRAME(AGENT_READY, .number = agent->site.in_namesake));
}

static void attach(struct agent *agent, struct connection *connection, const struct frame *frame)
{
    if (agent->granted.supply_ms != 0) {
        wire_hang_up(&connection->wire);
        return;
    }
    if (agent->listener == NULL || !agent->site.supplied) {
        wire_send(&connection->wire, FRAME(AGENT_ABSENT));
        return;
    }
    struct connection *loser =
        account_attach(&agent->account, frame->number) ? agent->coordinator : connection;
    if (loser != NULL && (loser != connection || agent->coordinator != connection))
        wire_send(&loser->wire, FRAME(AGENT_SUPERSEDED, .number = agent->account.term));
    if (frame->number != agent->account.term)
        return;
    agent->coordinator = connection;
    if (frame->process == 1 && !agent->account.clean) {
        struct bytes fields = { 0 };
        site_describe_supply(&agent->site, &fields);
        wire_send_fields(&connection->wire, AGENT_SUPPLY, &fields);
    }
    account_report(&agent->account);
}

static void obey_coordinator(struct agent *agent, const struct frame *frame)
{
    const struct process *process = site_find(&agent->site, frame->process);
    const char *path = fields_get(&frame->payload, "path");
    if (frame->type == AGENT_READ && process != NULL && path != NULL) {
        process_read_file(process, path, &agent->coordinator->wire);
    } else if (frame->type == AGENT_CALL) {
        site_collect_children(&agent->site); /* so that the answer follows the news of a crash */
        vault_answer(&agent->site.vault, frame);
    } else if (frame->type == AGENT_NOTE) {
        readers_log(&agent->readers, AGENT_NOTE, 0, frame->payload);
    } else if (frame->type == AGENT_VERDICT && agent->verdict.size == 0) {
        bytes_append(&agent->verdict, frame->payload.data, frame->payload.size);
        readers_tell(&agent->readers, frame);
    } else {
        account_obey(&agent->account, frame);
    }
}

static void watch(struct agent *agent, struct connection *connection, const struct frame *frame)
{
    uint64_t end = agent->readers.log.end;
    uint64_t from = frame->process == 1 && end > AGENT_RECENT_BYTES ? end : frame->number;
    struct bytes fields = { 0 };
    fields_add(&fields, "from=%" PRIu64, from);
    fields_add(&fields, "received=%" PRIu64, agent->site.input.received);
    fields_add(&fields, "taken=%" PRIu64, agent->site.input.taken);
    if (agent->site.input.channel.client == NULL)
        fields_add(&fields, "by_tunnel=yes");
    wire_send(&connection->wire, FRAME(AGENT_WATCHED, 0, end, fields));
    bytes_clear(&fields);
    if (agent->verdict.size > 0)
        wire_send(&connection->wire, FRAME(AGENT_VERDICT, .payload = agent->verdict));
    readers_add(&agent->readers, &connection->reader, &connection->wire,
                FRAME(AGENT_WATCH, 0, from, frame->payload));
    if (!readers_is_holder(&agent->readers, &connection->reader))
        return;
    site_pause(&agent->site, false);
    /* Its earlier connection may not have been seen to break. */
    struct log_reader *other;
    LIST_FOREACH (other, &agent->readers.all, link) {
        if (other != &connection->reader && readers_is_holder(&agent->readers, other))
            wire_hang_up(other->wire);
    }
}

/* The program that looks at the processes takes the connection over, so that none can hold up the
 * agent. */
static void inspect(const struct agent *agent, struct connection *connection, bool stacks)
{
    char path[PATH_MAX];
    paths_helper(path, "ringd-inspect");
    struct bytes list = { 0 };
    const struct process *process;
    LIST_FOREACH (process, &agent->site.processes, link) {
        if (process->pid != 0)
            fields_add(&list, "%" PRIu32 ":%d",
                       agent->granted.is_batch ? agent->granted.runner.task.task : process->index,
                       process->pid);
    }
    const char **arguments = must(calloc(list.size + 3, sizeof *arguments));
    size_t count = 0;
    arguments[count++] = path;
    arguments[count++] = stacks ? "stacks" : "figures";
    for (size_t at = 0; at < list.size; at += strlen(list.data + at) + 1)
        arguments[count++] = list.data + at;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_adddup2(&actions, connection->wire.stream.fd, STDOUT_FILENO) == 0)
        posix_spawn(NULL, path, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(arguments);
    bytes_clear(&list);
    stream_end(&connection->wire.stream, 0);
}

static void hear_warden(struct agent *agent, enum warden_word word, json_t *detail)
{
    struct readers *readers = &agent->readers;
    if (word == WARDEN_STOP) {
        account_stop(&agent->account, detail);
    } else if (word == WARDEN_PRESENT) {
        granted_hear_warden(&agent->granted, detail);
        limits_hear_warden(&agent->site.limits, json_is_true(json_object_get(detail, "alone")));
    } else if (word == WARDEN_HOLDER && strcmp(readers->holder, text_at(detail, "holder")) != 0) {
        text_copy(readers->holder, sizeof readers->holder, text_at(detail, "holder"));
        site_pause(&agent->site, false);
    } else if (word == WARDEN_DISMISS || (word == WARDEN_UNRECORDED && agent->supplier == NULL &&
                                          ++agent->unrecorded >= UNRECORDED_MAX)) {
        dismiss(agent, "its node has let the job go");
    }
}

static bool serve_results(struct agent *agent, struct connection *connection,
                          const struct frame *frame)
{
    struct runner *runner = &agent->granted.runner;
    runner_refresh(runner);
    return keeper_serve(agent->granted.is_batch ? &runner->keeper : &agent->keeper,
                        &connection->wire, frame);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct connection *connection = context;
    struct agent *agent = connection->agent;
    bool runs = agent->listener != NULL;
    if (serve_results(agent, connection, frame) ||
        vault_serve(&agent->site.vault, &connection->wire, frame))
        return;
    if (frame->type == AGENT_WARDEN + WARDEN_DISMISS && connection != agent->supplier)
        agent->warden = connection;
    if (frame->type == AGENT_WARDEN + WARDEN_HOLDER) {
        agent->warden = connection;
        granted_report(&agent->granted, &connection->wire, true);
    }
    if (frame->type == AGENT_ATTACH) {
        attach(agent, connection, frame);
    } else if (frame->type == AGENT_WATCH) {
        watch(agent, connection, frame);
    } else if ((frame->type == AGENT_INSPECT || frame->type == AGENT_SIGNAL) && runs &&
               TAILQ_EMPTY(&agent->account.items) && agent->account.order == NULL) {
        wire_send(&connection->wire, FRAME(AGENT_EARLY));
    } else if (frame->type == AGENT_INSPECT) {
        inspect(agent, connection, frame->number != 0);
    } else if (frame->type == AGENT_SIGNAL) {
        site_signal(&agent->site, (int)frame->number);
        wire_send(&connection->wire, FRAME(AGENT_SIGNALLED));
    } else if (runs && frame->type <= AGENT_OFFERED && connection == agent->supplier) {
        supply(agent, connection, frame);
    } else if (runs && frame->type == AGENT_INPUT) {
        input_add(&agent->site.input, frame->number, &frame->payload);
    } else if (frame->type == AGENT_RESIZE && site_find(&agent->site, 0) != NULL) {
        process_resize(site_find(&agent->site, 0), frame->number);
    } else if (frame->type == AGENT_PAUSE &&
               readers_is_holder(&agent->readers, &connection->reader)) {
        site_pause(&agent->site, frame->number != 0);
    } else if (runs && (frame->type >= AGENT_WARDEN ||
                        (frame->type == AGENT_STOP &&
                         (connection == agent->coordinator || !connection->attached)))) {
        json_t *detail = frames_to_json(frame);
        hear_warden(agent, frame->type == AGENT_STOP ? WARDEN_STOP : frame->type - AGENT_WARDEN,
                    detail);
        json_decref(detail);
    } else if (connection == agent->coordinator) {
        obey_coordinator(agent, frame);
    }
    connection->attached |= frame->type == AGENT_ATTACH;
}

static void on_closed(void *context)
{
    struct connection *connection = context;
    struct agent *agent = connection->agent;
    if (agent->coordinator == connection)
        agent->coordinator = NULL;
    if (agent->warden == connection)
        agent->warden = NULL;
    if (agent->supplier == connection) {
        agent->supplier = NULL;
        if (!agent->site.supplied)
            dismiss(agent, "its supplier has gone");
    }
    vault_forget(&agent->site.vault, &connection->wire);
    readers_remove(&connection->reader);
    LIST_REMOVE(connection, link);
    free(connection);
}

static struct connection *adopt(struct agent *agent, int fd)
{
    static const struct wire_events events = { on_frame, on_closed };
    struct connection *connection = must(calloc(1, sizeof *connection));
    connection->agent = agent;
    wire_open(&connection->wire, agent->loop, fd, &events, connection);
    LIST_INSERT_HEAD(&agent->connections, connection, link);
    return connection;
}

static int on_caller(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)ready;
    struct agent *agent = context;
    int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    if (accepted >= 0) {
        adopt(agent, accepted);
    } else {
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        agent->check_ms = clock_deadline_ms(ACCEPT_PAUSE_MS);
    }
    return 0;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *context)
{
    (void)source;
    struct agent *agent = context;
    if (info->ssi_signo == SIGCHLD) {
        site_collect_children(&agent->site);
    } else {
        dismiss(agent, "its agent was told to end, as when the machine shuts down");
        agent->hurried = true;
    }
    return 0;
}

/* Ranks on other nodes know these by their address, and MPI would wait for it for ever. */
static void check_address(struct agent *agent, uint64_t now_ms)
{
    const char *text = fields_get(agent->site.node, "address");
    struct address address;
    struct error words;
    char interface[IF_NAMESIZE];
    if (fields_get(&agent->site.setup, "address_grace_ms") == NULL || text == NULL ||
        address_parse(&address, text, false, &words) != 0 ||
        address_interface(&address, interface)) {
        agent->address_seen_ms = now_ms;
    } else if (now_ms > agent->address_seen_ms + CHECK_MS +
                            fields_number(&agent->site.setup, "address_grace_ms")) {
        char host[ADDRESS_TEXT_SIZE];
        address_format_host(&address, host, sizeof host);
        error_set(&words, "its address, %s, has gone, and MPI cannot follow it to another", host);
        give_up(agent, words.text);
    }
}

/* Without its socket nobody could ever reach it again. */
static void check_listener(struct agent *agent, uint64_t now_ms)
{
    if (agent->listener == NULL || now_ms < agent->check_ms)
        return;
    agent->check_ms = now_ms + CHECK_MS;
    check_address(agent, now_ms);
    sd_event_source_set_enabled(agent->listener, SD_EVENT_ON);
    if (access(agent->socket, F_OK) != 0 && errno == ENOENT)
        dismiss(agent, "its agent's socket was removed");
}

/* The socket goes first, which tells the daemon that nothing is left to sweep. The agent of an
 * account cannot remove it, and has the daemon do so. */
static void withdraw(struct agent *agent)
{
    bool removed = unlink(agent->socket) == 0;
    unlink(agent->mark);
    agent->listener = sd_event_source_disable_unref(agent->listener);
    struct connection *connection;
    LIST_FOREACH (connection, &agent->connections, link) {
        if (!removed && connection == agent->warden)
            wire_send(&connection->wire, FRAME(AGENT_ABSENT));
        if (connection->reader.wire == NULL)
            stream_end(&connection->wire.stream, 0);
    }
}

/* Do what needs no waiting. Returns whether there is anything to wait for. */
static bool step(struct agent *agent)
{
    uint64_t now_ms = clock_now_ms();
    check_listener(agent, now_ms);
    uint64_t granted_ms = granted_step(&agent->granted, now_ms);
    uint64_t due_ms = site_step(&agent->site, now_ms, readers_serve(&agent->readers));
    due_ms = MIN(due_ms, granted_ms);
    if (agent->warden != NULL)
        granted_report(&agent->granted, &agent->warden->wire, false);
    if (agent->listener != NULL && agent->dismissed && agent->account.clean)
        withdraw(agent);
    readers_serve(&agent->readers);
    struct connection *connection;
    LIST_FOREACH (connection, &agent->connections, link) {
        if (connection->reader.wire == NULL)
            wire_flush(&connection->wire);
    }
    due_ms = MIN(due_ms, agent->listener != NULL ? agent->check_ms : UINT64_MAX);
    sd_event_source_set_time(agent->timer, due_ms == UINT64_MAX ? UINT64_MAX : due_ms * 1000);
    return agent->listener != NULL || (!LIST_EMPTY(&agent->connections) && !agent->hurried);
}

/* The step that follows every wake-up does the work. */
static int on_timer(sd_event_source *source, uint64_t now_us, void *context)
{
    (void)source;
    (void)now_us;
    (void)context;
    return 0;
}

static void check(int result)
{
    if (result < 0)
        errx(EXIT_FAILURE, "cannot use the event loop: %s", strerror(-result));
}

static void open_loop(struct agent *agent, int listener)
{
    bool runs = listener >= 0;
    static const int numbers[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP };
    check(sd_event_new(&agent->loop));
    check(sd_event_add_time(agent->loop, &agent->timer, CLOCK_MONOTONIC, UINT64_MAX, 1000, on_timer,
                            NULL));
    sd_event_source_set_enabled(agent->timer, SD_EVENT_ON);
    for (size_t i = 0; runs && i < COUNT_OF(numbers); i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, numbers[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        check(sd_event_add_signal(agent->loop, NULL, numbers[i], on_signal, agent));
    }
    if (runs) {
        check(sd_event_add_io(agent->loop, &agent->listener, listener, EPOLLIN, on_caller, agent));
        sd_event_source_set_io_fd_own(agent->listener, true);
    }
}

/* An account cannot see the daemon's sockets, so its sites leave marks of their own. Returns their
 * directory. */
static const char *mark_site(struct agent *agent, const struct bytes *node, bool runs)
{
    static char directory[PATH_MAX];
    text_append(directory, PATH_MAX, "%s/running", fields_get(node, "state"));
    text_append(agent->mark, PATH_MAX, "%s/%s", directory, fields_get(node, "site"));
    mkdir(directory, 0700);
    if (runs)
        mknod(agent->mark, S_IFREG | 0600, 0);
    else
        unlink(agent->mark);
    return directory;
}

static void serve(struct agent *agent, const struct bytes *node, int caller, int listener)
{
    bool runs = listener >= 0;
    struct log *log = &agent->readers.log;
    *log = (struct log){ .site = fields_get(node, "site"),
                         .sockets = fields_get(node, "sockets"),
                         .limit_bytes = fields_number(node, "logs_mib") * MIB };
    text_append(log->directory, PATH_MAX, "%s/logs", fields_get(node, "state"));
    text_append(agent->socket, PATH_MAX, "%s/%s", log->sockets, log->site);
    if (fields_get(node, "account") != NULL)
        log->sockets = mark_site(agent, node, runs);
    log_open(log, !runs);
    agent->readers.final = !runs;

    ring_claim_control();
    launch_prepare();
    open_loop(agent, listener);
    agent->account.hooks.send = send_to_coordinator;
    account_open(&agent->account);
    site_open(&agent->site, agent->loop, node, &agent->account, &agent->readers);
    agent->keeper = (struct keeper){ node, .log = log };
    granted_open(&agent->granted, &agent->site);
    struct connection *first = caller >= 0 ? adopt(agent, caller) : NULL;
    agent->supplier = runs ? first : NULL;
    while (step(agent))
        check(sd_event_run(agent->loop, UINT64_MAX));
    keeper_close(&agent->keeper);
    if (agent->granted.is_batch)
        log_remove(log);
    log_close(log);
    if (agent->site.copied_bytes > 0)
        tidy_after_use(node, agent->site.copied_bytes);
}

void agent_serve(const struct bytes *node, int caller, int listener)
{
    static struct agent agent;
    if (caller >= 0 || listener >= 0) {
        serve(&agent, node, caller, listener);
    } else {
        cgroup_remove(fields_get(node, "site"));
        leftovers_kill_marked(fields_get(node, "site"));
        den_remove_all(fields_get(node, "site"));
        struct shelf shelf;
        shelf_find(&shelf, node);
        shelf_remove(&shelf);
    }
}
