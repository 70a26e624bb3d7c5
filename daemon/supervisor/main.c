/* ringd: the command line. */
#include <getopt.h>
#include <locale.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>

#include "daemon/supervisor/enrol.h"
#include "daemon/supervisor/loop.h"

enum {
    EXIT_USAGE = 2,
    FLUSH_MS = 2000,
    DESCRIPTORS_WANTED = 65536, /* above the sum of the limits on connections */
};

static const char help[] =
    "Usage: ringd [OPTION]...\n"
    "Run this machine's node of a ring. With no options it founds a ring, or returns to its own.\n"
    "\n"
    "  --join HOST[:PORT][,...]  join the ring through any of these members\n"
    "  --token TOKEN             from \"ringctl invite\"; or set RING_TOKEN\n"
    "  --token-file FILE         read the token from a file\n"
    "  --listen ADDRESS[:PORT]   the control port (default: every address, port 7470)\n"
    "  --interface NAME          the network interface that the ring uses\n"
    "  --name NAME               this node's name (default: the host's)\n"
    "  --slots N                 how many cores the queue may use (default: all)\n"
    "  --config FILE             settings, which flags override\n"
    "  --state-dir DIR           where the node keeps its identity and rank\n"
    "  --key-file FILE           the ring's key (default: ring.key in the state directory)\n"
    "  --socket PATH             where ringctl and programs connect\n"
    "  --check-config            check the settings and exit\n"
    "  --print-job-user          print that setting and exit\n"
    "  --version, --help\n"
    "\n"
    "Examples:\n"
    "  ringd                                 on the first machine\n"
    "  ringd --join first --token TOKEN      on each other, as \"ringctl invite\" prints it\n"
    "\n"
    "See ringd(8) and ringd.conf(5).\n";

enum action {
    ACTION_RUN,
    ACTION_SETTING = 's',
    ACTION_TOKEN = 't',
    ACTION_CONFIG = 'c',
    ACTION_CHECK = 'k',
    ACTION_JOB_USER = 'u',
    ACTION_VERSION = 'V',
    ACTION_HELP = 'h',
    ACTION_MISUSE = '?',
};

static const struct option options[] = {
    { "join", required_argument, NULL, ACTION_SETTING },
    { "token-file", required_argument, NULL, ACTION_SETTING },
    { "listen", required_argument, NULL, ACTION_SETTING },
    { "interface", required_argument, NULL, ACTION_SETTING },
    { "name", required_argument, NULL, ACTION_SETTING },
    { "slots", required_argument, NULL, ACTION_SETTING },
    { "state-dir", required_argument, NULL, ACTION_SETTING },
    { "key-file", required_argument, NULL, ACTION_SETTING },
    { "socket", required_argument, NULL, ACTION_SETTING },
    { "token", required_argument, NULL, ACTION_TOKEN },
    { "config", required_argument, NULL, ACTION_CONFIG },
    { "check-config", no_argument, NULL, ACTION_CHECK },
    { "print-job-user", no_argument, NULL, ACTION_JOB_USER },
    { "version", no_argument, NULL, ACTION_VERSION },
    { "help", no_argument, NULL, ACTION_HELP },
    { 0 },
};

static void set_flag(struct config_flags *flags, const char *flag, const char *value)
{
    size_t i = 0;
    while (i < flags->count && flags->given[i].flag != flag)
        i++;
    flags->count = MAX(flags->count, i + 1);
    flags->given[i].flag = flag;
    flags->given[i].value = value;
}

static enum action parse_flags(int argc, char **argv, struct config_flags *flags)
{
    enum action action = ACTION_RUN;
    int index = 0;
    for (int option; (option = getopt_long(argc, argv, "h", options, &index)) != -1;) {
        if (option == ACTION_SETTING)
            set_flag(flags, options[index].name, optarg);
        else if (option == ACTION_TOKEN)
            flags->token = optarg;
        else if (option == ACTION_CONFIG)
            flags->file = optarg;
        else if (option == ACTION_CHECK || option == ACTION_JOB_USER)
            action = (enum action)option;
        else
            return (enum action)option;
    }
    if (optind == argc)
        return action;
    log_say(LOG_ERR, "unexpected argument \"%s\"; commands belong to ringctl", argv[optind]);
    return ACTION_MISUSE;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS_WANTED) {
        limit.rlim_cur = MIN(limit.rlim_max, (rlim_t)DESCRIPTORS_WANTED);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* The reason for a failure waits for the log's reader, unless a signal ends the wait. */
static void finish_log(int status)
{
    if (log_flush(FLUSH_MS) || status == 0)
        return;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    log_flush(-1);
}

static int run_node(struct supervisor *supervisor)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    raise_descriptor_limit();
    int failure = log_start_writer();
    if (failure != 0) {
        log_say(LOG_ERR, "cannot start a thread to write the log: %s", strerror(failure));
        return 1;
    }
    int status = loop_run(supervisor);
    finish_log(status);
    return status;
}

int main(int argc, char **argv)
{
    static struct supervisor supervisor;
    setlocale(LC_CTYPE, "");
    setvbuf(stderr, NULL, _IOLBF, 0);
    enum action action = parse_flags(argc, argv, &supervisor.flags);
    if (action == ACTION_HELP || action == ACTION_VERSION) {
        fputs(action == ACTION_HELP ? help : "ringd " RINGD_VERSION "\n", stdout);
        return 0;
    }
    if (action == ACTION_MISUSE) {
        fputs("Try \"ringd --help\".\n", stderr);
        return EXIT_USAGE;
    }

    struct error error;
    if (config_load(&supervisor.config, &supervisor.flags, &error) != 0) {
        log_say(LOG_ERR, "%s", error.text);
        return 1;
    }
    if (action == ACTION_CHECK) {
        puts("The settings are valid.");
        return 0;
    }
    if (action == ACTION_JOB_USER) {
        puts(config_by_account(&supervisor.config) ? "submitter" : "daemon");
        return 0;
    }
    if (sodium_init() < 0) {
        log_say(LOG_ERR, "libsodium cannot start");
        return 1;
    }
    log_set_level(config_log_priority(&supervisor.config));
    if (enrol_applies(&supervisor.flags))
        return enrol_run(&supervisor.config, &supervisor.flags);
    return run_node(&supervisor);
}
