/* A node goes, or loses its engine, while every node sends both types to all the others. */
#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/util.h"
#include "support/cluster.h"

enum {
    NODES = 3,
    LANES = NODES + 1, /* of a sender: type B to each rank, and type A */
    BROADCAST = NODES,
    BURST = 20,
};

/* Messages count up from 0, and a stream ends at its first failure. */
static struct stream {
    struct ring_client *client;
    int to;
    pthread_t thread;
    _Atomic uint64_t confirmed;
    uint64_t unknown;
    uint64_t refused;
} streams[NODES][LANES];

static struct ring_client *subscribers[NODES];
static atomic_bool stopping;

static void *send_stream(void *context)
{
    struct stream *stream = context;
    for (int result = 0; result == 0 && !stopping; usleep(1000)) {
        for (uint64_t i = 0, first = stream->confirmed; i < BURST && result == 0; i++)
            result = ring_post(stream->client, stream->to, "count", &(uint64_t){ first + i },
                               sizeof(uint64_t), DEADLINE_MS);
        stream->refused += result != 0;
        struct ring_tally tally = { 0 };
        result |= ring_flush(stream->client, DEADLINE_MS, &tally);
        stream->confirmed += tally.confirmed;
        stream->unknown += tally.unknown;
        stream->refused += tally.refused;
    }
    return NULL;
}

static void await_progress(const struct stream *stream)
{
    uint64_t before = stream->confirmed;
    AWAIT(stream->confirmed > before + BURST);
}

static void start_traffic(void)
{
    cluster_be_patient();
    cluster_start(NODES);
    for (unsigned node = 0; node < NODES; node++) {
        subscribers[node] = daemon_connect(cluster_node(node));
        ck_assert_int_eq(ring_subscribe(subscribers[node], "count", 0), 0);
    }
    for (unsigned i = 0; i < NODES * LANES; i++) {
        struct stream *stream = &streams[i / LANES][i % LANES];
        stream->client = daemon_connect(cluster_node(i / LANES));
        stream->to = i % LANES == BROADCAST ? RING_ALL : (int)(i % LANES);
        ck_assert_int_eq(pthread_create(&stream->thread, NULL, send_stream, stream), 0);
    }
    for (unsigned i = 0; i < NODES * LANES; i++)
        await_progress(&streams[i / LANES][i % LANES]);
}

/* Lets the ring of the others work for a while first. */
static void stop_traffic(unsigned affected)
{
    await_progress(&streams[(affected + 1) % NODES][BROADCAST]);
    stopping = true;
    for (unsigned i = 0; i < NODES * LANES; i++)
        pthread_join(streams[i / LANES][i % LANES].thread, NULL);
    for (unsigned node = 0; node < NODES; node++) {
        if (cluster_node(node)->pid != 0) /* so that it has delivered all that came before */
            ck_assert_int_eq(
                ring_send(daemon_connect(cluster_node(node)), RING_ALL, "end", "", 0, DEADLINE_MS),
                0);
    }
}

/* Check that a node delivered each stream in order, all that was confirmed and nothing that was
 * refused. Returns a digest of the order of type A. */
static uint64_t check_deliveries(unsigned node, bool stayed)
{
    uint64_t counts[NODES][LANES] = { { 0 } };
    uint64_t digest = 0;
    const struct ring_event *event;
    while (ring_receive(subscribers[node], 0, &event) == 0) {
        if (event->kind == RING_EVENT_GAP)
            ck_abort_msg("node %u reports a gap", node);
        if (event->kind != RING_EVENT_MESSAGE)
            continue;
        uint64_t *count = &counts[event->from][event->type == 'A' ? BROADCAST : node];
        if (memcmp(event->data, count, sizeof *count) != 0)
            ck_abort_msg("node %u missed number %ju from %d", node, (uintmax_t)*count, event->from);
        ++*count;
        if (event->type == 'A')
            digest = digest * 31 + event->seq * NODES + (uint64_t)event->from;
    }
    for (unsigned from = 0; from < NODES; from++) {
        const unsigned lanes[] = { node, BROADCAST };
        for (unsigned i = 0; i < (stayed ? 2 : 1); i++) {
            const struct stream *stream = &streams[from][lanes[i]];
            ck_assert_uint_ge(counts[from][lanes[i]], stream->confirmed);
            ck_assert_uint_le(counts[from][lanes[i]], stream->confirmed + stream->unknown);
        }
    }
    return digest;
}

enum way {
    BY_LEAVE,
    BY_SIGTERM,
    BY_SIGKILL,
    ENGINE_ONLY,
};

static const struct {
    enum way way;
    unsigned node;
    const char *members;
    const char *absent;
} cases[] = {
    { BY_LEAVE, 0, "1=b 2=c", "" },        { BY_SIGTERM, 1, "0=a 2=c", "1=b" },
    { BY_SIGKILL, 0, "1=b 2=c", "0=a" },   { ENGINE_ONLY, 0, "0=a 1=b 2=c", "" },
    { ENGINE_ONLY, 2, "0=a 1=b 2=c", "" },
};

static void strike(struct daemon *daemon, enum way way)
{
    if (way == BY_LEAVE) {
        ck_assert_int_eq(ctl(daemon, NULL, ARGS("leave")).status, 0);
        ck_assert_int_eq(daemon_end(daemon, 0), 0);
    } else if (way == BY_SIGTERM) {
        ck_assert_int_eq(daemon_end(daemon, SIGTERM), 0);
    } else if (way == BY_SIGKILL) {
        ck_assert_int_eq(daemon_end(daemon, SIGKILL), 128 + SIGKILL);
    } else {
        pid_t engine = (pid_t)daemon_number(daemon, "engine_pid");
        ck_assert_int_gt(engine, 1);
        kill(engine, SIGKILL);
        AWAIT(daemon_number(daemon, "engine_replacements") == 1);
    }
}

START_TEST(nothing_confirmed_is_lost)
{
    enum way way = cases[_i].way;
    unsigned affected = cases[_i].node;
    unsigned witness = (affected + 1) % NODES, other = (affected + 2) % NODES;
    start_traffic();
    strike(cluster_node(affected), way);
    daemon_await_ring(cluster_node(witness), cases[_i].members);
    stop_traffic(affected);
    ck_assert_str_eq(daemon_nodes(cluster_node(witness), "absent"), cases[_i].absent);

    for (unsigned i = 0; i < NODES * LANES; i++) {
        const struct stream *stream = &streams[i / LANES][i % LANES];
        bool ends = way != ENGINE_ONLY && (i / LANES == affected || i % LANES == affected);
        if (!ends || way != BY_SIGKILL)
            ck_assert_msg(stream->unknown == 0, "unknown outcomes from %u to %d", i / LANES,
                          stream->to);
        if (!ends)
            ck_assert_uint_eq(stream->refused, 0);
    }
    ck_assert(check_deliveries(witness, true) == check_deliveries(other, true));
    check_deliveries(affected, way == ENGINE_ONLY);
    ck_assert_int_eq(daemon_number(cluster_node(witness), "engine_replacements"), 0);
    ck_assert_int_eq(daemon_number(cluster_node(other), "engine_replacements"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("leaving");
    tcase_add_loop_test(cluster_case(suite, "leaving"), nothing_confirmed_is_lost, 0,
                        COUNT_OF(cases));
    return suite;
}
