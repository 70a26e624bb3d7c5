/* The local socket of a node that is a ring by itself, served by the supervisor's own code. Each
 * line begins with a byte that chooses one of two clients, and whether the rest is a request, raw
 * bytes, or a hang-up. This process does the engine's part; no agent or tether is made, nothing
 * is saved, and there is no control port. */
#include <sodium.h>
#include <sys/socket.h>

#include "daemon/supervisor/hosts.h"
#include "daemon/supervisor/requests.h"
#include "fuzz/fuzz.h"
#include "lib/base/clock.h"
#include "lib/base/frame.h"

enum {
    SECOND_CLIENT = 1,
    RAW = 2,
    HANG_UP = 4,
};

static struct supervisor node;
static struct traffic traffic;
static char directory[] = "/tmp/ringd-fuzz-XXXXXX";

static void save_nothing(void *context, const struct saved_state *saved, uint64_t serial)
{
    (void)context;
    (void)saved;
    (void)serial;
}

static void write_nothing(void *context, struct bytes text, uint64_t offset)
{
    (void)context;
    (void)offset;
    bytes_clear(&text);
}

static int refuse_agent(void *context, const char *site, bool create,
                        const struct account_name *account, struct error *error)
{
    (void)account;
    (void)context;
    (void)site;
    (void)create;
    return error_set(error, "no agent is started here");
}

static void hear(void *context, const struct ring_event *event)
{
    (void)context;
    replica_hear(&node.replica, event);
}

static void fail(void *context, const char *why)
{
    (void)context;
    fprintf(stderr, "%s\n", why);
    abort();
}

static void run_node(void)
{
    for (bool busy = true; busy;) {
        busy = sd_event_run(node.loop, 0) > 0;
        shared_memory_lock(&node.shared);
        busy |= traffic_resume(&traffic) && traffic_fill(&traffic);
        shared_memory_unlock(&node.shared);
        own_client_drain(&node.own_client);
        replica_flush(&node.replica);
        if (node.replica.registry.journal.writing) {
            replica_written(&node.replica);
            busy = true;
        }
        local_retry_deferred(&node.local);
        /* The slots that an engine would be passed. */
        for (char byte; recv(node.shared.engine.slots_fd, &byte, 1, MSG_DONTWAIT) > 0;)
            continue;
    }
}

static void remove_socket(void)
{
    unlink(node.config.socket);
    rmdir(directory);
}

static void open_parts(void)
{
    struct error error = { "cannot set up" };
    if (sodium_init() < 0 || sd_event_new(&node.loop) < 0 || !mkdtemp(directory) ||
        shared_memory_open(&node.shared, 1, 1000, &(struct shared_memory_hooks){ 0 }, &error) != 0)
        fail(NULL, error.text);
    snprintf(node.config.socket, sizeof node.config.socket, "%s/socket", directory);
    atexit(remove_socket);
    attachments_open(&node.attachments, node.loop, &node.shared);
    struct own_client_hooks hooks = { NULL, hear, fail };
    node.rights.replica = &node.replica;
    if (rights_open(&node.rights, node.loop, &error) != 0 || requests_open(&node, &error) != 0 ||
        own_client_open(&node.own_client, node.loop, &node.attachments, &hooks, &error) != 0)
        fail(NULL, error.text);
}

static void open_replica(void)
{
    struct error error;
    node.replica = (struct replica){ .membership = &node.core.membership,
                                     .local = &node.local,
                                     .own_client = &node.own_client,
                                     .write = write_nothing };
    if (replica_open(&node.replica, node.loop, directory, &error) != 0)
        fail(NULL, error.text);
}

static void set_up(void)
{
    log_set_level(LOG_EMERG);
    open_parts();
    struct membership *membership = &node.core.membership;
    node.config.heartbeat_ms = 200;
    node.config.failure_timeout_ms = 1000;
    node.changes = json_array();
    node.engine.watch = &node.core.engine;
    node.peers.membership = node.health.membership = node.tunnels.membership = membership;
    node.rekey.membership = membership;
    node.peers.endpoint = node.tunnels.endpoint = &node.endpoint;
    node.tunnels.reach = refuse_agent;
    node.jobs.tethers = (struct tethers){ &node.jobs.sockets, .replica = &node.replica };
    snprintf(node.jobs.sockets.directory, sizeof node.jobs.sockets.directory, "%s/none/jobs",
             directory);
    node.address.named_interface = "";
    traffic.memory = &node.shared.memory;
    traffic.tuning.order = (struct order_tuning){ ORDER_WINDOW_BYTES, 256 * KIB };
    open_replica();

    struct node_record self = { .id = 1,
                                .session = 1,
                                .engine = 1,
                                .name = "a",
                                .speaks = { PROTOCOL_OLDEST, PROTOCOL_NEWEST } };
    hosts_open_core(&node, &self, &(struct saved_state){ 0 });
    membership->host.save = save_nothing;
    uint64_t now_ms = clock_now_ms();
    core_start(&node.core, now_ms, 1);
    core_hear_engine(&node.core, now_ms, &(struct engine_report){ .type = REPORT_READY });
    membership_saved(membership, now_ms, membership->save_serial);
    core_hear_engine(&node.core, now_ms,
                     &(struct engine_report){ .type = REPORT_FORMED, .view = 1 });
    run_node();
    assert(membership_working(membership));
}

/* So that an input does the same, whatever came before it. */
static void reset(void)
{
    node.core.departure.step = DEPARTURE_NONE;
    node.rekey.step = REKEY_IDLE;
    replica_close(&node.replica);
    open_replica();
    hear(NULL, &(struct ring_event){ .kind = RING_EVENT_VIEW });
    run_node();
    assert(node.replica.registry.synced);
}

static int dial(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (connect(fd, (struct sockaddr *)&node.local.address, sizeof node.local.address) != 0)
        fail(NULL, "the socket takes no client");
    return fd;
}

/* Returns how many answers there were. Each must be an object with an id. */
static unsigned say(int fd, struct input bytes, bool framed)
{
    struct bytes out = { 0 };
    if (framed)
        memcpy(frame_reserve(&out, bytes.size), bytes.data, bytes.size);
    send(fd, framed ? out.data : (const void *)bytes.data, framed ? out.size : bytes.size,
         MSG_NOSIGNAL);
    bytes_clear(&out);
    run_node();

    static char in[64 * KIB];
    unsigned count = 0;
    for (; recv(fd, in, FRAME_HEADER_BYTES, 0) == FRAME_HEADER_BYTES; count++) {
        size_t size = frame_read_header(in);
        assert(size <= sizeof in);
        ssize_t received = recv(fd, in, size, 0);
        json_t *answer = json_loadb(in, size, JSON_ALLOW_NUL, NULL);
        assert(received == (ssize_t)size && json_is_integer(json_object_get(answer, "id")));
        json_decref(answer);
    }
    return count;
}

/* A read of the registry goes round the ring, so it needs nearly every part. */
static void check_service(void)
{
    static const char request[] = "{\"version\":1,\"id\":1,\"op\":\"registry\",\"verb\":\"get\"}";
    int fd = dial();
    unsigned answers =
        say(fd, (struct input){ (const uint8_t *)request, sizeof request - 1 }, true);
    assert(answers == 1);
    close(fd);
    run_node();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!node.loop)
        set_up();
    reset();
    int clients[] = { dial(), dial() };
    for (struct input input = { data, size }; input.size > 0;) {
        unsigned choice = input_byte(&input);
        int *fd = &clients[choice & SECOND_CLIENT];
        say(*fd, input_line(&input), !(choice & RAW));
        if (choice & HANG_UP) {
            close(*fd);
            *fd = dial();
        }
    }
    close(clients[0]);
    close(clients[1]);
    check_service();
    attachments_tick(&node.attachments, 1, UINT32_MAX);
    assert(node.local.count == 0 && node.local.deferred_count == 0);
    assert(node.attachments.user_count == 0);
    return 0;
}
