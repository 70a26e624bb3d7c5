/* The options that run and submit share. */
#include "ctl/job/run_options.h"

#include "ctl/ctl.h"
#include "ctl/job/nodes.h"
#include "jobs/protocol/hostfile_path.h"
#include "lib/base/bounds.h"
#include "lib/base/text.h"

enum {
    CHECKPOINTS_BYTES_MAX = 4096,
};

/* getopt takes "-np 4" for "-n p", and the 4 for the program. */
static size_t take_count(int argc, char **argv)
{
    const char *text = optarg;
    if (strncmp(argv[optind - 1], "-np", 3) == 0)
        text = text[1] == '\0' && optind < argc ? argv[optind++] : text + 1 + (text[1] == '=');
    return ctl_number("-n", text, 1, PLACEMENT_PROCESSES_MAX);
}

static void add_label(struct job_spec *spec, const char *label)
{
    if (!text_is_word(label, OFFER_LABEL_BYTES_MAX) ||
        json_array_size(spec->labels) == OFFER_LABELS_MAX)
        exit(ctl_usage("--label is \"%s\"; give up to %d, one at a time, each of up to %d letters, "
                       "digits and \"._-\"",
                       label, OFFER_LABELS_MAX, OFFER_LABEL_BYTES_MAX));
    if (spec->labels == NULL)
        spec->labels = must(json_array());
    json_array_append_new(spec->labels, json_string(label));
}

/* Agents match it against paths that have no "./" and no slash at their end. */
static void add_checkpoint(struct job_spec *spec, const char *glob)
{
    const char *start = glob;
    while (strncmp(start, "./", 2) == 0)
        start += 1 + strspn(start + 1, "/");
    size_t length = strlen(start);
    while (length > 0 && start[length - 1] == '/')
        length--;
    if (length == 0 || (length == 1 && start[0] == '.') ||
        spec->checkpoints.size + length > CHECKPOINTS_BYTES_MAX)
        exit(ctl_usage("--checkpoint is \"%.80s\"; name files or a directory of them, as in "
                       "'*.cpt', with up to %d bytes in all",
                       glob, CHECKPOINTS_BYTES_MAX));
    fields_add(&spec->checkpoints, "checkpoint=%.*s", (int)length, start);
}

void run_options_take(struct run_options *options, int option, int argc, char **argv)
{
    struct job_spec *spec = &options->spec;
    switch (option) {
    case 'n':
        options->count = take_count(argc, argv);
        break;
    case RUN_OPTION_CORES:
        spec->cores = (unsigned)ctl_number("--cores", optarg, 1, OFFER_SLOTS_MAX);
        break;
    case RUN_OPTION_GPUS:
        spec->gpus = (unsigned)ctl_number("--gpus", optarg, 0, OFFER_GPUS_MAX);
        break;
    case RUN_OPTION_LABEL:
        add_label(spec, optarg);
        break;
    case RUN_OPTION_BIND:
        job_spec_bind(spec, "--bind", optarg);
        options->binding_given = true;
        break;
    case RUN_OPTION_HOSTFILE:
        if (options->hostfile != NULL)
            exit(ctl_usage("--hostfile is given twice; join the files"));
        options->hostfile = optarg;
        break;
    case RUN_OPTION_RESTART:
        spec->limits.restarts = (unsigned)ctl_number("--restart", optarg, 0, LIFE_RESTARTS_MAX);
        break;
    case RUN_OPTION_CHECKPOINT:
        add_checkpoint(spec, optarg);
        break;
    case RUN_OPTION_ELASTIC:
        spec->follow_ring = true;
        break;
    case RUN_OPTION_TRACE_IO:
        spec->trace_io = true;
        break;
    case RUN_OPTION_EXIT_TIMEOUT:
        spec->limits.exit_timeout_ms = (uint64_t)ctl_timeout_ms("--exit-timeout", optarg);
        break;
    default:
        job_spec_option(spec, option, optarg);
    }
}

void run_options_finish(struct run_options *options, char **command)
{
    struct job_spec *spec = &options->spec;
    spec->argv = command;
    if (options->hostfile != NULL && spec->nodes != NULL)
        exit(ctl_usage("--hostfile and --nodes both choose nodes; keep one"));
    if (spec->checkpoints.size > 0 && spec->limits.restarts == 0)
        exit(ctl_usage("--checkpoint keeps files for a restart; add --restart N"));
    if (spec->limits.restarts > 0 && !spec->limits.node_grace_given)
        spec->limits.node_grace_ms = LIFE_RESTART_GRACE_MS;
    if (spec->cores != 0 && !options->binding_given)
        spec->bind = "core";
    if (spec->cores != 0 && spec->bind != NULL && strcmp(spec->bind, "core") != 0 &&
        strcmp(spec->bind, "hwthread") != 0)
        exit(ctl_usage("--cores goes only with --bind core, hwthread or none"));
    while (*command != NULL && strcmp(*command, ":") != 0)
        command++;
    if (*command != NULL)
        ctl_fail(
            "warning: the \":\" goes to the program; ringexec runs several programs as one job");
}

int run_options_place(struct run_options *options, const struct ring_members *members,
                      struct placement *out, struct error *error)
{
    if (options->hostfile == NULL)
        return nodes_deal(members, &options->spec, options->count, out, error);
    *out = (struct placement){ 0 };
    struct hostfile file;
    if (hostfile_read(options->hostfile, &file, error) < 0)
        return -1;
    int result = nodes_fill(members, &options->spec, &file, options->count, out, error);
    hostfile_clear(&file);
    return result;
}
