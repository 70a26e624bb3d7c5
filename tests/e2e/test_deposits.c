/* Deposits on real daemons, and the work directories of a sweep's tasks. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>

#include "jobs/agent/workdir.h"
#include "jobs/files/tidy.h"
#include "jobs/protocol/deposit.h"
#include "jobs/protocol/depot.h"
#include "lib/base/file.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "support/cluster.h"

#define LARGE_BYTES (3 * MIB)

static struct error error;
static char large[LARGE_BYTES];

/* The test's directory "in", with a small file and a large one. */
static struct supply make_supply(const char *word)
{
    struct supply supply = { 0 };
    fields_add(&supply.setup, "command=%s", word);
    arc4random_buf(large, sizeof large);
    mkdir(test_path("in"), 0755);
    test_file("in/large", large, sizeof large);
    test_file("in/small", "small", 5);
    ck_assert_msg(copy_add_file(&supply.copies, test_path("in"), &error) == 0, "%s", error.text);
    return supply;
}

static int put(const struct daemon *daemon, struct supply supply, char id[DEPOSIT_ID_SIZE])
{
    struct ring_client *client = daemon_connect(daemon);
    struct ring_members *members;
    ck_assert_int_eq(ring_members_get(client, DEADLINE_MS, &members), 0);
    int result = deposit_put(client, members, 7, &supply, id, &error);
    ring_members_destroy(members);
    supply_clear(&supply);
    return result;
}

static int get(const struct daemon *daemon, const char *id)
{
    struct supply supply = { 0 };
    int result = deposit_get(daemon_connect(daemon), daemon->state_dir, id, &supply, &error);
    if (result == 0) {
        static char found[LARGE_BYTES + 1];
        ck_assert_str_eq(fields_get(&supply.setup, "command"), "work");
        int fd = copy_open(&supply.copies, 1);
        ck_assert_int_eq(read(fd, found, sizeof found), LARGE_BYTES);
        ck_assert(memcmp(found, large, sizeof large) == 0);
        close(fd);
    }
    supply_clear(&supply);
    return result;
}

static bool has(const struct daemon *daemon, const char *id)
{
    struct supply supply = { 0 };
    bool found = deposit_load(daemon->state_dir, id, &supply);
    supply_clear(&supply);
    return found;
}

static const char *deposit_path(const struct daemon *daemon, const char *id)
{
    static char path[PATH_MAX];
    depot_path(path, daemon->state_dir, DEPOT_DEPOSITS, id);
    return path;
}

START_TEST(deposit_outlives_its_origin_and_reaches_a_newcomer)
{
    cluster_start(3);
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    struct daemon *d = cluster_node(3);
    char id[DEPOSIT_ID_SIZE];
    ck_assert_msg(put(a, make_supply("work"), id) == 0, "%s", error.text);
    file_remove_tree(test_path("in"));
    AWAIT(has(a, id) && has(b, id) && has(c, id));
    daemon_end(a, SIGKILL);
    daemon_await_members(b, 2);
    daemon_start(d, b, NULL);
    daemon_await_ring(d, "1=b 2=c 3=d");
    ck_assert_msg(get(d, id) == 0, "%s", error.text);

    /* A content that has been written to is fetched again. */
    struct supply supply = { 0 };
    ck_assert(deposit_load(d->state_dir, id, &supply));
    chmod(supply.copies.files[1].path, 0600);
    int fd = open(supply.copies.files[1].path, O_WRONLY);
    ck_assert_int_eq(write(fd, "spoilt", 6), 6);
    close(fd);
    supply_clear(&supply);
    ck_assert_msg(get(d, id) == 0, "%s", error.text);

    for (unsigned i = 1; i < 4; i++)
        file_remove_tree(deposit_path(cluster_node(i), id));
    ck_assert_int_eq(get(d, id), DEPOSIT_LATER);
    daemon_start(a, NULL, NULL);
    daemon_await_ring(d, "0=a 1=b 2=c 3=d");
    ck_assert_msg(get(d, id) == 0, "%s", error.text);
    id[0] = id[0] == '0' ? '1' : '0';
    ck_assert_int_eq(get(d, id), DEPOSIT_GONE);
}
END_TEST

static void block_depot(const struct daemon *daemon)
{
    char *path = file_join(daemon->state_dir, "depot");
    file_remove_tree(path);
    close(creat(path, 0600));
    free(path);
}

START_TEST(deposit_needs_two_disks)
{
    cluster_start(3);
    char id[DEPOSIT_ID_SIZE];
    block_depot(cluster_node(0));
    ck_assert_msg(put(cluster_node(0), (struct supply){ 0 }, id) == 0, "%s", error.text);
    ck_assert(has(cluster_node(1), id) && has(cluster_node(2), id));
    block_depot(cluster_node(1));
    ck_assert_int_eq(put(cluster_node(0), make_supply("work"), id), -1);
    ck_assert_msg(strstr(error.text, "on 2 of the nodes, and is on 1; a: cannot write"), "%s",
                  error.text);
}
END_TEST

START_TEST(only_spare_deposits_give_way)
{
    static const struct {
        const char *state;
        time_t age_s;
        bool stays;
    } cases[] = {
        { "queued", 9000, true }, { "running", 9000, true }, { "done", 8000, false },
        { NULL, 7000, false },    { "failed", 6000, true },  { NULL, 10, true },
    };
    cluster_start(1);
    struct daemon *a = cluster_node(0);
    char ids[COUNT_OF(cases)][DEPOSIT_ID_SIZE], key[32];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct supply supply = { 0 };
        fields_add(&supply.setup, "job=%zu", i);
        ck_assert_msg(put(a, supply, ids[i]) == 0, "%s", error.text);
        snprintf(key, sizeof key, "job/%zu", i + 1);
        if (cases[i].state != NULL)
            ck_assert_int_eq(ring_registry_put(daemon_connect(a), key,
                                               json_pack("{ss s{ss}}", "state", cases[i].state,
                                                         "deposits", "lines", ids[i]),
                                               0),
                             0);
        const struct timespec times[] = { { 0 }, { .tv_sec = time(NULL) - cases[i].age_s } };
        ck_assert_int_eq(utimensat(AT_FDCWD, deposit_path(a, ids[i]), times, 0), 0);
    }
    struct bytes node = { 0 };
    fields_add(&node, "state=%s", a->state_dir);
    fields_add(&node, "socket=%s", a->socket);
    tidy_within(&node, &(struct tidy_limits){ .deposit_bytes = MIB, .deposits = 1 });
    bytes_clear(&node);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(has(a, ids[i]) == cases[i].stays, "case %zu", i);
}
END_TEST

static const char *list_work(const struct daemon *daemon, const char *pattern)
{
    static struct error names;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/work/%s", daemon->state_dir, pattern);
    glob_t found = { 0 };
    glob(path, 0, NULL, &found);
    names.text[0] = '\0';
    for (size_t i = 0; i < found.gl_pathc; i++)
        error_append(&names, "%s ", strstr(found.gl_pathv[i], "job-7-") + sizeof "job-7-12345678");
    globfree(&found);
    return names.text;
}

static void write_here(const char *path)
{
    FILE *file = fopen(path, "w");
    ck_assert(file != NULL && fputs("other", file) >= 0 && fclose(file) == 0);
}

START_TEST(each_task_starts_clean_and_its_files_are_kept_apart)
{
    cluster_start(1);
    struct daemon *a = cluster_node(0);
    char id[DEPOSIT_ID_SIZE];
    ck_assert_int_eq(put(a, make_supply("work"), id), 0);
    struct supply supply = { 0 };
    ck_assert(deposit_load(a->state_dir, id, &supply));
    struct workdir workdir = { .state_dir = a->state_dir, .job = 7 };
    static const char *const writes[] = { NULL, "out", "in/small", NULL, "in/out" };
    for (size_t task = 0; task < COUNT_OF(writes); task++) {
        ck_assert_int_eq(workdir_begin_task(&workdir, &supply, "/absent", 3, &error), 1);
        struct stat shared, stored;
        ck_assert(stat("in/large", &shared) == 0 &&
                  stat(supply.copies.files[1].path, &stored) == 0);
        ck_assert(shared.st_ino == stored.st_ino && access("out", F_OK) < 0);
        ck_assert_str_eq(test_read("in/small", NULL), "small");
        if (writes[task] != NULL)
            write_here(writes[task]);
        ck_assert(workdir_end_task(&workdir, task, 3) == (writes[task] != NULL));
    }
    ck_assert(!workdir_clean(&workdir));
    ck_assert_str_eq(list_work(a, "*/*/*"), "1.3/out 2.3/in 4.3/in ");
    ck_assert_str_eq(list_work(a, "*/*/*/*"), "2.3/in/small 4.3/in/out ");

    /* The caller's directory does, until an input differs there. */
    for (int differs = 0; differs < 2; differs++) {
        for (uint64_t batch = 4; batch < 6; batch++) {
            ck_assert_int_eq(workdir_begin_task(&workdir, &supply, test_path(""), batch, &error),
                             differs);
            ck_assert(!workdir_end_task(&workdir, 9, batch) && !workdir_clean(&workdir));
        }
        write_here(test_path("in/small"));
    }
    ck_assert_str_eq(list_work(a, "*/*"), "1.3 2.3 4.3 ");

    ck_assert_int_eq(workdir_begin_task(&workdir, &supply, "/absent", 6, &error), 1);
    chmod("in/large", 0600);
    write_here("in/large");
    ck_assert(workdir_end_task(&workdir, 10, 6));
    ck_assert_int_eq(workdir_begin_task(&workdir, &supply, "/absent", 6, &error), -1);
    ck_assert_contains(error.text, "in/large was written to");
    workdir_clean(&workdir);
    supply_clear(&supply);
}
END_TEST

static void run_task(const struct daemon *daemon, const char *id, uint64_t task, uint64_t batch,
                     bool ends)
{
    struct supply supply = { 0 };
    ck_assert_int_eq(deposit_get(daemon_connect(daemon), daemon->state_dir, id, &supply, &error),
                     0);
    struct workdir workdir = { .state_dir = daemon->state_dir, .job = 7 };
    ck_assert_int_eq(workdir_begin_task(&workdir, &supply, "/absent", batch, &error), 1);
    char name[32];
    snprintf(name, sizeof name, "batch-%" PRIu64, batch);
    write_here(name);
    ck_assert(!ends || workdir_end_task(&workdir, task, batch));
    ck_assert(workdir_clean(&workdir) == !ends);
    supply_clear(&supply);
}

START_TEST(fetch_takes_the_one_batch_that_counts_for_each_task)
{
    cluster_start(2);
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    char id[DEPOSIT_ID_SIZE];
    ck_assert_int_eq(put(a, make_supply("work"), id), 0);
    static const unsigned runs[][3] = {
        /* node, task, batch; 5 is void, and 6 runs */
        { 0, 0, 1 }, { 0, 1, 2 }, { 1, 1, 3 }, { 1, 2, 4 }, { 0, 2, 5 }, { 1, 3, 6 }, { 0, 4, 5 },
    };
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        run_task(cluster_node(runs[i][0]), id, runs[i][1], runs[i][2], true);
    run_task(b, id, 5, 7, false);
    json_t *record = json_pack("{si ss s{} s{ss} s[sss] s{si s[i] s[{si}]}}", "job", 7, "state",
                               "done", "tasks", "deposits", "supply", id, "nodes", "a", "b", "z",
                               "plan", "dealt", 7, "void", 5, "batches", "batch", 6);
    ck_assert_int_eq(ring_registry_put(daemon_connect(a), "job/7", record, RING_REGISTRY_HISTORY),
                     0);
    ck_assert_int_eq(chdir(test_path("")), 0);
    ck_assert_contains(ctl_failure(a, ARGS("fetch", "7")), "z is not in the ring now");
    ck_assert_str_eq(command_finish(command_start(ARGS("sh", "-c", "echo job-7/*/*"), NULL)).out,
                     "job-7/0/batch-1 job-7/1/batch-3 job-7/2/batch-4\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("deposits");
    TCase *tests = cluster_case(suite, "deposits");
    tcase_add_checked_fixture(tests, cluster_be_patient, NULL);
    tcase_add_test(tests, deposit_outlives_its_origin_and_reaches_a_newcomer);
    tcase_add_test(tests, deposit_needs_two_disks);
    tcase_add_test(tests, only_spare_deposits_give_way);
    tcase_add_test(tests, each_task_starts_clean_and_its_files_are_kept_apart);
    tcase_add_test(tests, fetch_takes_the_one_batch_that_counts_for_each_task);
    return suite;
}
