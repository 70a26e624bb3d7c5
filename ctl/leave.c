/* ringctl leave */
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/job/follower.h"
#include "ctl/queue/drain.h"
#include "ctl/queue/handover.h"

enum {
    LOOK_MS = 500, /* at whether a sweep still has tasks here */
};

/* An elastic job's processes hand over their work, if it has others to take it. */
static bool needs_node(const json_t *record, const struct ring_member *node)
{
    bool here = false, elsewhere = false;
    size_t i;
    const json_t *item;
    json_array_foreach (record_sites(record), i, item)
        here |= record_site_is_open(item) && !record_site_is_spare(item) &&
                number_at(item, "rank") == node->rank;
    json_array_foreach (json_object_get(record, "members"), i, item)
        elsewhere |= strcmp(text_at(item, "node"), node->name) != 0;
    return record_is_running(record) && here && !elsewhere;
}

/* The jobs that this node's going would harm. The daemon explains a ring that does not work. With
 * `drains`, the queue is kept from adding to them. */
static json_t *list_doomed(struct ring_client *client, bool drains)
{
    json_t *doomed = json_array(), *record;
    struct ring_members *members;
    if (ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) == 0 && members->quorate) {
        json_t *jobs = record_list(client);
        size_t i;
        json_array_foreach (jobs, i, record) {
            if (needs_node(record, ring_members_find(members, members->rank)))
                json_array_append(doomed, record);
        }
        if (drains && json_array_size(doomed) > 0)
            drain_set(client, ring_members_find(members, members->rank), "it is leaving the ring");
        json_decref(jobs);
    }
    ring_members_destroy(members);
    return doomed;
}

static void name_jobs(const json_t *jobs, struct error *words)
{
    error_set(words, "job%s ", json_array_size(jobs) > 1 ? "s" : "");
    size_t i;
    const json_t *record;
    json_array_foreach (jobs, i, record) {
        const char *name = text_at(record, "name");
        const char *program =
            json_string_value(json_array_get(json_object_get(record, "command"), 0));
        error_append(words, "%s%" PRIu64 " (%s%s)", i > 0 ? ", " : "", record_number(record),
                     name[0] != '\0' || program == NULL ? name : program,
                     record_is_sweep(record) ? ": its tasks here" : "");
    }
}

static bool await_end(struct ring_client *client, json_t *record)
{
    struct follower follower;
    follower_open(&follower, client, record);
    int result = follower_await_end(&follower, record_is_sweep(record) ? LOOK_MS : RING_FOREVER);
    follower_close(&follower);
    return result == 0 || result == RING_ETIMEOUT;
}

/* Each task of a sweep counts its own attempts. */
static bool has_restarts_left(const json_t *record)
{
    return number_at(record_plan(record), "restarts") >
           (json_int_t)json_array_size(json_object_get(record, "attempts"));
}

static bool has_other_members(struct ring_client *client)
{
    struct ring_members *members;
    bool has =
        ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) == 0 && members->count > 1;
    ring_members_destroy(members);
    return has;
}

static void warn_of_harm(const json_t *doomed, bool can_move, bool goes, bool force)
{
    json_t *ended = json_array(), *restarted = json_array(), *record;
    size_t i;
    json_array_foreach (doomed, i, record)
        json_array_append(can_move && has_restarts_left(record) ? restarted : ended, record);
    struct error harm = { "" }, jobs;
    if (json_array_size(ended) > 0) {
        name_jobs(ended, &jobs);
        error_append(&harm, "%s %s%s", goes ? "ends" : "end", jobs.text,
                     json_array_size(restarted) > 0 ? ", and " : "");
    }
    if (json_array_size(restarted) > 0) {
        name_jobs(restarted, &jobs);
        error_append(&harm, "%s %s an attempt", goes ? "costs" : "cost", jobs.text);
    }
    ctl_fail(goes ? "warning: leaving %s%s" : "leaving would %s%s", harm.text,
             force ? "" : "; --wait lets jobs finish first, and --force leaves all the same");
    json_decref(ended);
    json_decref(restarted);
}

/* Returns whether the node may go. A script that does not say is not stopped, as in 0.1.0. */
static bool see_to_jobs(struct ring_client *client, bool force, bool wait)
{
    struct error said = { "" };
    for (bool goes = true;;) {
        json_t *doomed = list_doomed(client, wait && said.text[0] == '\0');
        struct error jobs;
        name_jobs(doomed, &jobs);
        bool more = wait && json_array_size(doomed) > 0;
        if (more) {
            if (strcmp(jobs.text, said.text) != 0)
                ctl_fail("waiting for %s to end; this node is drained meanwhile", jobs.text);
            said = jobs;
            goes = await_end(client, json_array_get(doomed, 0));
        } else if (json_array_size(doomed) > 0) {
            goes = force || !isatty(STDIN_FILENO);
            warn_of_harm(doomed, has_other_members(client), goes, force);
        }
        json_decref(doomed);
        if (!more || !goes)
            return goes;
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "force", no_argument, NULL, 'f' },
        { "wait", no_argument, NULL, 'w' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    bool force = false, wait = false, json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        force |= option == 'f';
        wait |= option == 'w';
        json |= option == 'j';
    }
    if (optind < argc)
        return ctl_usage("unexpected argument \"%s\"", argv[optind]);
    if (force && wait)
        return ctl_usage(
            "--force interrupts this node's jobs, and --wait lets them finish; keep one");
    struct ring_client *client = ctl_connect();
    bool goes = client != NULL && see_to_jobs(client, force, wait);
    if (goes)
        handover_results(client);
    ring_close(client);
    /* The daemon bounds each step of leaving. */
    json_t *left = goes ? ctl_ask_within(REQUEST(REQUEST_LEAVE), RING_FOREVER) : NULL;
    if (!left)
        return CTL_FAILED;
    if (json)
        ctl_print_json(left);
    else
        printf("%s has left the ring\n", text_at(left, "name"));
    json_decref(left);
    return CTL_DONE;
}

const struct ctl_command ctl_leave = {
    .name = "leave",
    .summary = "Take this node out of the ring for good",
    .usage = "[--wait | --force] [--json]",
    .help =
        "Finish the messages under way, leave the ring, and end the daemon. The node's name is\n"
        "free again, and its rank is never reused. To step out and keep the rank, stop the\n"
        "daemon instead. At a terminal it refuses if that would interrupt a job.\n"
        "\n"
        "  --wait   let the jobs that need this node finish first\n"
        "  --force  do not wait: they end, or with --restart start again elsewhere\n"
        "\n"
        "Example:\n"
        "  ringctl leave --wait\n",
    .run = run,
};
