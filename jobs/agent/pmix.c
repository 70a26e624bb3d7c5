/* The agent's part in PMIx. */
#include "jobs/agent/pmix.h"

#include <errno.h>
#include <netinet/in.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

#include "jobs/agent/den.h"
#include "jobs/core/order.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/util.h"

struct errand {
    LIST_ENTRY(errand) link;
    uint32_t process;
    uint64_t request; /* the account's number for it */
    uint64_t tag;     /* the server's */
};

static void conclude(struct pmix *pmix, struct errand *errand, const char *line)
{
    wire_send(&pmix->server, FRAME(AGENT_ANSWER, 0, errand->tag, frames_text(line)));
    wire_flush(&pmix->server);
    LIST_REMOVE(errand, link);
    free(errand);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct pmix *pmix = context;
    struct process *process = pmix->find(pmix->context, frame->process);
    if (frame->type == AGENT_STDERR) {
        readers_log(pmix->readers, AGENT_STDERR, process != NULL ? process->index : frame->process,
                    frame->payload);
        return;
    }
    struct errand *errand = must(calloc(1, sizeof *errand));
    errand->tag = frame->number;
    LIST_INSERT_HEAD(&pmix->errands, errand, link);
    if (process == NULL) {
        conclude(pmix, errand, "");
        return;
    }
    errand->process = process->number;
    errand->request = process_ask(process, &frame->payload);
}

static void give_up(const struct pmix *pmix, const char *cause)
{
    const struct process *process = pmix->find(pmix->context, AGENT_ANY_PROCESS);
    struct error words;
    error_set(&words, "Open MPI needs ringd-pmix, which %s", cause);
    json_t *order = order_to_give_up(words.text);
    if (process != NULL)
        account_stop(process->account, order);
    json_decref(order);
}

static void on_closed(void *context)
{
    give_up(context, "has died; see ringd's log there");
}

/* Returns 0 or an errno value. */
static int start_server(struct pmix *pmix, int listener)
{
    char path[PATH_MAX];
    const char *site = fields_get(pmix->node, "site");
    paths_helper(path, "ringd-pmix");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    const char *arguments[] = { path, site, fields_get(pmix->node, "node"), pmix->den, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (failure == 0)
        failure = posix_spawn_file_actions_adddup2(&actions, listener, PMI_PMIX_LISTENER_FD);
    if (failure == 0)
        failure = posix_spawn(NULL, path, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    static const struct wire_events events = { on_frame, on_closed };
    if (failure == 0)
        wire_open(&pmix->server, pmix->loop, ends[0], &events, pmix);
    else
        close(ends[0]);
    return failure;
}

static int on_caller(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)ready;
    struct pmix *pmix = context;
    int failure = start_server(pmix, fd);
    struct error cause;
    error_set(&cause, "cannot start: %s", strerror(failure));
    if (failure != 0)
        give_up(pmix, cause.text);
    pmix->listener = sd_event_source_disable_unref(source);
    return 0;
}

/* PMIx has no other transport than TCP. */
static void listen_on_loopback(struct pmix *pmix)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    struct sockaddr *generic = (struct sockaddr *)&address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (bind(fd, generic, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, generic, &(socklen_t){ sizeof address }) != 0 ||
        den_make(pmix->den, "pmix", fields_get(pmix->node, "site")) != 0) {
        close(fd);
        return;
    }
    sd_event_add_io(pmix->loop, &pmix->listener, fd, EPOLLIN, on_caller, pmix);
    sd_event_source_set_io_fd_own(must(pmix->listener), true);
    pmix->port = ntohs(address.sin_port);
}

/* These are what PMIx_server_setup_fork() would give, had the server started. With no port, a
 * program fails in MPI_Init rather than running alone. */
void pmix_describe(struct pmix *pmix, struct bytes *fields)
{
    static const char *const versions[] = { "41", "4", "3", "21", "2" };
    static const char *const segments[] = { "btl_vader", "osc_sm", "osc_rdma" };
    if (pmix->port == 0)
        listen_on_loopback(pmix);
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        fields_add(fields, "env=PMIX_SERVER_URI%s=" PMI_PMIX_SERVER ".0;tcp4://127.0.0.1:%u",
                   versions[i], pmix->port);
    fields_add(fields, "env=PMIX_SECURITY_MODE=native");
    fields_add(fields, "env=PMIX_GDS_MODULE=hash");
    fields_add(fields, "env=PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC");
    fields_add(fields, "env=PMIX_HOSTNAME=%s", fields_get(pmix->node, "node"));
    for (size_t i = 0; i < COUNT_OF(segments); i++)
        fields_add(fields, "env=OMPI_MCA_%s_backing_directory=%s", segments[i], pmix->den);
}

bool pmix_answer(struct pmix *pmix, uint64_t request, const char *line)
{
    struct errand *errand = LIST_FIRST(&pmix->errands);
    while (errand != NULL && errand->request != request)
        errand = LIST_NEXT(errand, link);
    if (errand == NULL)
        return false;
    conclude(pmix, errand, line);
    return true;
}

void pmix_process_ended(struct pmix *pmix, uint32_t number)
{
    for (struct errand *errand = LIST_FIRST(&pmix->errands), *next; errand; errand = next) {
        next = LIST_NEXT(errand, link);
        if (errand->process == number)
            conclude(pmix, errand, "");
    }
}

void pmix_close(struct pmix *pmix)
{
    pmix->listener = sd_event_source_disable_unref(pmix->listener);
    wire_close(&pmix->server);
    if (pmix->port != 0)
        file_remove_tree(pmix->den);
    pmix->port = 0;
}
