/* The engine as a child process. */
#include "daemon/cluster/engine_process.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/shortage.h"
#include "daemon/warnings.h"
#include "lib/base/object.h"
#include "lib/base/passing.h"
#include "lib/base/text.h"

static void name_service(uint64_t engine_id, char name[SERVICE_NAME_SIZE])
{
    snprintf(name, SERVICE_NAME_SIZE, "ringd-engine-%ju", (uintmax_t)engine_id);
}

const char *engine_port(const struct engine_process *engine)
{
    return text_at(engine->pmi.ports, engine->service);
}

void engine_learn_port(struct engine_process *engine, uint64_t other, const char *port,
                       char service[SERVICE_NAME_SIZE])
{
    json_object_del(engine->pmi.ports, service);
    name_service(other, service);
    json_object_set_new(engine->pmi.ports, service, json_string(port));
}

struct engine_signs engine_signs(const struct engine_process *engine)
{
    const struct engine_shared *shared = engine->inheritance.shared;
    return (struct engine_signs){
        shared->pulse, { shared->frames_received[SIDE_LEFT], shared->frames_received[SIDE_RIGHT] }
    };
}

void engine_warn(const struct engine_process *engine, json_t *warnings)
{
    if (engine_watch_failing(engine->watch))
        warnings_add(
            warnings, WARNING_FAILING_ENGINE,
            "its engine keeps failing (%s), so it carries no messages until one holds; see "
            "its log, and whether it is short of memory",
            engine->epitaph);
}

void engine_kill(struct engine_process *engine)
{
    if (engine->pid != 0)
        kill(engine->pid, SIGKILL);
}

void engine_command(struct engine_process *engine, const struct engine_command *command)
{
    if (!engine_is_ready(engine))
        return;
    int socket_fd = sd_event_source_get_io_fd(engine->reports);
    if (passing_send(socket_fd, command, sizeof *command, NULL, 0) < 0) {
        engine_watch_kill(engine->watch, errno == EAGAIN ? "it takes no commands" : NULL);
        return;
    }
    engine->inheritance.shared->commands++;
    eventfd_write(engine->inheritance.doorbell, 1);
}

/* Returns its wait status. */
static int reap(struct engine_process *engine)
{
    int status = 0;
    engine_kill(engine);
    waitpid(engine->pid, &status, 0);
    engine->pid = 0;
    engine->reports = sd_event_source_disable_unref(engine->reports);
    stream_abandon(&engine->pmi_stream);
    pmi_close(&engine->pmi);
    return status;
}

static void report_death(struct engine_process *engine)
{
    int status = reap(engine);
    enum engine_death death = DEATH_CRASHED;
    if (WIFSIGNALED(status)) {
        text_copy(engine->epitaph, sizeof engine->epitaph, strsignal(WTERMSIG(status)));
        death = WTERMSIG(status) == SIGKILL ? DEATH_KILLED : death;
    } else {
        snprintf(engine->epitaph, sizeof engine->epitaph, "exit status %d", WEXITSTATUS(status));
        death = WEXITSTATUS(status) == ENGINE_EXIT_UNFIT ? DEATH_UNFIT : death;
    }
    engine->hooks.died(engine->hooks.context, death);
}

static int on_report(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    struct engine_process *engine = context;
    struct engine_report report;
    if (recv(fd, &report, sizeof report, 0) != sizeof report) {
        report_death(engine);
        return 0;
    }
    if (report.type == REPORT_READY)
        text_copy(engine->address, sizeof engine->address, report.text);
    engine->hooks.report(engine->hooks.context, &report);
    return 0;
}

static void on_pmi_input(void *context)
{
    struct engine_process *engine = context;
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

static pid_t run(struct engine_process *engine, int commands, int pmi, struct error *error)
{
    const struct engine_inheritance *given = &engine->inheritance;
    struct helper helper = {
        .name = "ringd-engine",
        .arguments = { engine->service },
        .fds = { commands, pmi, given->store_fd, given->shared_fd, given->doorbell,
                 given->slots_fd },
        .fd_count = ENGINE_FD_END - ENGINE_FD_COMMANDS,
        /* Ctrl-C reaches the whole process group, and the engine is needed for leaving in order. */
        .keep_signals_blocked = true,
    };
    struct mpi_network network;
    engine->hooks.network(engine->hooks.context, &network);
    environment_for_engine(&helper, &network);
    if (engine->watch->proven)
        helper_set(&helper, ENGINE_PROVEN_VARIABLE "=1");
    return helper_run(&helper, error);
}

int engine_start(struct engine_process *engine, uint64_t id, struct error *error)
{
    static const struct stream_events pmi_events = { .input = on_pmi_input,
                                                     .closed = on_pmi_closed };
    int commands[2];
    int pmi[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, commands) != 0)
        return error_set(error, "cannot start the engine: %s", shortage_explain(errno));
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pmi) != 0) {
        error_set(error, "cannot start the engine: %s", shortage_explain(errno));
        close(commands[0]);
        close(commands[1]);
        return -1;
    }
    name_service(id, engine->service);
    engine->inheritance.shared->commands = 0;
    engine->pid = run(engine, commands[1], pmi[1], error);
    close(commands[1]);
    close(pmi[1]);
    if (engine->pid == 0) {
        close(commands[0]);
        close(pmi[0]);
        return -1;
    }

    pmi_open(&engine->pmi, engine->service);
    stream_open(&engine->pmi_stream, engine->loop, pmi[0], PRIORITY_RING, &pmi_events, engine);
    int result =
        sd_event_add_io(engine->loop, &engine->reports, commands[0], EPOLLIN, on_report, engine);
    if (result < 0) {
        close(commands[0]);
        reap(engine);
        return error_set(error, "cannot start the engine: %s", shortage_explain(-result));
    }
    sd_event_source_set_io_fd_own(engine->reports, true);
    sd_event_source_set_priority(engine->reports, PRIORITY_RING);
    return 0;
}

void engine_close(struct engine_process *engine)
{
    if (engine->pid != 0)
        reap(engine);
}
