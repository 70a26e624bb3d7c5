/* ringctl io plan: the report of a collective call that is not run. */
#include "ctl/io/plan.h"

#include <stdlib.h>
#include <string.h>

#include "ctl/io/output.h"
#include "io/report/plan.h"
#include "jobs/protocol/hostfile_path.h"

enum {
    HINT_KEY_MAX = 255, /* MPI's own limits */
    HINT_VALUE_MAX = 1024,
};

struct options {
    struct io_output output;
    struct plan plan;
    size_t ranks;
    const char *set;
    const char *hostfile;
};

static void add_hint(json_t *hints, const char *text)
{
    size_t length = strcspn(text, "=");
    if (length == 0 || length > HINT_KEY_MAX || text[length] == '\0' || text[length + 1] == '\0' ||
        strlen(text + length + 1) > HINT_VALUE_MAX ||
        json_object_setn_new(hints, text, length, json_string(text + length + 1)) != 0)
        exit(ctl_usage("--hint is \"%s\"; give KEY=VALUE, such as cb_nodes=4, in at most %d and %d "
                       "bytes of UTF-8",
                       text, HINT_KEY_MAX, HINT_VALUE_MAX));
}

/* FIRST-LAST, FIRST+SIZE or SIZE. */
static void set_range(struct plan *plan, const char *text)
{
    char first[32];
    size_t length = strcspn(text, "-+");
    const char *rest = text[length] == '\0' ? text : text + length + 1;
    snprintf(first, sizeof first, "%.*s", (int)length, text);
    plan->first = rest == text ? 0 : io_bytes("the start of --range", first, 0);
    plan->last = text[length] == '-' ? io_bytes("the end of --range", rest, plan->first)
                                     : plan->first + io_bytes("the size of --range", rest, 1) - 1;
    if (plan->last >= IO_OFFSET_MAX)
        exit(ctl_usage("--range is \"%s\"; it must end below byte 2^60", text));
}

static int read_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        { "nodes", required_argument, NULL, 'N' },
        { "hostfile", required_argument, NULL, 'f' },
        { "hint", required_argument, NULL, 'i' },
        { "range", required_argument, NULL, 'r' },
        { "piece", required_argument, NULL, 'p' },
        { "stripe", required_argument, NULL, 's' },
        { "read", no_argument, NULL, 'R' },
        IO_OUTPUT_OPTIONS,
        { 0 },
    };
    struct plan *plan = &options->plan;
    for (int option; (option = ctl_option(argc, argv, "n:", known)) != -1;) {
        if (option == 'n')
            options->ranks = ctl_number("-n", optarg, 1, PLACEMENT_PROCESSES_MAX);
        else if (option == 'N')
            options->set = optarg;
        else if (option == 'f')
            options->hostfile = optarg;
        else if (option == 'i')
            add_hint(plan->hints, optarg);
        else if (option == 'r')
            set_range(plan, optarg);
        else if (option == 'p')
            plan->piece_bytes = io_bytes("--piece", optarg, 1);
        else if (option == 's')
            plan->stripe_bytes = io_bytes("--stripe", optarg, 1);
        else if (option == 'R')
            plan->op = IO_READ;
        else
            io_output_option(&options->output, option);
    }
    if (optind < argc)
        return ctl_usage("a plan takes only options, not \"%s\"", argv[optind]);
    if (options->set != NULL && options->hostfile != NULL)
        return ctl_usage("--nodes and --hostfile both choose the nodes; give one of them");
    if (plan->last < 0)
        return ctl_usage("a plan needs the bytes of its call, such as --range 1G");
    return CTL_DONE;
}

/* Members at one address are one machine, and so one host to ROMIO, named after the first. */
static const char *host_of(const struct ring_members *members, const struct ring_member *member)
{
    char address[HOSTFILE_NAME_MAX + 1];
    char other[HOSTFILE_NAME_MAX + 1];
    placement_member_host(member, address, sizeof address);
    for (const struct ring_member *first = members->members; first < member; first++) {
        placement_member_host(first, other, sizeof other);
        if (strcmp(address, other) == 0 ||
            (strncmp(address, "127.", 4) == 0 && strncmp(other, "127.", 4) == 0))
            return first->name;
    }
    return member->name;
}

/* `ring` is NULL for the hosts of a hostfile. */
static int show(struct options *options, const struct ring_members *ring,
                const struct placement *placement)
{
    size_t ranks = placement->count;
    size_t members = ring == NULL ? 0 : ring->count;
    const char **nodes = calloc(2 * ranks + members, sizeof *nodes);
    if (nodes == NULL)
        return ctl_fail("out of memory for the plan");
    const char **hosts = nodes + ranks;
    const char **member_hosts = hosts + ranks;
    for (size_t i = 0; i < members; i++)
        member_hosts[i] = host_of(ring, &ring->members[i]);
    for (size_t rank = 0; rank < ranks; rank++) {
        const struct ring_member *member = placement->nodes[rank];
        nodes[rank] = member->name;
        hosts[rank] = ring == NULL ? member->name : member_hosts[member - ring->members];
    }
    struct plan plan = options->plan;
    plan.ranks = (int)ranks;
    plan.nodes = nodes;
    plan.hosts = hosts;
    struct error error;
    json_t *report = plan_report(&plan, &error);
    free(nodes);
    return report == NULL ? ctl_fail("%s", error.text) : io_output_show(&options->output, report);
}

static int plan_for_hostfile(struct options *options)
{
    struct error error;
    struct hostfile file;
    if (hostfile_read(options->hostfile, &file, &error) != 0)
        return ctl_fail("%s", error.text);
    struct ring_members *members = placement_imagine_ring(&file);
    struct placement placement = { 0 };
    int status;
    if (members == NULL)
        status = ctl_fail("out of memory for the plan");
    else if (placement_by_hostfile(members, &file, options->ranks, &placement, &error) != 0)
        status = ctl_fail("%s", error.text);
    else
        status = show(options, NULL, &placement);
    placement_clear(&placement);
    free(members);
    hostfile_clear(&file);
    return status;
}

static int plan_for_ring(struct options *options)
{
    struct ring_client *client = ctl_connect();
    if (client == NULL)
        return ctl_fail("a plan with --hostfile needs no daemon");
    struct error error;
    struct ring_members *members = NULL;
    struct placement placement = { 0 };
    int status;
    if (ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) != 0)
        status = ctl_fail("%s", ring_error_text());
    else if (placement_deal(members, options->set, options->ranks, &placement, &error) != 0)
        status = ctl_fail("%s", error.text);
    else
        status = show(options, members, &placement);
    placement_clear(&placement);
    ring_members_destroy(members);
    ring_close(client);
    return status;
}

int io_plan(int argc, char **argv)
{
    struct options options = {
        .output = { .offset = -1 },
        .plan = { .hints = json_object(), .op = IO_WRITE, .last = -1, .piece_bytes = 1 },
    };
    int status = read_options(argc, argv, &options);
    if (status == CTL_DONE)
        status = options.hostfile != NULL ? plan_for_hostfile(&options) : plan_for_ring(&options);
    json_decref(options.plan.hints);
    return status;
}
