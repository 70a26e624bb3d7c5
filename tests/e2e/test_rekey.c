/* Replacing the ring's key while it runs: under traffic, with nodes absent, and through crashes. */
#include <glob.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/cluster/peers.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/cluster.h"

#define A cluster_node(0)
#define B cluster_node(1)
#define C cluster_node(2)
#define D cluster_node(3)

#define QUICK PATIENT "heartbeat_ms = 40;\n"
#define FIRST_KEY "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff\n"

static void be_quick(void)
{
    cluster_configure(QUICK);
}

static const char *key_of(const struct daemon *daemon)
{
    return test_read(daemon->key_file, NULL);
}

/* Each with a key file of its own, in a directory of its own. */
static void give_keys(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct daemon *daemon = cluster_node(i);
        char name[32] = "";
        text_append(name, sizeof name, "keys-%s/ring.key", daemon->name);
        ck_assert_int_eq(file_make_parent(test_path(name), 0700), 0);
        text_copy(daemon->key_file, sizeof daemon->key_file,
                  test_file(name, FIRST_KEY, strlen(FIRST_KEY)));
    }
}

static bool has_next_key(const struct daemon *daemon)
{
    char pattern[TEST_PATH_SIZE + 32] = "";
    text_append(pattern, sizeof pattern, "%s.next-*[0-9a-f]", daemon->key_file);
    glob_t found;
    bool any = glob(pattern, 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

/* The three are a working ring with one key, which this returns. */
static const char *await_one_key(void)
{
    for (unsigned i = 0; i < 3; i++) {
        daemon_await_ring(cluster_node(i), "0=a 1=b 2=c");
        AWAIT(!has_next_key(cluster_node(i)));
    }
    ck_assert_str_eq(key_of(A), key_of(B));
    ck_assert_str_eq(key_of(A), key_of(C));
    return key_of(A);
}

static bool has_ended(struct command command)
{
    siginfo_t info = { 0 };
    ck_assert_int_eq(waitid(P_PID, (id_t)command.pid, &info, WEXITED | WNOHANG | WNOWAIT), 0);
    return info.si_pid != 0;
}

static void receive_in_order(struct ring_client *client, const unsigned sent[2])
{
    unsigned next[2] = { 0 };
    while (next[0] < sent[0] || next[1] < sent[1]) {
        const struct ring_event *event;
        ck_assert_msg(ring_receive(client, DEADLINE_MS, &event) == 0, "%s", ring_error_text());
        if (event->kind == RING_EVENT_VIEW)
            continue;
        ck_assert_int_eq(event->kind, RING_EVENT_MESSAGE);
        ck_assert_mem_eq(event->data, &next[event->type == 'B'], sizeof(unsigned));
        next[event->type == 'B']++;
    }
}

START_TEST(nothing_is_lost_under_traffic)
{
    /* Each node counts until it is told to stop, and then says how far it came. */
    static const char counter[] = "i=0; while [ ! -e $0 ]; do echo $i; i=$((i + 1)); sleep 0.005;"
                                  " done; echo $i in all";
    give_keys(3);
    cluster_start(3);
    struct ring_client *sender = daemon_connect(B), *receivers[3];
    for (unsigned i = 0; i < 3; i++) {
        receivers[i] = daemon_connect(cluster_node(i));
        ck_assert_int_eq(ring_subscribe(receivers[i], "numbers", 0), 0);
    }
    struct command job =
        ctl_start(A, NULL, ARGS("exec", "--", "sh", "-c", counter, test_path("stop")));
    AWAIT(strstr(test_read(job.out_path, NULL), "c: 1\n"));

    unsigned sent[2] = { 0 };
    const char *key = FIRST_KEY;
    for (unsigned i = 0; i < 3; i++) {
        struct command rekey = ctl_start(cluster_node(i), NULL, ARGS("rekey"));
        struct command brief = { 0 }; /* so that tunnels are being opened all the while */
        while (!has_ended(rekey)) {
            for (unsigned type = 0; type < 2; sent[type++]++)
                ck_assert_int_eq(ring_post(sender, type == 0 ? RING_ALL : 2, "numbers", &sent[type],
                                           sizeof(unsigned), DEADLINE_MS),
                                 0);
            if (brief.pid != 0 && has_ended(brief)) {
                ck_assert_int_eq(command_finish(brief).status, 0);
                brief.pid = 0;
            }
            if (brief.pid == 0)
                brief = ctl_start(C, NULL, ARGS("exec", "--", "true"));
            usleep(500);
        }
        ck_assert(brief.pid != 0 && command_finish(brief).status == 0);
        rekey = command_finish(rekey);
        ck_assert_msg(rekey.status == 0, "%s", rekey.err);
        ck_assert_str_eq(rekey.out, "replaced the key on a, b, c\n");
        ck_assert_str_ne(key_of(A), key);
        key = key_of(A);
        ck_assert(strcmp(key_of(B), key) == 0 && strcmp(key_of(C), key) == 0);
    }

    struct ring_tally tally;
    ck_assert_int_eq(ring_flush(sender, DEADLINE_MS, &tally), 0);
    ck_assert_uint_eq(tally.confirmed, sent[0] + sent[1]);
    for (unsigned i = 0; i < 3; i++)
        receive_in_order(receivers[i], (unsigned[]){ sent[0], i == 2 ? sent[1] : 0 });
    ck_assert_int_eq(daemon_number(A, "view"), 3 + 3);

    test_file("stop", "", 0);
    job = command_finish(job);
    ck_assert_msg(job.status == 0 && job.err[0] == '\0', "%s", job.err);
    unsigned long counts[3] = { 0 }, ends = 0;
    for (const char *line = job.out; *line != '\0'; line = strchr(line, '\n') + 1) {
        char *rest;
        ck_assert_uint_eq(strtoul(line + 3, &rest, 10), counts[line[0] - 'a']++);
        ends += *rest == ' ';
    }
    ck_assert_uint_eq(ends, 3);
}
END_TEST

START_TEST(an_evicted_machine_and_an_unused_token_are_shut_out)
{
    give_keys(3);
    cluster_start(3);
    const char *token = daemon_invite(B);
    ctl_output(A, ARGS("evict", "c"));
    ck_assert_str_eq(ctl_output(A, ARGS("rekey")), "replaced the key on a, b\n");
    ck_assert_int_eq(daemon_end(C, 0), 0);
    ck_assert_str_eq(key_of(C), FIRST_KEY);
    for (unsigned i = 0; i < 2; i++) {
        daemon_start(C, cluster_node(i), NULL);
        daemon_await_failure(C, ARGS("wrong key", "key was replaced in view 5"));
    }
    daemon_separate_key(D);
    daemon_start(D, B, ARGS("--token", token));
    daemon_await_failure(D, ARGS("token has expired"));

    daemon_start(D, B, ARGS("--token", daemon_invite(B)));
    daemon_await_ring(D, "0=a 1=b 3=d");
    ck_assert_str_eq(key_of(D), key_of(A));
}
END_TEST

static void note_opened(struct connection *connection)
{
    *(bool *)connection->owner = true;
}

static void note_closed(struct connection *connection)
{
    *(bool *)connection->owner = false;
}

START_TEST(whoever_is_connected_by_the_old_key_is_hung_up_on)
{
    static const struct connection_events events = { .opened = note_opened, .closed = note_closed };
    cluster_configure("failure_timeout_ms = 600000; heartbeat_ms = 40;"); /* so it is never idle */
    give_keys(2);
    cluster_start(2);
    struct endpoint endpoint = { 0 };
    struct secret key;
    struct address address;
    struct error error;
    sd_event *loop = NULL;
    ck_assert(sodium_init() >= 0 && tls_init(&error) == 0 && sd_event_new(&loop) >= 0 &&
              key_load(&key, B->key_file, &error) == 0 &&
              address_parse(&address, B->address, false, &error) == 0);
    endpoint_open(&endpoint, loop, &(struct node_record){ .id = 1, .name = "x" }, 0);
    endpoint.key = key_identify(&key);
    endpoint.bound = address;
    address_set_port(&endpoint.bound, 0);
    bool open = false;
    connection_dial(&endpoint, &address, PEERS_SERVICE, NULL, &events, &open);
    AWAIT(sd_event_run(loop, 0) >= 0 && open);

    /* This one has only said hello, and could still get in, so the command waits for it. */
    struct hello hello = hello_make(PROTOCOL_OLDEST, 0);
    int late = test_dial(B->address);
    ck_assert_int_eq(send(late, &hello, sizeof hello, 0), sizeof hello);
    ck_assert_int_eq(recv(late, &hello, sizeof hello, MSG_WAITALL), sizeof hello);
    struct command rekey = ctl_start(A, NULL, ARGS("rekey"));
    AWAIT(sd_event_run(loop, 0) >= 0 && !open);
    AWAIT(strcmp(key_of(B), FIRST_KEY) != 0);
    for (unsigned i = 0; i < 20; i++)
        daemon_await_ring(A, "0=a 1=b");
    ck_assert(!has_ended(rekey));
    close(late);
    ck_assert_int_eq(command_finish(rekey).status, 0);
    endpoint_close(&endpoint);
    sd_event_unref(loop);
}
END_TEST

START_TEST(an_absent_node_is_told_how_to_get_back_and_keeps_its_rank)
{
    give_keys(3);
    cluster_start(3);
    daemon_end(B, SIGTERM);
    const char *said = ctl_output(C, ARGS("rekey"));
    ck_assert_contains(said, "on a, c\nabsent, and now shut out: b\n");
    daemon_start(B, NULL, NULL);
    AWAIT(daemon_said(B, "without this node. Run \"ringctl invite\" on a member"));
    AWAIT(strstr(daemon_text(B, "detail"), "key was replaced"));
    AWAIT(daemon_said(A, "without it. Run \"ringctl invite\""));
    ck_assert_contains(ctl_failure(B, ARGS("rekey")), "not in a working ring");
    daemon_end(B, SIGKILL);

    if (_i == 0)
        daemon_start(B, A, ARGS("--token", daemon_invite(A)));
    else if (file_replace(B->key_file, key_of(A), strlen(key_of(A))) == 0)
        daemon_start(B, NULL, NULL);
    ck_assert_str_ne(await_one_key(), FIRST_KEY);
}
END_TEST

START_TEST(nodes_may_be_alone_or_share_a_key_file)
{
    cluster_start(_i == 0 ? 1 : 3);
    const char *before = key_of(A);
    json_t *outcome = json_loads(ctl_output(A, ARGS("rekey", "--json")), 0, NULL);
    ck_assert_uint_eq(json_array_size(json_object_get(outcome, "members")), _i == 0 ? 1 : 3);
    ck_assert_int_eq(json_integer_value(json_object_get(outcome, "view")),
                     daemon_number(A, "view"));
    json_decref(outcome);
    ck_assert_str_ne(key_of(A), before);
    daemon_start(D, A, NULL);
    daemon_await_members(D, _i == 0 ? 2 : 4);
}
END_TEST

START_TEST(a_member_that_cannot_save_the_key_is_named_and_nothing_changes)
{
    give_keys(3);
    cluster_start(3);
    ck_assert_int_eq(rename(test_path("keys-c"), test_path("away")), 0);
    test_file("keys-c", "", 0);
    const char *complaint = ctl_failure(cluster_node(_i == 0 ? 0 : 2), ARGS("rekey"));
    ck_assert_contains(complaint, "the key was not replaced");
    ck_assert_contains(complaint, C->key_file);
    ck_assert(unlink(test_path("keys-c")) == 0 &&
              rename(test_path("away"), test_path("keys-c")) == 0);

    /* The next view does not take up what is left of that. */
    kill((pid_t)daemon_number(B, "engine_pid"), SIGKILL);
    AWAIT(daemon_number(A, "view") > 3);
    ck_assert_str_eq(await_one_key(), FIRST_KEY);
    ctl_output(A, ARGS("rekey"));
    ck_assert_str_ne(await_one_key(), FIRST_KEY);
}
END_TEST

START_TEST(a_key_file_that_cannot_be_replaced_is_a_warning_until_it_can)
{
    give_keys(3);
    cluster_start(3);
    ck_assert(unlink(C->key_file) == 0 && mkdir(C->key_file, 0700) == 0);
    ctl_output(A, ARGS("rekey"));
    AWAIT(strstr(daemon_warning(A, "full_disk"), "cannot put the new key"));
    ck_assert_contains(ctl_failure(B, ARGS("rekey")), "on c, cannot put the new key");
    ck_assert_int_eq(rmdir(C->key_file), 0);
    AWAIT(!has_next_key(C));
    ck_assert_str_eq(key_of(C), key_of(A));
}
END_TEST

START_TEST(replacements_at_once_leave_one_key)
{
    give_keys(3);
    cluster_start(3);
    struct command commands[3];
    for (unsigned i = 0; i < 3; i++)
        commands[i] = ctl_start(cluster_node(i), NULL, ARGS("rekey"));
    bool any = false;
    for (unsigned i = 0; i < 3; i++) {
        struct command done = command_finish(commands[i]);
        ck_assert_msg(done.status == 0 || strstr(done.err, "try again"), "%s", done.err);
        any |= done.status == 0;
    }
    ck_assert(any == (strcmp(key_of(A), FIRST_KEY) != 0));
    ctl_output(B, ARGS("rekey"));
    ck_assert_str_ne(await_one_key(), FIRST_KEY);
}
END_TEST

/* The steps of a replacement, as a node's disk shows them. */
enum step {
    STEP_NONE,
    STEP_HOLDS_NEXT_KEY,
    STEP_HAS_PROMISED,
    STEP_HAS_ACCEPTED,
    STEP_HAS_NEW_KEY,
};

static enum step step_of(const struct daemon *daemon, const char *old_key)
{
    char path[TEST_PATH_SIZE + 16] = "";
    text_append(path, sizeof path, "%s/state.json", daemon->state_dir);
    const char *state = test_read(path, NULL);
    if (strcmp(key_of(daemon), old_key) != 0)
        return STEP_HAS_NEW_KEY;
    if (!has_next_key(daemon))
        return STEP_NONE;
    if (strstr(state, "\"accepted\":"))
        return STEP_HAS_ACCEPTED;
    return strstr(state, "\"promised\": 0") ? STEP_HOLDS_NEXT_KEY : STEP_HAS_PROMISED;
}

/* Whose step counts, and who dies then. The first node leads. */
static const struct {
    unsigned watched;
    const char *victims;
} crashes[] = { { 0, "a" }, { 2, "c" }, { 0, "c" }, { 0, "abc" }, { 2, "abc" } };

START_TEST(nobody_is_locked_out_by_a_crash_at_any_step)
{
    setenv("SLOW_DISK", test_path("delay"), 1);
    setenv("LD_PRELOAD", BUILD_DIR "/tests/e2e/libslow_fsync.so", 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
    give_keys(3);
    cluster_start(3);
    for (enum step step = STEP_HOLDS_NEXT_KEY; step <= STEP_HAS_NEW_KEY; step++) {
        const char *before = await_one_key(), *victims = crashes[_i].victims;
        test_file("delay", "10", 2); /* so that each step lasts long enough to be seen */
        struct command rekey = ctl_start(A, NULL, ARGS("rekey"));
        AWAIT(step_of(cluster_node(crashes[_i].watched), before) >= step);
        for (const char *name = victims; *name; name++)
            kill(cluster_node((unsigned)(*name - 'a'))->pid, SIGSTOP);
        for (const char *name = victims; *name; name++)
            daemon_end(cluster_node((unsigned)(*name - 'a')), SIGKILL);
        test_file("delay", "0", 1);
        if (strlen(victims) == 1)
            daemon_await_members(B, 2);
        for (const char *name = victims; *name; name++)
            daemon_start(cluster_node((unsigned)(*name - 'a')), NULL, NULL);

        bool replaced = strcmp(await_one_key(), before) != 0;
        rekey = command_finish(rekey);
        ck_assert_msg(replaced ? !strstr(rekey.err, "not replaced") : rekey.status != 0, "%s",
                      rekey.err);
        ck_assert(replaced || step != STEP_HAS_NEW_KEY);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rekey");
    TCase *cases = cluster_case(suite, "rekey");
    tcase_add_checked_fixture(cases, be_quick, NULL);
    tcase_add_test(cases, nothing_is_lost_under_traffic);
    tcase_add_test(cases, an_evicted_machine_and_an_unused_token_are_shut_out);
    tcase_add_test(cases, whoever_is_connected_by_the_old_key_is_hung_up_on);
    tcase_add_loop_test(cases, an_absent_node_is_told_how_to_get_back_and_keeps_its_rank, 0, 2);
    tcase_add_loop_test(cases, nodes_may_be_alone_or_share_a_key_file, 0, 2);
    tcase_add_loop_test(cases, a_member_that_cannot_save_the_key_is_named_and_nothing_changes, 0,
                        2);
    tcase_add_test(cases, a_key_file_that_cannot_be_replaced_is_a_warning_until_it_can);
    tcase_add_test(cases, replacements_at_once_leave_one_key);
    tcase_add_loop_test(cases, nobody_is_locked_out_by_a_crash_at_any_step, 0, COUNT_OF(crashes));
    return suite;
}
