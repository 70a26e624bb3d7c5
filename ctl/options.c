/* The command line as all commands read it, and their complaints. */
#include "ctl/options.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/paths.h"
#include "lib/base/text.h"

enum {
    OPTION_HELP = 0x10000,
    OPTION_SOCKET,
    OPTIONS_MAX = 48,
};

static const struct ctl_command *running;
static void (*overview)(void);
static const char *socket_path;
static const char *program = "ringctl";

void ctl_set_overview(void (*print)(void))
{
    overview = print;
}

void ctl_set_command(const struct ctl_command *command)
{
    running = command;
}

void ctl_set_program(const char *name)
{
    program = name;
}

const char *ctl_program(void)
{
    return program;
}

const char *ctl_socket(void)
{
    return socket_path;
}

static void complain(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
static void complain(const char *format, va_list arguments)
{
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    fflush(stdout);
    fprintf(stderr, "%s: ", program);
    text_print_safe(stderr, text, strlen(text));
    fputc('\n', stderr);
}

int ctl_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return CTL_FAILED;
}

int ctl_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    if (running)
        fprintf(stderr, "Usage: ringctl %s %s\n", running->name, running->usage);
    else
        fprintf(stderr, "\"%s --help\" lists the %s.\n", program, overview ? "commands" : "flags");
    return CTL_USAGE;
}

void ctl_print_help(void)
{
    if (running)
        printf("Usage: ringctl %s %s\n\n%s", running->name, running->usage, running->help);
    else
        overview();
}

static int reject_option(const char *typed, const struct option *options)
{
    char name[64] = "";
    size_t dashes = strspn(typed, "-");
    text_append(name, sizeof name, "%.*s", (int)strcspn(typed + dashes, "="), typed + dashes);
    const struct option *nearest = options;
    for (const struct option *option = options; option->name; option++) {
        if (text_distance(name, option->name) < text_distance(name, nearest->name))
            nearest = option;
    }
    if (strcmp(name, nearest->name) == 0 && dashes == 2)
        return ctl_usage("--%s takes no value", name);
    if (text_distance(name, nearest->name) <= strlen(name) / 2)
        return ctl_usage("unknown option %s; did you mean --%s?", typed, nearest->name);
    return ctl_usage("unknown option %s", typed);
}

/* A shell leaves the ~ in --socket=~/PATH alone. */
void ctl_set_socket(const char *typed)
{
    static char path[PATH_MAX];
    struct error error;
    if (paths_expand(path, typed, &error) != 0)
        exit(ctl_fail("--socket: %s", error.text));
    socket_path = path;
}

int ctl_option(int argc, char **argv, const char *short_options, const struct option *options)
{
    struct option all[OPTIONS_MAX] = {
        { "help", no_argument, NULL, OPTION_HELP },
        { "socket", required_argument, NULL, OPTION_SOCKET },
    };
    for (size_t i = 0; options && options[i].name && i + 3 < OPTIONS_MAX; i++)
        all[i + 2] = options[i];
    /* A ':' after any leading '+' or '-' has getopt report a missing value apart. */
    char letters[OPTIONS_MAX] = "";
    int mode = (int)strspn(short_options, "+-");
    text_append(letters, sizeof letters, "%.*s:%s", mode, short_options, short_options + mode);

    for (;;) {
        int option = getopt_long(argc, argv, letters, all, NULL);
        if (option == OPTION_HELP || (option == '?' && optopt == 'h')) {
            ctl_print_help();
            exit(CTL_DONE);
        }
        if (option == ':')
            exit(ctl_usage("%s needs a value", argv[optind - 1]));
        if (option == '?' && optopt > 0 && optopt < 128 && strncmp(argv[optind - 1], "--", 2) != 0)
            exit(ctl_usage("unknown option -%c", optopt));
        if (option == '?')
            exit(reject_option(argv[optind - 1], all));
        if (option != OPTION_SOCKET)
            return option;
        ctl_set_socket(optarg);
    }
}
