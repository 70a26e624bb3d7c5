/* The frames of a tunnel. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jobs/protocol/wire.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/suite.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *name;
    const char *bytes;
    size_t size;
    const char *heard;
} streams[] = {
    { "two frames",
      BYTES("\17\0\0\0\5\2\1\0\0\3\0\0\0\1\0\0\0hi"
            "\15\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0\0"),
      "5 258 4294967299 hi|7 0 0 |" },
    { "a frame cut short", BYTES("\17\0\0\0\5\2\1\0\0\3\0\0\0\1\0\0\0h"), "" },
    { "a body with no header",
      BYTES("\4\0\0\0\1\0\0\0"
            "\15\0\0\0\7\0\0\0\0\0\0\0\0\0\0\0\0"),
      "closed|" },
    { "the largest frame begins", BYTES("\15\0\200\0\1\0\0\0\0"), "" },
    { "a frame too large", BYTES("\16\0\200\0\1\0\0\0\0"), "closed|" },
};

static struct wire wire;
static sd_event *loop;
static int peer;
static char heard[256];

static void on_frame(void *owner, const struct frame *frame)
{
    (void)owner;
    text_append(heard, sizeof heard, "%d %u %ju %.*s|", frame->type, (unsigned)frame->process,
                (uintmax_t)frame->number, (int)frame->payload.size, frame->payload.data);
}

static void on_closed(void *owner)
{
    (void)owner;
    text_append(heard, sizeof heard, "closed|");
}

static void begin(void)
{
    static const struct wire_events events = { on_frame, on_closed };
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ck_assert_int_ge(sd_event_new(&loop), 0);
    wire_open(&wire, loop, ends[0], &events, NULL);
    peer = ends[1];
    heard[0] = '\0';
}

static void end(void)
{
    wire_close(&wire);
    close(peer);
    sd_event_unref(loop);
}

static void arrive(const char *bytes, size_t size)
{
    ck_assert_int_eq(send(peer, bytes, size, MSG_NOSIGNAL), size);
    ck_assert_int_gt(sd_event_run(loop, 0), 0);
}

static void assert_sent(const char *bytes, size_t size)
{
    char sent[256];
    wire_flush(&wire);
    ck_assert_int_eq(recv(peer, sent, sizeof sent, MSG_DONTWAIT), size);
    ck_assert_mem_eq(sent, bytes, size);
}

START_TEST(a_stream_means_the_same_whole_or_byte_by_byte)
{
    size_t index = (size_t)_i / 2, piece = _i % 2 ? 1 : streams[index].size;
    for (size_t at = 0; at < streams[index].size && wire_is_open(&wire); at += piece)
        arrive(streams[index].bytes + at, piece);
    ck_assert_msg(strcmp(heard, streams[index].heard) == 0, "%s: heard \"%s\"", streams[index].name,
                  heard);
}
END_TEST

/* Agents outlive upgrades, and logs are made of these bytes. */
START_TEST(a_frame_keeps_its_bytes)
{
    wire_send(&wire, FRAME(AGENT_STDERR, 258, 3, frames_text("hi")));
    assert_sent(BYTES("\17\0\0\0A\2\1\0\0\3\0\0\0\0\0\0\0hi"));
}
END_TEST

START_TEST(nothing_is_heard_after_a_hang_up)
{
    wire_hang_up(&wire);
    ck_assert_str_eq(heard, "");
    ck_assert_int_gt(sd_event_run(loop, 0), 0);
    ck_assert_str_eq(heard, "closed|");
    wire_send(&wire, FRAME(AGENT_READY));
    assert_sent(BYTES(""));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("wire");
    TCase *cases = tcase_create("wire");
    tcase_add_checked_fixture(cases, begin, end);
    tcase_add_loop_test(cases, a_stream_means_the_same_whole_or_byte_by_byte, 0,
                        2 * COUNT_OF(streams));
    tcase_add_test(cases, a_frame_keeps_its_bytes);
    tcase_add_test(cases, nothing_is_heard_after_a_hang_up);
    suite_add_tcase(suite, cases);
    return suite;
}
