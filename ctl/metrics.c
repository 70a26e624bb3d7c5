/* ringctl metrics: this node's status in Prometheus's text format. */
#include <string.h>

#include "ctl/commands.h"
#include "io/model/traffic.h"
#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/warnings.h"

struct metric {
    const char *name; /* that of a counter, and no other, ends in _total */
    const char *help;
    void (*sample)(json_t *samples, const json_t *status, const char *field);
    const char *field; /* of the status */
};

/* Takes the reference to `labels`, which may be NULL. */
static void add_sample(json_t *samples, json_t *labels, long long value)
{
    json_array_append_new(samples, json_pack("{s:o, s:I}", "labels",
                                             labels ? labels : json_object(), "value", value));
}

static void sample_up(json_t *samples, const json_t *status, const char *field)
{
    (void)field;
    add_sample(samples, NULL, status != NULL);
}

static void sample_info(json_t *samples, const json_t *status, const char *field)
{
    (void)field;
    add_sample(samples,
               json_pack("{s:s, s:s, s:s}", "name", text_at(status, "name"), "address",
                         text_at(status, "address"), "version", text_at(status, "version")),
               1);
}

/* A number, a truth value or the length of a list. There is no sample for null. */
static void sample_field(json_t *samples, const json_t *status, const char *field)
{
    const json_t *value = json_object_get(status, field);
    if (json_is_array(value))
        add_sample(samples, NULL, (long long)json_array_size(value));
    else if (json_is_boolean(value))
        add_sample(samples, NULL, json_is_true(value));
    else if (json_is_integer(value))
        add_sample(samples, NULL, json_integer_value(value));
}

static void sample_traffic(json_t *samples, const json_t *status, const char *field)
{
    const char *type;
    json_t *counts;
    json_object_foreach (json_object_get(status, "traffic"), type, counts)
        add_sample(samples, json_pack("{s:s}", "type", type), number_at(counts, field));
}

static void sample_links(json_t *samples, const json_t *status, const char *field)
{
    size_t i;
    const json_t *link;
    json_array_foreach (json_object_get(status, "links"), i, link)
        add_sample(samples,
                   json_pack("{s:o}", "peer", json_sprintf("%lld", number_at(link, "peer"))),
                   number_at(link, field));
}

/* Of this node alone, since every node is scraped. */
static void sample_warnings(json_t *samples, const json_t *status, const char *field)
{
    for (enum warning_kind kind = 0; kind < WARNING_KIND_COUNT; kind++) {
        long long count = 0;
        size_t i;
        const json_t *warning;
        json_array_foreach (json_object_get(status, field), i, warning)
            count += strcmp(text_at(warning, "kind"), warning_name(kind)) == 0 &&
                     strcmp(text_at(warning, "node"), text_at(status, "name")) == 0;
        add_sample(samples, json_pack("{s:s}", "kind", warning_name(kind)), count);
    }
}

/* This node's part in each traced job. Prometheus keeps the label "job" for itself. */
static void sample_io(json_t *samples, const json_t *status, const char *field)
{
    const char *job;
    json_t *figures;
    json_object_foreach (json_object_get(status, "io"), job, figures)
        add_sample(samples, json_pack("{s:s}", "ring_job", job), number_at(figures, field));
}

/* Only the first needs no daemon. */
static const struct metric metrics[] = {
    { "ringd_up", "Whether the daemon answers.", sample_up, NULL },
    { "ringd_node_info", "This node's name, address and version.", sample_info, NULL },
    { "ringd_quorate", "Whether this node is in a working ring.", sample_field, "quorate" },
    { "ringd_warnings", "This node's present warnings of each kind.", sample_warnings, "warnings" },
    { "ringd_rank", "This node's rank.", sample_field, "rank" },
    { "ringd_view", "The number of the latest view.", sample_field, "view" },
    { "ringd_members", "Members of the latest view.", sample_field, "members" },
    { "ringd_absent_nodes", "Nodes that have a rank and are not members.", sample_field, "absent" },
    { "ringd_awaited_nodes", "Members that this node waits for, to have a quorum.", sample_field,
      "waiting_for" },
    { "ringd_links", "This node's working MPI links.", sample_field, "links" },
    { "ringd_clients", "Connections on the local socket.", sample_field, "clients" },
    { "ringd_engine_replacements_total", "Times that the engine was started anew.", sample_field,
      "engine_replacements" },
    { "ringd_sent_messages_total", "Messages from this node that were confirmed.", sample_traffic,
      "sent" },
    { "ringd_delivered_messages_total", "Messages that this node delivered.", sample_traffic,
      "delivered" },
    { "ringd_delivered_bytes_total", "Bytes that this node delivered, with headers.",
      sample_traffic, "delivered_bytes" },
    { "ringd_link_sent_bytes_total", "Bytes sent on the MPI link to a rank.", sample_links,
      "bytes_sent" },
    { "ringd_link_received_bytes_total", "Bytes received on the MPI link from a rank.",
      sample_links, "bytes_received" },
    { "ringd_io_written_bytes_total", "Bytes that a traced job's MPI-IO wrote from this node.",
      sample_io, "bytes_written" },
    { "ringd_io_read_bytes_total", "Bytes that a traced job's MPI-IO read on this node.", sample_io,
      "bytes_read" },
    { "ringd_io_written_bytes_per_second", "The latest rate of those writes.", sample_io,
      "bytes_written_per_second" },
    { "ringd_io_read_bytes_per_second", "The latest rate of those reads.", sample_io,
      "bytes_read_per_second" },
};

static json_t *collect(const json_t *status)
{
    json_t *families = json_array();
    for (size_t i = 0; i < (status ? COUNT_OF(metrics) : 1); i++) {
        const struct metric *metric = &metrics[i];
        json_t *samples = json_array();
        metric->sample(samples, status, metric->field);
        json_array_append_new(families,
                              json_pack("{s:s, s:s, s:s, s:o}", "name", metric->name, "type",
                                        strstr(metric->name, "_total") ? "counter" : "gauge",
                                        "help", metric->help, "samples", samples));
    }
    return families;
}

/* Names, addresses and versions have no control characters, so JSON quotes them as Prometheus
 * does. */
static void print_sample(const char *name, const json_t *sample)
{
    fputs(name, stdout);
    char separator = '{';
    const char *label;
    json_t *value;
    json_object_foreach (json_object_get(sample, "labels"), label, value) {
        printf("%c%s=", separator, label);
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
        separator = ',';
    }
    printf("%s %lld\n", separator == ',' ? "}" : "", number_at(sample, "value"));
}

static void print_families(const json_t *families)
{
    size_t i;
    const json_t *family;
    json_array_foreach (families, i, family) {
        const char *name = text_at(family, "name");
        printf("# HELP %s %s\n# TYPE %s %s\n", name, text_at(family, "help"), name,
               text_at(family, "type"));
        size_t j;
        const json_t *sample;
        json_array_foreach (json_object_get(family, "samples"), j, sample)
            print_sample(name, sample);
    }
}

/* The figures of each traced job on a node, by number, from this node's own copy of the registry.
 */
static json_t *read_io(const char *node)
{
    struct ring_client *client;
    json_t *entries = NULL;
    uint64_t revision = 0;
    if (ring_connect(ctl_socket(), &client) == 0)
        ring_registry_glance(client, IO_KEY_TRAFFIC, &entries, &revision);
    ring_close(client);
    json_t *jobs = json_object();
    const char *key;
    json_t *entry;
    json_object_foreach (entries, key, entry) {
        char job[24];
        snprintf(job, sizeof job, "%lld", number_at(entry, "job"));
        if (json_object_get(jobs, job) == NULL)
            json_object_set_new(jobs, job, io_traffic_sum(entries, number_at(entry, "job"), node));
    }
    json_decref(entries);
    return jobs;
}

static int run(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    json_t *status = ctl_ask(REQUEST(REQUEST_STATUS));
    int result = status ? CTL_DONE : CTL_FAILED;
    if (json_is_true(json_object_get(status, "quorate")))
        json_object_set_new(status, "io", read_io(text_at(status, "name")));
    json_t *report = json_pack("{s:o}", "metrics", collect(status));
    if (json)
        ctl_print_json(report);
    else
        print_families(json_object_get(report, "metrics"));
    json_decref(report);
    json_decref(status);
    return result;
}

const struct ctl_command ctl_metrics = {
    .name = "metrics",
    .summary = "Print this node's figures for Prometheus",
    .usage = "[--json]",
    .help =
        "Print this node's health and counters in Prometheus's text format. It sends nothing\n"
        "round the ring. With no daemon it prints \"ringd_up 0\", and exits with 1.\n"
        "\n"
        "Example, for node_exporter's textfile collector:\n"
        "  ringctl metrics >ringd.tmp; mv ringd.tmp /var/lib/prometheus/node-exporter/ringd.prom\n",
    .run = run,
};
