/* Who gets in: keys, tokens, handshakes and the local socket's permissions. */
#include <grp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/net/hello.h"
#include "lib/base/address.h"
#include "lib/base/text.h"
#include "lib/ring/request.h"
#include "support/cluster.h"

#define SOME_KEY "some other sixteen bytes"
#define SOME_TOKEN "00112233445566778899aabbccddeeff"

static unsigned mode_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_mode & 0777;
}

START_TEST(a_token_comes_by_flag_file_or_environment)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1), *c = cluster_node(2);
    struct daemon *d = cluster_node(3);
    cluster_start(1);
    for (unsigned i = 1; i < 4; i++)
        daemon_separate_key(cluster_node(i));

    char line[128] = "";
    text_append(line, sizeof line, "ringd --join %s --token ", a->address);
    const char *printed = ctl(a, NULL, ARGS("invite")).out;
    ck_assert_int_eq(strncmp(printed, line, strlen(line)), 0);
    daemon_start(b, a, ARGS("--token", printed + strlen(line)));
    daemon_await_members(b, 2);

    snprintf(line, sizeof line, "\xef\xbb\xbf%s\r\n\r\n", daemon_invite(b));
    daemon_start(c, b, ARGS("--token-file", test_file("token", line, strlen(line))));
    daemon_await_members(c, 3);

    /* Only the second of these knows the token. */
    setenv("RING_TOKEN", daemon_invite(c), 1);
    snprintf(line, sizeof line, "%s,%s", a->address, c->address);
    daemon_start(d, NULL, ARGS("--join", line));
    daemon_await_ring(d, "0=a 1=b 2=c 3=d");
    for (unsigned i = 0; i < 4; i++) {
        ck_assert_str_eq(test_read(cluster_node(i)->key_file, NULL), test_read(a->key_file, NULL));
        ck_assert_uint_eq(mode_of(cluster_node(i)->key_file), 0600);
    }
}
END_TEST

static void assert_token_refused(const char *token, const char *why)
{
    struct daemon *a = cluster_node(0), *c = cluster_node(2);
    daemon_start(c, a, ARGS("--token", token));
    daemon_await_failure(c, ARGS(why, "ringctl invite"));
    AWAIT(daemon_said(a, why));
    ck_assert_int_ne(access(c->key_file, F_OK), 0);
}

START_TEST(used_unknown_and_expired_tokens_are_refused_at_both_ends)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    json_t *brief = NULL;
    ck_assert_int_eq(
        ring_request(daemon_connect(a), REQUEST(REQUEST_INVITE, .seconds = 1), DEADLINE_MS, &brief),
        0);
    uint64_t expiry_ms = clock_deadline_ms(1001);
    const char *token = daemon_invite(a);
    daemon_separate_key(b);
    daemon_separate_key(cluster_node(2));
    daemon_start(b, a, ARGS("--token", token));
    daemon_await_members(b, 2);

    assert_token_refused(token, "already used");
    assert_token_refused(SOME_TOKEN, "token is unknown");
    AWAIT(clock_now_ms() > expiry_ms);
    assert_token_refused(json_string_value(json_object_get(brief, "token")), "expired");
    json_decref(brief);
    daemon_await_ring(a, "0=a 1=b");
}
END_TEST

START_TEST(joining_without_the_right_key_says_how_to_get_it)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    daemon_separate_key(b);
    daemon_start(b, a, NULL);
    daemon_await_failure(b, ARGS("key or a token", "ringctl invite"));
    daemon_start(b, a, ARGS("--token", "0011"));
    daemon_await_failure(b, ARGS("--token is not a token", "ringctl invite"));

    test_file("ring.key.b", SOME_KEY, sizeof SOME_KEY - 1);
    daemon_start(b, a, NULL);
    daemon_await_failure(b, ARGS("wrong key", "ringctl invite"));
    AWAIT(daemon_said(a, "wrong key"));
    daemon_await_ring(a, "0=a");
}
END_TEST

START_TEST(a_key_file_that_is_open_or_lost_is_refused)
{
    struct daemon *a = cluster_node(0);
    cluster_start(2);
    daemon_end(a, SIGTERM);
    ck_assert_int_eq(chmod(a->key_file, 0640), 0);
    daemon_start(a, NULL, NULL);
    daemon_await_failure(a, ARGS("open to other users", "chmod 600", a->key_file));
    ck_assert_int_eq(unlink(a->key_file), 0);
    daemon_start(a, NULL, NULL);
    daemon_await_failure(a, ARGS(a->key_file, "is missing", "copy it"));
}
END_TEST

START_TEST(a_member_that_missed_the_new_key_says_so)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(2);
    daemon_end(b, SIGTERM);
    daemon_separate_key(b);
    test_file("ring.key.b", SOME_KEY, sizeof SOME_KEY - 1);
    daemon_start(b, NULL, NULL);
    AWAIT(daemon_said(a, "wrong key") && daemon_said(b, "wrong key"));
    AWAIT(strstr(daemon_text(b, "detail"), "wrong key"));
}
END_TEST

static void await_readable(int fd)
{
    ck_assert_int_eq(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, DEADLINE_MS), 1);
}

/* Returns the size of what had come, which is 0 if the peer has closed. */
static size_t receive(int fd, void *bytes, size_t size)
{
    await_readable(fd);
    ssize_t count = recv(fd, bytes, size, 0);
    return count > 0 ? (size_t)count : 0;
}

static void transmit(int fd, const void *bytes, size_t size)
{
    ck_assert_int_eq(send(fd, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
}

/* Stand at a daemon's address, start `dialler` against it, and take its first connection. */
static int intercept(const struct daemon *place, struct daemon *dialler)
{
    struct address address;
    struct error error;
    ck_assert_int_eq(address_parse(&address, place->address, false, &error), 0);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(listener, &address.any, address_size(&address)), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    daemon_start(dialler, place, NULL);
    await_readable(listener);
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    close(listener);
    return fd;
}

START_TEST(an_unknown_protocol_version_is_named_at_both_ends)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    int joiner = intercept(cluster_node(9), b);
    struct hello hello, answer;
    ck_assert_uint_eq(receive(joiner, &hello, sizeof hello), sizeof hello);
    hello.speaks = (struct levels){ 98, 99 };
    transmit(joiner, &hello, sizeof hello);
    daemon_await_failure(b, ARGS("protocol version 99", "upgrade"));

    int member = test_dial(a->address);
    transmit(member, &hello, sizeof hello);
    ck_assert_uint_eq(receive(member, &answer, sizeof answer), sizeof answer);
    ck_assert_uint_eq(answer.verdict, HELLO_NO_COMMON_VERSION);
    AWAIT(daemon_said(a, "protocol version 99"));
}
END_TEST

struct recording {
    unsigned char bytes[4096];
    size_t size;
};

/* Pass a side's next words on to the other, and keep them. */
static void pass_on(int from, int to, struct recording *recording)
{
    unsigned char *bytes = recording->bytes + recording->size;
    size_t size = receive(from, bytes, sizeof recording->bytes - recording->size);
    transmit(to, bytes, size);
    recording->size += size;
}

START_TEST(a_recorded_handshake_is_secret_and_useless_to_either_end)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    int joiner = intercept(cluster_node(9), b);
    int member = test_dial(a->address);
    struct recording asked = { 0 }, answered = { 0 };
    for (unsigned flight = 0; flight < 2; flight++) {
        pass_on(joiner, member, &asked);
        pass_on(member, joiner, &answered);
    }
    pass_on(joiner, member, &asked);
    ck_assert_mem_eq(asked.bytes + sizeof(struct hello), "\x16\x03", 2); /* a TLS handshake */
    ck_assert_ptr_null(memmem(answered.bytes, answered.size, "name", 4));
    ck_assert_ptr_null(memmem(asked.bytes, asked.size, "name", 4));
    AWAIT(strstr(daemon_text(b, "detail"), "waiting for a to admit"));
    ck_assert(!daemon_said(a, "replayed"));
    daemon_end(b, SIGKILL);

    transmit(test_dial(a->address), asked.bytes, asked.size);
    AWAIT(daemon_said(a, "replayed handshake"));

    daemon_wipe(b);
    transmit(intercept(cluster_node(8), b), answered.bytes, answered.size);
    daemon_await_failure(b, ARGS("replayed handshake"));
}
END_TEST

static void pass_on_as_earlier(int from, int to)
{
    struct hello hello;
    ck_assert_uint_eq(receive(from, &hello, sizeof hello), sizeof hello);
    hello.speaks.newest = TLS_PROTOCOL - 1;
    transmit(to, &hello, sizeof hello);
}

START_TEST(two_nodes_that_have_tls_cannot_be_talked_out_of_it)
{
    struct daemon *a = cluster_node(0), *b = cluster_node(1);
    cluster_start(1);
    int joiner = intercept(cluster_node(9), b);
    int member = test_dial(a->address);
    struct recording words = { 0 };
    pass_on_as_earlier(joiner, member);
    pass_on_as_earlier(member, joiner);
    pass_on(joiner, member, &words);
    pass_on(member, joiner, &words);
    daemon_await_failure(b, ARGS("wrong key"));
    AWAIT(daemon_said(a, "wrong key"));
    ck_assert(!daemon_said(a, "earlier release"));
}
END_TEST

static enum hello_verdict verdict_on_earlier_release(const struct daemon *daemon)
{
    struct hello hello = hello_make(PROTOCOL_OLDEST, 0);
    hello.speaks.newest = PROTOCOL_OLDEST;
    int fd = test_dial(daemon->address);
    transmit(fd, &hello, sizeof hello);
    ck_assert_uint_eq(receive(fd, &hello, sizeof hello), sizeof hello);
    close(fd);
    return hello.verdict;
}

START_TEST(require_tls_turns_an_earlier_release_away_by_name)
{
    struct daemon *a = cluster_node(0);
    cluster_start(1);
    ck_assert_int_eq(verdict_on_earlier_release(a), HELLO_GO_ON);
    cluster_configure(PATIENT "require_tls = true;");
    kill(a->pid, SIGHUP);
    AWAIT(daemon_said(a, "reloaded the settings"));
    ck_assert_int_eq(verdict_on_earlier_release(a), HELLO_NO_COMMON_VERSION);
    AWAIT(daemon_said(a, "since require_tls is set); upgrade"));
    daemon_start(cluster_node(1), a, NULL);
    daemon_await_ring(a, "0=a 1=b");
}
END_TEST

START_TEST(the_socket_admits_its_owner_and_one_group)
{
    struct daemon *a = cluster_node(0);
    cluster_start(1);
    ck_assert_uint_eq(mode_of(a->socket), 0600);
    ck_assert_uint_eq(mode_of(a->state_dir), 0700);
    daemon_end(a, SIGTERM);

    cluster_configure("socket_group = \"no-such-group\";");
    daemon_start(a, NULL, NULL);
    daemon_await_failure(a, ARGS("no group no-such-group", "groupadd"));

    /* Root may choose a group other than its own. */
    const struct group *group = geteuid() == 0 ? getgrnam("daemon") : getgrgid(getegid());
    ck_assert_ptr_nonnull(group);
    char setting[128] = "";
    text_append(setting, sizeof setting, "socket_group = \"%s\";", group->gr_name);
    cluster_configure(setting);
    cluster_start(1);
    struct stat status;
    ck_assert_int_eq(stat(a->socket, &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0660);
    ck_assert_uint_eq(status.st_gid, group->gr_gid);
    ck_assert_uint_eq(status.st_uid, geteuid());
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("admission");
    TCase *cases = cluster_case(suite, "admission");
    tcase_add_checked_fixture(cases, cluster_be_patient, NULL);
    tcase_add_test(cases, a_token_comes_by_flag_file_or_environment);
    tcase_add_test(cases, used_unknown_and_expired_tokens_are_refused_at_both_ends);
    tcase_add_test(cases, joining_without_the_right_key_says_how_to_get_it);
    tcase_add_test(cases, a_key_file_that_is_open_or_lost_is_refused);
    tcase_add_test(cases, a_member_that_missed_the_new_key_says_so);
    tcase_add_test(cases, an_unknown_protocol_version_is_named_at_both_ends);
    tcase_add_test(cases, a_recorded_handshake_is_secret_and_useless_to_either_end);
    tcase_add_test(cases, two_nodes_that_have_tls_cannot_be_talked_out_of_it);
    tcase_add_test(cases, require_tls_turns_an_earlier_release_away_by_name);
    tcase_add_test(cases, the_socket_admits_its_owner_and_one_group);
    return suite;
}
