/* ringctl exec: one command on each node. */
#include "ctl/commands.h"
#include "ctl/job/foreground.h"
#include "ctl/job/options.h"

static int exec_main(int argc, char **argv)
{
    static const struct option options[] = {
        JOB_OPTIONS,
        { "detach", no_argument, NULL, JOB_OPTION_DETACH },
        { 0 },
    };
    struct job_spec spec = JOB_SPEC(JOB_EXEC);
    for (int option; (option = ctl_option(argc, argv, "+", options)) != -1;)
        job_spec_option(&spec, option, optarg);
    spec.argv = argv + optind;

    struct ring_client *client = NULL;
    struct ring_members *members = NULL;
    struct placement placement = { 0 };
    struct error error;
    int status;
    if (optind == argc)
        status = ctl_usage("no command is given");
    else if ((members = job_connect(&client)) == NULL)
        status = CTL_FAILED;
    else if (placement_deal(members, spec.nodes, 0, &placement, &error) < 0)
        status = ctl_fail("%s", error.text);
    else
        status = foreground_run(client, members, &spec, &placement);
    placement_clear(&placement);
    ring_members_destroy(members);
    ring_close(client);
    job_spec_clear(&spec);
    return status;
}

const struct ctl_command ctl_exec = {
    .name = "exec",
    .summary = "Run a command on each node",
    .usage = "[OPTION...] -- COMMAND...",
    .help =
        "Runs the command once on each node, as the daemon's user and with no shell. Each line\n"
        "of output starts with its node's name. Standard input goes to the first "
        "node.\n\n" JOB_DETACH_HELP JOB_OPTIONS_HELP "\n  ringctl exec -- uptime\n"
        "  ringctl exec --nodes 0-2 -- sh -c 'df -h $HOME'\n",
    .run = exec_main,
};
