/* The processes that fork agents and coordinators. */
#include "daemon/jobs/starters.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/helper.h"
#include "daemon/shortage.h"
#include "jobs/launcher/contract.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/passing.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

enum {
    /* Of idleness; but an account's is replaced even so, to have the account checked again. */
    KEPT_MS = 10000,
};

struct starter {
    LIST_ENTRY(starter) link;
    struct account_name account;
    int fd;
    uint64_t until_ms;
};

int starters_check(const struct starters *starters, struct error *error)
{
    if (geteuid() == 0 || starters->by_account == (access(LAUNCHER_SOCKET, W_OK) == 0))
        return 0;
    char found[PATH_MAX], plain[PATH_MAX];
    paths_helper(found, "setup-service");
    const char *setup = realpath(found, plain) ? plain : found;
    if (starters->by_account)
        return error_set(error,
                         "job_user = \"submitter\" needs root, or the system service with its "
                         "launcher; for the service, run \"sudo %s\"",
                         setup);
    return error_set(error,
                     "with job_user = \"daemon\" any job could use the launcher, which is still "
                     "on; run \"sudo %s\"",
                     setup);
}

/* It still serves what it has been asked. */
static void dismiss(struct starter *starter)
{
    close(starter->fd);
    LIST_REMOVE(starter, link);
    free(starter);
}

/* What an account's starter is short of is that account's trouble, and not the node's. */
void starters_tick(struct starters *starters, uint64_t now_ms)
{
    for (struct starter *starter = LIST_FIRST(&starters->all), *next; starter; starter = next) {
        next = LIST_NEXT(starter, link);
        int failure = 0;
        bool has_failed = recv(starter->fd, &failure, sizeof failure, MSG_DONTWAIT) > 0;
        if (has_failed && !starters->by_account)
            shortage_note(failure);
        if (has_failed && failure == EACCES)
            json_object_set_new(starters->refused, starter->account.text, json_true());
        if (now_ms >= starter->until_ms || (has_failed && starters->by_account))
            dismiss(starter);
    }
}

/* These return the connection, or -1 with an error. */

static int run(const struct starters *starters, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "cannot start an agent: %s", shortage_explain(errno));
    struct helper helper = { .name = "ringd-starter",
                             .arguments = { LAUNCHER_STARTER_ARGUMENT },
                             .fds = { ends[1] },
                             .fd_count = 1,
                             .outlives = true };
    char users[PATH_MAX] = "";
    if (starters->by_account) {
        text_append(users, sizeof users, "%s" LAUNCHER_USERS_SUFFIX, starters->state_dir);
        helper.name = "ringd-launcher";
        helper.arguments[0] = users;
        helper.arguments[1] = starters->group;
    }
    bool runs = helper_run(&helper, error) != 0;
    close(ends[1]);
    if (!runs)
        close(ends[0]);
    return runs ? ends[0] : -1;
}

static int call_launcher(struct error *error)
{
    const struct sockaddr_un address = { AF_UNIX, LAUNCHER_SOCKET };
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    error_set(error,
              "cannot reach the launcher: %s; see \"systemctl status ringd-launcher.socket\"",
              shortage_explain(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

/* The launcher refuses a request that is no name, and a packet cannot be empty. */
static struct starter *add(struct starters *starters, const struct account_name *account,
                           struct error *error)
{
    int fd = starters->by_account && geteuid() != 0 ? call_launcher(error) : run(starters, error);
    if (fd < 0)
        return NULL;
    const char *request = account->text[0] != '\0' ? account->text : "/";
    if (starters->by_account && passing_send(fd, request, strlen(request), NULL, 0) <= 0) {
        error_set(error, "cannot start an agent: %s", shortage_explain(errno));
        close(fd);
        return NULL;
    }
    json_object_del(starters->refused, account->text);
    struct starter *starter = must(malloc(sizeof *starter));
    *starter = (struct starter){ .account = *account, fd, clock_deadline_ms(KEPT_MS) };
    LIST_INSERT_HEAD(&starters->all, starter, link);
    return starter;
}

static struct starter *find(const struct starters *starters, const struct account_name *account)
{
    struct starter *starter = LIST_FIRST(&starters->all);
    while (starter && starters->by_account && strcmp(starter->account.text, account->text) != 0)
        starter = LIST_NEXT(starter, link);
    return starter;
}

static bool ask(const struct starter *starter, const struct bytes *fields, const int fds[2])
{
    size_t count = fds[0] < 0 ? 0 : fds[1] < 0 ? 1 : 2;
    return passing_send(starter->fd, fields->data, fields->size, fds, count) > 0;
}

int starters_ask(struct starters *starters, const struct account_name *account, bool apart,
                 struct bytes *fields, const int fds[2], struct error *error)
{
    apart &= starters->by_account;
    if (apart)
        fields_add(fields, "apart=yes");
    struct starter *starter = apart ? NULL : find(starters, account);
    if (starter && ask(starter, fields, fds)) {
        if (!starters->by_account)
            starter->until_ms = clock_deadline_ms(KEPT_MS);
        return 0;
    }
    if (starter)
        dismiss(starter);
    starter = add(starters, account, error);
    if (!starter)
        return -1;
    int result = ask(starter, fields, fds)
                     ? 0
                     : error_set(error, "cannot start an agent: %s", shortage_explain(errno));
    if (apart)
        dismiss(starter);
    return result;
}
