/* ringctl cp: put files on nodes. */
#include <errno.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/job/nodes.h"
#include "ctl/job/supplying.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/utf8.h"

struct order {
    struct job_spec spec; /* for its nodes */
    int silence_ms;
    bool json;
    struct copy_list copies;
    struct bytes fields; /* of AGENT_PUT */
};

static void parse(int argc, char **argv, struct order *order)
{
    static const struct option options[] = {
        { "nodes", required_argument, NULL, 'n' },
        { "timeout", required_argument, NULL, 't' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 'n')
            order->spec.nodes = optarg;
        if (option == 't')
            order->silence_ms = ctl_timeout_ms("--timeout", optarg);
        order->json |= option == 'j';
    }
    if (argc - optind < 2 || argv[argc - 1][0] == '\0')
        exit(ctl_usage("give at least one SOURCE, and a DEST"));
    if (order->silence_ms < 1000)
        exit(ctl_usage("--timeout must be at least a second"));
}

static int gather(char **sources, int count, const char *destination, struct order *order,
                  struct error *error)
{
    char *directory = destination[0] == '/' ? must(strdup("")) : get_current_dir_name();
    if (directory == NULL)
        return error_set(error, "cannot tell the current directory: %s", strerror(errno));
    char *path = file_join(directory, destination);
    fields_add(&order->fields, "destination=%s", path);
    free(path);
    free(directory);
    for (int i = 0; i < count; i++) {
        if (copy_add(&order->copies, sources[i], NULL, false, error) < 0)
            return -1;
    }
    if (count > 1 || basename(destination)[0] == '\0')
        fields_add(&order->fields, "into=yes");
    return 0;
}

static json_t *describe(const struct recipient *recipient)
{
    return json_pack("{ss sb sI sI so*}", "node", recipient->node->name, "done", recipient->ready,
                     "files_lacked", (json_int_t)recipient->lacked_files, "bytes_lacked",
                     (json_int_t)recipient->lacked_bytes, "error",
                     recipient->ready ? NULL : utf8_json_string(recipient->failure.text));
}

static void report(const struct shipment *shipment, bool json)
{
    json_t *nodes = must(json_array());
    for (size_t i = 0; i < shipment->count; i++) {
        const struct recipient *recipient = &shipment->recipients[i];
        json_array_append_new(nodes, describe(recipient));
        if (!recipient->ready)
            ctl_fail("%s", recipient->failure.text);
        else if (!json && recipient->lacked_files == 0)
            printf("%s: had it all already\n", recipient->node->name);
        else if (!json)
            printf("%s: got %zu file%s, %.1f MB\n", recipient->node->name, recipient->lacked_files,
                   recipient->lacked_files == 1 ? "" : "s", (double)recipient->lacked_bytes / 1e6);
    }
    json_t *all = must(json_pack("{sI so}", "bytes", (json_int_t)copy_total_bytes(shipment->copies),
                                 "nodes", nodes));
    if (json)
        ctl_print_json(all);
    json_decref(all);
}

static int ship(struct ring_client *client, const struct order *order,
                const struct placement *placement)
{
    struct shipment shipment = {
        .client = client,
        .opening = FRAME(AGENT_PUT, .payload = order->fields),
        .copies = &order->copies,
        .silence_ms = order->silence_ms,
        .watcher = supplying_bar(),
    };
    shipment_address(&shipment, placement->nodes, placement->count);
    struct error error;
    int ready = shipment_run(&shipment, &error);
    if (ready < 0)
        ctl_fail("%s", error.text);
    else
        report(&shipment, order->json);
    shipment_clear(&shipment);
    return ready == (int)placement->count ? CTL_DONE : CTL_FAILED;
}

static int cp_main(int argc, char **argv)
{
    struct order order = { JOB_SPEC(JOB_EXEC), .silence_ms = SHIPMENT_SILENCE_MS };
    parse(argc, argv, &order);
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    if (members == NULL)
        return CTL_FAILED;
    struct placement placement = { 0 };
    struct error error;
    int status =
        nodes_deal(members, &order.spec, 0, &placement, &error) < 0 ||
                gather(argv + optind, argc - optind - 1, argv[argc - 1], &order, &error) < 0
            ? ctl_fail("%s", error.text)
            : ship(client, &order, &placement);
    placement_clear(&placement);
    copy_clear(&order.copies);
    bytes_clear(&order.fields);
    job_spec_clear(&order.spec);
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

const struct ctl_command ctl_cp = {
    .name = "cp",
    .summary = "Put files on nodes",
    .usage = "[--nodes SET] [--timeout D] [--json] SOURCE... DEST",
    .help = "Copies files and directories from this machine to DEST on every node, as your jobs'\n"
            "user. A node is sent only the files that it lacks, and each appears whole or not at "
            "all.\n\n"
            "  --nodes SET  only to these, such as 0-2 or a,c\n"
            "  --timeout D  give up a node that is silent for so long; by default 60 seconds\n"
            "  --json       print JSON\n"
            "\n  ringctl cp mesh.bin tables /var/tmp/inputs/\n",
    .run = cp_main,
};
