/* This node's agents and coordinators. */
#include "daemon/jobs/agents.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/shortage.h"
#include "jobs/core/order.h"
#include "jobs/protocol/shipment.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/passing.h"

enum {
    STARTER_IDLE_MS = 10000,
    SOCKETS_MAX = 8192, /* so that 4,096 jobs can have an agent and a tether each */
};

static void dismiss(struct starter *starter)
{
    if (starter->used_ms != 0)
        close(starter->fd);
    starter->used_ms = 0;
}

void starter_tick(struct starter *starter, uint64_t now_ms)
{
    for (int failure; starter->used_ms != 0 &&
                      recv(starter->fd, &failure, sizeof failure, MSG_DONTWAIT) == sizeof failure;)
        shortage_note(failure);
    if (now_ms >= starter->used_ms + STARTER_IDLE_MS)
        dismiss(starter);
}

/* One that is dismissed still serves what it has been asked. */
static bool replace(struct starter *starter, const struct mpi_network *network, struct error *error)
{
    dismiss(starter);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start an agent: %s", shortage_explain(errno)) == 0;
    struct helper helper = { .name = "ringd-starter",
                             .argument = "of this node's jobs' agents and coordinators",
                             .fds = { ends[1] },
                             .fd_count = 1,
                             .outlives = true };
    environment_for_network(&helper, network);
    *starter = (struct starter){ ends[0], clock_now_ms(), *network };
    if (helper_run(&helper, error) == 0)
        dismiss(starter);
    close(ends[1]);
    return starter->used_ms != 0;
}

static bool is_same_network(const struct mpi_network *a, const struct mpi_network *b)
{
    return strcmp(a->interface, b->interface) == 0 && address_same_host(&a->address, &b->address);
}

/* Takes over the fields, and the descriptors that are not -1. */
static bool start(struct starter *starter, const struct agent_setting *setting,
                  struct bytes *fields, const int fds[2], struct error *error)
{
    size_t count = fds[0] < 0 ? 0 : fds[1] < 0 ? 1 : 2;
    fields_add(fields, "node=%s", setting->name);
    fields_add(fields, "socket=%s", setting->socket);
    bool asked = starter->used_ms != 0 && is_same_network(&starter->network, &setting->network) &&
                 passing_send(starter->fd, fields->data, fields->size, fds, count) > 0;
    if (!asked && replace(starter, &setting->network, error)) {
        asked = passing_send(starter->fd, fields->data, fields->size, fds, count) > 0;
        if (!asked)
            error_set(error, "cannot start an agent: %s", shortage_explain(errno));
    }
    if (asked)
        starter->used_ms = clock_now_ms();
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    bytes_clear(fields);
    return asked;
}

static bool start_agent(struct starter *starter, const struct sockets *sockets,
                        const struct agent_setting *setting, const char *site, const char *grant,
                        const int fds[2], struct error *error)
{
    char address[ADDRESS_TEXT_SIZE];
    address_format(&setting->network.address, address, sizeof address);
    struct bytes fields = { 0 };
    fields_add(&fields, "site=%s", site);
    if (grant != NULL)
        fields_add(&fields, "grant=%s", grant);
    fields_add(&fields, "state=%s", setting->state_dir);
    fields_add(&fields, "sockets=%s", sockets->directory);
    fields_add(&fields, "address=%s", address);
    fields_add(&fields, "logs_mib=%u", setting->logs_mib);
    fields_add(&fields, "slots=%u", setting->slots);
    fields_add(&fields, "first_core=%" PRIu64, (uint64_t)setting->rank * setting->slots);
    fields_add(&fields, "env=RING_NODE=%s", setting->name);
    fields_add(&fields, "env=RING_RANK=%d", setting->rank);
    fields_add(&fields, "env=RING_SOCKET=%s", setting->socket);
    return start(starter, setting, &fields, fds, error);
}

static int listen_for(struct sockets *sockets, const struct agent_setting *setting,
                      const char *site, struct error *error)
{
    if (sockets->count >= SOCKETS_MAX)
        return error_set(error, "%s has as many jobs as it can take; wait for some to end",
                         setting->name);
    int fd = sockets_listen(sockets, site);
    if (fd < 0)
        error_set(error, "cannot make a socket in %s: %s", sockets->directory,
                  shortage_explain(errno));
    return fd;
}

int agents_reach(struct starter *starter, struct sockets *sockets,
                 const struct agent_setting *setting, const char *site, bool create,
                 struct error *error)
{
    if (record_job_of_site(site) == 0)
        return error_set(error, "this ringctl is of another release than ringd; restart both");
    if (!create) {
        int fd = sockets_connect(sockets, site);
        if (fd >= 0)
            return fd;
        if (errno != ENOENT && errno != ECONNREFUSED)
            return error_set(error, "%s", shortage_explain(errno));
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start an agent: %s", shortage_explain(errno));
    const int fds[] = { ends[1], create ? listen_for(sockets, setting, site, error) : -1 };
    if (create && fds[1] < 0)
        close(ends[1]);
    else if (start_agent(starter, sockets, setting, site, NULL, fds, error))
        return ends[0];
    close(ends[0]);
    return -1;
}

void agents_start_granted(struct starter *starter, struct sockets *sockets,
                          const struct agent_setting *setting, const json_t *grant)
{
    struct error error;
    const char *site = text_at(grant, "id");
    const int fds[] = { listen_for(sockets, setting, site, &error), -1 };
    char *text = must(json_dumps(grant, JSON_COMPACT));
    if (fds[0] < 0 || !start_agent(starter, sockets, setting, site, text, fds, &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
    free(text);
}

void agents_sweep(struct starter *starter, const struct sockets *sockets,
                  const struct agent_setting *setting, const char *site)
{
    struct error error;
    if (!start_agent(starter, sockets, setting, site, NULL, (const int[]){ -1, -1 }, &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
    sockets_remove(sockets, site);
}

void agents_restock(struct starter *starter, const struct sockets *sockets,
                    const struct agent_setting *setting)
{
    struct error error;
    if (!start_agent(starter, sockets, setting, SHIPMENT_SERVER, NULL, (const int[]){ -1, -1 },
                     &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
}

void agents_start_coordinator(struct starter *starter, const struct agent_setting *setting,
                              uint64_t job, bool old_orders)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "job=%" PRIu64, job);
    fields_add(&fields, "rank=%d", setting->rank);
    if (old_orders)
        fields_add(&fields, "old_orders=1");
    struct error error;
    if (!start(starter, setting, &fields, (const int[]){ -1, -1 }, &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
}

void agents_tell(struct socket_watch *watch, enum warden_word word, const json_t *detail)
{
    wire_send_json(&watch->wire, AGENT_WARDEN + word, detail);
    wire_flush(&watch->wire);
}

void agents_give_up(const struct sockets *sockets, const char *reason, bool dismiss)
{
    json_t *order = order_to_give_up(reason);
    struct socket_watch *watch;
    LIST_FOREACH (watch, &sockets->watches, link) {
        if (record_job_of_site(watch->name) == 0)
            continue;
        agents_tell(watch, WARDEN_STOP, order);
        if (dismiss)
            agents_tell(watch, WARDEN_DISMISS, NULL);
    }
    json_decref(order);
}

void agents_collect(pid_t engine)
{
    siginfo_t child = { 0 };
    while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0 &&
           child.si_pid != engine) {
        waitpid(child.si_pid, NULL, 0);
        child.si_pid = 0;
    }
}
