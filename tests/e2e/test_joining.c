/* Joining: through any member, many at once, and with whatever was left on the command line. */
#include <stdio.h>

#include "support/cluster.h"

static long long link_opened_in(const struct daemon *daemon, int peer)
{
    const json_t *links = json_object_get(daemon_status(daemon), "links");
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *link = json_array_get(links, i);
        if (json_integer_value(json_object_get(link, "peer")) == peer)
            return json_integer_value(json_object_get(link, "opened_in_view"));
    }
    return 0;
}

START_TEST(joins_at_once_through_different_nodes_get_distinct_ranks)
{
    cluster_start(2);
    for (unsigned i = 2; i < 6; i++)
        daemon_start(cluster_node(i), cluster_node(i % 2), NULL);
    unsigned ranks = 0;
    for (unsigned i = 0; i < 6; i++) {
        daemon_await_members(cluster_node(i), 6);
        ranks |= 1U << daemon_number(cluster_node(i), "rank");
    }
    ck_assert_uint_eq(ranks, 077);
    const char *members = daemon_nodes(cluster_node(0), "members");
    ck_assert_contains(members, "0=a 1=b 2=");
    for (unsigned i = 0; i < 6; i++)
        daemon_await_ring(cluster_node(i), members);
}
END_TEST

START_TEST(only_the_links_at_the_gap_are_remade)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    struct daemon *d = cluster_node(3);
    cluster_start(4);
    ck_assert_int_eq(link_opened_in(a, 1), 2);
    ck_assert_int_eq(link_opened_in(b, 2), 3);
    ck_assert_int_eq(link_opened_in(c, 3), 4);
    ck_assert_int_eq(link_opened_in(d, 0), 4);

    /* A returning node enters at its rank. */
    ck_assert_int_eq(daemon_end(b, SIGTERM), 0);
    daemon_await_ring(a, "0=a 2=c 3=d");
    daemon_start(b, NULL, NULL);
    daemon_await_ring(b, "0=a 1=b 2=c 3=d");
    ck_assert_int_eq(link_opened_in(a, 1), 6);
    ck_assert_int_eq(link_opened_in(b, 2), 6);
    ck_assert_int_eq(link_opened_in(c, 3), 4);
    ck_assert_int_eq(link_opened_in(d, 0), 4);
}
END_TEST

static const char *list_of(const struct daemon *first, const struct daemon *second)
{
    static char list[2 * sizeof first->address];
    snprintf(list, sizeof list, "%s,%s", first->address, second->address);
    return list;
}

START_TEST(a_list_may_name_absent_machines_and_the_joiner_itself)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    cluster_start(1);
    daemon_start(b, NULL, ARGS("--join", list_of(cluster_node(9), a)));
    daemon_await_ring(b, "0=a 1=b");
    daemon_start(c, NULL, ARGS("--join", list_of(c, b)));
    daemon_await_ring(c, "0=a 1=b 2=c");
}
END_TEST

START_TEST(a_joiner_waits_for_its_member_and_says_so)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    test_file("ring.key", "sixteen bytes or more", 21);
    daemon_start(b, a, NULL);
    AWAIT(strstr(daemon_text(b, "detail"), a->address));
    ck_assert_contains(ctl(b, NULL, ARGS("status")).out, "waiting for");
    AWAIT(daemon_said(b, "waiting for") && daemon_said(b, a->address));
    ck_assert(!daemon_number(b, "quorate"));
    ck_assert_int_eq(ctl(b, NULL, ARGS("send", "early")).status, 1);

    daemon_start(a, NULL, NULL);
    daemon_await_ring(b, "0=a 1=b");
}
END_TEST

START_TEST(a_list_of_a_bad_name_and_a_hopeless_seed_is_not_tried_without_pause)
{
    struct daemon *a = cluster_node(0);
    test_file("ring.key", "sixteen bytes or more", 21);
    /* A name with an empty label fails without any look-up on the network. */
    char seeds[64];
    snprintf(seeds, sizeof seeds, "no..name,%s", a->address);
    daemon_start(a, NULL, ARGS("--join", seeds));
    AWAIT(daemon_said(a, "this node itself"));
    AWAIT(strstr(daemon_text(a, "detail"), "no..name"));
}
END_TEST

START_TEST(joining_only_oneself_is_an_error)
{
    struct daemon *a = cluster_node(0);
    test_file("ring.key", "sixteen bytes or more", 21);
    daemon_start(a, a, NULL);
    daemon_await_failure(a, ARGS("this node itself", "without --join"));
}
END_TEST

START_TEST(a_node_that_was_always_alone_gives_up_its_ring)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    daemon_separate_key(b);
    daemon_start(b, NULL, NULL);
    cluster_start(1);
    daemon_await_ring(b, "0=b");
    ck_assert_int_eq(daemon_end(b, SIGTERM), 0);

    daemon_start(b, a, ARGS("--token", daemon_invite(a)));
    daemon_await_ring(b, "0=a 1=b");
    ck_assert_str_eq(test_read(b->key_file, NULL), test_read(a->key_file, NULL));
}
END_TEST

START_TEST(saved_membership_overrides_a_leftover_join_and_token)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *other = cluster_node(2);
    cluster_start(1);
    daemon_start(other, NULL, NULL);
    const char *token = daemon_invite(a);
    daemon_separate_key(b);
    daemon_start(b, a, ARGS("--token", token));
    daemon_await_ring(b, "0=a 1=b");

    /* The same member; a machine that is down; a member of another ring with the same key. */
    const struct daemon *leftovers[] = { a, cluster_node(9), other };
    for (unsigned i = 0; i < 3; i++) {
        ck_assert_int_eq(daemon_end(b, SIGTERM), 0);
        daemon_start(b, leftovers[i], ARGS("--token", token));
        daemon_await_ring(b, "0=a 1=b");
    }
    daemon_await_ring(other, "0=c");
}
END_TEST

/* As after a first start that obtained the key, but ended before it was admitted. */
START_TEST(a_spent_token_gives_way_to_the_saved_key)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    const char *token = daemon_invite(a);
    daemon_separate_key(b);
    daemon_start(b, a, ARGS("--token", token, "--name", "a"));
    daemon_await_failure(b, ARGS("is taken"));
    daemon_start(b, NULL, ARGS("--token", token, "--join", list_of(a, cluster_node(9))));
    daemon_await_ring(b, "0=a 1=b");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("joining");
    TCase *cases = cluster_case(suite, "joining");
    tcase_add_checked_fixture(cases, cluster_be_patient, NULL);
    tcase_add_test(cases, joins_at_once_through_different_nodes_get_distinct_ranks);
    tcase_add_test(cases, only_the_links_at_the_gap_are_remade);
    tcase_add_test(cases, a_list_may_name_absent_machines_and_the_joiner_itself);
    tcase_add_test(cases, a_joiner_waits_for_its_member_and_says_so);
    tcase_add_test(cases, a_list_of_a_bad_name_and_a_hopeless_seed_is_not_tried_without_pause);
    tcase_add_test(cases, joining_only_oneself_is_an_error);
    tcase_add_test(cases, a_node_that_was_always_alone_gives_up_its_ring);
    tcase_add_test(cases, saved_membership_overrides_a_leftover_join_and_token);
    tcase_add_test(cases, a_spent_token_gives_way_to_the_saved_key);
    return suite;
}
