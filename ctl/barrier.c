/* ringctl barrier */
#include "ctl/commands.h"

static int await_others(struct ring_client *client, struct ring_bytes name, unsigned count,
                        int timeout_ms, bool json)
{
    int passed = true;
    int result = ring_barrier(client, name, count, timeout_ms);
    if (result == RING_ETIMEOUT)
        result = ring_barrier_leave(client, name, CTL_REQUEST_TIMEOUT_MS, &passed);
    if (result != 0)
        return ctl_fail("%s", ring_error_text());
    if (json) {
        json_t *report = json_object();
        ctl_set_bytes(report, "name", name.data, name.size);
        json_object_set_new(report, "passed", json_boolean(passed));
        ctl_print_json(report);
        json_decref(report);
    }
    if (!passed)
        return ctl_fail("timed out at the barrier \"%s\": fewer than %u have come",
                        (const char *)name.data, count);
    return CTL_DONE;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "count", required_argument, NULL, 'n' },
        { "timeout", required_argument, NULL, 't' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    unsigned count = 0;
    int timeout_ms = RING_FOREVER;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 'n')
            count = (unsigned)ctl_number("--count", optarg, 1, RING_BARRIER_MAX);
        else if (option == 't')
            timeout_ms = ctl_timeout_ms("--timeout", optarg);
        else
            json = true;
    }
    if (optind != argc - 1 || count == 0)
        return ctl_usage("name one barrier, and say with --count how many are to come");
    struct ring_bytes name = ctl_key("the barrier's name", argv[optind]);

    struct ring_client *client = ctl_connect();
    int status = client ? await_others(client, name, count, timeout_ms, json) : CTL_FAILED;
    ring_close(client);
    return status;
}

const struct ctl_command ctl_barrier = {
    .name = "barrier",
    .summary = "Wait until a number of callers have come",
    .usage = "NAME --count N [--timeout D] [--json]",
    .help = "Return once N callers, on any nodes, wait at this barrier. It can be used again at\n"
            "once. A caller that dies or times out no longer counts.\n"
            "\n"
            "  --timeout D  withdraw, and exit with 1, after this long: 30, 90s, 10m or 2h\n"
            "  --json       print the name, and whether the barrier was passed\n"
            "\n"
            "Example:\n"
            "  ./load-data && ringctl barrier loaded --count 3 --timeout 10m && ./serve\n",
    .run = run,
};
