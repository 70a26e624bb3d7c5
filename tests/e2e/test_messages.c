/* Messages of both types through real daemons, by library and by command. */
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/util.h"
#include "support/cluster.h"

static struct ring_client *subscriber(unsigned node, const char *channel, unsigned flags)
{
    struct ring_client *client = daemon_connect(cluster_node(node));
    ck_assert_int_eq(ring_subscribe(client, channel, flags), 0);
    const struct ring_event *event;
    ck_assert_int_eq(ring_receive(client, 0, &event), 0);
    ck_assert_int_eq(event->kind, RING_EVENT_VIEW);
    return client;
}

static const struct ring_event *next_message(struct ring_client *client)
{
    const struct ring_event *event;
    ck_assert_msg(ring_receive(client, DEADLINE_MS, &event) == 0, "%s", ring_error_text());
    ck_assert_int_eq(event->kind, RING_EVENT_MESSAGE);
    return event;
}

static unsigned char pattern[RING_MESSAGE_MAX + 1];

static void fill_pattern(void)
{
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (unsigned char)(i * 2654435761U >> 13);
}

static const unsigned ring_sizes[] = { 1, 2, 4 };

START_TEST(every_size_arrives_intact)
{
    static const size_t sizes[] = { 0, 1, 15, 32 * KIB, 128 * KIB - 24, 128 * KIB, RING_MESSAGE_MAX,
                                    3 };
    unsigned count = ring_sizes[_i];
    cluster_start(count);
    fill_pattern();
    struct ring_client *sender = daemon_connect(cluster_node(count - 1));
    unsigned target = (count - 1) / 2;
    struct ring_client *receiver = subscriber(target, NULL, 0);
    for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
        size_t size = sizes[i / 2];
        int to = i % 2 == 0 ? RING_ALL : (int)target;
        ck_assert_int_eq(ring_send(sender, to, "sizes", pattern, size, DEADLINE_MS), 0);
        const struct ring_event *event = next_message(receiver);
        ck_assert_int_eq(event->type, to == RING_ALL ? 'A' : 'B');
        ck_assert_int_eq(event->from, (int)count - 1);
        ck_assert_str_eq(event->channel, "sizes");
        ck_assert_uint_eq(event->size, size);
        ck_assert(memcmp(event->data, pattern, size) == 0);
    }
    ck_assert_int_eq(ring_send(sender, RING_ALL, NULL, pattern, sizeof pattern, 0), RING_EINVAL);
}
END_TEST

START_TEST(type_b_reaches_only_its_target)
{
    cluster_configure("encrypt_links = false;");
    cluster_start(5);
    struct ring_client *receivers[5];
    for (unsigned i = 0; i < 5; i++)
        receivers[i] = subscriber(i, NULL, 0);
    struct ring_client *sender = daemon_connect(cluster_node(0));
    static const struct {
        int to;
        unsigned rank;
    } cases[] = { { RING_LEFT, 4 }, { RING_RIGHT, 1 }, { 2, 2 }, { 3, 3 }, { 0, 0 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_int_eq(
            ring_post(sender, cases[i].to, NULL, &cases[i].rank, sizeof(unsigned), DEADLINE_MS), 0);
    ck_assert_int_eq(ring_post(sender, 99, NULL, "", 0, DEADLINE_MS), 0);
    ck_assert_int_eq(ring_post(sender, RING_ALL, NULL, "end", 3, DEADLINE_MS), 0);
    struct ring_tally tally;
    ck_assert_int_eq(ring_flush(sender, DEADLINE_MS, &tally), RING_EREFUSED);
    ck_assert(tally.confirmed == 6 && tally.refused == 1 && tally.unknown == 0 &&
              tally.first_failed == 6);

    for (unsigned i = 0; i < 5; i++) {
        unsigned direct = 0;
        for (unsigned n = 0; n < 2; n++) {
            const struct ring_event *event = next_message(receivers[i]);
            direct += event->type == 'B' && memcmp(event->data, &i, sizeof i) == 0;
        }
        ck_assert_uint_eq(direct, 1);
        const struct ring_event *event;
        ck_assert_int_eq(ring_receive(receivers[i], 0, &event), RING_ETIMEOUT);
    }
}
END_TEST

START_TEST(replay_gives_the_latest_messages_and_channels_filter)
{
    cluster_configure("retain_mib = 1;");
    cluster_start(1);
    struct ring_client *sender = daemon_connect(cluster_node(0));
    static uint32_t message[1024];
    enum {
        COUNT = 4000
    };
    for (message[0] = 0; message[0] < COUNT; message[0]++)
        ck_assert_int_eq(ring_post(sender, RING_ALL, message[0] % 2 ? "odd" : "even", message,
                                   sizeof message, DEADLINE_MS),
                         0);
    ck_assert_int_eq(ring_flush(sender, DEADLINE_MS, NULL), 0);

    struct ring_client *receiver = subscriber(0, "odd", RING_REPLAY);
    uint32_t first;
    memcpy(&first, next_message(receiver)->data, sizeof first);
    ck_assert(first % 2 == 1 && first > 1 && COUNT - first >= MIB / sizeof message);
    for (uint32_t expected = first + 2; expected < COUNT; expected += 2) {
        const struct ring_event *event = next_message(receiver);
        ck_assert(memcmp(event->data, &expected, sizeof expected) == 0);
        ck_assert_uint_eq(event->seq, expected + 1);
    }
}
END_TEST

START_TEST(a_subscriber_that_stops_is_cut_off_and_a_slow_one_is_not)
{
    cluster_configure("retain_mib = 1; subscriber_timeout_ms = 1000;");
    cluster_start(2);
    struct ring_client *stopped = subscriber(1, NULL, 0);
    struct ring_client *slow = subscriber(1, NULL, 0);
    struct ring_client *sender = daemon_connect(cluster_node(0));
    static uint32_t message[16 * KIB];
    enum {
        COUNT = 400
    };
    /* The slow one reads only when the ring holds the sender back. */
    for (uint32_t received = 0; received < COUNT;) {
        if (message[0] < COUNT &&
            ring_post(sender, RING_ALL, NULL, message, sizeof message, 1) == 0) {
            message[0]++;
            continue;
        }
        ck_assert(memcmp(next_message(slow)->data, &received, sizeof received) == 0);
        received++;
    }
    ck_assert_int_eq(ring_flush(sender, DEADLINE_MS, NULL), 0);
    const struct ring_event *event;
    ck_assert_int_eq(ring_receive(stopped, 0, &event), RING_EOVERRUN);
    ck_assert_contains(ring_error_text(), "overrun");
}
END_TEST

START_TEST(the_descriptor_wakes_a_poll_loop)
{
    cluster_start(2);
    struct ring_client *receiver = subscriber(1, NULL, 0);
    struct pollfd wait = { .fd = ring_fd(receiver), .events = POLLIN };
    const struct ring_event *event;
    ck_assert_int_eq(ring_receive(receiver, 0, &event), RING_ETIMEOUT);
    ck_assert_int_eq(ctl(cluster_node(0), NULL, ARGS("send", "wake")).status, 0);
    ck_assert_int_eq(poll(&wait, 1, DEADLINE_MS), 1);
    ck_assert_uint_eq(next_message(receiver)->size, 4);

    daemon_end(cluster_node(1), SIGKILL);
    ck_assert_int_eq(poll(&wait, 1, DEADLINE_MS), 1);
    ck_assert_int_eq(ring_receive(receiver, DEADLINE_MS, &event), RING_ECLOSED);
}
END_TEST

START_TEST(a_send_does_not_swallow_the_wake_up_of_a_poll_loop)
{
    cluster_start(2);
    struct ring_client *client = subscriber(1, NULL, 0);
    struct pollfd wait = { .fd = ring_fd(client), .events = POLLIN };
    const struct ring_event *event;
    ck_assert_int_eq(ring_receive(client, 0, &event), RING_ETIMEOUT);
    ck_assert_int_eq(ring_send(client, RING_ALL, NULL, "own", 3, DEADLINE_MS), 0);
    ck_assert_int_eq(ring_send(client, 0, NULL, "", 0, DEADLINE_MS), 0);
    ck_assert_int_eq(poll(&wait, 1, DEADLINE_MS), 1);
    ck_assert_uint_eq(next_message(client)->size, 3);
}
END_TEST

START_TEST(senders_learn_that_their_daemon_has_gone)
{
    cluster_start(2);
    struct ring_client *client = daemon_connect(cluster_node(1));
    ck_assert_int_eq(ring_send(client, RING_ALL, NULL, "", 0, DEADLINE_MS), 0);
    ck_assert_int_eq(daemon_end(cluster_node(1), SIGTERM), 0);
    ck_assert_int_eq(ring_send(client, RING_ALL, NULL, "", 0, DEADLINE_MS), RING_ECLOSED);

    /* Its input stays open, so only the outcome can end it. */
    const char *pipe = test_path("pipe");
    ck_assert_int_eq(mkfifo(pipe, 0600), 0);
    int input = open(pipe, O_RDWR | O_CLOEXEC);
    struct ring_client *receiver = subscriber(0, NULL, 0);
    const char *ringctl = RINGCTL;
    struct command send =
        command_start(ARGS("sh", "-c", "exec \"$0\" --socket \"$1\" send --json <\"$2\"", ringctl,
                           cluster_node(0)->socket, pipe),
                      NULL);
    ck_assert_int_eq(write(input, "one\n", 4), 4);
    next_message(receiver);
    AWAIT(json_integer_value(json_object_get(
              json_object_get(json_object_get(daemon_status(cluster_node(0)), "traffic"), "A"),
              "sent")) == 1);
    daemon_end(cluster_node(0), SIGKILL);
    ck_assert_int_eq(write(input, "two\n", 4), 4);
    send = command_finish(send);
    close(input);
    ck_assert_int_eq(send.status, 1);
    ck_assert_contains(send.out, "\"confirmed\": 1,");
    ck_assert_contains(send.out, "\"first_failed\": 2");
}
END_TEST

START_TEST(a_replay_begins_with_a_whole_message_and_no_gap)
{
    cluster_configure("retain_mib = 1;");
    cluster_start(1);
    struct ring_client *sender = daemon_connect(cluster_node(0));
    for (unsigned i = 0; i < 8; i++)
        ck_assert_int_eq(ring_send(sender, 0, NULL, pattern, MIB, DEADLINE_MS), 0);
    ck_assert_uint_eq(next_message(subscriber(0, NULL, RING_REPLAY))->size, MIB);
}
END_TEST

START_TEST(ringctl_sends_lines_and_files_and_prints_json)
{
    cluster_start(2);
    struct daemon *a = cluster_node(0);
    struct daemon *b = cluster_node(1);
    ck_assert_int_eq(ctl(a, "\xef\xbb\xbfone\r\n\n\"three\"", ARGS("send")).status, 0);
    const char *binary = test_file("binary", "\xff\0\n", 3);
    ck_assert_int_eq(
        ctl(b, NULL, ARGS("send", "--to", "A", "--channel", "raw", "--file", binary)).status, 0);

    struct command json = ctl(a, NULL, ARGS("recv", "--replay", "--count", "4", "--json"));
    ck_assert_str_eq(json.out, "{\"event\": \"view\", \"view\": 2, \"members\": [0, 1]}\n"
                               "{\"event\": \"message\", \"type\": \"A\", \"from\": 0, \"seq\": 1, "
                               "\"channel\": \"default\", \"data\": \"one\"}\n"
                               "{\"event\": \"message\", \"type\": \"A\", \"from\": 0, \"seq\": 2, "
                               "\"channel\": \"default\", \"data\": \"\"}\n"
                               "{\"event\": \"message\", \"type\": \"A\", \"from\": 0, \"seq\": 3, "
                               "\"channel\": \"default\", \"data\": \"\\\"three\\\"\"}\n"
                               "{\"event\": \"message\", \"type\": \"B\", \"from\": 1, "
                               "\"channel\": \"raw\", \"data_base64\": \"/wAK\"}\n");
    ck_assert_str_eq(ctl(b, NULL, ARGS("recv", "--replay", "--count", "3")).out,
                     "one\n\n\"three\"\n");

    struct command short_of_count = ctl(b, NULL, ARGS("recv", "--count", "1", "--timeout", "0.01"));
    ck_assert_int_eq(short_of_count.status, 1);
    ck_assert_contains(short_of_count.err, "timed out after 0 of 1");
    struct command nobody = ctl(a, NULL, ARGS("send", "--to", "z", "hello"));
    ck_assert_int_eq(nobody.status, 1);
    ck_assert_contains(nobody.err, "z is not in the ring; its members are a (0), b (1)");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("messages");
    TCase *cases = cluster_case(suite, "messages");
    tcase_add_loop_test(cases, every_size_arrives_intact, 0, COUNT_OF(ring_sizes));
    tcase_add_test(cases, type_b_reaches_only_its_target);
    tcase_add_test(cases, replay_gives_the_latest_messages_and_channels_filter);
    tcase_add_test(cases, a_subscriber_that_stops_is_cut_off_and_a_slow_one_is_not);
    tcase_add_test(cases, the_descriptor_wakes_a_poll_loop);
    tcase_add_test(cases, a_send_does_not_swallow_the_wake_up_of_a_poll_loop);
    tcase_add_test(cases, senders_learn_that_their_daemon_has_gone);
    tcase_add_test(cases, a_replay_begins_with_a_whole_message_and_no_gap);
    tcase_add_test(cases, ringctl_sends_lines_and_files_and_prints_json);
    return suite;
}
