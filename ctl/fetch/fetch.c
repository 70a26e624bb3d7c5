/* ringctl fetch: bring back what a job left in its work directories. */
#include "ctl/commands.h"
#include "ctl/fetch/merge.h"
#include "ctl/fetch/stage.h"
#include "ctl/fetch/tasks.h"
#include "ctl/job/options.h"
#include "ctl/job/record.h"
#include "jobs/core/plan.h"
#include "lib/base/alloc.h"
#include "lib/base/bounds.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

struct fetch {
    struct ring_client *client;
    struct ring_members *members;
    json_t *record;
    const char *target;
    bool json;
    struct stage stage;
    struct merge merge;
    json_t *names; /* of the directories in the target that it has filled */
};

static void miss_node(struct fetch *fetch, const char *name)
{
    ctl_fail(
        "%s is not in the ring now, so any files there are missing; fetch again once it is back",
        name);
    fetch->stage.failed = true;
}

static void place(struct fetch *fetch, const char *tree, const char *name)
{
    char *to = file_join(fetch->target, name);
    merge_tree(&fetch->merge, tree, to);
    free(to);
    json_array_append_new(fetch->names, json_string(name));
}

/* Whether a later attempt has had another site on the same node. */
static bool is_superseded(const json_t *record, size_t number)
{
    const json_t *sites = record_sites(record), *site = json_array_get(sites, number);
    bool again = false;
    while (++number < json_array_size(sites))
        again |= !record_site_is_spare(json_array_get(sites, number)) &&
                 number_at(json_array_get(sites, number), "rank") == number_at(site, "rank");
    return again && plan_may_restart(record);
}

static void fetch_sites(struct fetch *fetch)
{
    size_t i;
    const json_t *site;
    json_array_foreach (record_sites(fetch->record), i, site) {
        const struct ring_member *node =
            ring_members_find(fetch->members, (int)number_at(site, "rank"));
        if (record_site_is_spare(site))
            continue;
        if (node == NULL) {
            miss_node(fetch, text_at(site, "node"));
            continue;
        }
        struct bytes request = { 0 };
        fields_add(&request, "job=%" PRIu64, record_number(fetch->record));
        fields_add(&request, "site=%s", text_at(site, "id"));
        char *tree = stage_fetch(&fetch->stage, fetch->client, node, &request);
        char name[NAME_MAX] = "";
        if (node->name[strspn(node->name, ".")] != '\0')
            text_append(name, sizeof name, "%s", node->name);
        else /* no directory can be called ".." */
            text_append(name, sizeof name, "%d", node->rank);
        if (is_superseded(fetch->record, i))
            text_append(name, sizeof name, ".lost-%zu", i);
        if (tree != NULL)
            place(fetch, tree, name);
        free(tree);
        bytes_clear(&request);
    }
}

static void miss_absent_nodes(struct fetch *fetch)
{
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(fetch->record, "nodes"), i, name) {
        bool is_absent = json_is_string(name);
        for (size_t k = 0; is_absent && k < fetch->members->count; k++)
            is_absent = strcmp(fetch->members->members[k].name, json_string_value(name)) != 0;
        if (is_absent)
            miss_node(fetch, json_string_value(name));
    }
}

/* By the record as it is after the transfer, since batches may have begun meanwhile. */
static void place_tasks(struct fetch *fetch, struct bytes *all)
{
    char name[48];
    snprintf(name, sizeof name, "%" PRIu64, record_number(fetch->record));
    json_t *record = record_find(fetch->client, name);
    fetch->stage.failed |= record == NULL;
    size_t count = record != NULL ? tasks_choose(all, record) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct task_files *files = (const struct task_files *)(void *)all->data + i;
        snprintf(name, sizeof name, "%" PRIu64 ".%" PRIu64, files->task, files->batch);
        char *tree = file_join(files->tree, name);
        *strchr(name, '.') = '\0';
        place(fetch, tree, name);
        free(tree);
    }
    json_decref(record);
}

static void fetch_tasks(struct fetch *fetch)
{
    miss_absent_nodes(fetch);
    struct bytes request = { 0 }, all = { 0 };
    fields_add(&request, "job=%" PRIu64, record_number(fetch->record));
    fields_add(&request, "deposit=%s",
               text_at(json_object_get(fetch->record, "deposits"), "supply"));
    char *trees[MEMBERS_MAX];
    size_t count = MIN(fetch->members->count, COUNT_OF(trees));
    for (size_t i = 0; i < count; i++) {
        trees[i] = stage_fetch(&fetch->stage, fetch->client, &fetch->members->members[i], &request);
        if (trees[i] != NULL)
            tasks_list(trees[i], &all);
    }
    place_tasks(fetch, &all);
    for (size_t i = 0; i < count; i++)
        free(trees[i]);
    bytes_clear(&all);
    bytes_clear(&request);
}

static void report(const struct fetch *fetch, bool complete)
{
    size_t count = json_array_size(fetch->names);
    uint64_t job = record_number(fetch->record);
    if (fetch->json) {
        json_t *all = must(json_pack("{sI so sO sO sO sb}", "job", (json_int_t)job, "directory",
                                     utf8_json_string(fetch->target), "fetched", fetch->names,
                                     "replaced", fetch->merge.replaced, "conflicts",
                                     fetch->merge.conflicts, "complete", complete));
        ctl_print_json(all);
        json_decref(all);
    } else if (count > 0) {
        printf("the files of %zu %s%s are in ", count,
               record_is_sweep(fetch->record) ? "task" : "node", count == 1 ? "" : "s");
        ctl_print_safe("", fetch->target);
        putchar('\n');
    } else if (complete) {
        printf("job %" PRIu64 " has left no files in work directories\n", job);
    }
}

static int fetch_job(struct fetch *fetch)
{
    if (!record_was_queued(fetch->record) && !record_check_plan(fetch->record))
        return CTL_FAILED;
    if (!stage_open(&fetch->stage, fetch->target))
        return CTL_FAILED;
    if (record_is_running(fetch->record))
        ctl_fail("warning: the job still runs, so %s",
                 record_is_sweep(fetch->record)
                     ? "only tasks that have ended are fetched"
                     : "its files may be unfinished, and its copies are among them");
    fetch->names = must(json_array());
    fetch->merge.replaced = must(json_array());
    fetch->merge.conflicts = must(json_array());
    if (record_is_sweep(fetch->record))
        fetch_tasks(fetch);
    else
        fetch_sites(fetch);
    stage_close(&fetch->stage);
    bool complete = !fetch->stage.failed && !fetch->merge.failed;
    report(fetch, complete);
    json_decref(fetch->names);
    json_decref(fetch->merge.replaced);
    json_decref(fetch->merge.conflicts);
    return complete ? CTL_DONE : CTL_FAILED;
}

static int fetch_main(int argc, char **argv)
{
    static const struct option options[] = {
        { "force", no_argument, NULL, 'f' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    struct fetch fetch = { 0 };
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        fetch.merge.force |= option == 'f';
        fetch.json |= option == 'j';
    }
    if (argc - optind == 2)
        fetch.target = argv[--argc];
    const char *job = record_argument(argc, argv);
    if (fetch.target != NULL && fetch.target[0] == '\0')
        return ctl_usage("DIR is empty");
    fetch.members = job_connect(&fetch.client);
    fetch.record = fetch.members != NULL ? record_find_own(fetch.client, job) : NULL;
    char usual[32];
    snprintf(usual, sizeof usual, "job-%" PRIu64, record_number(fetch.record));
    if (fetch.target == NULL)
        fetch.target = usual;
    int status = fetch.record != NULL ? fetch_job(&fetch) : CTL_FAILED;
    json_decref(fetch.record);
    ring_members_destroy(fetch.members);
    ring_close(fetch.client);
    return status;
}

const struct ctl_command ctl_fetch = {
    .name = "fetch",
    .summary = "Bring back the files that a job left",
    .usage = "JOB [DIR] [--force] [--json]",
    .help =
        "Copies what a job wrote in its work directories to DIR/NODE, or for a sweep to DIR/TASK.\n"
        "DIR is job-N unless it is given. A file that is there and differs is named, and stays.\n\n"
        "  --force  replace such files\n"
        "  --json   print JSON\n"
        "\n  ringctl fetch solver results\n",
    .run = fetch_main,
};
