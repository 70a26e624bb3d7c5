/* What "ringctl grow" and "ringctl shrink" do alike. */
#include "ctl/elastic/resize.h"

#include <inttypes.h>
#include <stdio.h>

#include "ctl/job/options.h"
#include "ctl/job/record.h"
#include "lib/base/clock.h"
#include "lib/ring/registry.h"

enum {
    OPEN_TIMEOUT_MS = 10000, /* for a job that has only just started to call ringmpi_open() */
};

void resize_option(struct resize *resize, int option, const char *value)
{
    if (option == 'n')
        resize->count = ctl_number("-n", value, 1, PLACEMENT_PROCESSES_MAX);
    else if (option == RESIZE_OPTION_NODES)
        resize->nodes = value;
    else if (option == RESIZE_OPTION_TIMEOUT)
        resize->timeout_ms = ctl_timeout_ms("--timeout", value);
    else
        resize->json = true;
}

bool resize_job_has_ended(const struct resize *resize)
{
    json_t *record;
    int result =
        ring_registry_get(resize->client, record_key(resize->roster.job, "", "").text, &record);
    bool ended = result >= 0 && !record_is_running(record);
    json_decref(record);
    return ended;
}

static int await_members(struct resize *resize)
{
    bool hurried = resize->timeout_ms > 0 && resize->timeout_ms < OPEN_TIMEOUT_MS;
    uint64_t deadline_ms = clock_deadline_ms(hurried ? resize->timeout_ms : OPEN_TIMEOUT_MS);
    int result = roster_read(resize->client, &resize->roster);
    while ((result == 0 || result == RING_ETIMEOUT) && roster_member_count(&resize->roster) == 0) {
        if (resize_job_has_ended(resize))
            return ctl_fail("job %s has ended", resize->name);
        if (clock_left_ms(deadline_ms) == 0)
            return ctl_fail("job %s cannot change size: its program has not called "
                            "ringmpi_open(); see ringmpi(3)",
                            resize->name);
        result = roster_await(resize->client, &resize->roster, RESIZE_CHECK_MS);
    }
    return result == 0 ? CTL_DONE : ctl_fail("%s", ring_error_text());
}

int resize_open(struct resize *resize, int argc, char **argv)
{
    resize->name = record_argument(argc, argv);
    resize->members = job_connect(&resize->client);
    if (resize->members == NULL)
        return CTL_FAILED;
    resize->record = record_find_running(resize->client, resize->name);
    if (resize->record == NULL || !record_check_plan(resize->record))
        return CTL_FAILED;
    ring_set_patience(resize->client, resize->timeout_ms);
    resize->roster.job = record_number(resize->record);
    return await_members(resize);
}

void resize_close(struct resize *resize)
{
    roster_clear(&resize->roster);
    json_decref(resize->record);
    ring_members_destroy(resize->members);
    ring_close(resize->client);
}

int resize_report(const struct resize *resize, const char *verb, size_t count, bool done)
{
    if (resize->json) {
        json_t *report = json_pack("{sI sI sb}", "job", (json_int_t)resize->roster.job, verb,
                                   (json_int_t)count, "done", done);
        ctl_print_json(report);
        json_decref(report);
    } else {
        printf("job %" PRIu64 ": %zu process%s %s%s\n", resize->roster.job, count,
               count == 1 ? "" : "es", done ? "" : "to be ", verb);
    }
    return CTL_DONE;
}
