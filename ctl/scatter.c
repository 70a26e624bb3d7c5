/* ringctl scatter: deal a file's lines out to the nodes. */
#include "ctl/scatter/scatter.h"

#include <string.h>

#include "ctl/commands.h"
#include "ctl/job/nodes.h"
#include "ctl/job/options.h"

enum {
    OPTION_CHANNEL = JOB_OPTION_END,
    OPTION_JSON,
};

struct scatter {
    struct job_spec spec; /* its argv is NULL if there is no command */
    const char *path;
    const char *channel;
    bool json;
};

static int parse(int argc, char **argv, struct scatter *scatter)
{
    static const struct option options[] = {
        JOB_OPTIONS,
        { "channel", required_argument, NULL, OPTION_CHANNEL },
        { "json", no_argument, NULL, OPTION_JSON },
        { 0 },
    };
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    bool needs_command = own < argc;
    for (int option; (option = ctl_option(own, argv, "", options)) != -1;) {
        if (option == OPTION_CHANNEL) {
            scatter->channel = optarg;
        } else if (option == OPTION_JSON) {
            scatter->json = true;
        } else {
            job_spec_option(&scatter->spec, option, optarg);
            needs_command |= option != JOB_OPTION_NODES;
        }
    }
    if (own - optind > 1)
        return ctl_usage("\"%s\" follows the file; put \"--\" before a command", argv[optind + 1]);
    scatter->path = optind < own ? argv[optind] : NULL;
    scatter->spec.argv = own + 1 < argc ? argv + own + 1 : NULL;
    if (needs_command && scatter->spec.argv == NULL)
        return ctl_usage("no command is given");
    if (needs_command && (scatter->channel != NULL || scatter->json))
        return ctl_usage("--channel and --json are for scattering with no command");
    return CTL_DONE;
}

static int cut_and_deal(struct scatter *scatter)
{
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    if (members == NULL)
        return CTL_FAILED;
    struct placement placement;
    struct shares shares = { .fd = -1 };
    struct error error;
    int status;
    if (nodes_deal(members, &scatter->spec, 0, &placement, &error) < 0 ||
        shares_open(scatter->path, placement.count, &shares, &error) < 0)
        status = ctl_fail("%s", error.text);
    else if (scatter->spec.argv != NULL)
        status = scatter_filter(client, members, &placement, &shares, &scatter->spec);
    else
        status = scatter_messages(client, &placement, &shares, scatter->channel, scatter->json);
    shares_close(&shares);
    placement_clear(&placement);
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

static int scatter_main(int argc, char **argv)
{
    struct scatter scatter = { .spec = JOB_SPEC(JOB_SCATTER) };
    int status = parse(argc, argv, &scatter);
    if (status == CTL_DONE)
        status = cut_and_deal(&scatter);
    job_spec_clear(&scatter.spec);
    return status;
}

const struct ctl_command ctl_scatter = {
    .name = "scatter",
    .summary = "Deal out a file's lines, to a command or to subscribers",
    .usage = "[OPTION...] [FILE] [-- COMMAND...]",
    .help =
        "Cuts FILE, or standard input, into one contiguous share of lines for each node. With a\n"
        "command, each node runs it on its share, and the output comes back in input order.\n"
        "With none, each line is a type-B message for \"ringctl recv\" on its "
        "node.\n\n" JOB_OPTIONS_HELP "  --channel NAME    with no command: the messages' channel\n"
        "  --json            with no command: print who got how many as JSON\n"
        "\n  ringctl scatter /usr/share/dict/words -- tr a-z A-Z\n",
    .run = scatter_main,
};
