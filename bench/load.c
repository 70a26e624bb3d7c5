/* The benchmark's client, one on each node: sends numbered messages for a time, and checks that
 * every sender's arrive whole, once and in order.
 *
 * It prints "ready", reads a starting time on the monotonic clock from standard input, and ends
 * with one line of JSON. With --watch it only prints "members N" at each change. */
#include <err.h>
#include <getopt.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/samples.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "transport.h"

enum {
    SENDERS_MAX = 256,
    SEND_BURST_BYTES = 256 * 1024, /* then receiving gets its turn */
    SILENCE_MAX_US = 60 * 1000 * 1000,
};

/* Starts each message; `number` also ends it. A sender's final message says that it is done. */
struct header {
    uint32_t sender;
    uint32_t final;
    uint64_t number;
};

static struct {
    uint64_t id;
    uint64_t size;
    uint64_t send_ms;     /* how long to send; 0 only receives */
    uint64_t window;      /* own messages on their way at once; 0 leaves that to the system */
    uint64_t interval_ms; /* between messages; needs a window of 1 */
    uint64_t senders;     /* how many will be heard */
    uint64_t echo;        /* send each message back to its sender, whose id is its rank */
    uint64_t watch;
    int to;
} options = { .size = 64, .to = TRANSPORT_ALL };

static struct {
    uint64_t sent;
    uint64_t sent_at_us;
    bool done_sending;
    uint64_t received[SENDERS_MAX];
    uint64_t shares[SENDERS_MAX]; /* `received` when the first sender was done */
    uint64_t total;
    uint64_t senders_done;
    uint64_t order; /* a hash of the sequence of senders */
    struct samples latency_us;
} run;

void load_on_members(size_t count)
{
    if (options.watch)
        printf("members %zu\n", count);
}

static struct header check_message(const char *data, size_t size)
{
    struct header header;
    uint64_t trailer;
    if (size != options.size)
        errx(1, "a message has %zu bytes instead of %ju", size, (uintmax_t)options.size);
    memcpy(&header, data, sizeof(header));
    memcpy(&trailer, data + size - sizeof(trailer), sizeof(trailer));
    if (header.sender >= SENDERS_MAX || trailer != header.number)
        errx(1, "a message is damaged");
    if (header.number != run.received[header.sender])
        errx(1, "sender %u: got message %ju instead of %ju", header.sender,
             (uintmax_t)header.number, (uintmax_t)run.received[header.sender]);
    return header;
}

void load_on_message(const void *data, size_t size)
{
    struct header header = check_message(data, size);
    run.received[header.sender]++;
    run.total++;
    run.order = (run.order + header.sender + 1) * 0x100000001b3;
    if (options.window == 1 && header.sender == options.id &&
        !samples_add(&run.latency_us, clock_now_us() - run.sent_at_us))
        errx(1, "out of memory");
    if (header.final && run.senders_done++ == 0)
        memcpy(run.shares, run.received, sizeof(run.shares));
    if (options.echo && !transport_send((int)header.sender, data, size))
        errx(1, "no room for an echo");
}

static bool window_is_open(void)
{
    return !run.done_sending &&
           (options.window == 0 || run.sent - run.received[options.id] < options.window);
}

/* Send what is due. Returns how long receiving may then wait, in milliseconds. */
static int send_some(char *message, uint64_t now_us, bool final)
{
    if (!window_is_open())
        return 1000;
    uint64_t due_us = run.sent_at_us + options.interval_ms * 1000;
    if (now_us < due_us)
        return (int)((due_us - now_us + 999) / 1000);

    for (size_t bytes = 0; bytes < SEND_BURST_BYTES; bytes += options.size) {
        struct header header = { (uint32_t)options.id, final, run.sent };
        memcpy(message, &header, sizeof(header));
        memcpy(message + options.size - sizeof(run.sent), &run.sent, sizeof(run.sent));
        if (!transport_send(options.to, message, options.size))
            return 1;
        run.sent++;
        run.sent_at_us = now_us;
        run.done_sending = final;
        if (!window_is_open())
            return options.senders > 0 ? 1000 : 0;
    }
    return 0;
}

/* Returns the longest time between two deliveries. */
static uint64_t exchange(uint64_t start_us)
{
    char *message = calloc(1, options.size);
    if (message == NULL)
        errx(1, "out of memory");
    run.done_sending = options.send_ms == 0;
    uint64_t longest_gap_us = 0;
    uint64_t active_us = start_us;
    uint64_t now_us = clock_now_us();
    while (!run.done_sending || run.senders_done < options.senders) {
        uint64_t total = run.total;
        transport_receive(send_some(message, now_us, now_us >= start_us + options.send_ms * 1000));
        now_us = clock_now_us();
        if (run.total != total) {
            longest_gap_us = MAX(longest_gap_us, now_us - active_us);
            active_us = now_us;
        } else if (now_us > MAX(active_us, run.sent_at_us) + SILENCE_MAX_US) {
            errx(1, "stuck after sending %ju and receiving %ju", (uintmax_t)run.sent,
                 (uintmax_t)run.total);
        }
    }
    free(message);
    return longest_gap_us;
}

static void report(uint64_t elapsed_us, uint64_t longest_gap_us)
{
    json_t *shares = json_array();
    for (size_t i = 0; i < SENDERS_MAX; i++) {
        if (run.received[i] > 0)
            json_array_append_new(shares, json_integer((json_int_t)run.shares[i]));
    }
    json_t *result =
        json_pack("{sI sI sI sI sI so sI sI}", "sent", (json_int_t)run.sent, "received",
                  (json_int_t)run.total, "order", (json_int_t)(run.order >> 1), "elapsed_us",
                  (json_int_t)elapsed_us, "longest_gap_us", (json_int_t)longest_gap_us, "shares",
                  shares, "median_us", (json_int_t)samples_percentile(&run.latency_us, 50),
                  "worst_us", (json_int_t)samples_percentile(&run.latency_us, 100));
    json_dumpf(result, stdout, 0);
    putchar('\n');
    json_decref(result);
}

/* Every option takes a number. Returns the channel, which is the one other argument. */
static const char *parse_options(int argc, char **argv)
{
    uint64_t to = UINT64_MAX;
    const struct {
        const char *name;
        uint64_t *value, min, max;
    } table[] = {
        { "id", &options.id, 0, SENDERS_MAX - 1 },
        { "size", &options.size, sizeof(struct header) + sizeof(uint64_t), 16 * MIB },
        { "send-ms", &options.send_ms, 0, INT32_MAX },
        { "window", &options.window, 0, INT32_MAX },
        { "interval-ms", &options.interval_ms, 0, 1000 },
        { "senders", &options.senders, 0, SENDERS_MAX },
        { "echo", &options.echo, 0, 1 },
        { "watch", &options.watch, 0, 1 },
        { "to", &to, 0, INT32_MAX },
    };
    struct option known[COUNT_OF(table) + 1] = { 0 };
    for (size_t i = 0; i < COUNT_OF(table); i++)
        known[i] = (struct option){ table[i].name, required_argument, NULL, (int)i };

    for (int i; (i = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if ((size_t)i >= COUNT_OF(table))
            exit(2);
        if (!text_to_number(optarg, table[i].min, table[i].max, table[i].value))
            errx(2, "--%s %s is out of range", table[i].name, optarg);
    }
    if (optind != argc - 1)
        errx(2, "name one channel");
    if (to != UINT64_MAX)
        options.to = (int)to;
    return argv[optind];
}

static uint64_t await_start_us(void)
{
    puts("ready");
    char line[32] = "";
    uint64_t start_us = 0;
    if (scanf("%31s", line) != 1 || !text_to_number(line, 0, UINT64_MAX, &start_us))
        errx(1, "no starting time on standard input");
    struct timespec start = { (time_t)(start_us / 1000000), (long)(start_us % 1000000 * 1000) };
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &start, NULL);
    return start_us;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    transport_open(parse_options(argc, argv));
    while (options.watch)
        transport_receive(-1);

    uint64_t start_us = await_start_us();
    uint64_t longest_gap_us = exchange(start_us);
    uint64_t elapsed_us = clock_now_us() - start_us;
    transport_close();
    report(elapsed_us, longest_gap_us);
    samples_clear(&run.latency_us);
    return 0;
}
