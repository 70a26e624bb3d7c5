/* ringctl drain and resume: stop giving nodes queued work, and start again. */
#include "ctl/queue/drain.h"

#include "ctl/commands.h"
#include "ctl/job/description.h"
#include "lib/base/date.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

enum {
    REASON_BYTES_MAX = 256,
};

/* A removal could not be waited onto the disks. */
int drain_set(struct ring_client *client, const struct ring_member *node, const char *reason)
{
    json_t *drain =
        reason == NULL ? json_null()
                       : json_pack("{so so so}", "reason", utf8_json_string(reason), "user",
                                   utf8_json_string(ctl_user()), "since", date_to_json(time(NULL)));
    unsigned flags = reason == NULL ? RING_REGISTRY_HISTORY : RING_REGISTRY_PINNED;
    if (ring_registry_put(client, record_drain_key(node->rank).text, drain,
                          flags | RING_REGISTRY_SAVED) < 0)
        return ctl_fail("cannot %s %s: %s", reason == NULL ? "resume" : "drain", node->name,
                        ring_error_text());
    return CTL_DONE;
}

static int change(int count, char **sets, const char *reason)
{
    if (count == 0)
        return ctl_usage("no node is given; see \"ringctl nodes\"");
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    if (members == NULL)
        return CTL_FAILED;
    const struct ring_members known = ring_members_all(members);
    int status = CTL_DONE;
    for (int i = 0; i < count; i++) {
        struct placement chosen;
        struct error error;
        if (placement_deal(&known, sets[i], 0, &chosen, &error) < 0)
            status = ctl_fail("%s", error.text);
        for (size_t k = 0; k < chosen.count; k++)
            status |= drain_set(client, chosen.nodes[k], reason);
        placement_clear(&chosen);
    }
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

static int drain_main(int argc, char **argv)
{
    static const struct option options[] = { { "reason", required_argument, NULL, 'r' }, { 0 } };
    const char *reason = "";
    while (ctl_option(argc, argv, "", options) != -1)
        reason = optarg;
    if (strlen(reason) > REASON_BYTES_MAX)
        return ctl_usage("--reason is too long; use up to %d bytes", REASON_BYTES_MAX);
    return change(argc - optind, argv + optind, reason);
}

static int resume_main(int argc, char **argv)
{
    ctl_option(argc, argv, "", NULL);
    return change(argc - optind, argv + optind, NULL);
}

const struct ctl_command ctl_drain = {
    .name = "drain",
    .summary = "Give a node no more queued work",
    .usage = "NODE... [--reason TEXT]",
    .help =
        "Lets a node finish what it runs, and gives it no more from the queue. That lasts over\n"
        "restarts, until \"ringctl resume\". A NODE may be a set, as in gpu[1-4].\n\n"
        "  --reason TEXT  what \"ringctl nodes\" is to show\n"
        "\n  ringctl drain c --reason 'new disk on Monday'\n",
    .run = drain_main,
};

const struct ctl_command ctl_resume = {
    .name = "resume",
    .summary = "Give a drained node queued work again",
    .usage = "NODE...",
    .help = "Undoes \"ringctl drain\".\n"
            "\n  ringctl resume c\n",
    .run = resume_main,
};
