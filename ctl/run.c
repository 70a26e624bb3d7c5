/* ringctl run: an MPI program on the ring's nodes. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/job/foreground.h"
#include "ctl/job/options.h"
#include "jobs/protocol/hostfile_path.h"

enum {
    OPTION_HOSTFILE = JOB_OPTION_END,
    OPTION_ELASTIC,
    OPTION_DRY_RUN,
    OPTION_TRACE_IO,
    OPTION_JSON,
    OPTION_EXIT_TIMEOUT,
};

struct run {
    struct job_spec spec;
    size_t count; /* 0 for one process a node or slot */
    const char *hostfile;
    bool dry_run;
    bool json;
};

static int parse(int argc, char **argv, struct run *run)
{
    static const struct option options[] = {
        JOB_OPTIONS,
        { "detach", no_argument, NULL, JOB_OPTION_DETACH },
        { "exit-timeout", required_argument, NULL, OPTION_EXIT_TIMEOUT },
        { "np", required_argument, NULL, 'n' },
        { "hostfile", required_argument, NULL, OPTION_HOSTFILE },
        { "elastic", no_argument, NULL, OPTION_ELASTIC },
        { "dry-run", no_argument, NULL, OPTION_DRY_RUN },
        { "trace-io", no_argument, NULL, OPTION_TRACE_IO },
        { "json", no_argument, NULL, OPTION_JSON },
        { 0 },
    };
    for (int option; (option = ctl_option(argc, argv, "+n:", options)) != -1;) {
        switch (option) {
        case 'n':
            run->count = ctl_number("-n", optarg, 1, PLACEMENT_PROCESSES_MAX);
            break;
        case OPTION_HOSTFILE:
            if (run->hostfile != NULL)
                return ctl_usage("--hostfile is given twice; join the files");
            run->hostfile = optarg;
            break;
        case OPTION_ELASTIC:
            run->spec.follow_ring = true;
            break;
        case OPTION_DRY_RUN:
            run->dry_run = true;
            break;
        case OPTION_TRACE_IO:
            run->spec.trace_io = true;
            break;
        case OPTION_JSON:
            run->json = true;
            break;
        case OPTION_EXIT_TIMEOUT:
            run->spec.limits.exit_timeout_ms = (uint64_t)ctl_timeout_ms("--exit-timeout", optarg);
            break;
        default:
            job_spec_option(&run->spec, option, optarg);
        }
    }
    run->spec.argv = argv + optind;
    if (optind == argc && !run->dry_run)
        return ctl_usage("no program is given");
    if (run->hostfile != NULL && run->spec.nodes != NULL)
        return ctl_usage("--hostfile and --nodes both choose nodes; keep one");
    if (run->json && !run->dry_run)
        return ctl_usage("--json is for --dry-run; a job's output is its own");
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

static int place_and_run(struct run *run)
{
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    if (members == NULL)
        return CTL_FAILED;
    struct placement placement;
    struct error error;
    int placed = run->hostfile != NULL
                     ? placement_by_path(members, run->hostfile, run->count, &placement, &error)
                     : placement_deal(members, run->spec.nodes, run->count, &placement, &error);
    int status;
    if (placed < 0)
        status = ctl_fail("%s", error.text);
    else if (run->dry_run)
        status = print_placement(&placement, run->json);
    else
        status = foreground_run(client, members, &run->spec, &placement);
    placement_clear(&placement);
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

static int run_main(int argc, char **argv)
{
    struct run run = { .spec = JOB_SPEC(JOB_RUN) };
    int status = parse(argc, argv, &run);
    if (status == CTL_DONE)
        status = place_and_run(&run);
    job_spec_clear(&run.spec);
    return status;
}

const struct ctl_command ctl_run = {
    .name = "run",
    .summary = "Run an MPI program",
    .usage = "[-n N] [OPTION...] -- PROGRAM...",
    .help =
        "Runs an MPICH program, as the daemon's user and with no shell. Ranks are dealt round\n"
        "the nodes in ring order. Standard input goes to rank 0.\n\n"
        "  -n N              the number of processes; by default one for each node or slot\n"
        "  --hostfile FILE   place them by lines such as \"a:4\" or \"a slots=4 max_slots=8\"\n"
        "  --trace-io        record its collective MPI-IO, for \"ringctl io\"\n"
        "  --elastic         add a process on each node that joins; see ringmpi(3)\n"
        "  --exit-timeout D  how long the other ranks get once one has failed; 10 s by default\n"
        "  --dry-run         only print where each rank would run\n"
        "  --json            with --dry-run: print that as JSON\n" JOB_DETACH_HELP JOB_OPTIONS_HELP
        "\n  ringctl run -n 8 --copy -- ./solver --steps 100\n",
    .run = run_main,
};
