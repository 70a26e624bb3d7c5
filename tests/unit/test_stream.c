/* A socket in the event loop, whose peer has gone. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/stream.h"
#include "support/suite.h"

enum {
    DEADLINE_US = 10 * 1000 * 1000,
};

static struct stream stream;
static sd_event *loop;
static int peer;
static char heard[8]; /* a byte of each frame */
static int closed_with;

static void answer_frames(void *owner)
{
    (void)owner;
    unsigned char *bytes;
    size_t size;
    while (stream_take_frame(&stream, 1, &bytes, &size)) {
        heard[strlen(heard)] = (char)bytes[0];
        stream_write(&stream, "!", 1);
    }
}

static void on_drained(void *owner)
{
    (void)owner;
    ck_abort_msg("output that was thrown away counts as sent");
}

static void on_closed(void *owner, int error)
{
    (void)owner;
    closed_with = error;
}

static void begin(void)
{
    static const struct stream_events events = { answer_frames, on_drained, on_closed };
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    ck_assert_int_ge(sd_event_new(&loop), 0);
    stream_open(&stream, loop, ends[0], PRIORITY_OTHERS, &events, NULL);
    peer = ends[1];
    memset(heard, 0, sizeof heard);
    closed_with = 0;
}

static void say_and_hang_up(const char *words)
{
    for (const char *word = words; *word != '\0'; word++) {
        ck_assert_int_eq(write(peer, &(uint32_t){ 1 }, sizeof(uint32_t)), sizeof(uint32_t));
        ck_assert_int_eq(write(peer, word, 1), 1);
    }
    close(peer);
}

static void run_until_closed(void)
{
    while (stream.source != NULL)
        ck_assert_int_gt(sd_event_run(loop, DEADLINE_US), 0);
    sd_event_unref(loop);
    ck_assert_int_eq(closed_with, EPIPE);
}

START_TEST(a_failed_answer_loses_no_later_frame)
{
    say_and_hang_up("abc");
    run_until_closed();
    ck_assert_str_eq(heard, "abc");
}
END_TEST

START_TEST(a_failed_write_loses_nothing_that_was_still_unread)
{
    say_and_hang_up("abc");
    stream_write(&stream, "?", 1);
    run_until_closed();
    ck_assert_str_eq(heard, "abc");
}
END_TEST

START_TEST(a_failed_write_closes_a_stream_whose_peer_only_stopped_reading)
{
    static const char flood[1024 * 1024];
    stream_write(&stream, flood, sizeof flood);
    ck_assert_uint_gt(stream.out.size, 0);
    shutdown(peer, SHUT_RD);
    stream_flush(&stream);
    run_until_closed();
    close(peer);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stream");
    TCase *cases = tcase_create("stream");
    suite_add_tcase(suite, cases);
    tcase_add_checked_fixture(cases, begin, NULL);
    tcase_add_test(cases, a_failed_answer_loses_no_later_frame);
    tcase_add_test(cases, a_failed_write_loses_nothing_that_was_still_unread);
    tcase_add_test(cases, a_failed_write_closes_a_stream_whose_peer_only_stopped_reading);
    return suite;
}
