/* Values, through ringctl and libring. test_power_cuts.c has what they outlive. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/util.h"
#include "support/cluster.h"

#define A cluster_node(0)
#define B cluster_node(1)
#define C cluster_node(2)
#define NOTHING ring_text("")

static const char ringctl[] = RINGCTL;

static uint64_t put(struct ring_client *client, const char *key, const char *value)
{
    uint64_t revision;
    int result = ring_kv_put(client, ring_text(key), ring_text(value), DEADLINE_MS, &revision);
    ck_assert_msg(result == 0, "%s", ring_error_text());
    return revision;
}

/* A key's revision, or 0 if it is absent. */
static uint64_t revision_of(struct ring_client *client, const char *key)
{
    struct ring_entries *found;
    int result = ring_kv_get(client, ring_text(key), DEADLINE_MS, &found);
    ck_assert_msg(result == 0 || result == RING_EABSENT, "%s", ring_error_text());
    uint64_t revision = found ? found->entries->revision : 0;
    ring_entries_destroy(found);
    return revision;
}

static void await_answer(struct ring_client *client)
{
    struct pollfd wait = { .fd = ring_answer_fd(client), .events = POLLIN };
    ck_assert_int_eq(poll(&wait, 1, DEADLINE_MS), 1);
}

START_TEST(commands_store_compare_and_list)
{
    cluster_start(2);
    ck_assert_contains(ctl_failure(A, ARGS("kv", "get", "k")), "there is no key \"k\"");
    ck_assert_str_eq(ctl_output(A, ARGS("kv", "put", "k", "one", "--if-revision", "0")), "");
    ck_assert_str_eq(ctl_output(B, ARGS("kv", "get", "k")), "one\n");
    char first[24], expected[200];
    snprintf(first, sizeof first, "%ju", (uintmax_t)revision_of(daemon_connect(A), "k"));
    snprintf(expected, sizeof expected, "{\"key\": \"k\", \"value\": \"one\", \"revision\": %s}\n",
             first);
    ck_assert_str_eq(ctl_output(B, ARGS("kv", "get", "k", "--json")), expected);

    struct command late =
        ctl(B, NULL, ARGS("kv", "put", "k", "two", "--if-revision", "0", "--json"));
    snprintf(expected, sizeof expected,
             "{\"outcome\": \"conflict\", \"key\": \"k\", \"revision\": %s}\n", first);
    ck_assert_str_eq(late.out, expected);
    ck_assert_int_eq(late.status, 1);
    ctl_failure(B, ARGS("kv", "txn", "put", "l", "x", "if", "k", "0"));
    ctl_failure(A, ARGS("kv", "get", "l"));
    ctl_output(B, ARGS("kv", "txn", "if", "k", first, "put", "k", "", "put", "l/\t", "a\nb"));
    ck_assert_contains(ctl_failure(A, ARGS("kv", "del", "k", "--if-revision", first)),
                       "nothing was changed");
    ck_assert_str_eq(ctl_output(A, ARGS("kv", "list")), "k\t\nl/\\x09\ta\\x0ab\n");
    ck_assert_str_eq(ctl_output(A, ARGS("kv", "list", "k")), "k\t\n");
    ck_assert_contains(ctl_output(A, ARGS("kv", "del", "k", "--json")), "\"deleted\": 1");
    ck_assert_contains(ctl_output(B, ARGS("kv", "del", "k", "--json")), "\"deleted\": 0");

    const char *changes = ctl_output(A, ARGS("kv", "watch", "k", "--from", first, "--count", "2"));
    ck_assert_contains(changes, "\tput\tk\t\n");
    ck_assert_contains(strchr(changes, '\n'), "\tdel\tk\n");
    ck_assert_contains(ctl_failure(A, ARGS("kv", "watch", "--count", "1", "--timeout", "0")),
                       "after 0 of 1");
    ck_assert_contains(ctl_failure(A, ARGS("kv", "watch", "--from", "99999")), "the ring's latest");
}
END_TEST

START_TEST(any_bytes_are_kept_exactly_and_shown_safely)
{
    cluster_start(1);
    static unsigned char bytes[RING_COMMIT_MAX];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)i;
    const char *script = "exec \"$0\" --socket \"$1\" kv put k - <\"$2\"";
    const char *fits = test_file("fits", bytes, sizeof bytes - 1);
    const char *over = test_file("over", bytes, sizeof bytes);
    ck_assert_int_eq(
        command_finish(command_start(ARGS("sh", "-c", script, ringctl, A->socket, fits), NULL))
            .status,
        0);
    ck_assert_contains(
        command_finish(command_start(ARGS("sh", "-c", script, ringctl, A->socket, over), NULL)).err,
        "too large");
    struct command get = ctl(A, NULL, ARGS("kv", "get", "k"));
    ck_assert_uint_eq(get.out_size, sizeof bytes);
    ck_assert(memcmp(get.out, bytes, sizeof bytes - 1) == 0 && get.out[sizeof bytes - 1] == '\n');

    ctl_output(A, ARGS("kv", "put", "%41\xff", "\033[2J\xfe\n"));
    ck_assert_contains(ctl_output(A, ARGS("kv", "list", "%4", "--json")),
                       "{\"key_base64\": \"JTQx/w==\", \"value_base64\": \"G1sySv4K\",");
    setenv("RING_SOCKET", A->socket, true);
    const char *get_at_terminal = RINGCTL " kv get '%41\xff'";
    struct command shown =
        command_finish(command_start(ARGS("script", "-qec", get_at_terminal, "/dev/null"), NULL));
    ck_assert_contains(shown.out, "\\x1b[2J\\xfe\r\n");

    struct ring_client *client = daemon_connect(A);
    struct ring_bytes key = { bytes, RING_KEY_MAX };
    struct ring_entries *found;
    ck_assert_int_eq(ring_kv_put(client, key, key, DEADLINE_MS, NULL), 0);
    ck_assert_int_eq(
        ring_kv_list(client, (struct ring_bytes){ bytes, 1 }, NOTHING, DEADLINE_MS, &found), 0);
    ck_assert(found->count == 1 && found->entries->key.size == key.size);
    ck_assert_mem_eq(found->entries->key.data, bytes, key.size);
    ring_entries_destroy(found);
    ck_assert_int_eq(ring_kv_delete(client, key, DEADLINE_MS), 0);
    ck_assert_int_eq(ring_kv_delete(client, key, DEADLINE_MS), RING_EABSENT);

    key.size++;
    ck_assert_int_eq(ring_kv_put(client, key, NOTHING, DEADLINE_MS, NULL), RING_EINVAL);
    ck_assert_int_eq(ring_kv_put(client, NOTHING, NOTHING, DEADLINE_MS, NULL), RING_EINVAL);
    struct ring_step twice[] = { { RING_DELETE, ring_text("k"), NOTHING, 0 },
                                 { RING_PUT, ring_text("k"), NOTHING, 0 } };
    ck_assert_int_eq(ring_kv_commit(client, twice, 2, DEADLINE_MS, NULL), RING_EINVAL);
    twice[0].flags |= RING_LEASED;
    ck_assert_int_eq(ring_kv_commit(client, twice, 1, DEADLINE_MS, NULL), RING_EINVAL);
}
END_TEST

static const struct {
    const char *words[6];
    const char *complaint;
} slips[] = {
    { { "kv" }, "say what to do" },
    { { "kv", "put", "k" }, "takes a KEY and a VALUE" },
    { { "kv", "get", "" }, "the key has 0 bytes" },
    { { "kv", "get", "k", "--if-revision", "1" }, "does not go with kv get" },
    { { "kv", "txn", "put", "k" }, "a step is" },
    { { "kv", "txn", "del", "k", "del", "k" }, "one condition and one change" },
    { { "lock", "name" }, "the command to run" },
    { { "lock", "--list", "name" }, "--list takes no lock" },
    { { "lock", "name", "--timeout", "10x", "--", "true" }, "as in 90s, 10m and 2h" },
    { { "barrier", "name", "--count", "1", "--timeout", "600h" }, "from 0 to 2000000" },
    { { "barrier", "name" }, "--count" },
};

START_TEST(wrong_usage_is_explained)
{
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        const char *const *w = slips[i].words;
        struct command run = ctl(A, NULL, ARGS(w[0], w[1], w[2], w[3], w[4], w[5]));
        ck_assert_contains(run.err, slips[i].complaint);
        ck_assert_int_eq(run.status, 2);
    }
}
END_TEST

START_TEST(one_of_those_who_race_wins_and_all_agree)
{
    cluster_start(3);
    struct ring_client *clients[] = { daemon_connect(A), daemon_connect(B), daemon_connect(C) };
    struct ring_step steps[] = {
        { RING_PUT, ring_text("copy"), NOTHING, 0 },
        { RING_PUT | RING_IF_REVISION, ring_text("k"), NOTHING, 0 },
    };
    for (int round = 0; round < 10; round++) {
        struct ring_outcome outcomes[COUNT_OF(clients)];
        int results[COUNT_OF(clients)], winners = 0;
        for (size_t i = 0; i < COUNT_OF(clients); i++)
            results[i] = ring_kv_commit(clients[i], steps, 2, 0, &outcomes[i]);
        for (size_t i = 0; i < COUNT_OF(clients); i++) {
            if (results[i] == RING_ETIMEOUT)
                results[i] = ring_kv_commit(clients[i], steps, 2, DEADLINE_MS, &outcomes[i]);
            winners += results[i] == 0;
            ck_assert(results[i] == 0 ||
                      (results[i] == RING_ECONFLICT && outcomes[i].conflict == 1));
            ck_assert_uint_gt(outcomes[i].revision, steps[1].revision);
            ck_assert_uint_eq(revision_of(clients[i], "k"), outcomes[i].revision);
            ck_assert_uint_eq(revision_of(clients[i], "copy"), outcomes[0].revision);
        }
        ck_assert_int_eq(winners, 1);
        steps[1].revision = outcomes[0].revision;
    }
    const char *list = ctl_output(A, ARGS("kv", "list", "--json"));
    ck_assert_str_eq(ctl_output(B, ARGS("kv", "list", "--json")), list);
    ck_assert_str_eq(ctl_output(C, ARGS("kv", "list", "--json")), list);
}
END_TEST

START_TEST(leased_value_is_its_owners_and_ends_with_it)
{
    cluster_start(2);
    struct ring_client *owner, *other = daemon_connect(A);
    ck_assert_int_eq(ring_connect(B->socket, &owner), 0);
    struct ring_step step = { RING_PUT | RING_LEASED, ring_text("up/1"), ring_text("yes"), 0 };
    struct ring_outcome made;
    ck_assert_int_eq(ring_kv_commit(owner, &step, 1, DEADLINE_MS, &made), 0);
    ck_assert_contains(ctl_output(A, ARGS("kv", "get", "up/1", "--json")), "\"lease\": \"b\"");
    ck_assert_int_eq(ring_kv_put(other, step.key, NOTHING, DEADLINE_MS, NULL), RING_EFAILED);
    ctl_failure(B, ARGS("kv", "del", "up/1"));

    struct ring_entries *changes;
    ck_assert_int_eq(ring_kv_watch(other, ring_text("up/"), made.revision, 0, &changes),
                     RING_ETIMEOUT);
    put(owner, "elsewhere", "");
    ring_close(owner);
    await_answer(other);
    ck_assert_int_eq(ring_kv_watch(other, ring_text("up/"), made.revision, DEADLINE_MS, &changes),
                     0);
    ck_assert(changes->count == 1 && changes->entries->deleted);
    ck_assert_str_eq(changes->entries->key.data, "up/1");
    ring_entries_destroy(changes);

    ck_assert_int_eq(ring_kv_commit(daemon_connect(B), &step, 1, DEADLINE_MS, NULL), 0);
    daemon_end(B, SIGKILL);
    daemon_await_members(A, 1);
    ck_assert_uint_eq(revision_of(other, "up/1"), 0);
    ck_assert_uint_ne(revision_of(other, "elsewhere"), 0);
}
END_TEST

START_TEST(poll_loop_sends_a_large_change_once)
{
    cluster_start(1);
    struct ring_client *client = daemon_connect(A);
    uint64_t before = put(client, "k", ""), revision;
    static const char zeros[RING_COMMIT_MAX - 1];
    struct ring_bytes value = { zeros, sizeof zeros };
    kill(A->pid, SIGSTOP);
    ck_assert_int_eq(ring_kv_put(client, ring_text("k"), value, 0, &revision), RING_ETIMEOUT);
    ck_assert_int_eq(poll(&(struct pollfd){ ring_answer_fd(client), POLLIN, 0 }, 1, 0), 0);
    kill(A->pid, SIGCONT);
    int result;
    do
        await_answer(client);
    while ((result = ring_kv_put(client, ring_text("k"), value, 0, &revision)) == RING_ETIMEOUT);
    ck_assert_int_eq(result, 0);
    struct ring_entries *changes;
    ck_assert_int_eq(ring_kv_watch(client, NOTHING, before, DEADLINE_MS, &changes), 0);
    ck_assert(changes->count == 1 && changes->entries->value.size == sizeof zeros);
    ck_assert_uint_eq(revision_of(client, "k"), revision);
    ring_entries_destroy(changes);
}
END_TEST

START_TEST(long_list_comes_in_parts_and_an_old_watch_expires)
{
    cluster_start(1);
    struct ring_client *client = daemon_connect(A);
    static char large[RING_COMMIT_MAX - 8];
    memset(large, 'x', sizeof large - 1);
    struct ring_entries *page = NULL;
    uint64_t first = put(client, "first", "");
    size_t count = 0;
    for (bool cut_short = false; !cut_short; ring_entries_destroy(page)) {
        for (int i = 0; i < 4; i++) {
            char key[8];
            snprintf(key, sizeof key, "k%03zu", count++);
            put(client, key, large);
        }
        ck_assert_int_eq(ring_kv_list(client, ring_text("k"), NOTHING, DEADLINE_MS, &page), 0);
        cut_short = page->more;
    }
    struct command list = ctl(A, NULL, ARGS("kv", "list", "k"));
    ck_assert_uint_eq(list.out_size, count * (strlen("k000\t\n") + strlen(large)));

    while (ring_kv_watch(client, ring_text("first"), first - 1, DEADLINE_MS, &page) == 0) {
        ring_entries_destroy(page);
        put(client, "k000", large);
    }
    ck_assert_contains(ring_error_text(), "cannot watch from revision");
    char from[24];
    snprintf(from, sizeof from, "%ju", (uintmax_t)first);
    ck_assert_contains(ctl_failure(A, ARGS("kv", "watch", "--from", from)), "list the keys again");
}
END_TEST

START_TEST(unknown_outcome_is_told_from_a_refusal)
{
    cluster_configure("");
    cluster_start(2);
    struct ring_client *client = daemon_connect(B), *idle = daemon_connect(B);
    put(client, "k", "old");
    kill(B->pid, SIGSTOP);
    struct command slow = ctl(B, NULL, ARGS("kv", "put", "j", "v", "--timeout", "0.05s", "--json"));
    ck_assert_contains(slow.err, "outcome unknown");
    ck_assert_str_eq(slow.out, "{\"outcome\": \"unknown\"}\n");
    kill(B->pid, SIGCONT);

    daemon_end(A, SIGKILL);
    AWAIT(!daemon_number(B, "quorate"));
    ck_assert_contains(ctl_failure(B, ARGS("kv", "get", "k")), "not in a working ring");
    ck_assert_contains(ctl_failure(B, ARGS("lock", "l", "--", "true")), "not in a working ring");
    ck_assert_contains(ctl_failure(B, ARGS("barrier", "b", "--count", "1")),
                       "not in a working ring");
    struct command refused = ctl(B, NULL, ARGS("kv", "put", "k", "refused", "--json"));
    ck_assert_str_eq(refused.out, "{\"outcome\": \"refused\"}\n");
    daemon_start(A, NULL, NULL);
    daemon_await_members(B, 2);
    ck_assert_str_eq(ctl_output(B, ARGS("kv", "get", "k")), "old\n");

    kill(B->pid, SIGSTOP);
    ck_assert_int_eq(ring_kv_put(client, ring_text("k"), NOTHING, 0, NULL), RING_ETIMEOUT);
    daemon_end(B, SIGKILL);
    ck_assert_int_eq(ring_kv_put(client, ring_text("k"), NOTHING, DEADLINE_MS, NULL),
                     RING_EUNKNOWN);
    ck_assert_int_eq(ring_kv_put(idle, ring_text("k"), NOTHING, DEADLINE_MS, NULL), RING_ECLOSED);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("values");
    TCase *cases = cluster_case(suite, "values");
    tcase_add_checked_fixture(cases, cluster_be_patient, NULL);
    tcase_add_test(cases, commands_store_compare_and_list);
    tcase_add_test(cases, any_bytes_are_kept_exactly_and_shown_safely);
    tcase_add_test(cases, wrong_usage_is_explained);
    tcase_add_test(cases, one_of_those_who_race_wins_and_all_agree);
    tcase_add_test(cases, leased_value_is_its_owners_and_ends_with_it);
    tcase_add_test(cases, poll_loop_sends_a_large_change_once);
    tcase_add_test(cases, long_list_comes_in_parts_and_an_old_watch_expires);
    tcase_add_test(cases, unknown_outcome_is_told_from_a_refusal);
    return suite;
}
