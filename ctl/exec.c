/* ringctl exec: one command on each node. */
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/job/foreground.h"
#include "ctl/job/nodes.h"

enum {
    OPTION_NO_PREFIX = JOB_OPTION_END,
    OPTION_FOLD,
    OPTION_STDIN_ALL,
    OPTION_TTY,
};

static int parse(int argc, char **argv, struct job_spec *spec)
{
    static const struct option options[] = {
        JOB_OPTIONS,
        { "detach", no_argument, NULL, JOB_OPTION_DETACH },
        { "no-stdin", no_argument, NULL, JOB_OPTION_NO_STDIN },
        { "no-prefix", no_argument, NULL, OPTION_NO_PREFIX },
        { "fold", no_argument, NULL, OPTION_FOLD },
        { "stdin-all", no_argument, NULL, OPTION_STDIN_ALL },
        { "tty", no_argument, NULL, OPTION_TTY },
        { 0 },
    };
    for (int option; (option = ctl_option(argc, argv, "+", options)) != -1;) {
        enum job_input before = spec->input;
        if ((option == OPTION_NO_PREFIX || option == OPTION_FOLD) && spec->style != STYLE_NODES)
            return ctl_usage("give only one of --no-prefix and --fold");
        if (option == OPTION_NO_PREFIX || option == OPTION_FOLD)
            spec->style = option == OPTION_FOLD ? STYLE_FOLDED : STYLE_PLAIN;
        else if (option == OPTION_STDIN_ALL || option == OPTION_TTY)
            spec->input = option == OPTION_TTY ? INPUT_TERMINAL : INPUT_ALL;
        else
            job_spec_option(spec, option, optarg);
        if (before != INPUT_FIRST && before != spec->input)
            return ctl_usage("give only one of --stdin-all, --no-stdin and --tty");
    }
    spec->argv = argv + optind;
    if (optind == argc)
        return ctl_usage("no command is given");
    if (spec->detach && (spec->input == INPUT_TERMINAL || spec->style == STYLE_FOLDED))
        return ctl_usage("--tty and --fold are not for a detached job");
    if (spec->input == INPUT_TERMINAL && !isatty(STDIN_FILENO))
        return ctl_usage("--tty needs a terminal as standard input");
    if (spec->input == INPUT_TERMINAL)
        spec->style = STYLE_PLAIN;
    return CTL_DONE;
}

static int place_and_run(struct job_spec *spec)
{
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    if (members == NULL)
        return CTL_FAILED;
    struct placement placement;
    struct error error;
    int status;
    if (nodes_deal(members, spec, 0, &placement, &error) < 0)
        status = ctl_fail("%s", error.text);
    else if (spec->input == INPUT_TERMINAL && placement.count > 1)
        status = ctl_usage("--tty is for one node; choose it with --nodes");
    else
        status = foreground_run(client, members, spec, &placement);
    placement_clear(&placement);
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

static int exec_main(int argc, char **argv)
{
    struct job_spec spec = JOB_SPEC(JOB_EXEC);
    spec.style = STYLE_NODES;
    int status = parse(argc, argv, &spec);
    if (status == CTL_DONE)
        status = place_and_run(&spec);
    job_spec_clear(&spec);
    return status;
}

const struct ctl_command ctl_exec = {
    .name = "exec",
    .summary = "Run a command on each node",
    .usage = "[OPTION...] -- COMMAND...",
    .help = "Runs the command once on each node, with no shell. Each line\n"
            "of output starts with its node's name. Standard input goes to the first node.\n\n"
            "  --no-prefix       write the output as it is, as an archive needs\n"
            "  --fold            at the end, write it once for all nodes that gave the same\n"
            "  --stdin-all       give standard input to every node\n"
            "  --tty             give the command a terminal, on one node\n" JOB_DETACH_HELP
                JOB_OPTIONS_HELP "\n  ringctl exec --fold -- uname -r\n"
            "  ringctl exec --nodes 0-2 -- sh -c 'df -h $HOME'\n"
            "  ringctl exec --nodes b --tty -- bash\n",
    .run = exec_main,
};
