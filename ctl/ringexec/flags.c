/* mpiexec's command line. */
#include "ctl/ringexec/flags.h"

#include <stdio.h>

#include "ctl/ctl.h"
#include "ctl/job/variables.h"
#include "jobs/protocol/gather.h"
#include "lib/base/util.h"

static const char help[] =
    "Usage: ringexec [FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...\n\n"
    "Runs programs for MPICH or Open MPI as one job on the ring, with your environment. Ranks are\n"
    "dealt round the nodes, from this one. A flag may have one dash or two.\n\n"
    "For each program:\n"
    "  -n, -np N           the number of processes; by default one for each node or slot\n"
    "  -host, -H LIST      its hosts, as in a:2,node[01-04]\n"
    "  -env NAME VALUE     set a variable\n"
    "  -wdir DIRECTORY     where it runs\n"
    "For all:\n"
    "  -hosts LIST         the hosts\n"
    "  -f, -hostfile, -machinefile FILE\n"
    "  -ppn N              so many ranks go to each host in its turn\n"
    "  -genv NAME VALUE    set a variable\n"
    "  -x NAME[=VALUE]     the same, by default to its value here\n"
    "  -bind-to KIND       none, hwthread, core, l3cache, numa or socket\n"
    "  -usize N            MPI_UNIVERSE_SIZE; by default the hosts' slots\n"
    "  -l                  put its rank before each line of output\n"
    "  --copy, --copy-file FILE, --name NAME, --socket PATH   as in \"ringctl run\"\n"
    "\n  ringexec -n 8 lmp -in in.melt\n"
    "  ringexec -hosts a,b -n 1 ./ocean : -n 3 ./air\n";

enum flag {
    FLAG_COUNT,
    FLAG_HOST,
    FLAG_HOSTS,
    FLAG_HOSTFILE,
    FLAG_PER_NODE,
    FLAG_ENV,
    FLAG_GENV,
    FLAG_EXPORT,
    FLAG_DIRECTORY,
    FLAG_UNIVERSE,
    FLAG_BIND,
    FLAG_SOCKET,
    FLAG_NAME,
    FLAG_COPY_FILE,
    FLAG_COPY, /* from here on they take no value */
    FLAG_LABEL,
    FLAG_HELP,
    FLAG_VERSION,
};

static const struct {
    const char *name;
    enum flag flag;
} flags[] = {
    { "n", FLAG_COUNT },
    { "np", FLAG_COUNT },
    { "host", FLAG_HOST },
    { "H", FLAG_HOST },
    { "hosts", FLAG_HOSTS },
    { "f", FLAG_HOSTFILE },
    { "hostfile", FLAG_HOSTFILE },
    { "machinefile", FLAG_HOSTFILE },
    { "ppn", FLAG_PER_NODE },
    { "env", FLAG_ENV },
    { "genv", FLAG_GENV },
    { "x", FLAG_EXPORT },
    { "wdir", FLAG_DIRECTORY },
    { "usize", FLAG_UNIVERSE },
    { "bind-to", FLAG_BIND },
    { "socket", FLAG_SOCKET },
    { "name", FLAG_NAME },
    { "copy-file", FLAG_COPY_FILE },
    { "copy", FLAG_COPY },
    { "l", FLAG_LABEL },
    { "h", FLAG_HELP },
    { "help", FLAG_HELP },
    { "version", FLAG_VERSION },
};

struct parser {
    char **next;
    const char *typed; /* the flag at hand */
    struct command *command;
    struct program *program;
};

static enum flag find_flag(const char *typed)
{
    const char *name = typed + (typed[1] == '-' ? 2 : 1);
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (strlen(flags[i].name) == length && strncmp(name, flags[i].name, length) == 0 &&
            (flags[i].flag < FLAG_COPY || name[length] == '\0'))
            return flags[i].flag;
    }
    exit(ctl_usage("%s is not a flag that it takes", typed));
}

static const char *take_word(struct parser *parser)
{
    if (*parser->next == NULL)
        exit(ctl_usage("%s needs a value", parser->typed));
    return *parser->next++;
}

static void set_hosts(const struct parser *parser, struct hosts *hosts, const char *list,
                      const char *file)
{
    if (hosts->flag != NULL)
        exit(ctl_usage("%s and %s both choose hosts; keep one", hosts->flag, parser->typed));
    *hosts = (struct hosts){ parser->typed, list, file };
}

/* NAME=VALUE, or NAME and then VALUE. */
static void set_variable(struct parser *parser, struct bytes *fields, const char *name)
{
    if (name[0] == '\0' || strchr(name, '=') != NULL)
        variables_add(fields, parser->typed, name);
    else
        fields_add(fields, "env=%s=%s", name, take_word(parser));
}

static void apply_value(struct parser *parser, enum flag flag, const char *value)
{
    struct command *command = parser->command;
    struct program *program = parser->program;
    const char *typed = parser->typed;
    switch (flag) {
    case FLAG_COUNT:
        program->count = ctl_number(typed, value, 1, PLACEMENT_PROCESSES_MAX);
        break;
    case FLAG_HOST:
        set_hosts(parser, &program->hosts, value, NULL);
        break;
    case FLAG_HOSTS:
        set_hosts(parser, &command->hosts, value, NULL);
        break;
    case FLAG_HOSTFILE:
        set_hosts(parser, &command->hosts, NULL, value);
        break;
    case FLAG_PER_NODE:
        command->per_node = (unsigned)ctl_number(typed, value, 1, HOSTFILE_SLOTS_MAX);
        break;
    case FLAG_ENV:
        set_variable(parser, &program->fields, value);
        break;
    case FLAG_GENV:
        set_variable(parser, &command->spec.environment, value);
        break;
    case FLAG_EXPORT:
        if (strchr(value, '=') == NULL && strchr(value, '*') == NULL && getenv(value) == NULL)
            ctl_fail("warning: %s %s: it is not set here", typed, value);
        else
            variables_add(&command->spec.environment, typed, value);
        break;
    case FLAG_DIRECTORY:
        fields_add(&program->fields, "directory=%s", value);
        break;
    case FLAG_UNIVERSE:
        if (strcasecmp(value, "system") != 0)
            command->spec.universe = ctl_number(typed, value, 1, INT_MAX);
        break;
    case FLAG_BIND:
        job_spec_bind(&command->spec, typed, value);
        break;
    case FLAG_SOCKET:
        ctl_set_socket(value);
        break;
    default:
        job_spec_option(&command->spec, flag == FLAG_NAME ? JOB_OPTION_NAME : JOB_OPTION_COPY_FILE,
                        value);
    }
}

static void take_flag(struct parser *parser)
{
    parser->typed = *parser->next++;
    enum flag flag = find_flag(parser->typed);
    const char *equals = strchr(parser->typed, '=');
    if (flag < FLAG_COPY) {
        apply_value(parser, flag, equals != NULL ? equals + 1 : take_word(parser));
    } else if (flag == FLAG_COPY) {
        parser->command->spec.copy_program = true;
    } else if (flag == FLAG_LABEL) {
        parser->command->spec.style = STYLE_RANKS;
    } else {
        fputs(flag == FLAG_HELP ? help : "ringexec " RINGD_VERSION "\n", stdout);
        exit(CTL_DONE);
    }
}

/* Returns whether another follows. */
static bool take_program(struct parser *parser)
{
    while (*parser->next != NULL && **parser->next == '-' && strcmp(*parser->next, "--") != 0)
        take_flag(parser);
    parser->next += *parser->next != NULL && strcmp(*parser->next, "--") == 0;
    parser->program->argv = parser->next;
    while (*parser->next != NULL && strcmp(*parser->next, ":") != 0)
        parser->next++;
    if (parser->next == parser->program->argv)
        exit(
            ctl_usage("no program is given%s", parser->command->count > 1 ? " after a \":\"" : ""));
    if (*parser->next == NULL)
        return false;
    *parser->next++ = NULL;
    return true;
}

void flags_parse(char **argv, struct command *command)
{
    *command = (struct command){ .spec = JOB_SPEC(JOB_RUN) };
    command->spec.whole_environment = true;
    struct parser parser = { argv + 1, .command = command };
    do {
        command->programs =
            must(reallocarray(command->programs, command->count + 1, sizeof *command->programs));
        parser.program = &command->programs[command->count++];
        *parser.program = (struct program){ 0 };
    } while (take_program(&parser));
    command->spec.argv = command->programs->argv;
    for (size_t i = 1; i < command->count; i++) {
        struct program *program = &command->programs[i];
        for (char **word = program->argv; *word != NULL; word++)
            fields_add(&program->fields, "arg=%s", *word);
        if (command->spec.copy_program) {
            fields_add(&command->spec.copy_files, "command=%s", *program->argv);
            copy_name_program(*program->argv, &program->fields);
        }
    }
}

void flags_clear(struct command *command)
{
    for (size_t i = 0; i < command->count; i++)
        bytes_clear(&command->programs[i].fields);
    free(command->programs);
    job_spec_clear(&command->spec);
}
