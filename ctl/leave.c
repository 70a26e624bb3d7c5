/* ringctl leave */
#include "ctl/commands.h"
#include "lib/base/object.h"

static int run(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    /* The daemon bounds each step of leaving. */
    json_t *left = ctl_ask_within(REQUEST(REQUEST_LEAVE), RING_FOREVER);
    if (!left)
        return CTL_FAILED;
    if (json)
        ctl_print_json(left);
    else
        printf("%s has left the ring\n", text_at(left, "name"));
    json_decref(left);
    return CTL_DONE;
}

const struct ctl_command ctl_leave = {
    .name = "leave",
    .summary = "Take this node out of the ring for good",
    .usage = "[--json]",
    .help =
        "Finish the messages under way, leave the ring, and end the daemon. The node's name is\n"
        "free again, and its rank is never reused. To step out and keep the rank, stop the\n"
        "daemon instead.\n"
        "\n"
        "Example:\n"
        "  ringctl leave\n",
    .run = run,
};
