/* What a service manager sees and does: readiness, the status line, the watchdog and reloading. */
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/text.h"
#include "support/cluster.h"

/* Start a daemon as systemd would. Returns the socket that it notifies. */
static int start_as_service(struct daemon *daemon, const struct daemon *via)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    text_copy(address.sun_path, sizeof address.sun_path, test_path("notify"));
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    setenv("NOTIFY_SOCKET", address.sun_path, 1);
    setenv("WATCHDOG_USEC", "200000", 1);
    daemon_start(daemon, via, NULL);
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    return fd;
}

/* Read on to the next notification with this text. It lasts until the next call. */
static const char *await_notice(int fd, const char *text)
{
    static char notice[2048];
    uint64_t deadline_ms = clock_deadline_ms(DEADLINE_MS);
    do {
        int left_ms = clock_left_ms(deadline_ms);
        ck_assert_msg(left_ms > 0 && poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, left_ms) == 1,
                      "no notification has \"%s\"", text);
        ssize_t size = recv(fd, notice, sizeof notice - 1, 0);
        ck_assert_int_gt(size, 0);
        notice[size] = '\0';
    } while (!strstr(notice, text));
    return notice;
}

START_TEST(it_is_ready_once_its_socket_answers_and_says_whom_it_awaits)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    test_file("ring.key", "sixteen bytes or more", 21);
    int manager = start_as_service(b, a);
    await_notice(manager, "READY=1");
    close(test_dial(b->socket));
    ck_assert_contains(await_notice(manager, "STATUS=b is joining: waiting for"), a->address);
    for (int i = 0; i < 3; i++)
        await_notice(manager, "WATCHDOG=1");

    daemon_start(a, NULL, NULL);
    await_notice(manager, "STATUS=b is rank 1 in a ring of 2");
    kill(b->pid, SIGTERM);
    await_notice(manager, "STOPPING=1");
    close(manager);
    ck_assert_int_eq(daemon_end(b, 0), 0);
}
END_TEST

START_TEST(a_failure_to_start_becomes_the_status_line)
{
    struct daemon *b = cluster_node(1);
    int manager = start_as_service(b, cluster_node(0));
    ck_assert_contains(await_notice(manager, "="), "STATUS=joining needs the ring's key");
    daemon_await_failure(b, ARGS("ringctl invite"));
}
END_TEST

static void reload(struct daemon *daemon, const char *settings, const char *expected)
{
    cluster_configure(settings);
    kill(daemon->pid, SIGHUP);
    AWAIT(daemon_said(daemon, expected));
}

START_TEST(sighup_applies_what_it_can_and_survives_mistakes)
{
    struct daemon *a = cluster_node(0);
    cluster_be_patient();
    cluster_start(2);
    reload(a, PATIENT "log_levle = \"debug\";", "ringd.conf:2: unknown setting \"log_levle\"");
    AWAIT(daemon_said(a, "keeping the old settings"));
    reload(a, PATIENT "retain_mib = 8; encrypt_links = false;", "need a restart: retain_mib\n");
    daemon_await_ring(a, "0=a 1=b");

    /* Only the level "debug" tells of a connection that says nothing. */
    reload(a, PATIENT "log_level = \"debug\";", "reloaded the settings\n");
    close(test_dial(a->address));
    AWAIT(daemon_said(a, "it closed the connection"));
    ck_assert_int_eq(daemon_number(a, "view"), 2);
}
END_TEST

START_TEST(check_config_judges_the_file_and_starts_nothing)
{
    struct daemon *a = cluster_node(0);
    daemon_start(a, NULL, ARGS("--check-config"));
    ck_assert_int_eq(daemon_end(a, 0), 0);
    cluster_configure("\nheartbeat_ms = 0;");
    daemon_start(a, NULL, ARGS("--check-config"));
    daemon_await_failure(a, ARGS("ringd.conf:2: heartbeat_ms is 0; use a value from 10"));
    ck_assert_int_ne(access(a->state_dir, F_OK), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("service");
    TCase *cases = cluster_case(suite, "service");
    tcase_add_test(cases, it_is_ready_once_its_socket_answers_and_says_whom_it_awaits);
    tcase_add_test(cases, a_failure_to_start_becomes_the_status_line);
    tcase_add_test(cases, sighup_applies_what_it_can_and_survives_mistakes);
    tcase_add_test(cases, check_config_judges_the_file_and_starts_nothing);
    return suite;
}
