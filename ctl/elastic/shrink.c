/* ringctl shrink: dismiss some of a job's processes, and wait until they have handed over. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/elastic/resize.h"
#include "jobs/core/placement.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    OPTION_ID = RESIZE_OPTION_END,
};

/* Copies of the chosen processes' entries, without their strings. */
struct choice {
    size_t count;
    struct roster_process *processes;
};

static bool is_on(const struct roster_process *process, const struct placement *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        if (strcmp(nodes->nodes[i]->name, process->node) == 0)
            return true;
    }
    return false;
}

/* The last in rank go first, since then no other rank changes. */
static int choose(const struct resize *resize, int id, struct choice *choice)
{
    struct placement nodes = { 0 };
    struct error error;
    if (resize->nodes != NULL &&
        placement_deal(resize->members, resize->nodes, 0, &nodes, &error) < 0)
        return ctl_fail("%s", error.text);
    size_t most = resize->count > 0 ? resize->count : resize->nodes != NULL ? SIZE_MAX : 1;
    size_t staying = 0;
    choice->processes = must(calloc(resize->roster.count, sizeof *choice->processes));
    for (size_t i = roster_member_count(&resize->roster); i-- > 0;) {
        struct roster_process process = resize->roster.processes[i];
        if (process.dismissed)
            continue;
        if (choice->count < most && (id == ROSTER_NO_ID || process.id == id) &&
            (resize->nodes == NULL || is_on(&process, &nodes))) {
            process.node = NULL;
            choice->processes[choice->count++] = process;
        } else {
            staying++;
        }
    }
    placement_clear(&nodes);

    if (staying == 0)
        return ctl_fail("that would leave job %s with no process; end it with \"ringctl kill\"",
                        resize->name);
    if (choice->count == 0 && id != ROSTER_NO_ID)
        return ctl_fail("job %s has no process with id %d; see \"ringctl jobs --json\"",
                        resize->name, id);
    if (choice->count < MAX(resize->count, 1))
        return ctl_fail(
            "job %s has %zu of its processes on those nodes; see \"ringctl jobs --json\"",
            resize->name, choice->count);
    return CTL_DONE;
}

static bool have_gone(const struct roster *roster, const struct choice *choice)
{
    for (size_t i = 0; i < choice->count; i++) {
        if (roster_find(roster, choice->processes[i].group, choice->processes[i].rank) != NULL)
            return false;
    }
    return true;
}

static int await_departure(struct resize *resize, const struct choice *choice)
{
    uint64_t deadline_ms = clock_deadline_ms(resize->timeout_ms);
    for (;;) {
        int result = roster_await(resize->client, &resize->roster,
                                  MIN(RESIZE_CHECK_MS, clock_left_ms(deadline_ms)));
        if (result < 0 && result != RING_ETIMEOUT)
            return ctl_fail("%s", ring_error_text());
        if (roster_first_lost(&resize->roster) != NULL)
            return ctl_fail("job %s lost a process before it had shrunk", resize->name);
        if (have_gone(&resize->roster, choice))
            return CTL_DONE;
        if (clock_left_ms(deadline_ms) == 0)
            return ctl_fail("job %s has not shrunk yet; it will when it calls ringmpi_sync()",
                            resize->name);
    }
}

static int shrink(struct resize *resize, const struct choice *choice)
{
    for (size_t i = 0; i < choice->count; i++) {
        if (roster_dismiss(resize->client, resize->roster.job, &choice->processes[i]) < 0)
            return ctl_fail("%s", ring_error_text());
    }
    bool waits = resize->timeout_ms != 0;
    int status = waits ? await_departure(resize, choice) : CTL_DONE;
    return status == CTL_DONE ? resize_report(resize, "removed", choice->count, waits) : status;
}

static int shrink_main(int argc, char **argv)
{
    static const struct option options[] = {
        RESIZE_OPTIONS,
        { "id", required_argument, NULL, OPTION_ID },
        { 0 },
    };
    struct resize resize = RESIZE_DEFAULTS;
    int id = ROSTER_NO_ID;
    for (int option; (option = ctl_option(argc, argv, "n:", options)) != -1;) {
        if (option != OPTION_ID)
            resize_option(&resize, option, optarg);
        else if (id == ROSTER_NO_ID)
            id = (int)ctl_number("--id", optarg, 0, INT_MAX);
        else
            return ctl_usage("--id is given twice; remove one process at a time");
    }
    if (id != ROSTER_NO_ID && (resize.count > 0 || resize.nodes != NULL))
        return ctl_usage("--id chooses one process; leave out -n and --nodes");

    struct choice choice = { 0 };
    int status = resize_open(&resize, argc, argv);
    if (status == CTL_DONE)
        status = choose(&resize, id, &choice);
    if (status == CTL_DONE)
        status = shrink(&resize, &choice);
    free(choice.processes);
    resize_close(&resize);
    return status;
}

const struct ctl_command ctl_shrink = {
    .name = "shrink",
    .summary = "Take processes out of a running job",
    .usage = "JOB [-n N] [--nodes SET] [--id ID] [OPTION...]",
    .help =
        "Tells processes of a job whose program uses libringmpi to hand over and exit, and waits\n"
        "until they have. By default that is the one with the highest rank.\n\n"
        "  -n N               how many, from the highest rank down\n"
        "  --nodes SET        only those on these nodes; without -n, all of them\n"
        "  --id ID            the one with this id\n" RESIZE_OPTIONS_HELP
        "\n  ringctl shrink solver --nodes gpu1\n",
    .run = shrink_main,
};
