/* The registry, and jobs on several daemons of one machine. tests/jobs has those across hosts. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/object.h"
#include "lib/ring/registry.h"
#include "support/cluster.h"

static const char guest[] = BUILD_DIR "/tests/jobs/guest";

static bool holds(struct ring_client *client, const char *key)
{
    json_t *value;
    int result = ring_registry_get(client, key, &value);
    ck_assert_msg(result >= 0, "%s", ring_error_text());
    json_decref(value);
    return result == 0;
}

START_TEST(registry_is_the_same_on_every_node)
{
    cluster_start(2);
    struct ring_client *a = daemon_connect(cluster_node(0)), *b = daemon_connect(cluster_node(1));
    for (uint64_t expected = 1; expected <= 50; expected++) {
        uint64_t number;
        ck_assert_int_eq(ring_registry_count(expected % 2 ? a : b, "n", &number), 0);
        ck_assert_uint_eq(number, expected);
        ck_assert_int_eq(ring_registry_put(a, "k", json_null(), RING_REGISTRY_IF_ABSENT), 0);
        ck_assert(holds(b, "k"));
        ck_assert_int_eq(ring_registry_delete(b, "k"), RING_EFAILED);
        ck_assert_int_eq(ring_registry_revoke(b, "k"), 0);
        ck_assert(!holds(a, "k"));
    }

    /* Quotes are the worst case: each is escaped in the value, and again in the request. */
    size_t length = RING_REGISTRY_VALUE_MAX / 2 - 1;
    char *quotes = memset(malloc(length + 1), '"', length + 1);
    ck_assert_int_eq(ring_registry_put(b, "big", json_stringn(quotes, length + 1), 0), RING_EINVAL);
    ck_assert_int_eq(
        ring_registry_put(b, "big", json_stringn(quotes, length), RING_REGISTRY_HISTORY), 0);
    free(quotes);
    ck_assert_int_eq(ring_registry_put(b, "owned", json_true(), 0), 0);
    daemon_start(cluster_node(2), cluster_node(0), NULL);
    daemon_await_members(cluster_node(2), 3);
    struct ring_client *c = daemon_connect(cluster_node(2));
    ck_assert(holds(c, "owned"));
    daemon_end(cluster_node(1), SIGKILL);
    daemon_await_members(cluster_node(2), 2);
    ck_assert(holds(c, "big") && !holds(c, "owned"));
}
END_TEST

START_TEST(waiter_hears_that_an_owner_has_gone)
{
    cluster_start(2);
    struct ring_client *owner, *waiter = daemon_connect(cluster_node(1));
    ck_assert_int_eq(ring_connect(cluster_node(0)->socket, &owner), 0);
    ck_assert_int_eq(ring_registry_put(owner, "x/1", json_true(), 0), 0);
    json_t *entries;
    uint64_t revision;
    ck_assert_int_eq(ring_registry_list(waiter, "x/", &entries, &revision), 0);
    ck_assert_uint_eq(json_object_size(entries), 1);
    ck_assert_int_eq(ring_registry_follow(waiter, "x/", &entries, &revision, 20), RING_ETIMEOUT);
    ring_close(owner);
    ck_assert_int_eq(ring_registry_follow(waiter, "x/", &entries, &revision, DEADLINE_MS), 0);
    ck_assert_uint_eq(json_object_size(entries), 0);
    json_decref(entries);
    ck_assert(!holds(waiter, "x/1"));
}
END_TEST

START_TEST(daemons_of_one_machine_are_nodes_of_their_own)
{
    cluster_start(2);
    struct command run = ctl(cluster_node(1), NULL, ARGS("run", "-n", "3", guest));
    ck_assert_msg(run.status == 0, "%s", run.err);
    ck_assert_contains(run.out, "0/3 on a with 2: sum 3\n");
    ck_assert_contains(run.out, "1/3 on b with 1: sum 3\n");
    ck_assert_str_eq(ctl(cluster_node(0), "x\ny\nz", ARGS("scatter", "--", "tr", "x-z", "X-Z")).out,
                     "X\nY\nZ");
}
END_TEST

START_TEST(job_outlives_a_stopped_daemon_and_is_picked_up_by_the_next)
{
    cluster_start(2);
    struct command job =
        ctl_start(cluster_node(0), NULL,
                  ARGS("exec", "--nodes", "b", "sh", "-c",
                       "trap 'echo woken; exit 3' USR1; echo $$; while :; do sleep 0.05; done"));
    AWAIT(strchr(test_read(job.out_path, NULL), '\n'));
    pid_t pid = (pid_t)strtol(test_read(job.out_path, NULL) + strlen("b: "), NULL, 10);
    ck_assert_int_eq(daemon_end(cluster_node(1), SIGTERM), 0);
    ck_assert_int_eq(kill(pid, SIGUSR1), 0);
    AWAIT(kill(pid, 0) != 0);
    daemon_start(cluster_node(1), NULL, NULL);
    job = command_finish(job);
    ck_assert_int_eq(job.status, 3);
    ck_assert_contains(job.out, "b: woken\n");
}
END_TEST

static json_t *await_machine(struct ring_client *client, const char *key)
{
    AWAIT(holds(client, key));
    json_t *machine;
    ck_assert_int_eq(ring_registry_get(client, key, &machine), 0);
    json_object_del(machine, "host");
    return machine;
}

START_TEST(a_node_offers_what_it_has_or_what_it_is_told_to)
{
    cluster_start(1);
    cluster_configure("slots = 9; memory = \"1.5G\"; gpus = 3; labels = [\"fast\", \"x.1\"];");
    daemon_start(cluster_node(1), cluster_node(0), ARGS("--slots", "0"));
    daemon_await_members(cluster_node(0), 2);
    struct ring_client *client = daemon_connect(cluster_node(0));
    json_t *plain = await_machine(client, "machine/0"), *told = await_machine(client, "machine/1");
    ck_assert_int_eq(number_at(plain, "slots"), number_at(plain, "cores"));
    ck_assert_int_gt(number_at(plain, "memory"), 64L << 20);
    ck_assert_int_le(number_at(plain, "memory"), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    json_object_del(told, "cores");
    char *text = json_dumps(told, JSON_COMPACT | JSON_SORT_KEYS);
    ck_assert_str_eq(
        text, "{\"gpus\":3,\"labels\":[\"fast\",\"x.1\"],\"memory\":1610612736,\"slots\":0}");
    free(text);
    json_decref(plain);
    json_decref(told);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("jobs");
    TCase *cases = cluster_case(suite, "jobs");
    tcase_add_test(cases, registry_is_the_same_on_every_node);
    tcase_add_test(cases, waiter_hears_that_an_owner_has_gone);
    tcase_add_test(cases, daemons_of_one_machine_are_nodes_of_their_own);
    tcase_add_test(cases, job_outlives_a_stopped_daemon_and_is_picked_up_by_the_next);
    tcase_add_test(cases, a_node_offers_what_it_has_or_what_it_is_told_to);
    return suite;
}
