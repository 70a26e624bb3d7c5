/* Junk, silent connections and floods at a daemon's ports and socket, and clients that overwrite
 * their lanes. The node stays in its view, and what it spends on them is bounded. */
#include <dirent.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "lib/base/util.h"
#include "lib/ring/client.h"
#include "lib/ring/protocol.h"
#include "support/cluster.h"

enum {
    CROWD = 400, /* at each of two ports: within the usual limit of 1024 descriptors */
    JUNK_CONNECTIONS = 1000,
    STRANGERS_MAX = 128,
};

static unsigned char junk[MIB];

/* The node under test, which has a neighbour. */
static struct daemon *start_pair(const char *settings)
{
    uint32_t state = 1;
    for (size_t i = 0; i < sizeof junk; i++)
        junk[i] = (unsigned char)((state = state * 1664525 + 1013904223) >> 24);
    cluster_configure(settings);
    cluster_start(2);
    return cluster_node(0);
}

static void assert_unshaken(void)
{
    for (unsigned i = 0; i < 2; i++) {
        daemon_await_ring(cluster_node(i), "0=a 1=b");
        ck_assert_int_eq(daemon_number(cluster_node(i), "view"), 2);
    }
}

static unsigned descriptors_of(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *directory = opendir(path);
    ck_assert_ptr_nonnull(directory);
    unsigned count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

/* ASan holds on to freed memory, so under it the figure says nothing. */
static long peak_kib_of(pid_t pid)
{
#ifdef __SANITIZE_ADDRESS__
    (void)pid;
    return 0;
#else
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", (int)pid);
    const char *line = strstr(test_read(path, NULL), "VmHWM:");
    ck_assert_ptr_nonnull(line);
    return strtol(line + strlen("VmHWM:"), NULL, 10);
#endif
}

static bool was_closed(int fd)
{
    return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) == 1;
}

static unsigned count_open(const int *fds, unsigned count)
{
    unsigned open = 0;
    for (unsigned i = 0; i < count; i++)
        open += !was_closed(fds[i]);
    return open;
}

/* Connections that each send a `prefix`, cut short in some, then random bytes, and close. */
static void pour_junk(const char *place, const void *prefix, size_t prefix_size)
{
    for (size_t i = 0; i < JUNK_CONNECTIONS; i++) {
        int fd = test_dial(place);
        send(fd, prefix, MIN(prefix_size, i % 32), MSG_NOSIGNAL);
        send(fd, junk + 97 * i, i % 10 == 0 ? 64 * KIB : i % 300, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (i % 50 == 49) { /* let the listener catch up */
            shutdown(fd, SHUT_WR);
            AWAIT(was_closed(fd));
        }
        close(fd);
    }
}

START_TEST(junk_at_the_control_port_changes_nothing)
{
    static const char hello[] = "ringd\r\n\0\1\0\377\377\0\0\0\0\0\0\0\0\0\0\0"; /* any version */
    struct daemon *a = start_pair(PATIENT);
    unsigned descriptors = descriptors_of(a->pid);
    long peak_kib = peak_kib_of(a->pid);
    pour_junk(a->address, hello, sizeof hello);
    AWAIT(descriptors_of(a->pid) <= descriptors + 2);
    ck_assert_int_le(peak_kib_of(a->pid), peak_kib + 2048);
    AWAIT(daemon_said(a, "does not speak ringd's protocol"));
    ck_assert_uint_lt(strlen(test_read(a->log, NULL)), 8 * KIB);
    assert_unshaken();
}
END_TEST

START_TEST(junk_at_the_mpi_port_changes_nothing)
{
    static const char request[] = "\3\0\0\0"; /* how libfabric's own first message begins */
    struct daemon *a = start_pair(PATIENT);
    pid_t engine = (pid_t)daemon_number(a, "engine_pid");
    unsigned descriptors = descriptors_of(engine);
    long peak_kib = peak_kib_of(engine);
    pour_junk(daemon_text(a, "mpi_address"), request, sizeof request - 1);
    assert_unshaken();
    AWAIT(descriptors_of(engine) <= descriptors + 2);
    ck_assert_int_le(peak_kib_of(engine), peak_kib + 8192);
}
END_TEST

/* Without a pass, with the one that stands for none, and with a guess. */
static const struct {
    uint64_t pass;
    size_t size;
} pretences[] = { { 0, 0 }, { 0, sizeof(uint64_t) }, { 1, sizeof(uint64_t) } };

/* libfabric would take this request, and crash on this frame: a go-ahead that nobody asked for. */
static void assert_not_heard(struct daemon *daemon, uint64_t pass, size_t pass_size)
{
    static const unsigned char request[32] = { [0] = 3, [24] = 1 };
    static const unsigned char go_ahead[16] = { [0] = 3, [1] = 6, [6] = 16, [8] = 16 };
    int fd = test_dial(daemon_text(daemon, "mpi_address"));
    send(fd, &pass, pass_size, MSG_NOSIGNAL | MSG_MORE);
    send(fd, request, sizeof request, MSG_NOSIGNAL | MSG_MORE);
    send(fd, go_ahead, sizeof go_ahead, MSG_NOSIGNAL);
    AWAIT(was_closed(fd));
    ck_assert_msg(recv(fd, &(char){ 0 }, 1, 0) <= 0, "libfabric answered");
    assert_unshaken();
}

START_TEST(a_stranger_who_speaks_libfabric_is_not_heard)
{
    assert_not_heard(start_pair(PATIENT), pretences[_i].pass, pretences[_i].size);
}
END_TEST

/* With io_uring, libfabric would go round the gate, or fail to start where it lacks that. */
START_TEST(the_environment_cannot_turn_the_gate_off)
{
    setenv("FI_TCP_IO_URING", "1", 1);
    struct daemon *a = start_pair(PATIENT);
    unsetenv("FI_TCP_IO_URING");
    assert_not_heard(a, 0, 0);
}
END_TEST

START_TEST(junk_at_the_socket_changes_nothing)
{
    static const char request[] = "\x18\0\0\0{\"version\":1,\"op\":\"nix\"}";
    struct daemon *a = start_pair(PATIENT);
    unsigned descriptors = descriptors_of(a->pid);
    long peak_kib = peak_kib_of(a->pid);
    pour_junk(a->socket, request, sizeof request - 1);
    AWAIT(descriptors_of(a->pid) <= descriptors + 2);
    ck_assert_int_le(peak_kib_of(a->pid), peak_kib + 4096);
    assert_unshaken();
}
END_TEST

/* The crowd stays while a newcomer joins, which needs both ports. */
START_TEST(silent_connections_are_bounded_in_number_and_time)
{
    struct daemon *a = start_pair("failure_timeout_ms = 1500;");
    const char *places[] = { a->address, daemon_text(a, "mpi_address") };
    int crowd[2 * CROWD];
    for (unsigned port = 0; port < 2; port++) {
        int *fds = &crowd[port * CROWD];
        for (unsigned i = 0; i < CROWD; i++) {
            fds[i] = test_dial(places[port]);
            send(fds[i], "r", i % 2, MSG_NOSIGNAL);
        }
        AWAIT(count_open(fds, CROWD) <= STRANGERS_MAX);
        ck_assert(!was_closed(fds[CROWD - 2])); /* so it was their number, not their age */
    }
    daemon_start(cluster_node(2), a, NULL);
    daemon_await_ring(a, "0=a 1=b 2=c");
    AWAIT(count_open(crowd, 2 * CROWD) == 0);
    daemon_await_ring(a, "0=a 1=b 2=c");
    ck_assert(!daemon_said(a, "a was lost") && !daemon_said(a, "a could not keep"));
}
END_TEST

START_TEST(unfinished_requests_and_unread_answers_are_bounded)
{
    static const char request[] = "\x1b\0\0\0{\"version\":1,\"op\":\"status\"}";
    struct daemon *a = start_pair(PATIENT);
    long peak_kib = peak_kib_of(a->pid);
    for (unsigned i = 0; i < 100; i++) {
        int fd = test_dial(a->socket);
        send(fd, request, sizeof request - 1, MSG_NOSIGNAL);
        send(fd, &(uint32_t){ LOCAL_REQUEST_MAX }, sizeof(uint32_t), MSG_NOSIGNAL);
        send(fd, junk, sizeof junk, MSG_NOSIGNAL);
    }
    int deaf = test_dial(a->socket);
    for (unsigned i = 0; i < 100000; i++) {
        if (send(deaf, request, sizeof request - 1, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 &&
            poll(&(struct pollfd){ deaf, POLLOUT, 0 }, 1, 100) == 0)
            break;
    }
    assert_unshaken();
    ck_assert_int_le(peak_kib_of(a->pid), peak_kib + 48 * 1024);
}
END_TEST

static void overwrite_records(struct slot *slot)
{
    memcpy(slot->lane, junk, 4 * KIB);
    slot->posted += 4 * KIB;
}

static void overwrite_posted(struct slot *slot)
{
    slot->posted = UINT64_MAX / 2;
}

static void overwrite_settled(struct slot *slot)
{
    slot->settled = UINT64_MAX / 2;
}

static void rewind_posted(struct slot *slot)
{
    slot->posted = 0;
}

static void (*const scribbles[])(struct slot *slot) = { overwrite_records, overwrite_posted,
                                                        overwrite_settled, rewind_posted };

static struct ring_client *attach_and_send(const struct daemon *daemon)
{
    struct ring_client *client;
    ck_assert_int_eq(ring_connect(daemon->socket, &client), 0);
    ck_assert_int_eq(ring_send(client, RING_ALL, NULL, "x", 1, DEADLINE_MS), 0);
    return client;
}

static bool next_client_gets(const struct daemon *daemon, unsigned slot)
{
    struct ring_client *client = attach_and_send(daemon);
    bool got = client->attachment->slot == slot;
    ring_close(client);
    return got;
}

START_TEST(a_client_that_overwrites_its_slot_harms_only_itself)
{
    struct daemon *a = start_pair(PATIENT);
    struct ring_client *bystander = attach_and_send(a);
    for (size_t i = 0; i < COUNT_OF(scribbles); i++) {
        struct ring_client *client = attach_and_send(a);
        unsigned slot = client->attachment->slot;
        scribbles[i](client->attachment->sender.slot);
        ck_assert_int_eq(ring_send(bystander, RING_ALL, NULL, "x", 1, DEADLINE_MS), 0);
        if (scribbles[i] == overwrite_records)
            AWAIT(was_closed(client->socket_fd) && daemon_said(a, "overwrote its queue"));
        ring_close(client);
        AWAIT(next_client_gets(a, slot));
        AWAIT(daemon_number(a, "clients") == 2);
    }
    ring_close(bystander);
    assert_unshaken();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("strangers");
    TCase *cases = cluster_case(suite, "strangers");
    tcase_add_test(cases, junk_at_the_control_port_changes_nothing);
    tcase_add_test(cases, junk_at_the_mpi_port_changes_nothing);
    tcase_add_loop_test(cases, a_stranger_who_speaks_libfabric_is_not_heard, 0,
                        COUNT_OF(pretences));
    tcase_add_test(cases, the_environment_cannot_turn_the_gate_off);
    tcase_add_test(cases, junk_at_the_socket_changes_nothing);
    tcase_add_test(cases, silent_connections_are_bounded_in_number_and_time);
    tcase_add_test(cases, unfinished_requests_and_unread_answers_are_bounded);
    tcase_add_test(cases, a_client_that_overwrites_its_slot_harms_only_itself);
    return suite;
}
