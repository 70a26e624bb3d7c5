/* The engine as the supervisor sees it. */
#include "daemon/cluster/engine.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/helper.h"
#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/passing.h"
#include "lib/base/text.h"

enum {
    START_TIMEOUT_MS = 30000,
    RESTART_TIMEOUT_MS = 5000, /* the ring is waiting; only a second try gets the full time */
    FAILED_STARTS_MAX = 3,
};

void engine_service_name(uint64_t engine_id, char name[SERVICE_NAME_SIZE])
{
    snprintf(name, SERVICE_NAME_SIZE, "ringd-engine-%ju", (uintmax_t)engine_id);
}

const char *engine_port(const struct node *node)
{
    return text_at(node->engine.pmi.ports, node->engine.service);
}

void engine_kill(struct node *node, const char *reason)
{
    struct engine *engine = &node->engine;
    if (engine->pid == 0 || engine->killed)
        return;
    if (reason)
        log_say(LOG_WARNING, "replacing the engine: %s", reason);
    engine->killed = true;
    engine->ready = false;
    kill(engine->pid, SIGKILL);
}

static void send_command(struct node *node, const struct engine_command *command, int fd)
{
    if (!node->engine.ready)
        return;
    int socket_fd = sd_event_source_get_io_fd(node->engine.reports);
    if (passing_send(socket_fd, command, sizeof *command, &fd, fd >= 0) < 0) {
        engine_kill(node, errno == EAGAIN ? "it takes no commands" : NULL);
        return;
    }
    node->memory.board->commands++;
    eventfd_write(node->memory.doorbell, 1);
}

void engine_command(struct node *node, const struct engine_command *command)
{
    send_command(node, command, -1);
}

void engine_send_bell(struct node *node, unsigned slot)
{
    struct engine_command command = { .type = COMMAND_BELL, .slot = slot };
    send_command(node, &command, node->memory.slots[slot].bell);
}

static void on_ready(struct node *node, const struct engine_report *report)
{
    struct engine *engine = &node->engine;
    engine->ready = engine->proven = true;
    engine->failed_starts = 0;
    engine->silent_ms = 0;
    text_copy(engine->address, sizeof engine->address, report->text);
    for (unsigned i = 0; i < STORE_SLOTS_MAX; i++) {
        if (node->memory.slots[i].bell >= 0)
            engine_send_bell(node, i);
    }
    node_engine_ready(node);
}

/* Returns its wait status. */
static int reap(struct engine *engine)
{
    int status = 0;
    kill(engine->pid, SIGKILL);
    waitpid(engine->pid, &status, 0);
    engine->pid = 0;
    engine->ready = false;
    engine->reports = sd_event_source_disable_unref(engine->reports);
    stream_abandon(&engine->pmi_stream);
    pmi_close(&engine->pmi);
    return status;
}

static void on_death(struct node *node)
{
    struct engine *engine = &node->engine;
    bool was_ready = engine->ready;
    bool expected = engine->killed;
    int status = reap(engine);
    struct error how;
    if (WIFSIGNALED(status))
        error_set(&how, "%s", strsignal(WTERMSIG(status)));
    else
        error_set(&how, "exit status %d", WEXITSTATUS(status));
    bool own_fault = !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL;
    engine->failed_starts += !was_ready && own_fault;
    if (engine->failed_starts >= FAILED_STARTS_MAX ||
        (WIFEXITED(status) && WEXITSTATUS(status) == ENGINE_EXIT_UNFIT)) {
        node_fail(
            node,
            "the engine cannot start (%s). ringd needs an MPICH that can accept and connect, "
            "such as 5.0.2 with ch4:ofi, which scripts/install finds or builds; with one, see "
            "whether interface %s is up and the MPI ports are free",
            how.text, node->control.interface);
        return;
    }
    if (!expected)
        log_say(LOG_WARNING, "replacing the engine: it died (%s)", how.text);

    /* The next engine must not take up a view in whose middle this one stopped. */
    ledger_freeze(memory_lock(node));
    memory_unlock(node);
    engine->replacements++;
    node->self.engine = random_id();
    if (engine_start(node, &how) != 0)
        node_fail(node, "%s", how.text);
    else
        node_engine_replaced(node);
}

static int on_report(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    struct node *node = context;
    struct engine_report report;
    if (recv(fd, &report, sizeof report, 0) != sizeof report) {
        on_death(node);
        return 0;
    }
    if (node->engine.killed)
        return 0;
    if (report.type == REPORT_READY)
        on_ready(node, &report);
    else if (report.type == REPORT_FORMED)
        membership_formed(&node->membership, clock_now_ms(), report.view);
    else if (report.type == REPORT_DRAINED)
        departure_drained(node, report.view);
    else
        links_report(node, &report);
    return 0;
}

static void on_pmi_input(void *context)
{
    struct engine *engine = context;
    struct bytes *in = &engine->pmi_stream.in;
    char *end;
    while (in->size > 0 && (end = memchr(in->data, '\n', in->size))) {
        char *line = in->data;
        char answer[PMI_LINE_MAX];
        *end = '\0';
        bytes_consume(in, (size_t)(end - line) + 1);
        if (pmi_answer(&engine->pmi, line, answer))
            stream_write(&engine->pmi_stream, answer, strlen(answer));
        else
            stream_end(&engine->pmi_stream, EPROTO); /* it exits at the end of the stream */
    }
    if (in->size > PMI_LINE_MAX)
        stream_end(&engine->pmi_stream, EMSGSIZE);
}

static void on_pmi_closed(void *context, int error)
{
    (void)context;
    (void)error; /* its command socket closes too, and that is handled */
}

void engine_choose_network(const struct node *node, struct helper *helper)
{
    helper_set(helper, "MPIR_CVAR_CH4_NETMOD=ofi");
    helper_set(helper, "UCX_MEM_EVENTS=no");
    helper_set(helper, "FI_PROVIDER=tcp");
    helper_set(helper, "FI_TCP_IFACE=%s", node->control.interface);
    if (address_has_rival(&node->control.advertised, node->control.interface)) {
        char host[ADDRESS_TEXT_SIZE];
        address_format_host(&node->control.advertised, host, sizeof host);
        helper_set(helper, "RING_MPI_ADDRESS=%s", host);
    }
    if (node->config.mpi_port_low != 0) {
        helper_set(helper, "FI_TCP_PORT_LOW_RANGE=%u", node->config.mpi_port_low);
        helper_set(helper, "FI_TCP_PORT_HIGH_RANGE=%u", node->config.mpi_port_high);
    }
}

/* docs/mpich.md gives the reason for each. */
static void set_environment(const struct node *node, struct helper *helper)
{
    helper_set(helper, "PMI_FD=%d", ENGINE_FD_PMI);
    helper_set(helper, "PMI_RANK=0");
    helper_set(helper, "PMI_SIZE=1");
    helper_set(helper, "MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY=64");
    helper_set(helper, "FI_TCP_MAX_INJECT=%d", FRAME_BYTES);
    helper_set(helper, "FI_TCP_IO_URING=0");
    helper_set(helper, "MPIR_CVAR_CH4_NUM_VCIS=1");
    engine_choose_network(node, helper);
    if (node->engine.proven)
        helper_set(helper, ENGINE_PROVEN_VARIABLE "=1");
    helper_set(helper, "UCX_HANDLE_ERRORS=none");
    helper_set(helper, "UCX_DEBUG_SIGNO=0");
    helper_set(helper, "HWLOC_COMPONENTS=no_os,stop");
    helper_set(helper, "GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
}

int engine_start(struct node *node, struct error *error)
{
    static const struct stream_events pmi_events = { on_pmi_input, NULL, on_pmi_closed };
    struct engine *engine = &node->engine;
    struct slots *memory = &node->memory;
    int commands[2];
    int pmi[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, commands) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pmi) != 0)
        return error_set(error, "cannot start the engine: %s", strerror(errno));
    engine_service_name(node->self.engine, engine->service);
    memory->board->commands = 0;

    struct helper helper = {
        .name = "ringd-engine",
        .argument = engine->service,
        .fds = { commands[1], pmi[1], memory->store_fd, memory->board_fd, memory->doorbell },
        .fd_count = ENGINE_FD_END - ENGINE_FD_COMMANDS,
        /* Ctrl-C reaches the whole process group, and the engine is needed for leaving in order. */
        .keep_signals_blocked = true,
    };
    set_environment(node, &helper);
    engine->pid = helper_run(&helper, error);
    close(commands[1]);
    close(pmi[1]);
    if (engine->pid == 0) {
        close(commands[0]);
        close(pmi[0]);
        return -1;
    }

    engine->killed = false;
    engine->silent_ms = 0;
    pmi_open(&engine->pmi, engine->service);
    stream_open(&engine->pmi_stream, node->loop, pmi[0], PRIORITY_RING, &pmi_events, engine);
    sd_event_add_io(node->loop, &engine->reports, commands[0], EPOLLIN, on_report, node);
    sd_event_source_set_io_fd_own(must(engine->reports), true);
    sd_event_source_set_priority(engine->reports, PRIORITY_RING);
    return 0;
}

void engine_close(struct node *node)
{
    if (node->engine.pid != 0)
        reap(&node->engine);
}

void engine_tick(struct node *node, uint64_t elapsed_ms)
{
    struct engine *engine = &node->engine;
    uint64_t pulse = node->memory.board->pulse;
    /* While a link is being made, the worker cannot enter MPI; that has a deadline of its own. */
    bool alive = engine->ready && (pulse != engine->pulse || links_making(node));
    engine->pulse = pulse;
    engine->silent_ms = alive ? 0 : engine->silent_ms + elapsed_ms;
    bool restart = engine->proven && engine->failed_starts == 0;
    if (engine->ready && engine->silent_ms >= 2 * node->memory.board->beat_ms) {
        engine_kill(node, "it is stuck");
    } else if (!engine->killed &&
               engine->silent_ms >= (restart ? RESTART_TIMEOUT_MS : START_TIMEOUT_MS)) {
        engine->failed_starts++;
        engine_kill(node, "it is stuck in starting");
    }
}
