/* Daemons whose disk is slow, or whose log is not read. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "support/cluster.h"

#define A cluster_node(0)
#define B cluster_node(1)

/* Each fsync of this daemon takes as long as delay_disk() last said. */
static void start_on_slow_disk(struct daemon *daemon, const struct daemon *via,
                               const char *const *extra)
{
    setenv("SLOW_DISK", test_path("delay"), 1);
    setenv("LD_PRELOAD", BUILD_DIR "/tests/e2e/libslow_fsync.so", 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
    daemon_start(daemon, via, extra);
    unsetenv("LD_PRELOAD");
}

static void delay_disk(const char *ms)
{
    test_file("delay", ms, strlen(ms));
}

static bool b_has_saved(const char *text)
{
    return strstr(test_read(test_path("b/state.json"), NULL), text) != NULL;
}

START_TEST(a_newcomer_that_crashes_founds_no_ring)
{
    cluster_start(1);
    delay_disk("700");
    daemon_separate_key(B);
    start_on_slow_disk(B, A, ARGS("--token", daemon_invite(A)));
    AWAIT(daemon_number(B, "view") != 0);
    ck_assert(!daemon_number(B, "view_saved"));
    daemon_end(B, SIGKILL);
    ck_assert(!b_has_saved("\"view\""));

    daemon_start(B, NULL, NULL);
    daemon_await_failure(B, ARGS("cut off while it joined", "--join", "state.json"));
    daemon_start(B, A, NULL);
    daemon_await_ring(B, "0=a 1=b");
    AWAIT(daemon_number(B, "view_saved"));
    daemon_end(B, SIGKILL);
    daemon_start(B, NULL, NULL);
    daemon_await_ring(B, "0=a 1=b");
}
END_TEST

START_TEST(a_node_whose_join_failed_can_found_a_ring)
{
    cluster_start(1);
    daemon_start(B, cluster_node(9), NULL);
    AWAIT(daemon_said(B, "waiting for"));
    daemon_end(B, SIGKILL);
    if (_i == 1) {
        daemon_start(B, A, ARGS("--name", "a"));
        daemon_await_failure(B, ARGS("is taken"));
    }
    daemon_start(B, NULL, NULL);
    daemon_await_ring(B, "0=b");
}
END_TEST

START_TEST(a_disk_that_turns_slow_is_shown_until_it_is_fast)
{
    cluster_start(1);
    start_on_slow_disk(B, A, NULL);
    daemon_await_ring(B, "0=a 1=b");
    AWAIT(daemon_number(B, "view_saved") && daemon_warning(B, "slow_disk")[0] == '\0');
    delay_disk("600");
    ctl_output(B, ARGS("kv", "put", "key", "value"));
    AWAIT(daemon_warning(A, "slow_disk")[0] != '\0');
    /* Long enough for the disk to be timed again. */
    for (uint64_t until_ms = clock_deadline_ms(5000); clock_left_ms(until_ms) > 0; usleep(50000))
        ck_assert_str_ne(daemon_warning(B, "slow_disk"), "");
    delay_disk("0");
    AWAIT(daemon_warning(A, "slow_disk")[0] == '\0');
}
END_TEST

enum {
    LOG_BYTES_MAX = 256 * 1024,
};

/* Make its log a full pipe. Returns a descriptor of that. */
static int block_log(const struct daemon *daemon)
{
    ck_assert_int_eq(mkfifo(daemon->log, 0600), 0);
    int fd = open(daemon->log, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    ck_assert_int_gt(fcntl(fd, F_SETPIPE_SZ, 4096), 0);
    while (write(fd, "\n", 1) == 1)
        continue;
    return fd;
}

/* Whether what has been read from the pipe, now or before, holds this text. */
static bool has_read(int fd, const char *text)
{
    static char seen[LOG_BYTES_MAX];
    size_t size = strlen(seen);
    return read(fd, seen + size, sizeof seen - size - 1) != 0 && strstr(seen, text);
}

START_TEST(a_log_that_is_not_read_holds_up_nothing)
{
    int fd = block_log(A);
    cluster_start(2);
    daemon_await_ring(A, "0=a 1=b");
    for (int i = 0; i < 600; i++) {
        kill(A->pid, SIGHUP); /* which logs a line */
        daemon_status(A);
    }
    AWAIT(has_read(fd, "lines were dropped"));
    AWAIT(has_read(fd, "reloaded the settings"));
    /* Nothing reads while it ends, so there must be room for all the lines that still wait. */
    ck_assert_int_gt(fcntl(fd, F_SETPIPE_SZ, LOG_BYTES_MAX / 2), 0);
    unlink(A->log);
    ck_assert_int_eq(daemon_end(A, SIGTERM), 0);
    ck_assert(has_read(fd, "stopped; this node keeps its rank"));
}
END_TEST

START_TEST(the_reason_for_a_failure_waits_for_the_reader)
{
    cluster_start(1);
    int fd = block_log(B);
    daemon_start(B, NULL, ARGS("--state-dir", A->state_dir));
    sleep(3); /* longer than a daemon waits that has not failed */
    AWAIT(has_read(fd, "in use by another ringd"));
    ck_assert_int_eq(daemon_end(B, 0), 1);
    unlink(B->log);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stalls");
    TCase *cases = cluster_case(suite, "stalls");
    tcase_add_checked_fixture(cases, cluster_be_patient, NULL);
    tcase_add_test(cases, a_newcomer_that_crashes_founds_no_ring);
    tcase_add_loop_test(cases, a_node_whose_join_failed_can_found_a_ring, 0, 2);
    tcase_add_test(cases, a_disk_that_turns_slow_is_shown_until_it_is_fast);
    tcase_add_test(cases, a_log_that_is_not_read_holds_up_nothing);
    tcase_add_test(cases, the_reason_for_a_failure_waits_for_the_reader);
    return suite;
}
