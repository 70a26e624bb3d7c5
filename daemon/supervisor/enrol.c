/* Enrolling the system service. Its unit reads flags from the two files named below. */
#include "daemon/supervisor/enrol.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/cluster/state.h"
#include "daemon/log.h"
#include "daemon/supervisor/credentials.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/request.h"

#define UNIT "ringd.service"
#define LASTING_FILE "/etc/default/ringd"
#define JOINING_FILE "/run/ringd-enrol"

enum {
    PATIENCE_MS = 10 * 60 * 1000, /* as long as a token lasts */
    POLL_MS = 100,
    ANSWER_MS = 2000,
    FLAGS_TEXT_SIZE = 2 * PATH_MAX,
};

/* Run a program to its end, with its output on standard error or, if `silent`, nowhere. */
static bool succeeds(bool silent, const char *const *command)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (silent)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t pid = 0;
    int status = 0;
    int failure = posix_spawnp(&pid, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure == 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

static bool unit_test(const char *verb)
{
    return succeeds(true, (const char *[]){ "systemctl", verb, UNIT, NULL });
}

static int unit_do(const char *verb, struct error *error)
{
    if (succeeds(false, (const char *[]){ "systemctl", "--quiet", verb, UNIT, NULL }))
        return 0;
    return error_set(error, "cannot %s the service; see \"systemctl status ringd\"", verb);
}

bool enrol_applies(const struct config_flags *flags)
{
    return geteuid() == 0 && config_flag(flags, "join") && !flags->file &&
           !config_flag(flags, "state-dir") && !config_flag(flags, "socket") &&
           !getenv("NOTIFY_SOCKET") && sd_booted() > 0 && unit_test("cat");
}

/* Add " --FLAG=VALUE" if the flag was given. systemd would act on quotes and split at spaces; the
 * only spaces that a valid value has are those around a list's commas. */
static int append_flag(char text[FLAGS_TEXT_SIZE], const struct config_flags *flags,
                       const char *flag, struct error *error)
{
    const char *value = config_flag(flags, flag);
    if (!value)
        return 0;
    text_append(text, FLAGS_TEXT_SIZE, " --%s=", flag);
    for (const char *next = value; *next != '\0'; next++) {
        if (*next == ' ')
            continue;
        if (!isalnum((unsigned char)*next) && !strchr(".,:-_[]%@", *next))
            return error_set(error, "--%s %s: the service cannot be given that character, '%c'",
                             flag, value, *next);
        text_append(text, FLAGS_TEXT_SIZE, "%c", *next);
    }
    return 0;
}

static int write_text(const char *path, const char *text, struct error *error)
{
    if (file_make_parent(path, 0755) != 0 || file_replace(path, text, strlen(text)) != 0)
        return error_set(error, "cannot write %s: %s", path, strerror(errno));
    return 0;
}

/* A node remembers its name and its ring, but not these. */
static int append_lasting_flags(char text[FLAGS_TEXT_SIZE], const struct config_flags *flags,
                                struct error *error)
{
    static const char *const lasting[] = { "listen", "interface", "slots" };
    for (size_t i = 0; i < COUNT_OF(lasting); i++) {
        if (append_flag(text, flags, lasting[i], error) != 0)
            return -1;
    }
    return 0;
}

static int write_joining_file(const struct config_flags *flags, const char *token,
                              struct error *error)
{
    char text[FLAGS_TEXT_SIZE] = "";
    text_append(text, sizeof text, "RING_TOKEN=%s\nRINGD_ENROL_FLAGS=", token);
    if (append_flag(text, flags, "join", error) != 0 ||
        append_flag(text, flags, "name", error) != 0 ||
        append_lasting_flags(text, flags, error) != 0)
        return -1;
    text_append(text, sizeof text, "\n");
    return write_text(JOINING_FILE, text, error);
}

static int write_lasting_file(const struct config_flags *flags, struct error *error)
{
    char text[FLAGS_TEXT_SIZE] =
        "# From \"ringd --join\". These override " PATHS_SYSTEM_CONFIG ".\n"
        "RINGD_FLAGS=";
    size_t bare = strlen(text);
    if (append_lasting_flags(text, flags, error) != 0)
        return -1;
    if (strlen(text) == bare)
        return 0;
    text_append(text, sizeof text, "\n");
    return write_text(LASTING_FILE, text, error);
}

/* As the service's user: the file must be its own, and root must not trust its directory. */
static int give_key(const struct secret *key, struct error *error)
{
    static struct config service;
    if (config_load(&service, &(struct config_flags){ 0 }, error) != 0)
        return -1;
    const struct passwd *user = getpwnam(ACCOUNT_OF_SERVICE);
    if (!user || setegid(user->pw_gid) != 0 || seteuid(user->pw_uid) != 0)
        return error_set(error, "there is no user " ACCOUNT_OF_SERVICE
                                "; run the installation's libexec/ringd/setup-service");
    int result = key_save(key, service.key_file, error);
    if (seteuid(0) != 0 || setegid(0) != 0)
        return error_set(error, "cannot become root again: %s", strerror(errno));
    return result;
}

/* Whether the service is in a working ring, and would return to it after a power cut. `detail` gets
 * its own words, if it has any. */
static bool is_in_ring(const char *socket, struct error *detail)
{
    struct ring_client *client = NULL;
    json_t *status = NULL;
    int quorate = 0, saved = 0;
    const char *words = NULL;
    if (ring_connect(socket, &client) == 0 &&
        ring_request(client, REQUEST(REQUEST_STATUS), ANSWER_MS, &status) == 0 &&
        json_unpack(status, "{s:b, s:b, s:s}", "quorate", &quorate, "view_saved", &saved, "detail",
                    &words) == 0)
        error_set(detail, "%s", words);
    json_decref(status);
    ring_close(client);
    return quorate && saved;
}

static int show_failure(time_t since, struct error *error)
{
    char from[32];
    snprintf(from, sizeof from, "--since=@%jd", (intmax_t)since);
    succeeds(true, (const char *[]){ "journalctl", "--sync", NULL });
    succeeds(false, (const char *[]){ "journalctl", "--quiet", "--no-pager", "--output=cat",
                                      "--priority=err", "--identifier=ringd", from, NULL });
    return error_set(error, "the service has not joined; its log is in \"journalctl -u ringd\"");
}

/* Returns 0 with the service's own words on its state in `detail`. */
static int start_and_wait(const char *socket, const sigset_t *interruptions, struct error *detail,
                          struct error *error)
{
    time_t started = time(NULL);
    uint64_t deadline_ms = clock_deadline_ms(PATIENCE_MS);
    unit_test("reset-failed"); /* or a few failed attempts would use up systemd's start limit */
    if (!unit_test("start"))
        return show_failure(started, error);
    while (!is_in_ring(socket, detail)) {
        if (!unit_test("is-active"))
            return show_failure(started, error);
        if (strchr(detail->text, ':')) /* it names an obstacle */
            log_sparingly(LOG_NOTICE, "%s", detail->text);
        if (sigtimedwait(interruptions, NULL, &(struct timespec){ .tv_nsec = POLL_MS * 1000000L }) >
                0 ||
            clock_left_ms(deadline_ms) == 0)
            return error_set(error, "gave up; the service has not joined");
    }
    return 0;
}

/* If the join fails, the service is left running only if it was before. */
static int join_as_service(const char *socket, const struct config_flags *flags,
                           const struct credentials *found, struct error *detail,
                           struct error *error)
{
    sigset_t interruptions;
    sigemptyset(&interruptions);
    sigaddset(&interruptions, SIGHUP);
    sigaddset(&interruptions, SIGINT);
    sigaddset(&interruptions, SIGTERM);
    sigprocmask(SIG_BLOCK, &interruptions, NULL);

    bool was_running = unit_test("is-active");
    if (write_joining_file(flags, found->token_text, error) != 0)
        return -1;
    int result = unit_do("stop", error);
    if (result == 0 && found->has_key && config_flag(flags, "key-file"))
        result = give_key(&found->key, error);
    if (result == 0)
        result = start_and_wait(socket, &interruptions, detail, error);
    unlink(JOINING_FILE);
    if (result != 0)
        unit_test(was_running ? "restart" : "stop");
    return result;
}

static int enrol(const struct config *config, const struct config_flags *flags, struct error *error)
{
    struct identity identity;
    struct saved_state saved;
    if (state_load(config->state_dir, &identity, &saved, error) != 0)
        return -1;
    bool member = state_has_had_company(&saved);
    saved_state_clear(&saved);

    struct credentials found;
    struct error detail = { "this machine already has a ring, and stays in it; to join another, "
                            "run \"ringctl leave\" first" };
    if (credentials_find(&found, config, flags, member ? START_RETURNING : START_JOINING, error) !=
        0)
        return -1;
    /* A member that is out may have missed a new key. */
    struct error unused;
    bool stays = member && (!found.has_token || is_in_ring(config->socket, &unused));
    if (stays ? unit_do("start", error) != 0
              : join_as_service(config->socket, flags, &found, &detail, error) != 0)
        return -1;
    if (!member && write_lasting_file(flags, error) != 0)
        return -1;
    if (unit_do("enable", error) != 0)
        return -1;
    log_say(LOG_INFO, "the service runs, and starts at boot: %s", detail.text);
    return 0;
}

int enrol_run(const struct config *config, const struct config_flags *flags)
{
    struct error error;
    if (enrol(config, flags, &error) == 0)
        return 0;
    log_say(LOG_ERR, "%s", error.text);
    return 1;
}
