/* Removing nodes, with a quorum and by force; who stays out; and whose name is free. */
#include "support/cluster.h"

static void evict(const struct daemon *at, const char *node, bool force)
{
    struct command command = ctl(at, NULL, ARGS("evict", node, force ? "--force" : NULL));
    ck_assert_msg(command.status == 0, "%s", command.err);
}

static void assert_stays_out(struct daemon *daemon)
{
    daemon_start(daemon, NULL, NULL);
    daemon_await_failure(daemon, ARGS("left its ring or was evicted", "--join"));
}

START_TEST(an_evicted_member_exits_and_stays_out_until_joined)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    cluster_start(3);
    evict(c, "0", false);
    ck_assert_int_eq(daemon_end(a, 0), 0);
    ck_assert(daemon_said(a, "evicted"));
    daemon_await_ring(b, "1=b 2=c");
    ck_assert_str_eq(daemon_nodes(b, "absent"), "");

    assert_stays_out(a);
    daemon_start(a, b, NULL);
    daemon_await_ring(a, "1=b 2=c 3=a");
}
END_TEST

START_TEST(a_node_that_left_stays_out_and_its_name_is_free)
{
    struct daemon *b = cluster_node(1), *c = cluster_node(2);
    cluster_start(2);
    ck_assert_int_eq(ctl(b, NULL, ARGS("leave")).status, 0);
    ck_assert_int_eq(daemon_end(b, 0), 0);
    assert_stays_out(b);
    /* A join that came to nothing changes nothing. */
    daemon_start(b, cluster_node(9), NULL);
    AWAIT(daemon_said(b, "waiting for"));
    ck_assert_int_eq(daemon_end(b, SIGTERM), 0);
    assert_stays_out(b);
    daemon_start(c, cluster_node(0), ARGS("--name", "b"));
    daemon_await_ring(c, "0=a 2=b");
}
END_TEST

START_TEST(a_node_evicted_in_its_absence_learns_of_it)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(2);
    daemon_end(b, _i == 0 ? SIGKILL : SIGTERM);
    evict(a, "b", false);
    daemon_start(b, NULL, NULL);
    ck_assert_int_eq(daemon_end(b, 0), 0);
    ck_assert(daemon_said(b, "evicted"));
    assert_stays_out(b);
    daemon_await_ring(a, "0=a");
}
END_TEST

START_TEST(a_reinstalled_machine_gets_its_name_back_after_evict)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    cluster_start(2);
    daemon_start(c, a, ARGS("--name", "B"));
    daemon_await_failure(c, ARGS("the name B is taken", "--name"));

    daemon_end(b, SIGKILL);
    daemon_wipe(b);
    daemon_start(b, a, NULL);
    daemon_await_failure(b, ARGS("the name b is taken", "ringctl evict b"));
    evict(a, "b", false);
    daemon_start(b, a, NULL);
    daemon_await_ring(b, "0=a 2=b");
}
END_TEST

START_TEST(evict_names_what_it_cannot_do)
{
    struct daemon *a = cluster_node(0);
    cluster_start(1);
    ck_assert_contains(ctl(a, NULL, ARGS("evict", "a")).err, "ringctl leave");
    struct command unknown = ctl(a, NULL, ARGS("evict", "7"));
    ck_assert_int_eq(unknown.status, 1);
    ck_assert_contains(unknown.err, "no node 7; it has a");
}
END_TEST

START_TEST(force_rescues_a_ring_whose_lowest_died)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    cluster_start(2);
    daemon_end(a, SIGKILL);
    /* Asked first before b has found that it lacks a quorum, and then after. */
    for (int i = 0; i < 2; i++) {
        struct command gentle = ctl(b, NULL, ARGS("evict", "a"));
        ck_assert_int_eq(gentle.status, 1);
        ck_assert_contains(gentle.err, "--force");
    }
    ck_assert_contains(daemon_text(b, "detail"), "ringctl evict a --force");
    evict(b, "a", true);
    daemon_await_ring(b, "1=b");
    daemon_start(c, b, NULL);
    daemon_await_ring(c, "1=b 2=c");

    /* The old node was not gone after all. It is no part of the new ring. */
    daemon_start(a, NULL, NULL);
    AWAIT(daemon_said(a, "evicted") || daemon_said(a, "different ring"));
    daemon_await_ring(b, "1=b 2=c");
    if (daemon_said(a, "evicted"))
        ck_assert_int_eq(daemon_end(a, 0), 0);
}
END_TEST

START_TEST(force_works_at_once_and_takes_the_other_survivors_along)
{
    cluster_start(4);
    kill(cluster_node(1)->pid, SIGSTOP);
    daemon_end(cluster_node(0), SIGKILL);
    daemon_end(cluster_node(1), SIGKILL);
    evict(cluster_node(3), "a", true);
    daemon_await_ring(cluster_node(2), "2=c 3=d");
    daemon_await_ring(cluster_node(3), "2=c 3=d");

    /* b was only absent, and follows the rest into the new ring. */
    daemon_start(cluster_node(1), NULL, NULL);
    daemon_await_ring(cluster_node(1), "1=b 2=c 3=d");
    daemon_start(cluster_node(0), NULL, NULL);
    ck_assert_int_eq(daemon_end(cluster_node(0), 0), 0);
    assert_stays_out(cluster_node(0));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("eviction");
    TCase *cases = cluster_case(suite, "eviction");
    tcase_add_test(cases, an_evicted_member_exits_and_stays_out_until_joined);
    tcase_add_test(cases, a_node_that_left_stays_out_and_its_name_is_free);
    tcase_add_loop_test(cases, a_node_evicted_in_its_absence_learns_of_it, 0, 2);
    tcase_add_test(cases, a_reinstalled_machine_gets_its_name_back_after_evict);
    tcase_add_test(cases, evict_names_what_it_cannot_do);
    tcase_add_test(cases, force_rescues_a_ring_whose_lowest_died);
    tcase_add_test(cases, force_works_at_once_and_takes_the_other_survivors_along);
    return suite;
}
