/* ringctl run: an MPI program on the ring's nodes. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/job/foreground.h"
#include "ctl/job/run_options.h"
#include "ctl/queue/outlook.h"

enum {
    OPTION_DRY_RUN = RUN_OPTION_END,
    OPTION_JSON,
};

struct run {
    struct run_options options; /* with no count, one process for each node or slot */
    bool dry_run;
    bool json;
    struct bytes suitable; /* a SET */
};

static int parse(int argc, char **argv, struct run *run)
{
    static const struct option table[] = {
        RUN_OPTIONS,
        { "dry-run", no_argument, NULL, OPTION_DRY_RUN },
        { "json", no_argument, NULL, OPTION_JSON },
        { 0 },
    };
    for (int option; (option = ctl_option(argc, argv, "+n:", table)) != -1;) {
        if (option == OPTION_DRY_RUN)
            run->dry_run = true;
        else if (option == OPTION_JSON)
            run->json = true;
        else
            run_options_take(&run->options, option, argc, argv);
    }
    if (argv[optind] == NULL && !run->dry_run)
        return ctl_usage("no program is given");
    if (run->json && !run->dry_run)
        return ctl_usage("--json is for --dry-run; a job's output is its own");
    run_options_finish(&run->options, argv + optind);
    return CTL_DONE;
}

static int print_placement(const struct placement *placement, bool json)
{
    json_t *processes = json_array();
    for (size_t rank = 0; rank < placement->count; rank++) {
        const char *node = placement->nodes[rank]->name;
        if (json)
            json_array_append_new(processes, json_pack("{si ss}", "rank", (int)rank, "node", node));
        else
            printf("rank %zu: %s\n", rank, node);
    }
    json_t *report = json_pack("{so}", "processes", processes);
    if (json)
        ctl_print_json(report);
    json_decref(report);
    return CTL_DONE;
}

static bool suits(const struct capacity_node *node, const struct job_spec *spec)
{
    return capacity_has_labels(node, spec->labels) && node->offer.gpus >= spec->gpus;
}

/* With --label or --gpus, the nodes are by default those that have them, and no other will do. */
static int place_on_suitable(struct run *run, const struct ring_members *members,
                             const struct capacity *capacity, struct placement *out,
                             struct error *error)
{
    struct job_spec *spec = &run->options.spec;
    for (size_t i = 0; i < capacity->count; i++) {
        if (!suits(&capacity->nodes[i], spec))
            continue;
        fields_add(&run->suitable, "%d", members->members[i].rank);
        run->suitable.data[run->suitable.size - 1] = ',';
    }
    if (run->suitable.size == 0)
        return error_set(error, "no member has those labels and GPUs; see \"ringctl nodes\"");
    run->suitable.data[run->suitable.size - 1] = '\0';
    if (spec->nodes == NULL && run->options.hostfile == NULL)
        spec->nodes = run->suitable.data;
    if (run_options_place(&run->options, members, out, error) < 0)
        return -1;
    spec->gpus_there = spec->gpus != 0 ? OFFER_GPUS_MAX : 0;
    for (size_t rank = 0; rank < out->count; rank++) {
        const struct capacity_node *node = &capacity->nodes[out->nodes[rank] - members->members];
        if (!suits(node, spec))
            return error_set(error, "%s lacks those labels or GPUs; see \"ringctl nodes\"",
                             node->member->name);
        spec->gpus_there = MIN(spec->gpus_there, (unsigned)node->offer.gpus);
    }
    return 0;
}

static int place(struct run *run, struct ring_client *client, const struct ring_members *members,
                 struct placement *out, struct error *error)
{
    if (run->options.spec.labels == NULL && run->options.spec.gpus == 0)
        return run_options_place(&run->options, members, out, error);
    *out = (struct placement){ 0 };
    struct outlook outlook;
    int result = outlook_open(&outlook, client, members, NULL) == 0
                     ? place_on_suitable(run, members, &outlook.capacity, out, error)
                     : error_set(error, "cannot tell which nodes have those labels and GPUs");
    outlook_close(&outlook);
    return result;
}

static int place_and_run(struct run *run)
{
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    if (members == NULL)
        return CTL_FAILED;
    struct placement placement;
    struct error error;
    int placed = place(run, client, members, &placement, &error);
    int status;
    if (placed < 0)
        status = ctl_fail("%s", error.text);
    else if (run->dry_run)
        status = print_placement(&placement, run->json);
    else
        status = foreground_run(client, members, &run->options.spec, &placement);
    placement_clear(&placement);
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

static int run_main(int argc, char **argv)
{
    struct run run = { .options.spec = JOB_SPEC(JOB_RUN) };
    int status = parse(argc, argv, &run);
    if (status == CTL_DONE)
        status = place_and_run(&run);
    job_spec_clear(&run.options.spec);
    bytes_clear(&run.suitable);
    return status;
}

const struct ctl_command ctl_run = {
    .name = "run",
    .summary = "Run an MPI program",
    .usage = "[-n N] [OPTION...] -- PROGRAM...",
    .help =
        "Runs a program for MPICH or Open MPI, with no shell. Ranks are\n"
        "dealt round the nodes in ring order. Standard input goes to rank 0.\n\n"
        "  -n N              the number of processes; by default one for each node or "
        "slot\n" RUN_OPTIONS_HELP
        "  --elastic         add a process on each node that joins; see ringmpi(3)\n"
        "  --dry-run         only print where each rank would run\n"
        "  --json            with --dry-run: print that as JSON\n" JOB_DETACH_HELP JOB_OPTIONS_HELP
        "\n  ringctl run -n 8 --copy -- ./solver --steps 100\n",
    .run = run_main,
};
