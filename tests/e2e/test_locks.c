/* Locks and barriers, through ringctl and libring. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/util.h"
#include "support/cluster.h"

#define A cluster_node(0)
#define B cluster_node(1)
#define C cluster_node(2)
#define NAME ring_text("l")

static const char ringctl[] = RINGCTL;

/* It notes SIGTERM and goes on, and so does a child in another session. Both keep a lock on the
 * file $0, so whoever can take that knows that they are dead. It prints its parent's pid. */
static const char stubborn[] =
    "exec 5>\"$0\"; flock 5; trap '' TERM; setsid sleep 100 & trap 'echo term >&2' TERM;"
    "echo $PPID; for i in $(seq 100); do wait; done";

struct holder {
    struct command command;
    pid_t guardian;
};

static struct holder start_holder(const struct daemon *daemon, const char *name)
{
    struct command command =
        ctl_start(daemon, NULL, ARGS("lock", name, "--", "sh", "-c", stubborn, test_path(name)));
    AWAIT(strchr(test_read(command.out_path, NULL), '\n'));
    return (struct holder){ command, (pid_t)strtol(test_read(command.out_path, NULL), NULL, 10) };
}

/* It succeeds only if the holder's processes are dead when it gets the lock. */
static struct command start_heir(const struct daemon *daemon, const char *name)
{
    return ctl_start(daemon, NULL,
                     ARGS("lock", name, "--", "flock", "-n", test_path(name), "true"));
}

static size_t count_claims(struct ring_client *client)
{
    struct ring_claims *all;
    ck_assert_msg(ring_claims_get(client, DEADLINE_MS, &all) == 0, "%s", ring_error_text());
    size_t count = all->count;
    ring_claims_destroy(all);
    return count;
}

static void expect_status(struct command command, int status, const char *complaint)
{
    command = command_finish(command);
    ck_assert_msg(command.status == status, "status %d: %.900s", command.status, command.err);
    ck_assert_contains(command.err, complaint);
}

START_TEST(command_runs_as_a_local_one)
{
    cluster_be_patient();
    cluster_start(1);
    struct command run = ctl(A, "in", ARGS("lock", "l", "sh", "-c", "cat; echo err >&2; exit 7"));
    ck_assert(run.status == 7 && strcmp(run.out, "in") == 0 && strcmp(run.err, "err\n") == 0);
    expect_status(ctl_start(A, NULL, ARGS("lock", "l", "--", "/missing")), 127, "cannot run");
    expect_status(ctl_start(A, NULL, ARGS("lock", "l", "--", "sh", "-c", "kill $$")), 143, "");

    run = ctl_start(
        A, NULL,
        ARGS("lock", "l", "--", "sh", "-c", "trap 'exit 9' USR1; sleep 100 & echo $!; wait"));
    AWAIT(strchr(test_read(run.out_path, NULL), '\n'));
    kill(run.pid, SIGUSR1);
    run = command_finish(run);
    ck_assert_int_eq(run.status, 9);
    ck_assert_int_eq(kill((pid_t)strtol(run.out, NULL, 10), 0), -1);

    /* At a terminal it is in the foreground, can read there, and gets Ctrl-C. */
    setenv("RING_SOCKET", A->socket, true);
    setenv("READY", test_path("ready"), true);
    setenv("TYPIST", "read line </dev/tty; echo got $line; touch \"$READY\"; exec sleep 100", true);
    const char *script =
        "{ echo word; until [ -e \"$READY\" ]; do sleep 0.01; done; printf '\\3'; } |"
        "script -qec 'exec " RINGCTL " lock l -- sh -c \"$TYPIST\"' /dev/null";
    run = command_finish(command_start(ARGS("sh", "-c", script), NULL));
    ck_assert_contains(run.out, "got word");
    ck_assert_int_eq(run.status, 128 + SIGINT);
    ctl_output(A, ARGS("lock", "l", "--timeout", "0", "--", "true"));
}
END_TEST

START_TEST(lock_is_granted_in_order_of_asking)
{
    cluster_be_patient();
    cluster_start(2);
    struct ring_client *first = daemon_connect(A), *observer = daemon_connect(B);
    struct ring_hold hold;
    ck_assert_int_eq(ring_lock(first, NAME, ring_text("me\033"), 0, DEADLINE_MS, &hold), 0);
    ck_assert_contains(ctl_failure(B, ARGS("lock", "l", "--timeout", "0", "--", "true")),
                       "is taken");
    ck_assert_contains(ctl_failure(B, ARGS("lock", "l", "--timeout", "0.001m", "--", "true")),
                       "timed out");
    AWAIT(count_claims(observer) == 1);

    struct command waiters[5];
    for (unsigned i = 0; i < COUNT_OF(waiters); i++) {
        waiters[i] = ctl_start(cluster_node(i % 2), NULL,
                               ARGS("lock", "l", "--", "sh", "-c",
                                    "echo $RING_FENCE | tee -a \"$0\"", test_path("order")));
        AWAIT(count_claims(observer) == i + 2);
    }
    const char *table = ctl_output(B, ARGS("lock", "--list"));
    ck_assert_contains(table, "\nl     holds  a  ");
    ck_assert_contains(table, "  me\\x1b\nl     waits  a  ");
    ck_assert_contains(ctl_output(A, ARGS("lock", "--list", "--json")),
                       "{\"locks\": [{\"name\": \"l\", \"holder\": {\"node\": \"a\",");
    kill(waiters[0].pid, SIGKILL);
    AWAIT(count_claims(observer) == COUNT_OF(waiters));
    ck_assert_int_eq(ring_unlock(first, NAME, DEADLINE_MS), 0);

    size_t offset = 0;
    for (unsigned i = 1; i < COUNT_OF(waiters); i++) {
        const char *fence = command_finish(waiters[i]).out;
        ck_assert_uint_gt(strtoull(fence, NULL, 10), hold.fence);
        hold.fence = strtoull(fence, NULL, 10);
        ck_assert(strncmp(test_read(test_path("order"), NULL) + offset, fence, strlen(fence)) == 0);
        offset += strlen(fence);
    }
    ck_assert_uint_eq(count_claims(observer), 0);
}
END_TEST

START_TEST(poll_loop_takes_and_renews_a_lock)
{
    cluster_be_patient();
    cluster_start(1);
    struct ring_client *first = daemon_connect(A), *second = daemon_connect(A);
    struct ring_hold hold, next;
    ck_assert_int_eq(ring_lock(first, NAME, NAME, RING_TRY, DEADLINE_MS, &hold), 0);
    ck_assert_int_eq(ring_lock(second, NAME, NAME, RING_TRY, DEADLINE_MS, &next), RING_ECONFLICT);
    ck_assert_int_eq(ring_lock(second, NAME, NAME, 0, 0, &next), RING_ETIMEOUT);
    AWAIT(count_claims(first) == 2);
    struct pollfd wait = { .fd = ring_answer_fd(second), .events = POLLIN };
    ck_assert_int_eq(poll(&wait, 1, 0), 0);

    /* The lease counts from the asking, however late the answer is. */
    kill(A->pid, SIGSTOP);
    uint64_t before_ms = clock_boot_ms();
    ck_assert_int_eq(ring_renew(first, NAME, 0, &hold), RING_ETIMEOUT);
    uint64_t after_ms = clock_boot_ms();
    ck_assert_int_eq(ring_renew(first, NAME, 50, &hold), RING_ETIMEOUT);
    kill(A->pid, SIGCONT);
    ck_assert_int_eq(ring_renew(first, NAME, DEADLINE_MS, &hold), 0);
    ck_assert_uint_ge(hold.safe_until_ms, before_ms + (uint64_t)hold.lease_ms);
    ck_assert_uint_le(hold.safe_until_ms, after_ms + (uint64_t)hold.lease_ms);

    ck_assert_int_eq(ring_unlock(first, NAME, DEADLINE_MS), 0);
    int result;
    do
        ck_assert_int_eq(poll(&wait, 1, DEADLINE_MS), 1);
    while ((result = ring_lock(second, NAME, NAME, 0, 0, &next)) == RING_ETIMEOUT);
    ck_assert_int_eq(result, 0);
    ck_assert(next.fence > hold.fence && next.safe_until_ms > hold.safe_until_ms);
    ck_assert_int_eq(ring_renew(first, NAME, DEADLINE_MS, &hold), RING_EEXPIRED);
    ck_assert_int_eq(ring_unlock(first, NAME, DEADLINE_MS), RING_EEXPIRED);
}
END_TEST

START_TEST(killed_holders_command_is_dead_before_the_lock_passes_on)
{
    cluster_start(1);
    struct holder front = start_holder(A, "front"), guardian = start_holder(A, "guardian");
    struct command heirs[] = { start_heir(A, "front"), start_heir(A, "guardian") };
    struct ring_client *observer = daemon_connect(A);
    AWAIT(count_claims(observer) == 4);
    kill(front.command.pid, SIGKILL);
    kill(guardian.guardian, SIGKILL);
    expect_status(heirs[0], 0, "");
    expect_status(heirs[1], 0, "");
    expect_status(front.command, 128 + SIGKILL, "term");
    expect_status(guardian.command, 1, "was killed");

    /* With both gone, what is left of the command keeps the lock. */
    struct command both =
        ctl_start(A, NULL, ARGS("lock", "l", "--", "sh", "-c", "sleep 100 & echo $PPID $!; wait"));
    AWAIT(strchr(test_read(both.out_path, NULL), '\n'));
    char *rest;
    pid_t its_guardian = (pid_t)strtol(test_read(both.out_path, NULL), &rest, 10);
    kill(both.pid, SIGSTOP);
    kill(its_guardian, SIGKILL);
    kill(both.pid, SIGKILL);
    command_finish(both);
    ck_assert_contains(ctl_failure(A, ARGS("lock", "l", "--timeout", "0.1", "--", "true")),
                       "timed out");
    ck_assert_int_eq(kill((pid_t)strtol(rest, NULL, 10), SIGKILL), 0);
    ctl_output(A, ARGS("lock", "l", "--", "true"));
}
END_TEST

/* One daemon is killed and one frozen, and their holders' ringctls are stopped too. The holder on
 * the sound node goes on for longer than a lease. */
START_TEST(lost_nodes_command_is_dead_before_the_lock_passes_on)
{
    cluster_start(5);
    struct holder sound = start_holder(A, "sound");
    struct holder lost[] = { start_holder(B, "frozen"), start_holder(C, "killed") };
    struct command heirs[] = { start_heir(A, "frozen"), start_heir(A, "killed") };
    struct ring_client *observer = daemon_connect(A);
    AWAIT(count_claims(observer) == 5);
    kill(lost[0].command.pid, SIGSTOP);
    kill(lost[1].command.pid, SIGSTOP);
    kill(B->pid, SIGSTOP);
    daemon_end(C, SIGKILL);
    daemon_await_members(A, 3);
    ck_assert_contains(ctl_output(A, ARGS("lock", "--list")), "killed  lost   c");

    static const char *const complaints[] = {
        "ended the command: ringd did not renew it in time",
        "ended the command: ringd has closed the connection",
    };
    for (size_t i = 0; i < COUNT_OF(lost); i++) {
        expect_status(heirs[i], 0, "");
        ck_assert_contains(test_read(lost[i].command.err_path, NULL), "term\n");
        kill(lost[i].command.pid, SIGCONT);
        expect_status(lost[i].command, 1, complaints[i]);
    }
    daemon_end(B, SIGKILL);
    ck_assert_str_eq(test_read(sound.command.err_path, NULL), "");
    ck_assert_contains(ctl_failure(A, ARGS("lock", "sound", "--timeout", "0", "--", "true")),
                       "is taken");
    kill(sound.guardian, SIGKILL);
    command_finish(sound.command);
}
END_TEST

START_TEST(barrier_is_reused_and_forgets_those_who_left)
{
    cluster_be_patient();
    cluster_start(2);
    const char *script = "for i in 1 2 3 4 5; do echo $i >>\"$2\";"
                         "\"$0\" --socket \"$1\" barrier b --count 3 || exit; done";
    struct command callers[3];
    for (unsigned i = 0; i < COUNT_OF(callers); i++)
        callers[i] = command_start(
            ARGS("sh", "-c", script, ringctl, cluster_node(i % 2)->socket, test_path("rounds")),
            NULL);
    for (unsigned i = 0; i < COUNT_OF(callers); i++)
        expect_status(callers[i], 0, "");
    ck_assert_str_eq(test_read(test_path("rounds"), NULL),
                     "1\n1\n1\n2\n2\n2\n3\n3\n3\n4\n4\n4\n5\n5\n5\n");

    /* A later request's answer shows that the barrier's has been applied. */
    struct ring_client *dying, *waiting = daemon_connect(A);
    ck_assert_int_eq(ring_connect(A->socket, &dying), 0);
    ck_assert_int_eq(ring_barrier(dying, ring_text("b"), 2, 20), RING_ETIMEOUT);
    count_claims(dying);
    ctl_failure(B, ARGS("barrier", "b", "--count", "3"));
    ring_close(dying);
    count_claims(waiting);
    for (int i = 0; i < 2; i++)
        ck_assert_contains(ctl_failure(A, ARGS("barrier", "b", "--count", "2", "--timeout", "0")),
                           "timed out");

    int passed;
    ck_assert_int_eq(ring_barrier(waiting, ring_text("b"), 2, 0), RING_ETIMEOUT);
    ck_assert_str_eq(ctl_output(B, ARGS("barrier", "b", "--count", "2", "--json")),
                     "{\"name\": \"b\", \"passed\": true}\n");
    ck_assert_int_eq(ring_barrier_leave(waiting, ring_text("b"), DEADLINE_MS, &passed), 0);
    ck_assert(passed);
    ck_assert_int_eq(ring_barrier(waiting, ring_text("b"), 2, 0), RING_ETIMEOUT);
    ck_assert_int_eq(ring_barrier_leave(waiting, ring_text("b"), DEADLINE_MS, &passed), 0);
    ck_assert(!passed);
    ctl_output(A, ARGS("barrier", "b", "--count", "1", "--timeout", "0"));
}
END_TEST

START_TEST(barriers_pass_outlasts_other_requests)
{
    cluster_be_patient();
    cluster_start(1);
    struct ring_client *client = daemon_connect(A);
    struct ring_hold hold;
    ck_assert_int_eq(ring_lock(client, NAME, NAME, 0, DEADLINE_MS, &hold), 0);
    struct pollfd answer = { .fd = ring_answer_fd(client), .events = POLLIN };
    int passed;
    for (int round = 0; round < 3; round++) {
        ck_assert_int_eq(ring_barrier(client, ring_text("b"), 2, 20), RING_ETIMEOUT);
        ctl_output(A, ARGS("barrier", "b", "--count", "2"));
        ck_assert_int_eq(poll(&answer, 1, DEADLINE_MS), 1);
        ck_assert_int_eq(ring_renew(client, NAME, DEADLINE_MS, &hold), 0);
        if (round > 0)
            ck_assert_int_eq(ring_barrier(client, ring_text("other"), 1, DEADLINE_MS), 0);
        if (round < 2)
            ck_assert_int_eq(ring_barrier(client, ring_text("b"), 2, DEADLINE_MS), 0);
        else
            ck_assert(ring_barrier_leave(client, ring_text("b"), DEADLINE_MS, &passed) == 0 &&
                      passed);
    }
    ck_assert_contains(ctl_failure(A, ARGS("barrier", "b", "--count", "2", "--timeout", "0")),
                       "timed out");
}
END_TEST

START_TEST(barrier_that_is_asked_twice_at_once_counts_once)
{
    cluster_be_patient();
    cluster_start(2);
    struct ring_client *first = daemon_connect(B), *second = daemon_connect(A);
    ck_assert_int_eq(ring_barrier(first, ring_text("b"), 2, 0), RING_ETIMEOUT);
    count_claims(first);
    /* With no engine at work, both entries are posted before either is applied. */
    pid_t engine = (pid_t)daemon_number(A, "engine_pid");
    kill(engine, SIGSTOP);
    for (int i = 0; i < 2; i++) {
        struct ring_members *members;
        ck_assert_int_eq(ring_barrier(second, ring_text("b"), 2, 0), RING_ETIMEOUT);
        ck_assert_int_eq(ring_members_get(second, DEADLINE_MS, &members), 0);
        ring_members_destroy(members);
    }
    kill(engine, SIGCONT);
    ck_assert_int_eq(ring_barrier(second, ring_text("b"), 2, DEADLINE_MS), 0);
    ck_assert_contains(ctl_failure(A, ARGS("barrier", "b", "--count", "2", "--timeout", "0")),
                       "timed out");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("locks");
    TCase *cases = cluster_case(suite, "locks");
    tcase_add_test(cases, command_runs_as_a_local_one);
    tcase_add_test(cases, lock_is_granted_in_order_of_asking);
    tcase_add_test(cases, poll_loop_takes_and_renews_a_lock);
    tcase_add_test(cases, killed_holders_command_is_dead_before_the_lock_passes_on);
    tcase_add_test(cases, lost_nodes_command_is_dead_before_the_lock_passes_on);
    tcase_add_test(cases, barrier_is_reused_and_forgets_those_who_left);
    tcase_add_test(cases, barriers_pass_outlasts_other_requests);
    tcase_add_test(cases, barrier_that_is_asked_twice_at_once_counts_once);
    return suite;
}
