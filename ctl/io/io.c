/* ringctl io: the aggregators and file regions of a traced job. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/io/io.h"
#include "io/model/record.h"
#include "io/report/report.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/ring/registry.h"

enum {
    KEY_SIZE = 64,
};

/* The marker of the latest traced job that `wanted`, a number or a name, fits. NULL fits all. */
static json_t *find_marker(json_t *markers, const char *wanted, uint64_t *job)
{
    uint64_t number = 0;
    bool by_number = wanted != NULL && text_to_number(wanted, 1, INT64_MAX, &number);
    json_t *found = NULL;
    *job = number;
    const char *key;
    json_t *marker;
    json_object_foreach (markers, key, marker) {
        uint64_t its = unsigned_at(marker, "job");
        const char *name = json_string_value(json_object_get(marker, "name"));
        bool fits = by_number ? its == number
                              : wanted == NULL || (name != NULL && strcmp(name, wanted) == 0);
        if (fits && its >= *job) {
            found = marker;
            *job = its;
        }
    }
    return found;
}

static int fail_for_no_report(const char *wanted)
{
    static const char remedy[] = "trace one with \"ringctl run --trace-io -- PROGRAM\"";
    if (wanted == NULL)
        return ctl_fail("the ring has no report of a traced job; %s", remedy);
    return ctl_fail("the ring has no I/O report of job %s; see \"ringctl jobs\", or %s", wanted,
                    remedy);
}

static int show_job(struct ring_client *client, const char *wanted, const struct io_output *output)
{
    json_t *markers;
    if (ring_registry_list(client, IO_KEY_JOB, &markers, NULL) != 0)
        return ctl_fail("%s", ring_error_text());
    uint64_t job;
    json_t *marker = find_marker(markers, wanted, &job);
    char prefix[KEY_SIZE];
    snprintf(prefix, sizeof prefix, IO_KEY_FILE "%" PRIu64 "/", job);
    json_t *records;
    int status;
    if (ring_registry_list(client, prefix, &records, NULL) != 0)
        status = ctl_fail("%s", ring_error_text());
    else if (marker == NULL && json_object_size(records) == 0)
        status = fail_for_no_report(wanted);
    else
        status = io_output_show(output, report_assemble((json_int_t)job, marker, records));
    json_decref(records);
    json_decref(markers);
    return status;
}

static int io_main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "plan") == 0)
        return io_plan(argc - 1, argv + 1);

    static const struct option options[] = { IO_OUTPUT_OPTIONS, { 0 } };
    struct io_output output = { .offset = -1 };
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;)
        io_output_option(&output, option);
    const char *wanted = optind < argc ? argv[optind] : NULL;
    if (wanted != NULL && strcmp(wanted, "plan") == 0)
        return ctl_usage("\"plan\" goes before its options");
    if (argc - optind > 1)
        return ctl_usage("one job at a time: \"%s\" is a second", argv[optind + 1]);

    struct ring_client *client = ctl_connect();
    if (client == NULL)
        return CTL_FAILED;
    int status = show_job(client, wanted, &output);
    ring_close(client);
    return status;
}

const struct ctl_command ctl_io = {
    .name = "io",
    .summary = "Show which ranks aggregate which bytes in collective MPI-IO",
    .usage = "[JOB | plan --range BYTES] [OPTION...]",
    .help =
        "Shows the aggregators and file regions of a job that \"ringctl run --trace-io\" started,\n"
        "by default the latest, with advice. \"plan\" shows the same for one imagined call.\n\n"
        "  --offset N        only say who handled that byte\n"
        "  --html FILE       write a page with pictures instead\n"
        "  --all             cut no list short\n"
        "  --json            everything, as JSON\n\n"
        "For a plan:\n"
        "  --range BYTES     what the call covers: SIZE, FIRST+SIZE or FIRST-LAST\n"
        "  -n N              the number of ranks; by default one for each node or slot\n"
        "  --nodes SET       only these nodes of the ring\n"
        "  --hostfile FILE   these hosts instead, which need not exist\n"
        "  --hint KEY=VALUE  a hint given to MPI_File_open; may repeat\n"
        "  --piece BYTES     the ranks take turns in pieces of this size (default 1)\n"
        "  --stripe BYTES    the file system's stripe size, for advice\n"
        "  --read            a read, not a write\n\n"
        "Numbers of bytes may end in K, M, G or T, for powers of 1024.\n\n"
        "  ringctl run --trace-io -n 8 -- ./solver && ringctl io\n"
        "  ringctl io plan -n 16 --range 1G --hint 'cb_config_list=*:2'\n",
    .run = io_main,
};
