/* This node's agents and coordinators. */
#include "daemon/jobs/agents.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/shortage.h"
#include "jobs/core/order.h"
#include "jobs/protocol/shipment.h"

enum {
    SOCKETS_MAX = 8192, /* so that 4,096 jobs can have an agent and a tether each */
};

/* Takes over the fields, and the descriptors that are not -1. */
static bool start(const struct agents *agents, bool apart, struct bytes *fields, const int fds[2],
                  struct error *error)
{
    fields_add(fields, "node=%s", agents->setting.name);
    fields_add(fields, "socket=%s", agents->setting.socket);
    struct helper network = { 0 };
    environment_for_network(&network, &agents->setting.network);
    for (size_t i = 0; i < network.variable_count; i++) {
        fields_add(fields, "network=%s", network.variables[i]);
        free(network.variables[i]);
    }
    int result = starters_ask(agents->starters, &agents->account, apart, fields, fds, error);
    for (size_t i = 0; i < 2 && fds[i] >= 0; i++)
        close(fds[i]);
    bytes_clear(fields);
    return result == 0;
}

/* A sweep's batches come too often for a unit each. */
static bool start_agent(const struct agents *agents, const char *site, const json_t *grant,
                        const int fds[2], struct error *error)
{
    const struct agent_setting *setting = &agents->setting;
    char address[ADDRESS_TEXT_SIZE];
    address_format(&setting->network.address, address, sizeof address);
    struct bytes fields = { 0 };
    fields_add(&fields, "site=%s", site);
    char *text = json_dumps(grant, JSON_COMPACT);
    if (text != NULL)
        fields_add(&fields, "grant=%s", text);
    free(text);
    fields_add(&fields, "state=%s", setting->state_dir);
    fields_add(&fields, "sockets=%s", agents->sockets->directory);
    fields_add(&fields, "address=%s", address);
    fields_add(&fields, "logs_mib=%u", setting->logs_mib);
    fields_add(&fields, "slots=%u", setting->slots);
    fields_add(&fields, "first_core=%" PRIu64, (uint64_t)setting->rank * setting->slots);
    fields_add(&fields, "env=RING_NODE=%s", setting->name);
    fields_add(&fields, "env=RING_RANK=%d", setting->rank);
    fields_add(&fields, "env=RING_SOCKET=%s", setting->socket);
    bool apart = grant != NULL ? json_object_get(grant, "batch") == NULL : fds[1] >= 0;
    return start(agents, apart, &fields, fds, error);
}

static int listen_for(const struct agents *agents, const char *site, struct error *error)
{
    struct sockets *sockets = agents->sockets;
    if (sockets->count >= SOCKETS_MAX)
        return error_set(error, "%s has as many jobs as it can take; wait for some to end",
                         agents->setting.name);
    int fd = sockets_listen(sockets, site, agents->starters->by_account ? &agents->account : NULL);
    if (fd < 0)
        error_set(error, "cannot make a socket in %s: %s", sockets->directory,
                  shortage_explain(errno));
    return fd;
}

/* This holds whatever the caller's own daemon has made of its rights. */
static int connect_own(const struct agents *agents, const char *site)
{
    int fd = sockets_connect(agents->sockets, site);
    if (fd < 0 || !agents->starters->by_account ||
        strcmp(sockets_owner(agents->sockets, site).text, agents->account.text) == 0)
        return fd;
    close(fd);
    errno = EACCES;
    return -1;
}

int agents_reach(const struct agents *agents, const char *site, bool create, struct error *error)
{
    if (record_job_of_site(site) == 0)
        return error_set(error, "this ringctl is of another release than ringd; restart both");
    create &= strcmp(site, SHIPMENT_SERVER) != 0; /* which is every account's */
    if (!create) {
        int fd = connect_own(agents, site);
        if (fd >= 0)
            return fd;
        if (errno != ENOENT && errno != ECONNREFUSED)
            return error_set(error, "%s", shortage_explain(errno));
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start an agent: %s", shortage_explain(errno));
    const int fds[] = { ends[1], create ? listen_for(agents, site, error) : -1 };
    if (create && fds[1] < 0)
        close(ends[1]);
    else if (start_agent(agents, site, NULL, fds, error))
        return ends[0];
    close(ends[0]);
    return -1;
}

void agents_start_granted(const struct agents *agents, const json_t *grant)
{
    struct error error;
    const char *site = text_at(grant, "id");
    const int fds[] = { listen_for(agents, site, &error), -1 };
    if (fds[0] < 0 || !start_agent(agents, site, grant, fds, &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
}

void agents_sweep(const struct agents *agents, const char *site)
{
    struct error error;
    if (!start_agent(agents, site, NULL, (const int[]){ -1, -1 }, &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
    sockets_remove(agents->sockets, site);
}

void agents_restock(const struct agents *agents)
{
    struct error error;
    if (!start_agent(agents, SHIPMENT_SERVER, NULL, (const int[]){ -1, -1 }, &error))
        log_sparingly(LOG_WARNING, "%s", error.text);
}

/* Any client could send an order in the old way. */
void agents_start_coordinator(const struct agents *agents, uint64_t job, bool old_orders)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "job=%" PRIu64, job);
    fields_add(&fields, "rank=%d", agents->setting.rank);
    if (old_orders && !agents->starters->by_account)
        fields_add(&fields, "old_orders=1");
    struct error error;
    if (!start(agents, false, &fields, (const int[]){ -1, -1 }, &error))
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
