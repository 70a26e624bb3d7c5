/* The engine's socket calls, between the two ends of a connection on loopback. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/engine/compat/gate.h"
#include "lib/base/address.h"
#include "lib/base/util.h"
#include "support/suite.h"

enum {
    DEADLINE_MS = 10 * 1000,
    PASS = 0x1234,
};

static _Atomic uint64_t pass;
static int listener;
static struct address place;

struct ends {
    int dialler;
    int acceptor;
};

static void begin(void)
{
    struct error error;
    pass = PASS;
    gate_open(&pass);
    ck_assert_int_eq(address_parse(&place, "127.0.0.1", false, &error), 0);
    address_set_port(&place, 0);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(listener, &place.any, address_size(&place)), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    ck_assert(address_of_socket(&place, listener));
}

static struct ends dial(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(fd, &place.any, address_size(&place)), 0);
    struct ends ends = { fd, accept(listener, NULL, NULL) };
    ck_assert_int_ge(ends.acceptor, 0);
    return ends;
}

static void say(int fd, const char *text)
{
    ck_assert_int_eq(send(fd, text, strlen(text), 0), (ssize_t)strlen(text));
}

static void assert_hears(int fd, const char *text)
{
    char heard[32] = "";
    ck_assert_int_eq(recv(fd, heard, sizeof heard - 1, 0), (ssize_t)strlen(text));
    ck_assert_str_eq(heard, text);
}

static void assert_ended(int fd)
{
    ck_assert_int_eq(poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, DEADLINE_MS), 1);
    ck_assert_int_eq(recv(fd, &(char){ 0 }, 1, 0), -1);
    ck_assert_int_eq(errno, ECANCELED);
}

START_TEST(the_pass_is_shown_once_and_never_seen)
{
    struct ends ends = dial();
    ck_assert_int_eq(recv(ends.acceptor, &(char){ 0 }, 1, MSG_DONTWAIT), -1);
    ck_assert_int_eq(errno, EAGAIN);
    say(ends.dialler, "request");
    assert_hears(ends.acceptor, "request");
    pass = 0;
    say(ends.acceptor, "answer");
    assert_hears(ends.dialler, "answer");
    say(ends.dialler, "frame");
    assert_hears(ends.acceptor, "frame");
}
END_TEST

static const struct {
    uint64_t shown;
    uint64_t asked;
} mismatches[] = {
    { PASS + 1, PASS }, { PASS, PASS + (1ULL << 52) }, { 0, PASS }, { PASS, 0 }, { 0, 0 }
};

START_TEST(any_other_pass_is_refused)
{
    struct ends ends = dial();
    pass = mismatches[_i].shown;
    say(ends.dialler, "request");
    pass = mismatches[_i].asked;
    assert_ended(ends.acceptor);
}
END_TEST

START_TEST(a_pass_cut_short_is_refused)
{
    struct ends ends = dial();
    ck_assert_int_eq(write(ends.dialler, "\x34\x12", 2), 2); /* the rest would be zeros */
    assert_ended(ends.acceptor);
}
END_TEST

START_TEST(a_descriptor_that_is_reused_needs_no_pass)
{
    struct ends ends = dial();
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    ck_assert(dup2(pair[0], ends.dialler) >= 0 && dup2(pair[1], ends.acceptor) >= 0);
    say(ends.dialler, "plain");
    assert_hears(pair[1], "plain");
    say(pair[0], "plain");
    assert_hears(ends.acceptor, "plain");
}
END_TEST

START_TEST(a_crowd_displaces_strangers_and_no_peer)
{
    struct ends peer = dial();
    say(peer.dialler, "request");
    assert_hears(peer.acceptor, "request");
    struct ends oldest = dial();
    struct ends next = dial();
    for (unsigned i = 1; i < GATE_STRANGERS_MAX; i++)
        dial();
    assert_ended(oldest.dialler);
    say(next.dialler, "request");
    assert_hears(next.acceptor, "request");
    say(peer.dialler, "frame");
    assert_hears(peer.acceptor, "frame");
}
END_TEST

START_TEST(a_descriptor_beyond_the_limit_is_refused)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(fd, &place.any, address_size(&place)), 0);
    for (int last = 0; last < GATE_DESCRIPTORS_MAX - 1;)
        ck_assert_int_ge(last = dup(listener), 0);
    ck_assert_int_eq(accept(listener, NULL, NULL), -1);
    assert_ended(fd);
    ck_assert_int_eq(connect(socket(AF_INET, SOCK_STREAM, 0), &place.any, address_size(&place)),
                     -1);
    ck_assert_int_eq(errno, EMFILE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gate");
    TCase *cases = tcase_create("gate");
    suite_add_tcase(suite, cases);
    tcase_add_checked_fixture(cases, begin, NULL);
    tcase_add_test(cases, the_pass_is_shown_once_and_never_seen);
    tcase_add_loop_test(cases, any_other_pass_is_refused, 0, COUNT_OF(mismatches));
    tcase_add_test(cases, a_pass_cut_short_is_refused);
    tcase_add_test(cases, a_descriptor_that_is_reused_needs_no_pass);
    tcase_add_test(cases, a_crowd_displaces_strangers_and_no_peer);
    tcase_add_test(cases, a_descriptor_beyond_the_limit_is_refused);
    return suite;
}
