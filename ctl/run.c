/* ringctl run: an MPI program on the ring's nodes. */
#include <stdio.h>

#include "ctl/commands.h"
#include "ctl/job/foreground.h"
#include "ctl/job/nodes.h"
#include "jobs/protocol/hostfile_path.h"

enum {
    OPTION_HOSTFILE = JOB_OPTION_END,
    OPTION_ELASTIC,
    OPTION_DRY_RUN,
    OPTION_TRACE_IO,
    OPTION_JSON,
    OPTION_EXIT_TIMEOUT,
    OPTION_CORES,
    OPTION_BIND,
};

enum {
    CORES_MAX = 4096,
};

struct run {
    struct job_spec spec;
    size_t count; /* 0 for one process a node or slot */
    const char *hostfile;
    bool dry_run;
    bool json;
    bool binding_given;
};

/* getopt takes "-np 4" for "-n p", and the 4 for the program. */
static size_t take_count(int argc, char **argv)
{
    const char *text = optarg;
    if (strncmp(argv[optind - 1], "-np", 3) == 0)
        text = text[1] == '\0' && optind < argc ? argv[optind++] : text + 1 + (text[1] == '=');
    return ctl_number("-n", text, 1, PLACEMENT_PROCESSES_MAX);
}

static int check(struct run *run)
{
    struct job_spec *spec = &run->spec;
    if (spec->argv[0] == NULL && !run->dry_run)
        return ctl_usage("no program is given");
    if (run->hostfile != NULL && spec->nodes != NULL)
        return ctl_usage("--hostfile and --nodes both choose nodes; keep one");
    if (run->json && !run->dry_run)
        return ctl_usage("--json is for --dry-run; a job's output is its own");
    if (spec->cores != 0 && !run->binding_given)
        spec->bind = "core";
    if (spec->cores != 0 && spec->bind != NULL && strcmp(spec->bind, "core") != 0 &&
        strcmp(spec->bind, "hwthread") != 0)
        return ctl_usage("--cores goes only with --bind core, hwthread or none");
    char **word = spec->argv;
    while (*word != NULL && strcmp(*word, ":") != 0)
        word++;
    if (*word != NULL)
        ctl_fail(
            "warning: the \":\" goes to the program; ringexec runs several programs as one job");
    return CTL_DONE;
}

static int parse(int argc, char **argv, struct run *run)
{
    static const struct option options[] = {
        JOB_OPTIONS,
        { "detach", no_argument, NULL, JOB_OPTION_DETACH },
        { "exit-timeout", required_argument, NULL, OPTION_EXIT_TIMEOUT },
        { "no-stdin", no_argument, NULL, JOB_OPTION_NO_STDIN },
        { "cores", required_argument, NULL, OPTION_CORES },
        { "bind", required_argument, NULL, OPTION_BIND },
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
            run->count = take_count(argc, argv);
            break;
        case OPTION_CORES:
            run->spec.cores = (unsigned)ctl_number("--cores", optarg, 1, CORES_MAX);
            break;
        case OPTION_BIND:
            job_spec_bind(&run->spec, "--bind", optarg);
            run->binding_given = true;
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
    return check(run);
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

static int place(struct run *run, struct ring_client *client, const struct ring_members *members,
                 struct placement *out, struct error *error)
{
    if (run->hostfile == NULL)
        return nodes_deal(client, members, &run->spec, run->count, out, error);
    *out = (struct placement){ 0 };
    struct hostfile file;
    if (hostfile_read(run->hostfile, &file, error) < 0)
        return -1;
    int result = nodes_fill(members, &run->spec, &file, run->count, out, error);
    hostfile_clear(&file);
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
        "Runs a program for MPICH or Open MPI, as the daemon's user and with no shell. Ranks are\n"
        "dealt round the nodes in ring order. Standard input goes to rank 0.\n\n"
        "  -n N              the number of processes; by default one for each node or slot\n"
        "  --hostfile FILE   place them by lines such as \"a:4\" or \"a slots=4 max_slots=8\"\n"
        "  --cores N         give each process that many cores of its own\n"
        "  --bind KIND       bind each to a hwthread, core, l3cache, numa or socket, or none\n"
        "  --trace-io        record its collective MPI-IO, for \"ringctl io\"\n"
        "  --elastic         add a process on each node that joins; see ringmpi(3)\n"
        "  --exit-timeout D  how long the other ranks get once one has failed; 10 s by default\n"
        "  --dry-run         only print where each rank would run\n"
        "  --json            with --dry-run: print that as JSON\n" JOB_DETACH_HELP JOB_OPTIONS_HELP
        "\n  ringctl run -n 8 --copy -- ./solver --steps 100\n",
    .run = run_main,
};
