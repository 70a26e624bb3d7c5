/* ringctl invite */
#include "ctl/commands.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

static int run(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    json_t *invite = ctl_ask(REQUEST(REQUEST_INVITE));
    if (!invite)
        return CTL_FAILED;
    char command[256] = "";
    text_append(command, sizeof command, "ringd --join %s --token %s", text_at(invite, "address"),
                text_at(invite, "token"));
    json_object_set_new(invite, "command", json_string(command));
    if (json)
        ctl_print_json(invite);
    else
        puts(command);
    json_decref(invite);
    return CTL_DONE;
}

const struct ctl_command ctl_invite = {
    .name = "invite",
    .summary = "Print a command by which one new machine can join",
    .usage = "[--json]",
    .help =
        "Print a ready \"ringd --join\" command. Its token is good once, for ten minutes, at this\n"
        "node, and gets the newcomer the ring's key. Where ringd is a service, run the command\n"
        "with sudo.\n"
        "\n"
        "Example:\n"
        "  ringctl invite\n",
    .run = run,
};
