/* ringctl evict */
#include "ctl/commands.h"
#include "lib/base/object.h"
#include "lib/base/utf8.h"

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "force", no_argument, NULL, 'f' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    bool force = false;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;)
        *(option == 'f' ? &force : &json) = true;
    if (optind != argc - 1 || !utf8_valid(argv[optind]))
        return ctl_usage("name one node");

    json_t *evicted = ctl_ask(REQUEST(REQUEST_EVICT, .node = argv[optind], .force = force));
    if (!evicted)
        return CTL_FAILED;
    if (json)
        ctl_print_json(evicted);
    else
        printf("evicted %s (rank %lld)%s\n", text_at(evicted, "name"), number_at(evicted, "rank"),
               json_is_true(json_object_get(evicted, "forced")) ? " by force" : "");
    json_decref(evicted);
    return CTL_DONE;
}

const struct ctl_command ctl_evict = {
    .name = "evict",
    .summary = "Remove another node from the ring",
    .usage = "NODE [--force] [--json]",
    .help =
        "Make the ring forget a node, present or absent. Its name is free again, and it stays out\n"
        "until somebody joins it anew. It has the ring's key until \"ringctl rekey\".\n"
        "\n"
        "  --force  even without a quorum. The rest become a new ring, which never merges with\n"
        "           the old, so use it on one node only, for a machine that is gone for good\n"
        "\n"
        "Examples:\n"
        "  ringctl evict gpu3\n"
        "  ringctl evict 0 --force\n",
    .run = run,
};
