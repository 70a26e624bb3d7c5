/* State directories that are damaged, full, shared or copied. None may become a second ring. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "support/cluster.h"

static bool has_saved_view(const struct daemon *daemon)
{
    char *path = file_join(daemon->state_dir, "state.json");
    bool has = strstr(test_read(path, NULL), "\"view\":{") != NULL;
    free(path);
    return has;
}

/* As a snapshot of a disk would: a running daemon renames files under cp. It is a member a moment
 * before its disk says so. */
static void copy_state(const struct daemon *from, const struct daemon *to)
{
    AWAIT(has_saved_view(from));
    if (from->pid != 0) {
        kill(from->pid, SIGSTOP);
        ck_assert_int_eq(waitpid(from->pid, NULL, WUNTRACED), from->pid);
    }
    struct command copy = command_start(ARGS("cp", "-a", from->state_dir, to->state_dir), NULL);
    ck_assert_int_eq(command_finish(copy).status, 0);
    if (from->pid != 0)
        kill(from->pid, SIGCONT);
}

START_TEST(damaged_state_is_refused_and_kept)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(2);
    daemon_end(b, SIGTERM);
    size_t size;
    const char *good = test_read(test_path("b/state.json"), &size);
    const size_t cuts[] = { 0, size / 2 };
    for (unsigned i = 0; i < 2; i++) {
        const char *path = test_file("b/state.json", good, cuts[i]);
        daemon_start(b, i == 0 ? NULL : a, NULL);
        daemon_await_failure(b, ARGS(path, "damaged", "ringctl evict"));
        ck_assert_uint_eq(strlen(test_read(path, NULL)), cuts[i]);
    }
    test_file("b/state.json", good, size);
    daemon_start(b, NULL, NULL);
    daemon_await_ring(b, "0=a 1=b");
}
END_TEST

START_TEST(a_node_that_cannot_save_stays_and_saves_once_it_can)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    cluster_start(2);
    const char *path = test_path("b/state.json");
    AWAIT(strstr(test_read(path, NULL), "\"rank\":1"));
    /* As on a full disk, the write stops part of the way. */
    struct rlimit limit = { 700, RLIM_INFINITY };
    ck_assert_int_eq(prlimit(b->pid, RLIMIT_FSIZE, &limit, NULL), 0);
    const char *before = test_read(path, NULL);
    daemon_start(c, a, NULL);
    daemon_await_ring(c, "0=a 1=b 2=c"); /* the limit also denies b a sender's memory */
    AWAIT(strstr(daemon_warning(c, "full_disk"), "cannot save the state file"));
    ck_assert_contains(ctl(c, NULL, ARGS("status")).out, "degraded: c is");
    ck_assert_contains(ctl(b, NULL, ARGS("metrics")).out, "ringd_warnings{kind=\"full_disk\"} 1");
    ck_assert_str_eq(test_read(path, NULL), before);

    limit.rlim_cur = RLIM_INFINITY;
    ck_assert_int_eq(prlimit(b->pid, RLIMIT_FSIZE, &limit, NULL), 0);
    AWAIT(daemon_warning(c, "full_disk")[0] == '\0');
    ck_assert_contains(test_read(path, NULL), "\"rank\":2");
}
END_TEST

START_TEST(a_node_that_can_never_save_does_not_start)
{
    struct daemon *b = cluster_node(1);
    cluster_start(2);
    daemon_end(b, SIGTERM);
    const char *obstacle = test_path("b/state.json.new");
    ck_assert_int_eq(unlink(obstacle), 0);
    ck_assert_int_eq(mkdir(obstacle, 0700), 0);
    daemon_start(b, NULL, NULL);
    daemon_await_failure(b, ARGS("cannot save the state file", b->state_dir, "intact"));
    ck_assert_int_eq(rmdir(obstacle), 0);
    daemon_start(b, NULL, NULL);
    daemon_await_ring(b, "0=a 1=b");
}
END_TEST

START_TEST(a_second_daemon_cannot_share_state_port_or_socket)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    daemon_start(b, NULL, ARGS("--state-dir", a->state_dir));
    daemon_await_failure(b, ARGS(a->state_dir, "in use by another ringd", "--state-dir"));
    daemon_start(b, NULL, ARGS("--listen", a->address));
    daemon_await_failure(b, ARGS(a->address, "--listen"));
    daemon_start(b, NULL, ARGS("--socket", a->socket));
    daemon_await_failure(b, ARGS(a->socket, "--socket"));
    daemon_await_ring(a, "0=a");
}
END_TEST

START_TEST(a_clone_of_a_running_node_is_refused)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *clone = cluster_node(2);
    cluster_start(2);
    copy_state(b, clone);
    daemon_start(clone, a, NULL);
    daemon_await_failure(clone, ARGS("belongs to node b", "clone", "--join"));
    daemon_start(clone, NULL, ARGS("--name", "b"));
    daemon_await_failure(clone, ARGS("is a clone", b->address, "--join"));
    AWAIT(daemon_said(b, "clone"));
    daemon_await_ring(b, "0=a 1=b");
    ck_assert_int_eq(daemon_number(a, "view"), 2);
}
END_TEST

/* The copy's record of b's address is no help: b has moved, and the copy has its old one. */
START_TEST(an_old_copy_is_refused_however_often_it_starts)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *copy = cluster_node(2);
    cluster_start(2);
    daemon_end(b, SIGTERM);
    copy_state(b, copy);
    text_copy(copy->address, sizeof copy->address, b->address);
    text_copy(b->address, sizeof b->address, cluster_node(9)->address);
    daemon_start(b, NULL, NULL);
    daemon_await_ring(b, "0=a 1=b");
    long long view = daemon_number(a, "view");

    for (int i = 0; i < 3; i++) {
        daemon_start(copy, NULL, ARGS("--name", "b"));
        daemon_await_failure(copy, ARGS("clone or an old copy", "ringctl evict b"));
    }
    daemon_await_ring(b, "0=a 1=b");
    ck_assert_int_eq(daemon_number(a, "view"), view);
}
END_TEST

START_TEST(an_image_of_a_lone_node_can_join_it)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    copy_state(a, b);
    daemon_start(b, a, NULL);
    daemon_await_ring(b, "0=a 1=b");
}
END_TEST

START_TEST(a_node_of_another_ring_is_told_so)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *other = cluster_node(2);
    cluster_start(2);
    if (_i == 1)
        daemon_separate_key(other);
    daemon_start(other, NULL, NULL);
    daemon_await_members(other, 1);
    daemon_end(b, SIGTERM);
    daemon_end(a, SIGTERM);
    daemon_start(b, other, NULL);
    AWAIT(daemon_said(b, "different ring"));
    ck_assert(daemon_said(b, "empty its state directory"));
    daemon_await_ring(other, "0=c");
    ck_assert(!daemon_number(b, "quorate"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state_dir");
    TCase *cases = cluster_case(suite, "state_dir");
    tcase_add_checked_fixture(cases, cluster_be_patient, NULL);
    tcase_add_test(cases, damaged_state_is_refused_and_kept);
    tcase_add_test(cases, a_node_that_cannot_save_stays_and_saves_once_it_can);
    tcase_add_test(cases, a_node_that_can_never_save_does_not_start);
    tcase_add_test(cases, a_second_daemon_cannot_share_state_port_or_socket);
    tcase_add_test(cases, a_clone_of_a_running_node_is_refused);
    tcase_add_test(cases, an_old_copy_is_refused_however_often_it_starts);
    tcase_add_test(cases, an_image_of_a_lone_node_can_join_it);
    tcase_add_loop_test(cases, a_node_of_another_ring_is_told_so, 0, 2);
    return suite;
}
