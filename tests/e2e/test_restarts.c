/* Nodes that stop or die, one or all, come back with their ranks and as one ring. */
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/cluster.h"

#define ALL "0=a 1=b 2=c"

static bool is_running(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)pid);
    const char *state = strrchr(test_read(path, NULL), ')');
    return state && state[2] != 'Z';
}

START_TEST(a_killed_node_returns_with_its_rank_from_any_address)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(3);
    pid_t engine = (pid_t)daemon_number(a, "engine_pid");
    ck_assert_int_eq(getpgid(engine), getpgid(a->pid));
    daemon_end(a, SIGKILL);
    AWAIT(!is_running(engine));
    daemon_await_ring(b, "1=b 2=c");
    ck_assert_str_eq(daemon_nodes(b, "absent"), "0=a");
    daemon_start(a, NULL, NULL);
    daemon_await_ring(a, ALL);

    daemon_end(a, SIGKILL);
    text_copy(a->address, sizeof a->address, cluster_node(9)->address);
    daemon_start(a, NULL, NULL);
    daemon_await_ring(a, ALL);
    ck_assert_contains(ctl(b, NULL, ARGS("status", "--json")).out, a->address);
}
END_TEST

/* Returns whether the node has stepped out. */
static bool kill_any_engine(const struct daemon *daemon, const struct daemon *witness)
{
    pid_t engine = (pid_t)daemon_number(daemon, "engine_pid");
    if (engine > 1)
        kill(engine, SIGKILL);
    return strstr(daemon_warning(witness, "failing_engine"), "stepped out") &&
           daemon_warning(daemon, "failing_engine")[0] != '\0';
}

START_TEST(a_node_whose_engines_keep_dying_is_out_until_one_holds)
{
    struct daemon *a = cluster_node(0), *c = cluster_node(2);
    cluster_start(3);
    AWAIT(kill_any_engine(c, a));
    ck_assert_int_eq(ctl(a, NULL, ARGS("send", "hello")).status, 0);
    daemon_await_ring(c, "0=a 1=b 2=c");
    AWAIT(json_array_size(json_object_get(daemon_status(c), "warnings")) == 0);
}
END_TEST

START_TEST(a_stuck_engine_is_replaced_and_its_node_stays)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(2);
    struct ring_client *client = daemon_connect(b);
    pid_t engine = (pid_t)daemon_number(b, "engine_pid");
    ck_assert_int_gt(engine, 1);
    kill(engine, SIGSTOP);
    ck_assert_int_eq(ring_send(client, RING_ALL, NULL, "x", 1, DEADLINE_MS), 0);
    ck_assert(!is_running(engine));
    daemon_await_ring(a, "0=a 1=b");
}
END_TEST

static const struct {
    int signal;
    const char *ending;
    const char *starting;
} outages[] = {
    { SIGKILL, "abc", "cba" }, { SIGKILL, "abc", "acb" }, { SIGTERM, "abc", "abc" },
    { SIGTERM, "abc", "cab" }, { SIGTERM, "cba", "bca" },
};

START_TEST(the_ring_forms_again_in_any_order)
{
    cluster_start(3);
    long long ring = daemon_number(cluster_node(0), "ring");
    /* In a power cut, none sees another go. */
    for (unsigned i = 0; i < 3 && outages[_i].signal == SIGKILL; i++)
        kill(cluster_node(i)->pid, SIGSTOP);
    for (const char *name = outages[_i].ending; *name; name++)
        daemon_end(cluster_node((unsigned)(*name - 'a')), outages[_i].signal);

    for (const char *name = outages[_i].starting; *name; name++) {
        struct daemon *daemon = cluster_node((unsigned)(*name - 'a'));
        daemon_start(daemon, NULL, NULL);
        AWAIT(daemon_text(daemon, "mpi_address")[0] != '\0');
        /* Only the last to have stopped in order may go on alone. */
        if (name == outages[_i].starting &&
            (outages[_i].signal == SIGKILL || *name != outages[_i].ending[2]))
            ck_assert(!daemon_number(daemon, "quorate"));
    }
    for (unsigned i = 0; i < 3; i++) {
        daemon_await_ring(cluster_node(i), ALL);
        ck_assert_int_eq(daemon_number(cluster_node(i), "ring"), ring);
    }
}
END_TEST

/* In the larger ring, the last to go may have no connection yet to those that it lets go. */
static const struct {
    unsigned count;
    const char *members;
} rings[] = { { 3, ALL }, { 7, ALL " 3=d 4=e 5=f 6=g" } };

START_TEST(all_may_stop_at_once)
{
    unsigned count = rings[_i].count;
    cluster_be_patient();
    cluster_start(count);
    for (unsigned round = 0; round < 4; round++) {
        for (unsigned i = 0; i < count; i++)
            kill(cluster_node(i)->pid, SIGTERM);
        for (unsigned i = 0; i < count; i++) {
            ck_assert_int_eq(daemon_end(cluster_node(i), 0), 0);
            ck_assert(!daemon_said(cluster_node(i), "did not confirm"));
        }
        for (unsigned i = 0; i < count; i++)
            daemon_start(cluster_node(i), NULL, NULL);
        for (unsigned i = 0; i < count; i++)
            daemon_await_ring(cluster_node(i), rings[_i].members);
    }
}
END_TEST

START_TEST(a_waiting_node_names_the_missing_one_and_the_way_out)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(2);
    daemon_end(b, SIGTERM);
    daemon_end(a, SIGTERM);
    daemon_start(b, NULL, NULL);
    AWAIT(strstr(daemon_text(b, "detail"), "waiting for a"));
    ck_assert_str_eq(daemon_nodes(b, "waiting_for"), "0=a");
    const char *status = ctl(b, NULL, ARGS("status")).out;
    ck_assert_contains(status, a->address);
    ck_assert_contains(status, "ringctl evict a --force");
    ck_assert_int_eq(ring_send(daemon_connect(b), RING_ALL, NULL, "", 0, DEADLINE_MS),
                     RING_EREFUSED);
    AWAIT(daemon_said(b, "a does not answer"));

    ck_assert_int_eq(ctl(b, NULL, ARGS("evict", "a", "--force")).status, 0);
    daemon_await_ring(b, "1=b");
}
END_TEST

START_TEST(a_join_flag_finds_a_ring_whose_addresses_have_all_changed)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(2);
    daemon_end(a, SIGKILL);
    daemon_end(b, SIGKILL);
    text_copy(a->address, sizeof a->address, cluster_node(8)->address);
    text_copy(b->address, sizeof b->address, cluster_node(9)->address);
    daemon_start(a, NULL, NULL);
    daemon_start(b, a, NULL);
    daemon_await_ring(b, "0=a 1=b");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("restarts");
    TCase *cases = cluster_case(suite, "restarts");
    tcase_add_test(cases, a_killed_node_returns_with_its_rank_from_any_address);
    tcase_add_test(cases, a_node_whose_engines_keep_dying_is_out_until_one_holds);
    tcase_add_test(cases, a_stuck_engine_is_replaced_and_its_node_stays);
    tcase_add_loop_test(cases, the_ring_forms_again_in_any_order, 0, COUNT_OF(outages));
    tcase_add_loop_test(cases, all_may_stop_at_once, 0, COUNT_OF(rings));
    tcase_add_test(cases, a_waiting_node_names_the_missing_one_and_the_way_out);
    tcase_add_test(cases, a_join_flag_finds_a_ring_whose_addresses_have_all_changed);
    return suite;
}
