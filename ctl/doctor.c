/* ringctl doctor. The checks need the daemon's own code for settings, keys and control connections,
 * so they are in the helper ringd-doctor; this starts it and shows what it finds. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/accounts.h"
#include "ctl/commands.h"
#include "lib/base/object.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

/* Returns the findings, or NULL after reporting why there are none. */
static json_t *examine(const json_t *request)
{
    char path[PATH_MAX];
    paths_helper(path, "ringd-doctor");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        ctl_fail("cannot start %s: %s", path, strerror(errno));
        return NULL;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    char *argv[] = { path, json_dumps(request, JSON_COMPACT), NULL };
    pid_t pid = 0;
    int failure = posix_spawn(&pid, path, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(argv[1]);
    close(ends[1]);
    json_t *findings = json_loadfd(ends[0], 0, NULL);
    close(ends[0]);
    int status = 0;
    if (failure == 0 && waitpid(pid, &status, 0) == pid && status == 0 && findings)
        return findings;
    json_decref(findings);
    ctl_fail("cannot run %s: %s; install ringd again if it is missing", path,
             failure != 0 ? strerror(failure) : "it ended without a report");
    return NULL;
}

static size_t count_level(const json_t *findings, const char *level)
{
    size_t count = 0;
    size_t i;
    const json_t *finding;
    json_array_foreach (findings, i, finding)
        count += strcmp(text_at(finding, "level"), level) == 0;
    return count;
}

static void print_line(enum ctl_colour colour, const char *label, const char *text)
{
    printf("%s%-7s%s  ", ctl_colour(colour), label, ctl_colour(CTL_PLAIN));
    text_print_safe(stdout, text, strlen(text));
    putchar('\n');
}

static void print_findings(const json_t *findings)
{
    size_t i;
    const json_t *finding;
    json_array_foreach (findings, i, finding) {
        const char *level = text_at(finding, "level");
        print_line(strcmp(level, "ok") == 0        ? CTL_GREEN
                   : strcmp(level, "problem") == 0 ? CTL_RED
                                                   : CTL_YELLOW,
                   level, text_at(finding, "text"));
        if (json_object_get(finding, "remedy"))
            print_line(CTL_BOLD, "   fix:", text_at(finding, "remedy"));
    }
    size_t problems = count_level(findings, "problem");
    size_t warnings = count_level(findings, "warning");
    printf("\n%zu problem%s, %zu warning%s\n", problems, problems == 1 ? "" : "s", warnings,
           warnings == 1 ? "" : "s");
}

static void set_text(json_t *object, const char *field, const char *text)
{
    if (text && json_object_set_new(object, field, json_string(text)) != 0)
        exit(ctl_usage("\"%s\" is not UTF-8", text));
}

static int run(int argc, char **argv)
{
    /* From 1, each one's value is its place here. All but --json are ringd's flags. */
    static const struct option options[] = {
        { "json", no_argument, NULL, 0 },
        { "config", required_argument, NULL, 1 },
        { "listen", required_argument, NULL, 2 },
        { "interface", required_argument, NULL, 3 },
        { "state-dir", required_argument, NULL, 4 },
        { "key-file", required_argument, NULL, 5 },
        { 0 },
    };
    static json_t *request; /* within reach of a leak checker, if a wrong option exits */
    request = json_object();
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 0)
            json = true;
        else
            set_text(request, options[option].name, optarg);
    }
    if (argc - optind > 1)
        return ctl_usage("give one HOST, or a list with commas");
    set_text(request, "join", argv[optind]);
    set_text(request, "socket", ctl_socket());
    json_t *findings = examine(request);
    json_decref(request);
    if (!findings)
        return CTL_FAILED;

    accounts_examine(findings);
    bool healthy = count_level(findings, "problem") == 0;
    json_t *report = json_pack("{s:b, s:o}", "healthy", healthy, "findings", findings);
    if (json)
        ctl_print_json(report);
    else
        print_findings(findings);
    json_decref(report);
    return healthy ? CTL_DONE : CTL_FAILED;
}

const struct ctl_command ctl_doctor = {
    .name = "doctor",
    .summary = "Find what is wrong here, and say how to mend it",
    .usage = "[HOST[:PORT][,...]] [OPTION]... [--json]",
    .help =
        "Check the daemon, its settings and key, MPICH, the quorum, and the network in both\n"
        "directions between this machine and the ring's other nodes, or else each HOST that it\n"
        "is to join. It needs no daemon, changes nothing, and exits with 1 if it finds a problem.\n"
        "\n"
        "If no daemon is running, give it those of these flags that ringd gets:\n"
        "  --config FILE\n"
        "  --listen ADDRESS[:PORT]\n"
        "  --interface NAME\n"
        "  --state-dir DIR\n"
        "  --key-file FILE\n"
        "\n"
        "Examples:\n"
        "  sudo ringctl doctor\n"
        "  ringctl doctor 10.0.0.1 --key-file ring.key\n",
    .run = run,
};
