/* The answer that a report leads with. */
#include "io/report/summary.h"

#include <string.h>

#include "lib/base/object.h"
#include "lib/base/util.h"

#define SECONDS_MIN 0.01
#define JOB_SHARE_MIN 0.02
#define CULPRIT_SHARE_MIN 0.2 /* of the time in I/O */
#define CULPRIT_LEAD 3.0      /* over the next most blamed; chance blames all alike */
#define RANK_SHARE_MIN 0.8    /* of its node's blame, for a rank to be named and not the node */

const struct summary_part summary_parts[SUMMARY_PARTS] = {
    { "wait", "wait_seconds", "waiting for late ranks" },
    { "exchange", "exchange_seconds", "the exchange between ranks" },
    { "disk", "disk_seconds", "the disk" },
    { "open", "open_seconds", "opening" },
    { "sync", "sync_seconds", "syncing" },
    { "close", "close_seconds", "closing" },
    { "other", "other_seconds", "MPI's work on views and independent calls" },
};

bool summary_matters(double seconds, double job_seconds)
{
    return seconds >= SECONDS_MIN && seconds >= JOB_SHARE_MIN * job_seconds;
}

static void add_real(json_t *sums, const char *field, double more)
{
    json_object_set_new(sums, field, json_real(real_at(sums, field) + more));
}

/* The sums of one process or node, over all files. A process keeps its rank in the first. */
static json_t *account_of(json_t *accounts, const char *node, const json_t *times)
{
    json_t *key = json_sprintf("%s/%lld", node, number_at(times, "pid"));
    json_t *account = json_object_get(accounts, json_string_value(key));
    if (account == NULL) {
        account = json_pack("{s:O?, s:s}", "rank", json_object_get(times, "rank"), "node", node);
        if (json_object_set_new(accounts, json_string_value(key), account) != 0)
            account = NULL;
    }
    json_decref(key);
    return account;
}

static void add_blame(json_t *account, const json_t *row)
{
    add_real(account, "late_seconds", real_at(row, "late_seconds"));
    add_real(account, "slow_seconds", real_at(row, "slow_seconds"));
}

static void add_work(json_t *account, const json_t *observed)
{
    add_real(account, "work_seconds", real_at(observed, "disk_seconds"));
    add_real(account, "work_bytes",
             real_at(observed, "bytes_written") + real_at(observed, "bytes_read"));
}

static void add_file(const json_t *file, json_t *processes, json_t *nodes)
{
    const json_t *times = json_object_get(file, "times");
    size_t i;
    json_t *row;
    json_array_foreach (times, i, row) {
        json_t *process = account_of(processes, text_at(row, "node"), row);
        for (const struct summary_part *part = summary_parts; part < summary_parts + SUMMARY_PARTS;
             part++) {
            add_real(process, part->field, real_at(row, part->field));
            add_real(process, "io_seconds", real_at(row, part->field));
        }
        add_blame(process, row);
    }
    json_array_foreach (json_object_get(file, "nodes"), i, row)
        add_blame(account_of(nodes, text_at(row, "name"), NULL), row);
    json_array_foreach (json_object_get(file, "observed"), i, row) {
        const char *node = text_at(row, "node");
        add_work(account_of(processes, node, json_array_get(times, unsigned_at(row, "rank"))), row);
        add_work(account_of(nodes, node, NULL), row);
    }
}

/* The account with the most of something, unless another has more than 1/lead of that. */
static json_t *find_most(json_t *accounts, const char *field, double lead)
{
    json_t *most = NULL;
    double next = 0;
    const char *key;
    json_t *account;
    json_object_foreach (accounts, key, account) {
        next = MAX(next, MIN(real_at(account, field), real_at(most, field)));
        if (most == NULL || real_at(account, field) > real_at(most, field))
            most = account;
    }
    return real_at(most, field) >= lead * next ? most : NULL;
}

/* How many times as long as the others one took over a byte, or 0. */
static double slowness(json_t *accounts, const json_t *culprit)
{
    double seconds = 0;
    double bytes = 0;
    const char *key;
    json_t *account;
    json_object_foreach (accounts, key, account) {
        seconds += account == culprit ? 0 : real_at(account, "work_seconds");
        bytes += account == culprit ? 0 : real_at(account, "work_bytes");
    }
    double usual = seconds * real_at(culprit, "work_bytes");
    return usual > 0 ? real_at(culprit, "work_seconds") * bytes / usual : 0;
}

static void add_culprit(json_t *summary, json_t *processes, json_t *nodes, const char *kind,
                        const char *field)
{
    json_t *process = find_most(processes, field, CULPRIT_LEAD);
    json_t *node = find_most(nodes, field, CULPRIT_LEAD);
    bool is_rank = real_at(process, field) >= RANK_SHARE_MIN * real_at(node, field);
    json_t *culprit = is_rank ? process : node;
    double seconds = real_at(culprit, field);
    if (seconds < SECONDS_MIN || seconds < CULPRIT_SHARE_MIN * real_at(summary, "io_seconds"))
        return;
    json_t *entry =
        json_pack("{s:s, s:O, s:O, s:f}", "kind", kind, "rank", json_object_get(culprit, "rank"),
                  "node", json_object_get(culprit, "node"), "seconds", seconds);
    if (strcmp(kind, "slow") == 0)
        add_real(entry, "slowness", slowness(is_rank ? processes : nodes, culprit));
    json_array_append_new(json_object_get(summary, "culprits"), entry);
}

static void add_bytes(json_t *summary, const json_t *files)
{
    size_t i, j;
    json_t *file, *transfers;
    json_array_foreach (files, i, file) {
        json_array_foreach (json_object_get(file, "transfers"), j, transfers) {
            add_at(summary, "bytes", number_at(transfers, "bytes"));
            add_at(summary, "bytes_read_back", number_at(transfers, "bytes_read_back"));
        }
    }
    double seconds = real_at(summary, "io_seconds");
    add_real(summary, "bytes_per_second", seconds > 0 ? real_at(summary, "bytes") / seconds : 0);
}

json_t *summary_of(const json_t *files)
{
    json_t *processes = json_object();
    json_t *nodes = json_object();
    size_t i;
    json_t *file;
    json_array_foreach (files, i, file)
        add_file(file, processes, nodes);
    const json_t *longest = find_most(processes, "io_seconds", 0);
    json_t *summary =
        json_pack("{s:O, s:O, s:f, s:i, s:i, s:[]}", "rank", json_object_get(longest, "rank"),
                  "node", json_object_get(longest, "node"), "io_seconds",
                  real_at(longest, "io_seconds"), "bytes", 0, "bytes_read_back", 0, "culprits");
    if (summary != NULL) {
        const struct summary_part *cause = summary_parts;
        for (const struct summary_part *part = cause; part < summary_parts + SUMMARY_PARTS;
             part++) {
            add_real(summary, part->field, real_at(longest, part->field));
            if (real_at(longest, part->field) > real_at(longest, cause->field))
                cause = part;
        }
        json_object_set_new(summary, "cause", json_string(cause->name));
        add_bytes(summary, files);
        add_culprit(summary, processes, nodes, "late", "late_seconds");
        add_culprit(summary, processes, nodes, "slow", "slow_seconds");
    }
    json_decref(processes);
    json_decref(nodes);
    return summary;
}
