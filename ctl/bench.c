/* ringctl bench: the throughput and latency of this ring, as one client on this node gets them. */
#include <stdio.h>
#include <stdlib.h>

#include "ctl/commands.h"
#include "lib/base/clock.h"
#include "lib/base/samples.h"
#include "lib/base/util.h"

/* A channel of the daemon's, so that subscribers to all channels do not get it. */
#define CHANNEL "ringd.tools.bench"

enum {
    PATIENCE_MS = 30000,
    POST_BURST_BYTES = 64 * 1024, /* between looks at the clock */
    LATENCY_SAMPLES_MAX = 1000000,
};

struct measurement {
    struct ring_client *client;
    int to;
    const void *data;
    size_t size;
    uint64_t duration_us;
};

struct figures {
    uint64_t messages;
    double per_second;
    uint64_t median_us;
    uint64_t p99_us;
};

/* Post flat out; the time runs until the last message is confirmed. */
static int measure_throughput(const struct measurement *measurement, struct figures *figures)
{
    size_t burst = MAX(POST_BURST_BYTES / MAX(measurement->size, 64), 1);
    uint64_t start_us = clock_now_us();
    do {
        for (size_t i = 0; i < burst; i++) {
            if (ring_post(measurement->client, measurement->to, CHANNEL, measurement->data,
                          measurement->size, PATIENCE_MS))
                return ctl_fail("%s", ring_error_text());
        }
        figures->messages += burst;
    } while (clock_now_us() - start_us < measurement->duration_us);
    if (ring_flush(measurement->client, PATIENCE_MS, NULL) != 0)
        return ctl_fail("%s", ring_error_text());
    figures->per_second = (double)figures->messages * 1e6 / (double)(clock_now_us() - start_us);
    return CTL_DONE;
}

static int measure_latency(const struct measurement *measurement, struct figures *figures)
{
    struct samples samples = { 0 };
    int status = CTL_DONE;
    uint64_t end_us = clock_now_us() + measurement->duration_us;
    do {
        uint64_t sent_us = clock_now_us();
        if (ring_send(measurement->client, measurement->to, CHANNEL, measurement->data,
                      measurement->size, PATIENCE_MS))
            status = ctl_fail("%s", ring_error_text());
        else if (!samples_add(&samples, clock_now_us() - sent_us))
            status = ctl_fail("out of memory");
    } while (status == CTL_DONE && clock_now_us() < end_us && samples.count < LATENCY_SAMPLES_MAX);
    figures->median_us = samples_percentile(&samples, 50);
    figures->p99_us = samples_percentile(&samples, 99);
    samples_clear(&samples);
    return status;
}

/* Measure one size. Adds a row to `rows`, or prints one if that is NULL. */
static int measure(struct measurement measurement, size_t size, json_t *rows)
{
    void *data = calloc(1, size + 1);
    if (data == NULL)
        return ctl_fail("out of memory");
    measurement.data = data;
    measurement.size = size;
    struct figures figures = { 0 };
    int status = measure_latency(&measurement, &figures);
    if (status == CTL_DONE)
        status = measure_throughput(&measurement, &figures);
    free(data);
    if (status != CTL_DONE)
        return status;

    double bytes_per_second = figures.per_second * (double)size;
    if (rows != NULL) {
        json_array_append_new(rows,
                              json_pack("{sI sI sf sf sI sI}", "size", (json_int_t)size, "messages",
                                        (json_int_t)figures.messages, "messages_per_second",
                                        figures.per_second, "bytes_per_second", bytes_per_second,
                                        "latency_median_us", (json_int_t)figures.median_us,
                                        "latency_p99_us", (json_int_t)figures.p99_us));
    } else {
        printf("%10zu %12.0f %10.1f %12ju %12ju\n", size, figures.per_second,
               bytes_per_second / 1e6, (uintmax_t)figures.median_us, (uintmax_t)figures.p99_us);
        fflush(stdout);
    }
    return CTL_DONE;
}

static int measure_sizes(struct measurement measurement, const struct ring_members *members,
                         const char *node, const size_t *sizes, size_t size_count, bool json)
{
    const struct ring_member *target = node != NULL ? ctl_find_member(members, node) : NULL;
    if (node != NULL && target == NULL)
        return CTL_FAILED;
    measurement.to = target != NULL ? target->rank : RING_ALL;

    json_t *rows = json ? json_array() : NULL;
    if (!json) {
        printf("Type %s to %s, in a ring of %zu. Latency is from send to confirmation.\n",
               target != NULL ? "B" : "A", target != NULL ? target->name : "all", members->count);
        printf("%s%10s %12s %10s %12s %12s%s\n", ctl_colour(CTL_BOLD), "BYTES", "MESSAGES/S",
               "MB/S", "MEDIAN US", "99% US", ctl_colour(CTL_PLAIN));
    }
    int status = CTL_DONE;
    for (size_t i = 0; i < size_count && status == CTL_DONE; i++)
        status = measure(measurement, sizes[i], rows);
    if (json && status == CTL_DONE) {
        json_t *report = json_pack("{ss so* sI sO}", "type", target != NULL ? "B" : "A", "to",
                                   target != NULL ? json_integer(target->rank) : NULL, "members",
                                   (json_int_t)members->count, "results", rows);
        ctl_print_json(report);
        json_decref(report);
    }
    json_decref(rows);
    return status;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "to", required_argument, NULL, 't' },
        { "size", required_argument, NULL, 's' },
        { "seconds", required_argument, NULL, 'd' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    size_t sizes[] = { 64, KIB, 64 * KIB };
    size_t size_count = COUNT_OF(sizes);
    struct measurement measurement = { .duration_us = 1000000 };
    const char *node = NULL;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 't') {
            node = optarg;
        } else if (option == 's') {
            sizes[0] = ctl_number("--size", optarg, 0, RING_MESSAGE_MAX);
            size_count = 1;
        } else if (option == 'd') {
            measurement.duration_us = (uint64_t)ctl_timeout_ms("--seconds", optarg) * 1000;
        } else {
            json = true;
        }
    }
    if (optind < argc)
        return ctl_usage("unexpected argument \"%s\"", argv[optind]);

    measurement.client = ctl_connect();
    if (measurement.client == NULL)
        return CTL_FAILED;
    struct ring_members *members = NULL;
    int status = ring_members_get(measurement.client, CTL_REQUEST_TIMEOUT_MS, &members) != 0
                     ? ctl_fail("%s", ring_error_text())
                     : measure_sizes(measurement, members, node, sizes, size_count, json);
    ring_members_destroy(members);
    ring_close(measurement.client);
    return status;
}

const struct ctl_command ctl_bench = {
    .name = "bench",
    .summary = "Measure the ring's throughput and latency",
    .usage = "[--to NODE] [--size BYTES] [--seconds SECONDS] [--json]",
    .help = "Sends messages one at a time, for latency, and then flat out, for throughput. That\n"
            "slows other senders, and displaces the messages kept for \"recv --replay\".\n"
            "\n"
            "  --to NODE          measure type B to that node, instead of type A\n"
            "  --size BYTES       one size, instead of 64, 1024 and 65536\n"
            "  --seconds SECONDS  how long each measurement lasts (default 1)\n"
            "  --json             print one JSON object\n"
            "\n"
            "Examples:\n"
            "  ringctl bench\n"
            "  ringctl bench --to gpu1 --size 1048576 --seconds 5\n",
    .run = run,
};
