/* ringctl bench, whose counts must be those of the messages that the ring carried. */
#include "support/cluster.h"

static json_int_t delivered(const struct daemon *daemon, const char *type)
{
    json_int_t count = -1;
    json_unpack(daemon_status(daemon), "{s:{s:{s:I}}}", "traffic", type, "delivered", &count);
    return count;
}

/* Latency takes one message more, or several. */
static void check_report(struct command bench, const char *type, json_int_t size)
{
    ck_assert_msg(bench.status == 0, "%s", bench.err);
    json_t *report = json_loads(bench.out, 0, NULL);
    const char *reported_type = "";
    json_int_t reported_size = -1;
    json_int_t messages = 0;
    json_int_t median_us = 0;
    json_int_t p99_us = 0;
    ck_assert_int_eq(json_unpack(report, "{s:s, s:[{s:I, s:I, s:I, s:I}!]}", "type", &reported_type,
                                 "results", "size", &reported_size, "messages", &messages,
                                 "latency_median_us", &median_us, "latency_p99_us", &p99_us),
                     0);
    ck_assert_str_eq(reported_type, type);
    ck_assert_int_eq(reported_size, size);
    ck_assert(messages > 0 && median_us > 0 && p99_us >= median_us);
    AWAIT(delivered(cluster_node(1), type) > messages);
    json_decref(report);
}

START_TEST(measures_both_types_and_refuses_bad_arguments)
{
    cluster_start(2);
    struct daemon *a = cluster_node(0);
    check_report(ctl(a, NULL, ARGS("bench", "--size", "0", "--seconds", "0.02", "--json")), "A", 0);
    check_report(
        ctl(a, NULL, ARGS("bench", "--to", "b", "--size", "70000", "--seconds", "0.02", "--json")),
        "B", 70000);
    ck_assert_contains(ctl(a, NULL, ARGS("bench", "--seconds", "0.01")).out, "\n     65536 ");

    ck_assert_contains(ctl(a, NULL, ARGS("bench", "--to", "z")).err, "z is not in the ring");
    ck_assert_int_eq(ctl(a, NULL, ARGS("bench", "--size", "16777217")).status, 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("bench");
    tcase_add_test(cluster_case(suite, "bench"), measures_both_types_and_refuses_bad_arguments);
    return suite;
}
