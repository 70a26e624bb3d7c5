/* ringctl nodes: what each node offers to the queue, and how much of that is in use. */
#include "ctl/commands.h"
#include "ctl/job/options.h"
#include "ctl/job/record.h"
#include "ctl/queue/outlook.h"
#include "lib/base/text.h"

static json_t *jobs_on(const json_t *records, int rank)
{
    json_t *numbers = must(json_array());
    size_t i, k;
    const json_t *record, *site;
    json_array_foreach (records, i, record) {
        bool here = false;
        json_array_foreach (record_is_running(record) ? record_sites(record) : NULL, k, site)
            here |= record_site_is_open(site) && number_at(site, "rank") == rank;
        if (here)
            json_array_append(numbers, json_object_get(record, "job"));
    }
    return numbers;
}

static const char *state_of(const struct capacity_node *node)
{
    if (node->disk_is_full)
        return "no disk";
    if (node->drain != NULL)
        return node->used.slots > 0 ? "draining" : "drained";
    return node->used.slots == 0                  ? "idle"
           : node->used.slots < node->offer.slots ? "in use"
                                                  : "full";
}

static json_t *describe(const struct capacity_node *node, const char *state, const json_t *records)
{
    json_t *labels = json_object_get(node->machine, "labels");
    json_t *json = must(json_pack(
        "{ss si ss sI sI sI sI sI sI so so}", "name", node->member->name, "rank",
        node->member->rank, "state", state, "slots", (json_int_t)node->offer.slots, "slots_used",
        (json_int_t)node->used.slots, "memory_bytes", (json_int_t)node->offer.memory,
        "memory_used_bytes", (json_int_t)node->used.memory, "gpus", (json_int_t)node->offer.gpus,
        "gpus_used", (json_int_t)node->used.gpus, "labels",
        labels != NULL ? json_incref(labels) : json_array(), "jobs",
        jobs_on(records, node->member->rank)));
    json_object_set(json, "drain", node->drain != NULL ? node->drain : json_null());
    return json;
}

static void print_share(const json_t *node, const char *used, const char *all, double unit,
                        int width)
{
    char text[64] = "";
    text_append(text, sizeof text, "%.4g/%.4g", (double)number_at(node, used) / unit,
                (double)number_at(node, all) / unit);
    printf("  %*s", width, text);
}

static void print_node(const json_t *node, int width)
{
    const json_t *drain = json_object_get(node, "drain"), *label;
    const char *state = text_at(node, "state");
    enum ctl_colour colour = strcmp(state, "absent") == 0 || strcmp(state, "no disk") == 0 ? CTL_RED
                             : json_is_object(drain) ? CTL_YELLOW
                                                     : CTL_PLAIN;
    printf("%-*s  %s%-8s%s", width, text_at(node, "name"), ctl_colour(colour), state,
           ctl_colour(CTL_PLAIN));
    print_share(node, "slots_used", "slots", 1, 9);
    print_share(node, "memory_used_bytes", "memory_bytes", 1024.0 * MIB, 13);
    print_share(node, "gpus_used", "gpus", 1, 5);
    printf("  %4zu", json_array_size(json_object_get(node, "jobs")));
    size_t i;
    json_array_foreach (json_object_get(node, "labels"), i, label)
        ctl_print_safe(i == 0 ? "  " : ",", json_is_string(label) ? json_string_value(label) : "");
    if (json_is_object(drain)) {
        ctl_print_safe("\n  drained by ", text_at(drain, "user"));
        ctl_print_safe(" at ", text_at(drain, "since"));
        ctl_print_safe(text_at(drain, "reason")[0] != '\0' ? ": " : "", text_at(drain, "reason"));
    }
    putchar('\n');
}

static void print_table(const json_t *nodes)
{
    int width = sizeof "NODE" - 1;
    size_t i;
    const json_t *node;
    json_array_foreach (nodes, i, node)
        width = MAX(width, (int)strlen(text_at(node, "name")));
    printf("%s%-*s  STATE         SLOTS   MEMORY (GiB)   GPUS  JOBS  LABELS%s\n",
           ctl_colour(CTL_BOLD), width, "NODE", ctl_colour(CTL_PLAIN));
    json_array_foreach (nodes, i, node)
        print_node(node, width);
}

static int show(struct ring_client *client, const struct ring_members *members, bool json)
{
    const struct ring_members known = ring_members_all(members);
    json_t *records = record_list(client), *nodes = must(json_array());
    struct outlook outlook = { 0 };
    bool read = records != NULL && outlook_open(&outlook, client, &known, records) == 0;
    for (size_t i = 0; i < outlook.capacity.count; i++) {
        const struct capacity_node *node = &outlook.capacity.nodes[i];
        json_array_append_new(
            nodes, describe(node, i < members->count ? state_of(node) : "absent", records));
    }
    json_t *report = must(json_pack("{so}", "nodes", nodes));
    if (read && json)
        ctl_print_json(report);
    else if (read)
        print_table(nodes);
    json_decref(report);
    outlook_close(&outlook);
    json_decref(records);
    return read ? CTL_DONE : CTL_FAILED;
}

static int nodes_main(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    int status = members != NULL ? show(client, members, json) : CTL_FAILED;
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

const struct ctl_command ctl_nodes = {
    .name = "nodes",
    .summary = "Show each node's slots, labels and use",
    .usage = "[--json]",
    .help = "Shows what each node offers to the queue, and how much of that jobs have been given.\n"
            "What \"ringctl run\" has started counts too.\n\n"
            "  --json  print JSON\n"
            "\n  ringctl nodes\n",
    .run = nodes_main,
};
