/* ringctl grow: have a job's coordinator start more processes, and wait for their admission. */
#include <stdlib.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/elastic/resize.h"
#include "ctl/job/record.h"
#include "jobs/protocol/hostfile_path.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    OPTION_HOSTFILE = RESIZE_OPTION_END,
};

/* Each process in turn goes to the node where the job has the fewest. */
static void place_where_emptiest(const struct resize *resize, struct placement *out)
{
    const struct ring_members *members = resize->members;
    size_t *loads = must(calloc(members->count, sizeof *loads));
    for (size_t i = 0; i < members->count; i++) {
        for (size_t k = 0; k < resize->roster.count; k++)
            loads[i] += strcmp(resize->roster.processes[k].node, members->members[i].name) == 0;
    }
    out->count = MAX(resize->count, 1);
    out->nodes = must(calloc(out->count, sizeof(const struct ring_member *)));
    for (size_t k = 0; k < out->count; k++) {
        size_t emptiest = 0;
        for (size_t i = 1; i < members->count; i++) {
            if (loads[i] < loads[emptiest])
                emptiest = i;
        }
        loads[emptiest]++;
        out->nodes[k] = &members->members[emptiest];
    }
    free(loads);
}

static int place(const struct resize *resize, const char *hostfile, struct placement *out)
{
    struct error error;
    int result = 0;
    if (hostfile != NULL)
        result = placement_by_path(resize->members, hostfile, resize->count, out, &error);
    else if (resize->nodes != NULL)
        result = placement_deal(resize->members, resize->nodes, resize->count, out, &error);
    else
        place_where_emptiest(resize, out);
    return result < 0 ? ctl_fail("%s", error.text) : CTL_DONE;
}

static int await_admission(struct resize *resize, uint64_t group)
{
    uint64_t deadline_ms = clock_deadline_ms(resize->timeout_ms);
    /* The job's last news comes before its end, so that is believed only after another look. */
    for (bool ended = false;;) {
        int result = ended ? roster_read(resize->client, &resize->roster)
                           : roster_await(resize->client, &resize->roster,
                                          MIN(RESIZE_CHECK_MS, clock_left_ms(deadline_ms)));
        const json_t *news = roster_news(&resize->roster, group);
        if (strcmp(text_at(news, "news"), ROSTER_NEWS_ADMITTED) == 0)
            return CTL_DONE;
        if (news != NULL)
            return ctl_fail("job %s did not grow: %s", resize->name, text_at(news, "text"));
        if (result < 0 && result != RING_ETIMEOUT)
            return ctl_fail("%s", ring_error_text());
        if (ended)
            return ctl_fail("job %s ended before it admitted the new processes", resize->name);
        if (clock_left_ms(deadline_ms) == 0)
            return ctl_fail("job %s has not admitted the new processes yet; they wait for its "
                            "next ringmpi_sync()",
                            resize->name);
        ended = result == RING_ETIMEOUT && resize_job_has_ended(resize);
    }
}

static int grow(struct resize *resize, const struct placement *placement)
{
    uint64_t group;
    if (roster_new_group(resize->client, &group) < 0)
        return ctl_fail("%s", ring_error_text());
    json_t *ranks = must(json_array());
    for (size_t i = 0; i < placement->count; i++)
        json_array_append_new(ranks, json_integer(placement->nodes[i]->rank));
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, group);
    if (record_put(resize->client, record_key(resize->roster.job, RECORD_GROW, number),
                   json_pack("{so}", "nodes", ranks)) < 0)
        return ctl_fail("cannot reach job %s: %s", resize->name, ring_error_text());
    bool waits = resize->timeout_ms != 0;
    int status = waits ? await_admission(resize, group) : CTL_DONE;
    return status == CTL_DONE ? resize_report(resize, "added", placement->count, waits) : status;
}

static int grow_main(int argc, char **argv)
{
    static const struct option options[] = {
        RESIZE_OPTIONS,
        { "hostfile", required_argument, NULL, OPTION_HOSTFILE },
        { 0 },
    };
    struct resize resize = RESIZE_DEFAULTS;
    const char *hostfile = NULL;
    for (int option; (option = ctl_option(argc, argv, "n:", options)) != -1;) {
        if (option != OPTION_HOSTFILE)
            resize_option(&resize, option, optarg);
        else if (hostfile == NULL)
            hostfile = optarg;
        else
            return ctl_usage("--hostfile is given twice; join the files");
    }
    if (hostfile != NULL && resize.nodes != NULL)
        return ctl_usage("--hostfile and --nodes both choose nodes; keep one");

    struct placement placement = { 0 };
    int status = resize_open(&resize, argc, argv);
    if (status == CTL_DONE)
        status = place(&resize, hostfile, &placement);
    if (status == CTL_DONE)
        status = grow(&resize, &placement);
    placement_clear(&placement);
    resize_close(&resize);
    return status;
}

const struct ctl_command ctl_grow = {
    .name = "grow",
    .summary = "Add processes to a running job",
    .usage = "JOB [-n N] [--nodes SET | --hostfile FILE] [OPTION...]",
    .help = "Starts more processes of a job whose program uses libringmpi, and waits until it has\n"
            "admitted them. By default that is one, on the node where the job has the fewest.\n\n"
            "  -n N               how many; with --nodes or --hostfile, one for each node or slot\n"
            "  --nodes SET        deal them round these nodes\n"
            "  --hostfile FILE    place them as \"ringctl run\" does\n" RESIZE_OPTIONS_HELP
            "\n  ringctl grow solver -n 2\n",
    .run = grow_main,
};
