/* What the registry keeps when every daemon is killed, and when its file is torn or damaged. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/cluster.h"

#define A cluster_node(0)
#define B cluster_node(1)
#define C cluster_node(2)

/* They are stopped first, so that none sees another go. */
static void cut_power(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        kill(cluster_node(i)->pid, SIGSTOP);
    for (unsigned i = 0; i < count; i++)
        daemon_end(cluster_node(i), SIGKILL);
}

static void restore_power(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        daemon_start(cluster_node(i), NULL, NULL);
    for (unsigned i = 0; i < count; i++)
        daemon_await_members(cluster_node(i), count);
}

static const char *file_of(const struct daemon *daemon)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/registry", daemon->state_dir);
    return path;
}

static void overwrite(const struct daemon *daemon, size_t offset, const char *text)
{
    int fd = open(file_of(daemon), O_WRONLY | O_CLOEXEC);
    ck_assert_int_eq(pwrite(fd, text, strlen(text), (off_t)offset), (ssize_t)strlen(text));
    close(fd);
}

/* Store a value, and wait until these nodes have it on disk, which is more than a quorum. */
static void put_everywhere(unsigned count, const char *key, const char *value)
{
    ctl_output(A, ARGS("kv", "put", key, value));
    for (unsigned i = 0; i < count; i++)
        AWAIT(strstr(test_read(file_of(cluster_node(i)), NULL), value));
}

START_TEST(values_and_jobs_outlive_every_daemon)
{
    cluster_start(3);
    ctl_output(B, ARGS("exec", "--name", "before", "--", "true"));
    AWAIT(strstr(ctl_output(A, ARGS("jobs", "--all")), "done"));
    struct ring_step leased = { RING_PUT | RING_LEASED, ring_text("leased"), ring_text(""), 0 };
    ck_assert_int_eq(ring_kv_commit(daemon_connect(C), &leased, 1, DEADLINE_MS, NULL), 0);
    ctl_output(A, ARGS("kv", "put", "gone", "x"));
    ctl_output(B, ARGS("kv", "txn", "del", "gone", "put", "k", "kept"));
    const char *entry = ctl_output(C, ARGS("kv", "get", "k", "--json"));
    const char *jobs = ctl_output(A, ARGS("jobs", "--all", "--json"));
    cut_power(3);

    restore_power(3);
    for (unsigned i = 0; i < 3; i++) {
        ck_assert_str_eq(ctl_output(cluster_node(i), ARGS("kv", "get", "k", "--json")), entry);
        ck_assert_str_eq(ctl_output(cluster_node(i), ARGS("kv", "list")), "k\tkept\n");
    }
    ck_assert_contains(jobs, "before");
    ck_assert_str_eq(ctl_output(C, ARGS("jobs", "--all", "--json")), jobs);
    ck_assert_str_eq(ctl_output(A, ARGS("exec", "--nodes", "a", "--", "printenv", "RING_JOB")),
                     "a: 2\n");
}
END_TEST

START_TEST(ring_resumes_from_the_newest_copy)
{
    cluster_start(3);
    put_everywhere(3, "k", "older");
    daemon_end(A, SIGKILL);
    daemon_await_members(B, 2);
    ctl_output(B, ARGS("kv", "put", "k", "newer"));
    kill(B->pid, SIGSTOP);
    daemon_end(C, SIGKILL);
    daemon_end(B, SIGKILL);

    restore_power(3);
    ck_assert_str_eq(ctl_output(A, ARGS("kv", "get", "k")), "newer\n");
}
END_TEST

START_TEST(torn_tail_loses_nothing_confirmed)
{
    cluster_start(1);
    ctl_output(A, ARGS("kv", "put", "k", "confirmed"));
    cut_power(1);
    size_t size;
    const char *text = test_read(file_of(A), &size);
    const char *last = memrchr(text, '\n', size - 1);
    char *half = strndup(last + 1, strlen(last) / 2);
    overwrite(A, size, half);
    free(half);

    restore_power(1);
    ctl_output(A, ARGS("kv", "put", "l", "later"));
    cut_power(1);
    restore_power(1);
    ck_assert_str_eq(ctl_output(A, ARGS("kv", "list")), "k\tconfirmed\nl\tlater\n");
    ck_assert(!daemon_said(A, "damaged"));
}
END_TEST

START_TEST(damaged_copy_is_named_and_replaced)
{
    cluster_start(3);
    put_everywhere(3, "k", "precious");
    put_everywhere(3, "l", "following");
    cut_power(3);
    const char *text = test_read(file_of(A), NULL);
    overwrite(A, (size_t)(strstr(text, "precious") - text), "spurious");

    restore_power(3);
    ck_assert_str_eq(ctl_output(A, ARGS("kv", "list")), "k\tprecious\nl\tfollowing\n");
    AWAIT(daemon_said(A, file_of(A)) && daemon_said(A, "damaged"));
    AWAIT(strstr(test_read(file_of(A), NULL), "precious"));
}
END_TEST

/* A restarted node has lost the changes that it kept for watchers, and must not pass over one. */
START_TEST(watch_goes_on_across_a_restart_or_says_that_it_cannot)
{
    cluster_start(2);
    char from[24];
    ck_assert_int_eq(
        sscanf(ctl_output(B, ARGS("kv", "list", "--json")), "{\"revision\": %23[0-9]", from), 1);
    struct command watch = ctl_start(B, NULL, ARGS("kv", "watch", "--from", from));
    ctl_output(A, ARGS("kv", "put", "k", "one"));
    AWAIT(strstr(test_read(watch.out_path, NULL), "one\n"));
    daemon_end(B, SIGKILL);
    daemon_start(B, NULL, NULL);
    daemon_await_members(B, 2);
    ctl_output(A, ARGS("kv", "put", "k", "two"));
    AWAIT(strstr(test_read(watch.out_path, NULL), "two\n"));

    daemon_end(B, SIGKILL);
    daemon_await_members(A, 1);
    ctl_output(A, ARGS("kv", "put", "k", "missed"));
    daemon_start(B, NULL, NULL);
    watch = command_finish(watch);
    ck_assert_int_eq(watch.status, 1);
    ck_assert_contains(watch.err, "cannot watch from revision");
    ck_assert_ptr_null(strstr(strchr(watch.out, '\n'), "one"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("power_cuts");
    TCase *cases = cluster_case(suite, "power_cuts");
    tcase_add_checked_fixture(cases, cluster_be_patient, NULL);
    tcase_add_test(cases, values_and_jobs_outlive_every_daemon);
    tcase_add_test(cases, ring_resumes_from_the_newest_copy);
    tcase_add_test(cases, torn_tail_loses_nothing_confirmed);
    tcase_add_test(cases, damaged_copy_is_named_and_replaced);
    tcase_add_test(cases, watch_goes_on_across_a_restart_or_says_that_it_cannot);
    return suite;
}
