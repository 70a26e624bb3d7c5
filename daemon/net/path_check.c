/* Whether full-size packets pass between two nodes. */
#include "daemon/net/path_check.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "lib/base/clock.h"

enum {
    PADDING_MAX = 2 * 9216, /* two jumbo frames */
    PATIENCE_MIN_MS = 1000, /* time for TCP to make up for a packet that is lost by chance */
};

static uint64_t deadline_ms(const struct path_check *check)
{
    return clock_now_ms() + MAX(check->endpoint->failure_ms, (uint64_t)PATIENCE_MIN_MS);
}

static void on_opened(struct connection *connection)
{
    static const unsigned char padding[PADDING_MAX];
    struct path_check *check = connection->owner;
    int segment = PADDING_MAX;
    getsockopt(connection->stream.fd, IPPROTO_TCP, TCP_MAXSEG, &segment,
               &(socklen_t){ sizeof segment });
    check->deadline_ms = deadline_ms(check);
    connection_send(connection, padding, MIN(2 * (size_t)segment, sizeof padding));
}

static void on_echo(struct connection *connection, const unsigned char *bytes, size_t size)
{
    (void)bytes;
    (void)size;
    connection_end(connection, 0);
}

static void dial(struct path_check *check);

static void on_closed(struct connection *connection)
{
    struct path_check *check = connection->owner;
    if (check->connection != connection)
        return;
    check->connection = NULL;
    bool lost = connection->open && check->overdue;
    if (lost && ++check->losses < 2) {
        dial(check);
        return;
    }
    check->verdict = lost ? PATH_DROPS_LARGE : PATH_NOT_BLAMED;
    if (check->done)
        check->done(check->context);
}

static void dial(struct path_check *check)
{
    static const struct connection_events events = { on_opened, on_echo, NULL, on_closed };
    check->overdue = false;
    check->deadline_ms = deadline_ms(check);
    check->connection =
        connection_dial(check->endpoint, &check->address, PATH_SERVICE, NULL, &events, check);
    /* At the ring's priority, so that a busy loop reads the echo before it misses it. */
    sd_event_source_set_priority(check->connection->stream.source, PRIORITY_RING);
}

void path_check_begin(struct path_check *check)
{
    check->verdict = PATH_PENDING;
    check->losses = 0;
    dial(check);
}

void path_check_tick(struct path_check *check, uint64_t now_ms)
{
    if (!check->connection || now_ms < check->deadline_ms ||
        !stream_is_writable(&check->connection->stream))
        return;
    check->overdue = true;
    /* A reset, which unlike an orderly close does not queue behind the lost segments. */
    setsockopt(check->connection->stream.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
               sizeof(struct linger));
    connection_end(check->connection, ETIMEDOUT);
}

void path_check_cancel(struct path_check *check)
{
    struct connection *connection = check->connection;
    check->connection = NULL;
    if (connection)
        connection_destroy(connection);
}

void path_describe(struct error *words, const char *one, const char *other)
{
    error_set(words,
              "the path between %s and %s drops large packets, though small ones pass; give both "
              "interfaces an MTU that every switch and tunnel between them carries (\"ip link set "
              "DEVICE mtu 1400\"), or let ICMP through",
              one, other);
}
