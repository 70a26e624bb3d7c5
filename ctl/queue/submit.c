/* ringctl submit: a job, or a sweep of tasks, that waits in the queue for its slots. */
#include <errno.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/job/description.h"
#include "ctl/job/nodes.h"
#include "ctl/job/record.h"
#include "ctl/job/run_options.h"
#include "ctl/job/supplying.h"
#include "ctl/queue/entry.h"
#include "jobs/core/sweep.h"
#include "jobs/protocol/lines.h"
#include "lib/base/text.h"

enum {
    OPTION_ARRAY = RUN_OPTION_END,
    OPTION_EACH_LINE,
    OPTION_AFTER,
    OPTION_JSON,
};

struct submission {
    struct run_options options;
    const char *lines; /* a file's name, or NULL */
    const char *after;
    uint64_t first, tasks; /* no tasks unless it is a sweep */
    bool json;
    struct supply supply, extra; /* the second has its lines, or its input */
};

static void take_array(struct submission *submission, const char *text)
{
    char first[24];
    const char *dash = strchr(text, '-');
    uint64_t last;
    snprintf(first, sizeof first, "%.*s", (int)strcspn(text, "-"), text);
    if (dash == NULL || !text_to_number(first, 0, SWEEP_NUMBER_MAX, &submission->first) ||
        !text_to_number(dash + 1, submission->first, SWEEP_NUMBER_MAX, &last))
        exit(ctl_usage("--array is \"%s\"; write FIRST-LAST, as in 1-100, with numbers up to %d",
                       text, SWEEP_NUMBER_MAX));
    submission->tasks = last - submission->first + 1;
    if (submission->tasks > SWEEP_TASKS_MAX)
        exit(ctl_usage("--array has %" PRIu64 " tasks; split it into sweeps of up to %d",
                       submission->tasks, SWEEP_TASKS_MAX));
}

static int check(const struct submission *submission)
{
    const struct run_options *options = &submission->options;
    bool sweep = options->spec.is_sweep;
    if (options->spec.argv[0] == NULL)
        return ctl_usage("no command is given");
    if (options->spec.follow_ring)
        return ctl_usage("--elastic takes every node that joins, which the queue cannot allow for; "
                         "use \"ringctl run --detach\", or \"ringctl grow\" later");
    if (sweep && (options->count > 1 || options->hostfile != NULL || options->spec.trace_io))
        return ctl_usage("a task is one process, so -n, --hostfile and --trace-io do not go with "
                         "it; use --cores and --nodes, or submit each job by itself");
    for (char **word = options->spec.argv; sweep && *word != NULL; word++) {
        if (strstr(*word, "{}") != NULL && strcmp(*word, "{}") != 0)
            ctl_fail("warning: {} is replaced only as a whole argument, and not in \"%.80s\"; use "
                     "sh -c and \"$RING_%s\"",
                     *word, submission->lines != NULL ? "LINE" : "TASK");
    }
    if (sweep && options->spec.checkpoints.size > 0)
        return ctl_usage("a task starts again from its beginning, so --checkpoint does not go with "
                         "it; submit each long task as a job");
    return CTL_DONE;
}

static int parse(int argc, char **argv, struct submission *submission)
{
    static const struct option table[] = {
        RUN_OPTIONS,
        { "array", required_argument, NULL, OPTION_ARRAY },
        { "each-line", required_argument, NULL, OPTION_EACH_LINE },
        { "after", required_argument, NULL, OPTION_AFTER },
        { "json", no_argument, NULL, OPTION_JSON },
        { 0 },
    };
    for (int option, sources = 0; (option = ctl_option(argc, argv, "+n:", table)) != -1;) {
        sources += option == OPTION_ARRAY || option == OPTION_EACH_LINE;
        if (sources > 1)
            return ctl_usage("give one --array or --each-line; submit another sweep for the rest");
        if (option == OPTION_ARRAY)
            take_array(submission, optarg);
        else if (option == OPTION_EACH_LINE)
            submission->lines = optarg;
        else if (option == OPTION_AFTER && submission->after != NULL)
            return ctl_usage("--after is given twice; have one of those jobs follow the other");
        else if (option == OPTION_AFTER)
            submission->after = optarg;
        else if (option == OPTION_JSON)
            submission->json = true;
        else
            run_options_take(&submission->options, option, argc, argv);
    }
    run_options_finish(&submission->options, argv + optind);
    submission->options.spec.cores = MAX(submission->options.spec.cores, 1U);
    submission->options.spec.is_sweep = submission->tasks > 0 || submission->lines != NULL;
    return check(submission);
}

/* The file stays open for its copy. Round the ring, that would stay in every daemon's memory, among
 * the messages that it retains. */
static int read_lines(struct submission *submission, struct error *error)
{
    bool is_stdin = strcmp(submission->lines, "-") == 0;
    FILE *in = is_stdin ? stdin : fopen(submission->lines, "re");
    if (in == NULL)
        return error_set(error, "cannot read %s: %s", submission->lines, strerror(errno));
    int fd =
        lines_pack(in, is_stdin ? "standard input" : submission->lines, &submission->tasks, error);
    if (!is_stdin)
        fclose(in);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    submission->first = 1;
    submission->extra.by_tunnels = true;
    return fd >= 0 ? copy_add(&submission->extra.copies, path, "lines", false, error) : -1;
}

static int gather(struct submission *submission)
{
    struct run_options *options = &submission->options;
    struct error error;
    if ((submission->lines != NULL && read_lines(submission, &error) < 0) ||
        description_supply(&submission->supply, &options->spec,
                           options->count > 1 || options->hostfile != NULL, &error) < 0)
        return -ctl_fail("%s", error.text);
    submission->supply.watcher = submission->extra.watcher = supplying_bar();
    return submission->tasks > 0
               ? 0
               : MIN(description_input(&options->spec, &submission->extra.setup), 0);
}

static json_t *ranks_of(const struct placement *placement)
{
    json_t *ranks = must(json_array());
    for (size_t i = 0; i < placement->count; i++)
        json_array_append_new(ranks, json_integer(placement->nodes[i]->rank));
    return ranks;
}

/* A set may name nodes that are out just now. If it only leaves some out, newcomers are in it. */
static int choose_nodes(const char *set, const struct ring_members *members, json_t *needs,
                        struct error *error)
{
    struct ring_members known = ring_members_all(members);
    struct placement chosen;
    if (placement_deal(&known, set, 0, &chosen, error) < 0)
        return -1;
    json_t *avoided = nodes_left_out(members, set);
    json_object_set_new(needs, avoided != NULL ? "avoid" : "only",
                        avoided != NULL ? avoided : ranks_of(&chosen));
    placement_clear(&chosen);
    return 0;
}

/* Where it may run, and when. Returns 0, or -1 after reporting why not. */
static int find_conditions(struct submission *submission, const struct entry *entry, json_t *needs)
{
    struct run_options *options = &submission->options;
    struct placement placement;
    struct error error;
    if (options->spec.nodes != NULL &&
        choose_nodes(options->spec.nodes, entry->members, needs, &error) < 0)
        return -ctl_fail("%s", error.text);
    if (options->hostfile != NULL) {
        if (run_options_place(options, entry->members, &placement, &error) < 0)
            return -ctl_fail("%s", error.text);
        options->count = placement.count;
        json_object_set_new(needs, "places", ranks_of(&placement));
        placement_clear(&placement);
    }
    json_t *first =
        submission->after != NULL ? record_find(entry->client, submission->after) : NULL;
    json_object_set(needs, "after", json_object_get(first, "job"));
    bool hopeless = first != NULL && record_has_ended(first) && record_status(first) != 0;
    if (hopeless)
        ctl_fail("job %s is not done (%s), so this one would never start", submission->after,
                 text_at(first, "state"));
    json_decref(first);
    return hopeless || (submission->after != NULL && first == NULL) ? -1 : 0;
}

static int enter(struct submission *submission, struct entry *entry, json_t *conditions)
{
    const struct job_spec *spec = &submission->options.spec;
    json_t *record = description_record(spec, MAX(submission->options.count, 1UL));
    json_object_update(json_object_get(record, "needs"), conditions);
    if (submission->tasks > 0)
        sweep_begin(record, submission->first, submission->tasks, spec->limits.restarts);
    const struct supply *extra = &submission->extra;
    struct error error;
    if (entry_begin(entry, record) < 0 || entry_deposit(entry, "supply", &submission->supply) < 0 ||
        (extra->copies.count > 0 && entry_deposit(entry, "lines", extra) < 0) ||
        (extra->setup.size > 0 && entry_deposit(entry, "input", extra) < 0))
        return -1;
    if (spec->trace_io && description_mark_traced(entry->client, entry->job, spec, &error) < 0)
        return -ctl_fail("%s", error.text);
    entry->json = submission->json;
    return entry_commit(entry);
}

static int submit_main(int argc, char **argv)
{
    struct submission submission = { .options.spec = JOB_SPEC(JOB_RUN) };
    submission.options.spec.whole_environment = submission.options.spec.is_queued = true;
    int status = parse(argc, argv, &submission);
    struct entry entry = { 0 };
    json_t *conditions = must(json_object());
    if (status == CTL_DONE &&
        (entry_open(&entry) < 0 || find_conditions(&submission, &entry, conditions) < 0 ||
         gather(&submission) < 0 || enter(&submission, &entry, conditions) < 0))
        status = CTL_FAILED;
    json_decref(conditions);
    entry_close(&entry);
    supply_clear(&submission.supply);
    supply_clear(&submission.extra);
    job_spec_clear(&submission.options.spec);
    return status;
}

const struct ctl_command ctl_submit = {
    .name = "submit",
    .summary = "Queue a job, or a sweep of tasks",
    .usage = "[-n N | --array FIRST-LAST | --each-line FILE] [OPTION...] -- COMMAND...",
    .help =
        "Queues an MPI program or a plain command, and prints the job's number. It starts once "
        "there\n"
        "are slots for it, with your environment and no shell. See \"ringctl jobs\", wait and "
        "logs.\n\n"
        "  -n N              the number of processes; 1 by default\n"
        "  --array A-B       a task for each number, which it gets as RING_TASK and in place of "
        "{}\n"
        "  --each-line FILE  a task for each line, which it gets as RING_LINE and in place of {}\n"
        "  --after JOB       start once that is done\n" RUN_OPTIONS_HELP
        "  --json            print the job, as \"ringctl jobs\" would\n"
        "  --no-stdin        leave standard input alone, even if it is a file\n" JOB_OPTIONS_HELP
        "\n  ringctl submit -n 8 --time 2h -- ./solver\n"
        "  ls *.wav | ringctl submit --each-line - --restart 2 -- flac {}\n",
    .run = submit_main,
};
