/* The report of "ringctl top" as text. */
#include "ctl/top/table.h"

#include <string.h>

#include "ctl/ctl.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    CHANGES_SHOWN = 5,
    JOBS_SHOWN = 5,
    FIXED_ROWS = 4, /* health, a blank line, the heading, and "N more" */
};

static void print_safe(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    text_print_safe(out, text, strlen(text));
}

/* As 950, 12.5k or 3.1M. */
static void print_rate(FILE *out, double rate)
{
    static const char prefixes[] = " kMGT";
    size_t power = 0;
    for (; rate >= 999.5 && power < sizeof prefixes - 2; power++)
        rate /= 1000;
    if (power == 0)
        fprintf(out, " %9.*f", rate > 0 && rate < 10 ? 1 : 0, rate);
    else
        fprintf(out, " %8.1f%c", rate, prefixes[power]);
}

static double rate_of(const json_t *rates, const char *type, const char *counter)
{
    return json_number_value(json_object_get(json_object_get(rates, type), counter));
}

static void print_rates(FILE *out, const json_t *rates)
{
    if (!json_is_object(rates)) {
        fprintf(out, " %9s %9s %9s %9s", "-", "-", "-", "-");
        return;
    }
    print_rate(out, rate_of(rates, "A", "sent"));
    print_rate(out, rate_of(rates, "B", "sent"));
    print_rate(out, rate_of(rates, "A", "delivered") + rate_of(rates, "B", "delivered"));
    print_rate(out,
               rate_of(rates, "A", "delivered_bytes") + rate_of(rates, "B", "delivered_bytes"));
}

static void print_member(FILE *out, const json_t *member, int name_width)
{
    fprintf(out, "%4lld  %-*s", number_at(member, "rank"), name_width, text_at(member, "name"));
    if (!json_is_integer(json_object_get(member, "round_trip_us"))) {
        fprintf(out, "  %sno answer%s\n", ctl_colour(CTL_RED), ctl_colour(CTL_PLAIN));
        return;
    }
    print_rates(out, json_object_get(member, "per_second"));
    double load = json_number_value(json_object_get(member, "load"));
    long long cpus = number_at(member, "cpus");
    fprintf(out, " %7.2f %s%6.2f%s/%-3lld ", (double)number_at(member, "round_trip_us") / 1000,
            ctl_colour(load > (double)cpus ? CTL_YELLOW : CTL_PLAIN), load, ctl_colour(CTL_PLAIN),
            cpus);
    size_t i;
    const json_t *job;
    json_array_foreach (json_object_get(member, "jobs"), i, job)
        fprintf(out, "%s%lld", i > 0 ? "," : "", json_integer_value(job));
    fputs(i > 0 ? "\n" : "-\n", out);
}

static void print_nodes(FILE *out, const json_t *report, size_t most)
{
    json_t *nodes = json_copy(json_object_get(report, "members"));
    json_array_extend(nodes, json_object_get(report, "absent"));
    int name_width = 4;
    size_t i;
    const json_t *node;
    json_array_foreach (nodes, i, node)
        name_width = MAX(name_width, (int)strlen(text_at(node, "name")));
    fprintf(out,
            "\n%sRANK  %-*s  A SENT/s  B SENT/s   DELIV/s   BYTES/s  RTT ms   LOAD/CPU JOBS%s\n",
            ctl_colour(CTL_BOLD), name_width, "NAME", ctl_colour(CTL_PLAIN));
    for (i = 0; i < most && (node = json_array_get(nodes, i)); i++) {
        if (json_object_get(node, "reason"))
            fprintf(out, "%4lld  %-*s  absent: %s at %s\n", number_at(node, "rank"), name_width,
                    text_at(node, "name"), text_at(node, "reason"), text_at(node, "last_seen"));
        else
            print_member(out, node, name_width);
    }
    if (i < json_array_size(nodes))
        fprintf(out, "      and %zu more; \"ringctl top | less\" shows all\n",
                json_array_size(nodes) - i);
    json_decref(nodes);
}

static void print_job(FILE *out, const json_t *job)
{
    fprintf(out, "%4lld  %s %5lld", number_at(job, "job"), text_at(job, "started"),
            number_at(job, "processes"));
    const json_t *io = json_object_get(job, "io");
    if (io)
        print_rate(out,
                   real_at(io, "bytes_written_per_second") + real_at(io, "bytes_read_per_second"));
    else
        fprintf(out, " %9s", "-");
    fputc(' ', out);
    size_t i;
    const json_t *word;
    json_array_foreach (json_object_get(job, "command"), i, word)
        print_safe(out, " ", json_is_string(word) ? json_string_value(word) : "");
}

static void print_change(FILE *out, const json_t *change)
{
    fprintf(out, "%4lld  %s", number_at(change, "view"), text_at(change, "time"));
    print_safe(out, "  ", text_at(change, "reason"));
}

/* The last `count` of a list, the latest first. */
static void print_latest(FILE *out, const char *heading, const json_t *list, size_t count,
                         void (*print)(FILE *, const json_t *))
{
    if (count > 0)
        fprintf(out, "\n%s%s%s\n", ctl_colour(CTL_BOLD), heading, ctl_colour(CTL_PLAIN));
    for (size_t i = 1; i <= count; i++) {
        print(out, json_array_get(list, json_array_size(list) - i));
        fputc('\n', out);
    }
}

void table_print(FILE *out, const json_t *report, size_t rows)
{
    const json_t *jobs = json_object_get(report, "jobs");
    const json_t *changes = json_object_get(report, "changes");
    size_t job_count = MIN(json_array_size(jobs), MIN(rows / 8, (size_t)JOBS_SHOWN));
    size_t change_count = MIN(json_array_size(changes), MIN(rows / 6, (size_t)CHANGES_SHOWN));
    size_t taken =
        FIXED_ROWS + (job_count ? job_count + 2 : 0) + (change_count ? change_count + 2 : 0);

    ctl_print_health(out, report);
    if (number_at(report, "view") > 0)
        print_nodes(out, report, rows > taken ? rows - taken : 1);
    print_latest(out, " JOB  STARTED              PROCS   I/O B/s  COMMAND", jobs, job_count,
                 print_job);
    print_latest(out, "VIEW  TIME                  CHANGE", changes, change_count, print_change);
}
