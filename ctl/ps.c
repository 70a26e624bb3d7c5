/* ringctl ps: a job's processes, and where each is. */
#include "ctl/commands.h"
#include "ctl/job/record.h"
#include "ctl/job/sites.h"
#include "jobs/core/table.h"
#include "lib/base/text.h"

static void take_site(void *context, const json_t *site, const struct bytes *payload)
{
    json_t *list = json_loadb(payload->data, payload->size, 0, NULL), *process;
    size_t i;
    json_array_foreach (list, i, process) {
        size_t rank = (uint32_t)unsigned_at(process, "rank");
        json_object_set(process, "node", json_object_get(site, "node"));
        if (table_at(context, rank) == NULL)
            table_put(context, rank, json_incref(process));
    }
    json_decref(list);
}

static json_t *place_of(const json_t *process)
{
    json_t *stack = json_object_get(process, "stack");
    return stack != NULL ? stack : json_object_get(process, "stack_error");
}

/* [{"ranks", "stack" or "stack_error"}...], in the order of their lowest ranks. */
static json_t *fold_stacks(const json_t *processes)
{
    json_t *folds = must(json_array()), *by_text = must(json_object()), *process;
    size_t i;
    json_array_foreach (processes, i, process) {
        json_t *place = place_of(process);
        char *text = must(json_dumps(place != NULL ? place : json_null(), JSON_ENCODE_ANY));
        if (json_object_get(by_text, text) == NULL) {
            json_t *fold = json_pack("{s[] sO?}", "ranks",
                                     json_is_array(place) ? "stack" : "stack_error", place);
            json_object_set(by_text, text, fold);
            json_array_append_new(folds, fold);
        }
        json_array_append(json_object_get(json_object_get(by_text, text), "ranks"),
                          json_object_get(process, "rank"));
        free(text);
    }
    json_decref(by_text);
    return folds;
}

static void print_line(const char *before, const char *text)
{
    ctl_print_safe(before, text);
    putchar('\n');
}

static void print_table(const json_t *processes)
{
    int width = sizeof "NODE" - 1;
    size_t i;
    const json_t *process;
    json_array_foreach (processes, i, process)
        width = MAX(width, (int)strlen(text_at(process, "node")));
    printf("%s RANK  %-*s      PID  STATE      CPU       TIME      MEMORY  COMMAND%s\n",
           ctl_colour(CTL_BOLD), width, "NODE", ctl_colour(CTL_PLAIN));
    json_array_foreach (processes, i, process) {
        long seconds = (long)json_number_value(json_object_get(process, "cpu_seconds"));
        printf("%5lld  %-*s  %7lld  %-8s  %3lld%%  %3ld:%02ld:%02ld  %6.1f MiB",
               number_at(process, "rank"), width, text_at(process, "node"),
               number_at(process, "pid"), text_at(process, "state"),
               number_at(process, "cpu_percent"), seconds / 3600, seconds / 60 % 60, seconds % 60,
               (double)number_at(process, "memory_bytes") / MIB);
        print_line("  ", text_at(process, "command"));
    }
}

static json_int_t rank_at(const json_t *ranks, size_t i)
{
    return json_integer_value(json_array_get(ranks, i));
}

/* As in "0-2,5". */
static void print_ranks(const json_t *ranks)
{
    for (size_t first = 0, last = 0; first < json_array_size(ranks); first = ++last) {
        while (rank_at(ranks, last + 1) == rank_at(ranks, last) + 1)
            last++;
        printf("%s%lld", first > 0 ? "," : "", rank_at(ranks, first));
        if (last > first)
            printf("-%lld", rank_at(ranks, last));
    }
}

static void print_stacks(const json_t *folds)
{
    size_t i, k;
    const json_t *fold, *frame;
    json_array_foreach (folds, i, fold) {
        const json_t *ranks = json_object_get(fold, "ranks");
        printf("\n%srank%s ", ctl_colour(CTL_BOLD), json_array_size(ranks) > 1 ? "s" : "");
        print_ranks(ranks);
        printf(":%s\n", ctl_colour(CTL_PLAIN));
        json_array_foreach (json_object_get(fold, "stack"), k, frame)
            print_line("  ", json_is_string(frame) ? json_string_value(frame) : "");
        if (json_object_get(fold, "stack") == NULL)
            print_line("  no stack: ", text_at(fold, "stack_error"));
    }
}

static int show(struct ring_client *client, const json_t *record, bool stacks, bool json)
{
    struct table by_rank = { 0 };
    bool all = sites_ask_job(client, record, FRAME(AGENT_INSPECT, .number = stacks),
                             AGENT_INSPECTED, take_site, &by_rank);
    json_t *processes = must(json_array());
    for (size_t i = 0; i < by_rank.count; i++)
        json_array_append_new(processes, by_rank.items[i]);
    table_clear(&by_rank, NULL);
    json_t *report =
        must(json_pack("{sO so so*}", "job", json_object_get(record, "job"), "processes", processes,
                       "stacks", stacks ? fold_stacks(processes) : NULL));
    if (json) {
        ctl_print_json(report);
    } else {
        print_table(processes);
        print_stacks(json_object_get(report, "stacks"));
    }
    json_decref(report);
    return all ? CTL_DONE : CTL_FAILED;
}

static int ps_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "stacks", no_argument, NULL, 's' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    bool stacks = false, json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        stacks |= option == 's';
        json |= option == 'j';
    }
    const char *job = record_argument(argc, argv);
    struct ring_client *client = ctl_connect();
    json_t *record = client != NULL ? record_find_running(client, job) : NULL;
    int status = record != NULL && record_check_plan(record) ? show(client, record, stacks, json)
                                                             : CTL_FAILED;
    json_decref(record);
    ring_close(client);
    return status;
}

const struct ctl_command ctl_ps = {
    .name = "ps",
    .summary = "Show a job's processes",
    .usage = "JOB [--stacks] [--json]",
    .help = "Shows each process of a running job: its rank, node, pid, CPU and memory, together\n"
            "with those of all that it has started.\n\n"
            "  --stacks  also show where each is; ranks at the same place are shown once\n"
            "  --json    print JSON\n"
            "\n  ringctl ps solver --stacks\n",
    .run = ps_main,
};
