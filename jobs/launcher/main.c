/* Usage: ringd-launcher DIRECTORY GROUP
 *
 * The only part of ringd that needs root. systemd starts it for each connection to its socket, or a
 * daemon that is root does. It reads the name of an account from descriptor 3, and if that is in
 * GROUP becomes it, and runs ringd-starter with a state directory of its own in DIRECTORY.
 * Otherwise it runs the starter as nobody, only to pass on why not. It trusts its arguments, and
 * not the daemon. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <security/pam_appl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-login.h>
#include <unistd.h>

#include "jobs/launcher/contract.h"
#include "jobs/launcher/policy.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    NOBODY = 65534,
};

static uid_t daemons_uid(void)
{
    const struct passwd *user = getpwnam(ACCOUNT_OF_SERVICE);
    return user != NULL ? user->pw_uid : 0;
}

/* The socket's mode alone would let root's jobs in. */
static void check_caller(void)
{
    struct ucred peer;
    if (getsockopt(LAUNCHER_FD, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) != 0 ||
        (peer.uid != 0 && (peer.uid != daemons_uid() || peer.gid == NOBODY)))
        errx(EXIT_FAILURE, "only ringd may call");
}

static void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        err(EXIT_FAILURE, "cannot set %s", name);
}

static void reset_environment(void)
{
    static const char *const kept[] = { "PATH",      "LANG", "LC_ALL", "TZ", "RINGD_OWNS_CGROUP",
                                        "RINGD_DENS" };
    const char *values[COUNT_OF(kept)];
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        values[i] = getenv(kept[i]);
    static char *none[1];
    environ = none;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (values[i] != NULL)
            set_variable(kept[i], values[i]);
    }
}

/* Nobody but root can have put anything in its way. */
static int make_state(const char *directory, const struct identity *identity, struct error *refusal)
{
    char name[16], path[PATH_MAX];
    snprintf(name, sizeof name, "%u", identity->uid);
    snprintf(path, sizeof path, "%s/%s", directory, name);
    mkdir(directory, 0755);
    int parent = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (parent >= 0 && (fstat(parent, &status) != 0 || status.st_uid != 0 ||
                        (status.st_mode & (S_IWGRP | S_IWOTH)) != 0))
        return error_set(refusal, "%s must be root's alone; as root, remove it", directory);
    if (parent < 0 || (mkdirat(parent, name, 0700) != 0 && errno != EEXIST) ||
        fchownat(parent, name, identity->uid, identity->gid, AT_SYMLINK_NOFOLLOW) != 0)
        return error_set(refusal, "cannot make %s: %s", path, strerror(errno));
    close(parent);
    set_variable(LAUNCHER_ENV_STATE, path);
    return 0;
}

/* Those of limits.conf, by the file "ringd" in the folder "pam". Fabrics need to lock memory. */
static int take_limits(const char *starter, const struct identity *identity, struct error *refusal)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*spam", (int)(basename(starter) - starter), starter);
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    static const struct pam_conv no_talk;
    pam_handle_t *pam = NULL;
    int result = pam_start_confdir("ringd", identity->name.text, &no_talk, folder, &pam);
    if (result == PAM_SUCCESS)
        result = pam_open_session(pam, PAM_SILENT);
    if (result != PAM_SUCCESS)
        error_set(refusal, "cannot give %s its limits: %s; see /etc/security/limits.conf there",
                  identity->name.text, pam_strerror(pam, result));
    pam_end(pam, result);
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }) != 0)
        setrlimit(RLIMIT_MEMLOCK, &locked); /* as in a container */
    return result == PAM_SUCCESS ? 0 : -1;
}

/* As systemd does for a unit with a user, so that agents can divide it; the limits of the unit stay
 * root's. The subgroup is the one that jobs/agent/cgroup.c expects. */
static void hand_over_cgroup(const struct identity *identity)
{
    static const char *const files[] = { ".", "cgroup.procs", "cgroup.subtree_control" };
    char *own, path[PATH_MAX] = "";
    if (getenv("RINGD_OWNS_CGROUP") == NULL || sd_pid_get_cgroup(0, &own) < 0)
        return;
    bool hybrid = access("/sys/fs/cgroup/unified/cgroup.procs", F_OK) == 0;
    text_append(path, sizeof path, "/sys/fs/cgroup%s%s", hybrid ? "/unified" : "", own);
    free(own);
    int group = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int members = mkdirat(group, "daemon", 0755) == 0
                      ? openat(group, "daemon/cgroup.procs", O_WRONLY | O_CLOEXEC)
                      : -1;
    bool handed = members >= 0 && write(members, "0", 1) == 1;
    for (size_t i = 0; handed && i < COUNT_OF(files); i++)
        handed = fchownat(group, files[i], identity->uid, identity->gid, 0) == 0;
    if (!handed)
        unsetenv("RINGD_OWNS_CGROUP");
}

static int prepare(char **argv, const char *starter, struct identity *identity,
                   struct error *refusal)
{
    char request[ACCOUNT_NAME_SIZE];
    ssize_t size = recv(LAUNCHER_FD, request, sizeof request, 0);
    if (size < 0)
        err(EXIT_FAILURE, "cannot read the request");
    if (policy_admit(request, (size_t)size, argv[2], identity, refusal) < 0 ||
        make_state(argv[1], identity, refusal) < 0 || take_limits(starter, identity, refusal) < 0)
        return -1;
    hand_over_cgroup(identity);
    set_variable(LAUNCHER_ENV_ACCOUNT, identity->name.text);
    set_variable("USER", identity->name.text);
    set_variable("LOGNAME", identity->name.text);
    set_variable("HOME", identity->home);
    return 0;
}

static void become(const struct identity *identity)
{
    if (setgroups((size_t)identity->group_count, identity->groups) != 0 ||
        setresgid(identity->gid, identity->gid, identity->gid) != 0 ||
        setresuid(identity->uid, identity->uid, identity->uid) != 0)
        err(EXIT_FAILURE, "cannot become user %u", identity->uid);
    if (setuid(0) == 0)
        errx(EXIT_FAILURE, "could become root again");
}

int main(int argc, char **argv)
{
    if (argc != 3 || geteuid() != 0)
        errx(2, "this is a part of ringd; see ringd(8)");
    check_caller();
    reset_environment();
    umask(022);
    char starter[PATH_MAX];
    paths_helper(starter, "ringd-starter");

    static struct identity identity;
    struct error refusal;
    if (prepare(argv, starter, &identity, &refusal) < 0) {
        warnx("%s", refusal.text);
        set_variable(LAUNCHER_ENV_REFUSAL, refusal.text);
        identity = (struct identity){ .uid = NOBODY, .gid = NOBODY };
    }
    /* With another group, the kernel keeps root's jobs from looking into the daemon. */
    if (identity.uid == NOBODY || identity.uid == daemons_uid()) {
        identity.gid = NOBODY;
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    }
    /* The account could read from root's terminal, or empty root's log file. */
    struct stat log;
    if ((fstat(STDERR_FILENO, &log) != 0 || !(S_ISSOCK(log.st_mode) || S_ISFIFO(log.st_mode))) &&
        freopen("/dev/null", "w", stderr) == NULL)
        return EXIT_FAILURE;
    become(&identity);
    close_range(LAUNCHER_FD + 1, ~0U, 0);
    if (chdir("/") == 0)
        execl(starter, starter, LAUNCHER_STARTER_ARGUMENT, NULL);
    err(EXIT_FAILURE, "cannot run %s", starter);
}
