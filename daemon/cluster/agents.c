/* The agents that this node has started for jobs. */
#include "daemon/cluster/agents.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/shortage.h"
#include "lib/base/clock.h"

enum {
    CLEAN_UP_MS = 3000, /* more than an agent gives its processes to end */
};

void agents_collect(struct agents *agents)
{
    for (unsigned i = agents->count; i-- > 0;) {
        if (waitpid(agents->list[i].pid, NULL, WNOHANG) != 0)
            agents->list[i] = agents->list[--agents->count];
    }
}

int agents_start(struct agents *agents, const struct agent_setting *setting, struct error *error)
{
    agents_collect(agents);
    if (agents->count == AGENTS_MAX)
        return error_set(error, "%d jobs run on %s, which is the most", AGENTS_MAX, setting->name);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start an agent: %s", shortage_explain(errno));

    struct helper helper = {
        .name = "ringd-agent",
        .argument = setting->state_dir,
        .fds = { ends[1] },
        .fd_count = 1,
    };
    helper_set(&helper, "RING_NODE=%s", setting->name);
    helper_set(&helper, "RING_RANK=%d", setting->rank);
    helper_set(&helper, "RING_SOCKET=%s", setting->socket);
    environment_for_network(&helper, &setting->network);
    pid_t pid = helper_run(&helper, error);
    close(ends[1]);
    if (pid == 0) {
        close(ends[0]);
        return -1;
    }
    agents->list[agents->count].pid = pid;
    agents->list[agents->count++].told = false;
    return ends[0];
}

void agents_reclaim_tasks(struct agents *agents)
{
    for (unsigned i = 0; i < agents->count; i++) {
        if (!agents->list[i].told)
            kill(agents->list[i].pid, SIGUSR1);
        agents->list[i].told = true;
    }
}

void agents_close(struct agents *agents)
{
    uint64_t deadline_ms = clock_deadline_ms(CLEAN_UP_MS);
    while (agents->count > 0 && clock_left_ms(deadline_ms) > 0) {
        usleep(10000);
        agents_collect(agents);
    }
}
