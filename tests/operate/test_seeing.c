/* ringctl top and metrics, the probe at the daemon's start, and the example of libring. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/ring/figures.h"
#include "support/cluster.h"

static json_t *top(unsigned node)
{
    struct command run = ctl(cluster_node(node), NULL, ARGS("top", "--json", "--interval", "0.2"));
    ck_assert_msg(run.status == 0, "%s", run.err);
    return json_loads(run.out, 0, NULL);
}

static json_t *member_of(const json_t *report, unsigned rank, const char *field)
{
    return json_object_get(json_array_get(json_object_get(report, "members"), rank), field);
}

/* Negative if the node did not answer in time. */
static double rate_of(const json_t *report, unsigned rank, const char *type, const char *counter)
{
    const json_t *rate =
        json_object_get(json_object_get(member_of(report, rank, "per_second"), type), counter);
    return rate ? json_real_value(rate) : -1;
}

static bool all_answered(json_t **report, unsigned node, unsigned count)
{
    json_decref(*report);
    *report = top(node);
    for (unsigned rank = 0; rank < count; rank++) {
        if (rate_of(*report, rank, "A", "sent") < 0)
            return false;
    }
    return true;
}

START_TEST(top_asks_only_while_it_runs_and_counts_none_of_it)
{
    cluster_start(3);
    struct ring_client *listener = daemon_connect(cluster_node(2));
    const struct ring_event *event;
    ck_assert_int_eq(ring_subscribe(listener, FIGURES_CHANNEL, RING_REPLAY), 0);
    ck_assert_int_eq(ring_receive(listener, 0, &event), 0);
    ck_assert_int_eq(ring_receive(listener, 300, &event), RING_ETIMEOUT);

    json_t *report = NULL;
    AWAIT(all_answered(&report, 0, 3));
    for (unsigned rank = 0; rank < 3; rank++) {
        ck_assert(rate_of(report, rank, "A", "delivered") == 0);
        ck_assert(rate_of(report, rank, "B", "delivered") == 0);
        ck_assert(rate_of(report, rank, "B", "sent") == 0);
        ck_assert_int_gt(json_integer_value(member_of(report, rank, "round_trip_us")), 0);
        ck_assert_int_eq(json_integer_value(member_of(report, rank, "cpus")),
                         sysconf(_SC_NPROCESSORS_ONLN));
    }
    json_decref(report);
    ck_assert_int_eq(ring_receive(listener, 0, &event), 0);
    ck_assert_int_eq(event->from, 0);
}
END_TEST

START_TEST(top_shows_who_sends_to_whom_and_where_jobs_run)
{
    cluster_start(3);
    struct command job =
        ctl_start(cluster_node(0), NULL, ARGS("exec", "--nodes", "b", "--", "sleep", "100"));
    AWAIT(strstr(ctl(cluster_node(0), NULL, ARGS("jobs")).out, "running"));
    struct command flood = ctl_start(cluster_node(1), NULL,
                                     ARGS("bench", "--to", "c", "--size", "64", "--seconds", "60"));
    json_t *report = NULL;
    AWAIT(all_answered(&report, 0, 3) && rate_of(report, 1, "B", "sent") > 0 &&
          rate_of(report, 2, "B", "delivered") > 0);
    kill(flood.pid, SIGKILL);
    command_finish(flood);
    ck_assert(rate_of(report, 0, "B", "sent") == 0 && rate_of(report, 2, "B", "sent") == 0);
    ck_assert(rate_of(report, 0, "B", "delivered") == 0);
    for (unsigned rank = 0; rank < 3; rank++)
        ck_assert_uint_eq(json_array_size(member_of(report, rank, "jobs")), rank == 1);
    json_decref(report);

    ck_assert_int_eq(daemon_end(cluster_node(2), SIGTERM), 0);
    daemon_await_members(cluster_node(0), 2);
    const char *text = ctl(cluster_node(0), NULL, ARGS("top", "--interval", "0.1")).out;
    ck_assert_contains(text, "   2  c     absent: stopped at 2");
    ck_assert_contains(text, "  sleep 100\n");
    ck_assert_contains(text, "Z  c stopped\n");
    ck_assert_ptr_null(strchr(text, '\033'));
    kill(job.pid, SIGTERM);
    command_finish(job);
}
END_TEST

START_TEST(metrics_count_what_was_sent)
{
    struct command down = ctl(cluster_node(1), NULL, ARGS("metrics"));
    ck_assert_int_eq(down.status, 1);
    ck_assert_str_eq(down.out, "# HELP ringd_up Whether the daemon answers.\n"
                               "# TYPE ringd_up gauge\nringd_up 0\n");
    cluster_start(2);
    ck_assert_int_eq(ctl(cluster_node(1), "1\n2\n3\n", ARGS("send")).status, 0);
    ck_assert_int_eq(ctl(cluster_node(0), "4\n5\n", ARGS("send", "--to", "b")).status, 0);
    static const char *const lines[] = {
        "\nringd_up 1\n",
        "\nringd_node_info{name=\"b\",address=\"127.",
        "\nringd_quorate 1\n",
        "\nringd_rank 1\n",
        "\nringd_members 2\n",
        "\n# TYPE ringd_sent_messages_total counter\n",
        "\nringd_sent_messages_total{type=\"A\"} 3\nringd_sent_messages_total{type=\"B\"} 0\n",
        "\nringd_delivered_messages_total{type=\"B\"} 2\n",
        "\nringd_link_sent_bytes_total{peer=\"0\"} ",
    };
    const char *text = ctl(cluster_node(1), NULL, ARGS("metrics")).out;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        ck_assert_contains(text, lines[i]);
}
END_TEST

static const struct {
    const char *version;
    const char *device;
    bool probed;
} claims[] = {
    { "4.0.2", "ch4:ofi", true },  { "5.0.2rc1", "ch4:ofi", true },    { "5.0.2", "ch4:ucx", true },
    { "5.0.2", "ch4:ofi", false }, { "5.0.10", "ch4:ucx ofi", false },
};

/* A lone node accepts no link, so it starts with this MPICH exactly if that is not probed. */
START_TEST(only_a_known_good_mpich_is_spared_the_probe)
{
    struct daemon *daemon = cluster_node(0);
    setenv("UNFIT_VERSION", claims[_i].version, true);
    setenv("UNFIT_DEVICE", claims[_i].device, true);
    setenv("LD_PRELOAD", BUILD_DIR "/tests/operate/libunfit_mpich.so", true);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", true);
    daemon_start(daemon, NULL, NULL);
    if (!claims[_i].probed) {
        daemon_await_members(daemon, 1);
        return;
    }
    ck_assert_int_eq(daemon_end(daemon, 0), 1);
    ck_assert(daemon_said(daemon, "cannot accept and connect: it fails in MPI_Comm_accept"));
    ck_assert(daemon_said(daemon, claims[_i].version));
    ck_assert(daemon_said(daemon, "scripts/install"));
}
END_TEST

START_TEST(chat_example_shows_every_line_in_order)
{
    cluster_start(2);
    setenv("RING_SOCKET", cluster_node(0)->socket, true);
    const char *chat = BUILD_DIR "/examples/chat";
    struct command waiting = command_start(
        ARGS("bash", "-c", "mkfifo \"$1\" && exec \"$0\" <>\"$1\"", chat, test_path("keys")), NULL);
    AWAIT(strstr(test_read(waiting.out_path, NULL), "* 2 in the ring\n"));
    setenv("RING_SOCKET", cluster_node(1)->socket, true);
    ck_assert_int_eq(command_finish(command_start(ARGS(chat), "one\r\nt\033wo")).status, 0);
    AWAIT(strstr(test_read(waiting.out_path, NULL), "wo\n"));
    kill(waiting.pid, SIGTERM);
    ck_assert_str_eq(command_finish(waiting).out, "* 2 in the ring\n1: one\n1: t?wo\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("seeing");
    TCase *cases = cluster_case(suite, "seeing");
    tcase_add_test(cases, top_asks_only_while_it_runs_and_counts_none_of_it);
    tcase_add_test(cases, top_shows_who_sends_to_whom_and_where_jobs_run);
    tcase_add_test(cases, metrics_count_what_was_sent);
    tcase_add_loop_test(cases, only_a_known_good_mpich_is_spared_the_probe, 0, COUNT_OF(claims));
    tcase_add_test(cases, chat_example_shows_every_line_in_order);
    return suite;
}
