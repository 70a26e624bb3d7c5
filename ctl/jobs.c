/* ringctl jobs: what runs on the ring, and what ran lately. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "ctl/commands.h"
#include "ctl/job/record.h"
#include "ctl/queue/outlook.h"
#include "lib/base/date.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    RECENT_JOBS = 20,
    RECENT_ATTEMPTS = 10,
    NODES_WIDTH = 20,
    USER_WIDTH = 8,
};

static void print_times(const json_t *record)
{
    time_t started = date_from_text(text_at(record, "started"));
    time_t ended = record_has_ended(record) ? date_from_text(text_at(record, "ended")) : time(NULL);
    char since[32], elapsed[64] = "-";
    struct tm local;
    strftime(since, sizeof since, "%b %d %H:%M", localtime_r(&started, &local));
    long seconds = MAX(ended - started, 0);
    if (ended != 0)
        snprintf(elapsed, sizeof elapsed, "%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60,
                 seconds % 60);
    printf("  %s  %8s", since, elapsed);
}

static void print_nodes(const json_t *nodes)
{
    char list[NODES_WIDTH + 2] = "";
    size_t i;
    const json_t *node;
    json_array_foreach (nodes, i, node)
        text_append(list, sizeof list, "%s%s", i > 0 ? "," : "", json_string_value(node));
    if (strlen(list) > NODES_WIDTH)
        snprintf(list, sizeof list, "%zu node%s", i, i == 1 ? "" : "s");
    printf("  %-*s", NODES_WIDTH, list);
}

static void print_tasks(const json_t *tasks)
{
    printf("\n       %lld of %lld tasks done", number_at(tasks, "done"), number_at(tasks, "total"));
    if (number_at(tasks, "failed") > 0)
        printf(", %lld failed", number_at(tasks, "failed"));
    if (number_at(tasks, "lost") > 0)
        printf(", %lld lost", number_at(tasks, "lost"));
}

static void print_kept(const json_t *kept)
{
    long long pieces = number_at(kept, "pieces"), files = number_at(kept, "files");
    static const char *const places[] = { "but a part is lost", "on one node only",
                                          "on two nodes" };
    printf("\n       has ");
    if (pieces > 0)
        printf("a save of %lld piece%s%s", pieces, pieces == 1 ? "" : "s",
               files > 0 ? " and " : "");
    if (files > 0)
        printf("%lld checkpoint file%s", files, files == 1 ? "" : "s");
    printf(" from %lld s ago, %s",
           (long long)MAX(time(NULL) - date_from_text(text_at(kept, "time")), 0),
           places[MIN(unsigned_at(kept, "copies"), 2UL)]);
}

static void print_attempts(const json_t *record, bool all)
{
    const json_t *ended = json_object_get(record, "attempts"), *item;
    size_t i, count = json_array_size(ended);
    size_t first = all || count <= RECENT_ATTEMPTS ? 0 : count - RECENT_ATTEMPTS;
    if (first > 0)
        printf("\n       --all shows its %zu earlier attempt%s", first, first == 1 ? "" : "s");
    json_array_foreach (ended, i, item) {
        if (i < first)
            continue;
        printf("\n       attempt %zu of %lld ended", i + 1, number_at(record, "restarts") + 1);
        ctl_print_safe(": ", text_at(item, "cause"));
    }
    if (json_object_get(record, "kept") != NULL)
        print_kept(json_object_get(record, "kept"));
}

static void print_job(const json_t *record, bool all)
{
    const char *state = text_at(record, "state");
    const char *reason = text_at(record, "reason");
    enum ctl_colour colour = record_is_running(record)  ? CTL_GREEN
                             : record_is_queued(record) ? CTL_YELLOW
                             : reason[0] != '\0'        ? CTL_RED
                                                        : CTL_PLAIN;
    printf("%5" PRIu64 "  %s%-7s%s", record_number(record), ctl_colour(colour), state,
           ctl_colour(CTL_PLAIN));
    ctl_print_safe("  ", text_at(record, "user"));
    printf("%*s", MAX(USER_WIDTH - (int)strlen(text_at(record, "user")), 0), "");
    print_times(record);
    printf("  %5lld", number_at(record, "processes"));
    print_nodes(json_object_get(record, "nodes"));
    if (text_at(record, "name")[0] != '\0') {
        ctl_print_safe(" [", text_at(record, "name"));
        putchar(']');
    }
    size_t i;
    const json_t *word;
    json_array_foreach (json_object_get(record, "command"), i, word)
        ctl_print_safe(" ", json_is_string(word) ? json_string_value(word) : "");
    if (record_is_sweep(record))
        print_tasks(json_object_get(record, "tasks"));
    print_attempts(record, all);
    if (reason[0] != '\0')
        ctl_print_safe("\n       ", reason);
    json_t *troubles = record_troubles(record);
    json_array_foreach (troubles, i, word)
        ctl_print_safe("\n       ", json_string_value(word));
    json_decref(troubles);
    putchar('\n');
}

static void keep_recent(json_t *jobs)
{
    size_t ended = 0;
    for (size_t i = json_array_size(jobs); i-- > 0;) {
        if (record_has_ended(json_array_get(jobs, i)) && ++ended > RECENT_JOBS)
            json_array_remove(jobs, i);
    }
}

static void print_table(const json_t *jobs, bool all)
{
    if (json_array_size(jobs) == 0) {
        puts("no job has run on this ring; try \"ringctl exec -- hostname\"");
        return;
    }
    printf("%s  JOB  STATE    USER      STARTED           TIME  PROCS  %-*s COMMAND%s\n",
           ctl_colour(CTL_BOLD), NODES_WIDTH, "NODES", ctl_colour(CTL_PLAIN));
    size_t i;
    const json_t *record;
    json_array_foreach (jobs, i, record)
        print_job(record, all);
}

static int jobs_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "all", no_argument, NULL, 'a' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    bool all = false, json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        all |= option == 'a';
        json |= option == 'j';
    }
    if (optind < argc)
        return ctl_usage("unexpected argument \"%s\"", argv[optind]);

    struct ring_client *client = ctl_connect();
    json_t *jobs = client != NULL ? record_list(client) : NULL;
    outlook_explain(client, jobs);
    ring_close(client);
    if (jobs == NULL)
        return CTL_FAILED;
    if (!all)
        keep_recent(jobs);
    for (size_t i = 0; json && i < json_array_size(jobs); i++)
        record_hide_plan(json_array_get(jobs, i));
    json_t *report = json_pack("{so}", "jobs", jobs);
    if (json)
        ctl_print_json(report);
    else
        print_table(jobs, all);
    json_decref(report);
    return CTL_DONE;
}

const struct ctl_command ctl_jobs = {
    .name = "jobs",
    .summary = "List queued, running and recent jobs",
    .usage = "[--all] [--json]",
    .help =
        "Lists the ring's queued and running jobs, with what each is waiting for, and the latest\n"
        "20 that have ended, with who or what ended each that did not finish.\n\n"
        "  --all   every job and attempt that the ring remembers\n"
        "  --json  print JSON\n"
        "\n  ringctl jobs --all\n",
    .run = jobs_main,
};
