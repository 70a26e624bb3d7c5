/* A client harms only itself: a slow one, a dropped one, and a crowd of them. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "lib/base/object.h"
#include "lib/ring/client.h"
#include "support/cluster.h"

/* Two channels with the same bit. */
#define SLOW "logs"
#define TWIN "logU"

#define SMALL_SPOOLS PATIENT "retain_mib = 1; subscriber_timeout_ms = 600000;"

enum {
    USERS_MAX = 1024,
    CONNECTIONS_MAX = 2048,
    FLOOD_MIB = 40, /* eight times round a small spool */
};

static uint32_t message[200 * KIB / sizeof(uint32_t)];

static struct ring_client *subscribe_at(unsigned node, const char *channel)
{
    struct ring_client *client;
    ck_assert_int_eq(ring_connect(cluster_node(node)->socket, &client), 0);
    ck_assert_msg(ring_subscribe(client, channel, 0) == 0, "%s", ring_error_text());
    return client;
}

static const struct ring_event *skip_to_message(struct ring_client *client)
{
    const struct ring_event *event;
    do
        ck_assert_msg(ring_receive(client, DEADLINE_MS, &event) == 0, "%s", ring_error_text());
    while (event->kind == RING_EVENT_VIEW);
    ck_assert_int_eq(event->kind, RING_EVENT_MESSAGE);
    return event;
}

/* Most go in batches, and some in parts. */
static size_t size_of(uint32_t number)
{
    return number % 64 == 63 ? sizeof message : 1000;
}

static int post_numbered(struct ring_client *client, int to, const char *channel, uint32_t number,
                         int timeout_ms)
{
    message[0] = message[size_of(number) / sizeof number - 1] = number;
    return ring_post(client, to, channel, message, size_of(number), timeout_ms);
}

static void flood(unsigned node, int to, const char *channel)
{
    struct ring_client *client = daemon_connect(cluster_node(node));
    for (size_t sent = 0, i = 0; sent < FLOOD_MIB * MIB; sent += size_of((uint32_t)i++))
        ck_assert_int_eq(post_numbered(client, to, channel, (uint32_t)i, DEADLINE_MS), 0);
    ck_assert_int_eq(ring_flush(client, DEADLINE_MS, NULL), 0);
}

static const json_t *first_warning(unsigned node)
{
    return json_array_get(json_object_get(daemon_status(cluster_node(node)), "warnings"), 0);
}

/* Post on SLOW until its senders have waited long enough for that to be reported. */
static uint32_t post_until_held(struct ring_client *sender, int to)
{
    uint32_t count = 0;
    do {
        while (post_numbered(sender, to, SLOW, count, 100) == 0)
            ck_assert_uint_lt(++count, 100000);
    } while (!first_warning(0));
    return count;
}

static void replace_engine(unsigned node)
{
    struct daemon *daemon = cluster_node(node);
    long long view = daemon_number(daemon, "view");
    ck_assert_int_eq(kill((pid_t)daemon_number(daemon, "engine_pid"), SIGKILL), 0);
    AWAIT(daemon_number(daemon, "view") > view);
}

static const struct {
    int to;
    const char *channel; /* that the slow one reads */
} slow_cases[] = { { RING_ALL, SLOW }, { 2, SLOW }, { RING_ALL, NULL } };

START_TEST(only_the_senders_on_its_channel_wait_for_a_slow_subscriber)
{
    ck_assert_uint_eq(channel_mask(SLOW), channel_mask(TWIN));
    cluster_configure(SMALL_SPOOLS);
    cluster_start(3);
    int to = slow_cases[_i].to;
    const char *channel = slow_cases[_i].channel;
    struct ring_client *slow = subscribe_at(2, channel);
    struct ring_client *sender = daemon_connect(cluster_node(1));
    uint32_t count = post_until_held(sender, to);

    const json_t *warning = first_warning(0);
    ck_assert_str_eq(text_at(warning, "kind"), "slow_subscriber");
    ck_assert_str_eq(text_at(warning, "node"), "c");
    ck_assert_int_eq(number_at(warning, "pid"), getpid());
    ck_assert_str_eq(text_at(warning, "channel"), channel ? channel : "");

    replace_engine(2);
    flood(0, RING_ALL, channel ? TWIN : "ringd.tools.test");
    flood(1, 2, channel ? TWIN : "ringd.tools.test");
    if (to != RING_ALL)
        flood(1, 0, SLOW);
    ck_assert_int_eq(ctl(cluster_node(2), NULL, ARGS("exec", "--", "true")).status, 0);
    ck_assert_int_eq(ring_flush(sender, 0, NULL), RING_ETIMEOUT);

    for (uint32_t number = 0; number < count; number++) {
        const struct ring_event *event = skip_to_message(slow);
        const char *last = (const char *)event->data + event->size - sizeof number;
        ck_assert(event->size == size_of(number) &&
                  memcmp(event->data, &number, sizeof number) == 0 &&
                  memcmp(last, &number, sizeof number) == 0);
    }
    ck_assert_int_eq(ring_flush(sender, DEADLINE_MS, NULL), 0);
    AWAIT(!first_warning(0));
    ring_close(slow);
}
END_TEST

/* It reads only while the sender waits, so it is always where the engine is moving entries. */
START_TEST(a_slow_subscriber_sees_each_message_once_with_its_number)
{
    enum {
        COUNT = 60000
    };
    cluster_configure(SMALL_SPOOLS);
    cluster_start(2);
    struct ring_client *slow = subscribe_at(1, SLOW);
    struct ring_client *sender = daemon_connect(cluster_node(0));
    for (uint32_t sent = 0, due = 0; due < COUNT;) {
        int patience_ms = due % 300 == 0 ? 10 : 0;
        if (sent < COUNT &&
            post_numbered(sender, RING_ALL, sent % 3 ? TWIN : SLOW, sent, patience_ms) == 0) {
            sent++;
            continue;
        }
        if (due >= sent)
            continue;
        const struct ring_event *event = skip_to_message(slow);
        if (event->seq != due + 1 || event->size != size_of(due) ||
            memcmp(event->data, &due, sizeof due) != 0)
            ck_abort_msg("message %ju came in place of %u", (uintmax_t)event->seq - 1, due);
        due += 3;
    }
    ck_assert_uint_gt(slow->reader.overflow_cursor, 0);
    ring_close(slow);
}
END_TEST

START_TEST(senders_go_on_when_a_slow_subscriber_or_its_node_goes)
{
    cluster_configure(SMALL_SPOOLS);
    cluster_start(3);
    struct ring_client *slow = subscribe_at(2, SLOW);
    struct ring_client *sender = daemon_connect(cluster_node(1));
    post_until_held(sender, RING_ALL);
    if (_i == 1)
        daemon_end(cluster_node(2), SIGKILL);
    ring_close(slow);
    ck_assert_int_eq(ring_flush(sender, DEADLINE_MS, NULL), 0);
    AWAIT(!first_warning(0));
}
END_TEST

START_TEST(senders_that_left_held_messages_give_way_to_new_clients)
{
    enum {
        FIRST = 1000000,
        LAST = FIRST + USERS_MAX + 10
    };
    cluster_configure(SMALL_SPOOLS);
    cluster_start(1);
    struct ring_client *slow = subscribe_at(0, SLOW);
    struct ring_client *living = daemon_connect(cluster_node(0));
    uint32_t count = post_until_held(living, RING_ALL);
    for (uint32_t number = FIRST; number <= LAST; number++) {
        struct ring_client *brief;
        ck_assert_int_eq(ring_connect(cluster_node(0)->socket, &brief), 0);
        ck_assert_msg(ring_post(brief, RING_ALL, SLOW, &number, sizeof number, DEADLINE_MS) == 0,
                      "%s", ring_error_text());
        ring_close(brief);
    }
    ck_assert_int_eq(ctl(cluster_node(0), NULL, ARGS("send", "on another channel")).status, 0);

    bool last_came = false;
    for (uint32_t due = 0, number; due < count || !last_came;) {
        memcpy(&number, skip_to_message(slow)->data, sizeof number);
        ck_assert_uint_ne(number, FIRST);
        last_came |= number == LAST;
        if (number < FIRST)
            ck_assert_uint_eq(number, due++);
    }
    ck_assert_int_eq(ring_flush(living, DEADLINE_MS, NULL), 0);
    ring_close(slow);
}
END_TEST

START_TEST(nobody_waits_for_a_reader_of_the_supervisors_channels)
{
    cluster_configure(SMALL_SPOOLS);
    cluster_start(1);
    struct ring_client *slow = subscribe_at(0, "ringd.test");
    for (unsigned i = 0; i < 3; i++)
        flood(0, RING_ALL, "ringd.test");
    const struct ring_event *event;
    ck_assert_int_eq(ring_receive(slow, 0, &event), 0);
    ck_assert_int_eq(ring_receive(slow, 0, &event), RING_EOVERRUN);
    ring_close(slow);
}
END_TEST

START_TEST(a_dropped_client_is_told_so_and_cannot_touch_its_successor)
{
    cluster_be_patient();
    cluster_start(2);
    struct ring_client *dropped = subscribe_at(0, NULL);
    struct attachment *old = dropped->attachment;
    if (_i == 0) {
        /* As when a program closes the wrong descriptor, and the number is used again. */
        ck_assert_int_ge(dup2(old->doorbell, dropped->socket_fd), 0);
    } else {
        old->slot_memory->posted += 1 << 30;
        ck_assert_int_eq(ctl(cluster_node(0), NULL, ARGS("send", "wake the engine")).status, 0);
    }
    const struct ring_event *event;
    AWAIT(ring_receive(dropped, 0, &event) == RING_ECLOSED);
    struct ring_members *members;
    ck_assert_int_eq(ring_post(dropped, RING_ALL, NULL, "x", 1, 0), RING_ECLOSED);
    ck_assert_int_eq(ring_send(dropped, RING_ALL, NULL, "x", 1, 0), RING_ECLOSED);
    ck_assert_int_eq(ring_flush(dropped, 0, NULL), RING_ECLOSED);
    ck_assert_int_eq(ring_members_get(dropped, 0, &members), RING_ECLOSED);
    ck_assert_int_eq(ring_fd(dropped), RING_ECLOSED);

    struct ring_client *receiver = subscribe_at(1, SLOW);
    struct ring_client *successor = subscribe_at(0, TWIN);
    ck_assert_uint_eq(successor->attachment->slot, old->slot);
    for (uint32_t number = 0; number < 100; number++) {
        ck_assert_int_eq(post_numbered(successor, RING_ALL, SLOW, number, DEADLINE_MS), 0);
        memset(old->slot_memory, 0xff, MIB);
        ck_assert(memcmp(skip_to_message(receiver)->data, &number, sizeof number) == 0);
    }
    ck_assert_int_eq(ring_flush(successor, DEADLINE_MS, NULL), 0);
    ck_assert(mprotect(old->memory, old->size, PROT_READ | PROT_WRITE) != 0 && errno == EACCES);
    ring_close(successor);
    ring_close(receiver);
    ring_close(dropped);
}
END_TEST

START_TEST(a_crowd_of_users_leaves_room_for_control)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 8 * USERS_MAX;
    ck_assert_msg(setrlimit(RLIMIT_NOFILE, &limit) == 0, "this needs an \"ulimit -Hn\" of 8192");
    cluster_be_patient();
    cluster_start(2);
    struct daemon *a = cluster_node(0);
    struct command job = ctl_start(a, NULL, ARGS("exec", "--name", "victim", "--", "sleep", "300"));
    AWAIT(strstr(ctl(a, NULL, ARGS("jobs")).out, "victim"));

    static struct ring_client *crowd[CONNECTIONS_MAX + 1];
    for (unsigned i = 0; i < USERS_MAX; i++)
        crowd[i] = subscribe_at(0, SLOW);
    struct command refused = ctl(a, NULL, ARGS("recv"));
    ck_assert_int_eq(refused.status, 1);
    ck_assert_contains(refused.err, "1024 clients send or receive");
    replace_engine(0);
    ck_assert_int_eq(ring_send(crowd[USERS_MAX - 1], RING_ALL, SLOW, "all", 3, DEADLINE_MS), 0);
    ck_assert_int_eq(ring_send(crowd[USERS_MAX - 2], 1, SLOW, "one", 3, DEADLINE_MS), 0);
    for (unsigned i = 0; i < USERS_MAX; i++)
        ck_assert_uint_eq(skip_to_message(crowd[i])->size, 3);

    unsigned count = USERS_MAX;
    for (int result = 0; result == 0; count++) {
        ck_assert_uint_le(count, CONNECTIONS_MAX);
        ck_assert_int_eq(ring_connect(a->socket, &crowd[count]), 0);
        result = ring_request(crowd[count], REQUEST(REQUEST_STATUS), DEADLINE_MS, NULL);
    }
    ck_assert_contains(ring_error_text(), "2048 clients");
    ck_assert_int_eq(ctl(a, NULL, ARGS("exec", "--", "true")).status, 0);
    ck_assert_int_eq(ctl(a, NULL, ARGS("kill", "victim")).status, 0);
    ck_assert_int_ne(command_finish(job).status, 0);
    while (count > 0)
        ring_close(crowd[--count]);
    AWAIT(ctl(a, NULL, ARGS("send", "room again")).status == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("clients");
    TCase *cases = cluster_case(suite, "clients");
    tcase_add_loop_test(cases, only_the_senders_on_its_channel_wait_for_a_slow_subscriber, 0,
                        COUNT_OF(slow_cases));
    tcase_add_loop_test(cases, senders_go_on_when_a_slow_subscriber_or_its_node_goes, 0, 2);
    tcase_add_test(cases, a_slow_subscriber_sees_each_message_once_with_its_number);
    tcase_add_test(cases, senders_that_left_held_messages_give_way_to_new_clients);
    tcase_add_test(cases, nobody_waits_for_a_reader_of_the_supervisors_channels);
    tcase_add_loop_test(cases, a_dropped_client_is_told_so_and_cannot_touch_its_successor, 0, 2);
    tcase_add_test(cases, a_crowd_of_users_leaves_room_for_control);
    suite_add_tcase(suite, cases);
    return suite;
}
