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
    const json_t *addresses = json_object_get(invite, "addresses"); /* an older daemon has none */
    char command[1024] = "ringd --join ";
    if (json_array_size(addresses) == 0)
        text_append(command, sizeof command, "%s", text_at(invite, "address"));
    for (size_t i = 0; i < json_array_size(addresses); i++)
        text_append(command, sizeof command, "%s%s", i > 0 ? "," : "",
                    json_string_value(json_array_get(addresses, i)));
    text_append(command, sizeof command, " --token %s", text_at(invite, "token"));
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
