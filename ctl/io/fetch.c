/* Fetching a traced job's report from the registry. */
#include "ctl/io/fetch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ctl/ctl.h"
#include "ctl/job/record.h"
#include "io/model/record.h"
#include "io/report/report.h"
#include "lib/base/alloc.h"
#include "lib/base/date.h"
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

/* The least that a job has run for by its record, whose dates are whole seconds. */
static double least_seconds(struct ring_client *client, uint64_t job)
{
    json_t *record;
    if (ring_registry_get(client, record_key(job, "", "").text, &record) != 0)
        return 0;
    time_t started = date_from_text(text_at(record, "started"));
    time_t ended =
        record_is_running(record) ? time(NULL) : date_from_text(text_at(record, "ended"));
    json_decref(record);
    return started > 0 && ended > started ? (double)(ended - started - 1) : 0;
}

json_t *io_fetch_report(const char *wanted)
{
    struct ring_client *client = ctl_connect();
    if (client == NULL)
        return NULL;
    json_t *markers, *records = NULL, *report = NULL;
    int result = ring_registry_list(client, IO_KEY_JOB, &markers, NULL);
    uint64_t job;
    json_t *marker = find_marker(markers, wanted, &job);
    char prefix[KEY_SIZE];
    snprintf(prefix, sizeof prefix, IO_KEY_FILE "%" PRIu64 "/", job);
    if (result != 0 || ring_registry_list(client, prefix, &records, NULL) != 0)
        ctl_fail("%s", ring_error_text());
    else if (marker == NULL && json_object_size(records) == 0)
        fail_for_no_report(wanted);
    else
        report =
            must(report_assemble((json_int_t)job, marker, records, least_seconds(client, job)));
    json_decref(records);
    json_decref(markers);
    ring_close(client);
    return report;
}
