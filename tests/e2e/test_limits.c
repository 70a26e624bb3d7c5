/* The limits on a job's processes, and their shares of a node's slots and GPUs. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/core/warden.h"
#include "jobs/protocol/cores.h"
#include "jobs/protocol/supply.h"
#include "jobs/protocol/wire.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/cluster.h"

/* Takes 40 MB, and then goes on as the rest says. */
#define HOG(rest) "perl -e '$x = 1; $x x= 4e7; " rest "'"

#define SHOW_SHARE                                                 \
    "echo $(grep Cpus_allowed_list /proc/self/status | cut -f 2) " \
    "${CUDA_VISIBLE_DEVICES-unset}/${OMP_NUM_THREADS-unset}"

static void assert_ending(const char *job, int status, const char *limit, const char *reason)
{
    struct command wait = ctl(cluster_node(0), NULL, ARGS("wait", job, "--json"));
    ck_assert_msg(wait.status == status, "status %d: %s%s", wait.status, wait.out, wait.err);
    json_t *record = json_loads(wait.out, 0, NULL);
    ck_assert_str_eq(text_at(record, "state"), status != 0 ? "failed" : "done");
    ck_assert_str_eq(text_at(record, "limit"), limit);
    ck_assert_contains(text_at(record, "reason"), reason);
    json_decref(record);
}

START_TEST(time_fails_a_job_that_exits_well_and_its_children_get_the_grace)
{
    cluster_start(2);
    const char *script = "(trap 'echo warned; t=1' TERM; until [ $t ]; do sleep 0.05; done;"
                         " sleep 0.8; echo saved) & trap 'exit 0' TERM; wait";
    struct command run = ctl(cluster_node(0), NULL,
                             ARGS("run", "-n", "2", "--time", "0.5", "--", "sh", "-c", script));
    ck_assert_int_eq(run.status, 124);
    ck_assert_str_eq(run.out, "warned\nwarned\nsaved\nsaved\n");
    ck_assert_contains(run.err, "reached the limit of 0.5 s (--time)");
    assert_ending("1", 124, "time", "reached the limit of 0.5 s");
    ctl_output(cluster_node(0), ARGS("exec", "--time", "1m", "--", "true"));
    assert_ending("2", 0, "", "");
}
END_TEST

START_TEST(time_ends_a_deaf_process_while_its_daemon_is_away)
{
    cluster_start(1);
    uint64_t before_ms = clock_now_ms();
    ctl_output(cluster_node(0), ARGS("run", "--detach", "--time", "0.5", "--", "sh", "-c",
                                     "trap '' TERM; echo $$; exec sleep 600"));
    pid_t pid = 0;
    AWAIT((pid = (pid_t)strtol(ctl_output(cluster_node(0), ARGS("logs", "1")), NULL, 10)) != 0);
    daemon_end(cluster_node(0), SIGKILL);
    AWAIT(kill(pid, 0) != 0);
    ck_assert_uint_ge(clock_now_ms() - before_ms, 10500);
    daemon_start(cluster_node(0), NULL, NULL);
    daemon_await_members(cluster_node(0), 1);
    assert_ending("1", 124, "time", "rank 0 on a reached the limit");
}
END_TEST

START_TEST(memory_counts_children_and_orphans_but_shared_pages_once)
{
    cluster_start(2);
    const char *sharing = HOG("fork; fork; select $a, $a, $a, 0.4; 1 while wait > 0");
    struct command run =
        ctl(cluster_node(0), NULL, ARGS("exec", "--mem", "64M", "--", "sh", "-c", sharing));
    ck_assert_msg(run.status == 0, "%s", run.err);
    ck_assert_str_eq(run.err, "ringctl: job 1: where ringd has no memory cgroup, --mem is only "
                              "checked ten times a second; see ringd-jobs(7)\n");

    const char *two = "(" HOG("sleep 600") " &); setsid " HOG("sleep 600") "; true";
    ctl(cluster_node(0), NULL, ARGS("run", "-n", "1", "--mem", "64M", "--", "sh", "-c", two));
    assert_ending("2", 137, "memory", "rank 0 on a was killed for taking over 64M of memory");
}
END_TEST

static const char *const bad_limits[][3] = {
    { "--time", "0", "leave it out for no limit" },
    { "--mem", "512", "use a size from 1M" },
};

START_TEST(a_bad_limit_is_refused)
{
    const char *const *words = bad_limits[_i];
    struct command run = ctl(cluster_node(0), NULL, ARGS("run", words[0], words[1], "--", "true"));
    ck_assert_int_eq(run.status, 2);
    ck_assert_contains(run.err, words[2]);
}
END_TEST

static void keep_output(void *output, const struct frame *frame)
{
    if (frame->type == AGENT_STDOUT)
        text_append(output, KIB, "%.*s", (int)frame->payload.size, frame->payload.data);
}

static void fail_at_close(void *output)
{
    ck_abort_msg("the agent hung up after \"%s\"", (char *)output);
}

/* What the first two processes see, at a site that has these fields and no grant. */
static void show_shares(const char *const *fields, char output[KIB])
{
    struct ring_client *client = daemon_connect(cluster_node(0));
    struct ring_members *members;
    ck_assert_int_eq(ring_members_get(client, DEADLINE_MS, &members), 0);
    struct supply supply = { 0 };
    for (const char *const *field =
             ARGS("version=" AGENT_VERSION, "job=1", "caller=/", "command=sh", "command=-c",
                  "command=" SHOW_SHARE "; exec sleep 600");
         *field != NULL; field++)
        fields_add(&supply.setup, "%s", *field);
    for (; *fields != NULL; fields++)
        fields_add(&supply.setup, "%s", *fields);
    struct new_site site = { .node = members->members };
    struct error error;
    ck_assert_msg(supply_sites(client, 1, &supply, &site, 1, &error) == 0, "%s", error.text);

    sd_event *loop;
    ck_assert_int_ge(sd_event_new(&loop), 0);
    static const struct wire_events events = { keep_output, fail_at_close };
    struct wire wire;
    wire_open(&wire, loop, site.fd, &events, output);
    wire_send(&wire, FRAME(AGENT_WATCH));
    wire_send(&wire, FRAME(AGENT_ATTACH, .number = 1));
    output[0] = '\0';
    for (uint32_t process = 0; process < 2; process++) {
        size_t before = strlen(output);
        wire_send(&wire, FRAME(AGENT_START, process));
        wire_flush(&wire);
        AWAIT(sd_event_run(loop, 0) >= 0 && strlen(output) > before);
    }
    wire_send(&wire, FRAME(AGENT_WARDEN + WARDEN_DISMISS));
    wire_flush(&wire);
    wire_close(&wire);
    sd_event_unref(loop);
    supply_clear(&supply);
    ring_members_destroy(members);
}

/* The daemons are held to CPUs 0 and 1. Each line of the output begins with its rank. */
static const struct {
    const char *config;
    unsigned nodes;
    const char *options[4];
    const char *lines[2];
} grants[] = {
    { "slots = 2;", 1, { "-n", "2", "--cores", "1" }, { "0: 0 /1\n", "1: 1 /1\n" } },
    { "slots = 2;", 1, { "-n", "1", "--cores", "2" }, { "0: 0-1 /2\n", "" } },
    { "slots = 1;", 2, { "--nodes", "b", "--env", "OMP_NUM_THREADS=7" }, { "0: 1 /7\n", "" } },
    { "slots = 3;", 1, { "-n", "2", "--cores", "1" }, { "0: 0-1 /1\n", "1: 0-1 /1\n" } },
    { "slots = 2;", 1, { "-n", "2", "--bind", "none" }, { "0: 0-1 /1\n", "1: 0-1 /1\n" } },
};

START_TEST(a_queued_process_has_the_cores_of_its_slots)
{
    cluster_configure(grants[_i].config);
    cluster_start(grants[_i].nodes);
    const char *const *options = grants[_i].options, *const *lines = grants[_i].lines;
    const char *script = "echo $PMI_RANK: $(" SHOW_SHARE ")";
    ctl_output(cluster_node(0), ARGS("submit", options[0], options[1], options[2], options[3], "--",
                                     "sh", "-c", script));
    assert_ending("1", 0, "", "");
    const char *output = ctl_output(cluster_node(0), ARGS("logs", "1"));
    ck_assert_contains(output, lines[0]);
    ck_assert_contains(output, lines[1]);
    ck_assert_uint_eq(strlen(output), strlen(lines[0]) + strlen(lines[1]));
}
END_TEST

/* Such is the set-up that a rank takes along when it moves. */
START_TEST(the_slots_of_another_site_bind_nothing)
{
    cluster_configure("slots = 2;");
    cluster_start(1);
    char output[KIB];
    show_shares(ARGS("slot=1", "slot=0", "cores=1", "gpus=0"), output);
    ck_assert_str_eq(output, "0-1 /unset\n0-1 /unset\n");
}
END_TEST

START_TEST(each_place_has_its_own_gpus)
{
    cluster_start(1);
    char output[KIB];
    show_shares(ARGS("gpus=2", "gpu=1", "gpu=2", "gpu=5", "gpu=7", "env=CUDA_VISIBLE_DEVICES=0"),
                output);
    ck_assert_str_eq(output, "0-1 1,2/unset\n0-1 5,7/unset\n");
}
END_TEST

static bool hold_to_two_cores(void)
{
    cpu_set_t two;
    CPU_ZERO(&two);
    CPU_SET(0, &two);
    CPU_SET(1, &two);
    return sched_setaffinity(0, sizeof two, &two) == 0 && cores_count() == 2;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *cases = cluster_case(suite, "limits");
    tcase_add_test(cases, time_fails_a_job_that_exits_well_and_its_children_get_the_grace);
    tcase_add_test(cases, time_ends_a_deaf_process_while_its_daemon_is_away);
    tcase_add_test(cases, memory_counts_children_and_orphans_but_shared_pages_once);
    tcase_add_loop_test(cases, a_bad_limit_is_refused, 0, COUNT_OF(bad_limits));
    if (hold_to_two_cores()) {
        tcase_add_loop_test(cases, a_queued_process_has_the_cores_of_its_slots, 0,
                            COUNT_OF(grants));
        tcase_add_test(cases, the_slots_of_another_site_bind_nothing);
        tcase_add_test(cases, each_place_has_its_own_gpus);
    } else {
        puts("# skipped the test of binding: CPUs 0 and 1 are not two cores here");
    }
    return suite;
}
