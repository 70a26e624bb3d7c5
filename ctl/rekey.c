/* ringctl rekey */
#include "ctl/commands.h"
#include "lib/base/object.h"

static void print_names(const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s", i > 0 ? ", " : "", json_string_value(json_array_get(names, i)));
}

static void describe(const json_t *outcome)
{
    const json_t *absent = json_object_get(outcome, "absent");
    fputs("replaced the key on ", stdout);
    print_names(json_object_get(outcome, "members"));
    if (json_array_size(absent) > 0) {
        fputs("\nabsent, and now shut out: ", stdout);
        print_names(absent);
        fputs("\nTo let one back in, run \"ringctl invite\", and start its ringd with that line.",
              stdout);
    }
    putchar('\n');
}

static int run(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    json_t *outcome = ctl_ask_within(REQUEST(REQUEST_REKEY), RING_FOREVER);
    if (!outcome)
        return CTL_FAILED;
    if (json)
        ctl_print_json(outcome);
    else
        describe(outcome);
    json_decref(outcome);
    return CTL_DONE;
}

const struct ctl_command ctl_rekey = {
    .name = "rekey",
    .summary = "Replace the ring's key while it runs",
    .usage = "[--json]",
    .help =
        "Give every member a new key, and shut out whoever has only the old: evicted machines,\n"
        "unused tokens, and nodes that are absent now. Those come back, with their ranks, by a\n"
        "line from \"ringctl invite\". Messages and jobs go on.\n"
        "\n"
        "Example:\n"
        "  ringctl evict gpu3 && ringctl rekey\n",
    .run = run,
};
