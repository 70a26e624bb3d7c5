/* Finding a running job. */
#include "lib/ringmpi/directory.h"

#include "jobs/core/record.h"
#include "lib/base/text.h"
#include "lib/ring/registry.h"
#include "lib/ringmpi/fail.h"
#include "lib/ringmpi/presence.h"

int directory_find(struct ring_client *client, const char *name, uint64_t *job)
{
    json_t *records;
    int result = presence_check(ring_registry_list(client, "job/", &records, NULL));
    if (result)
        return result;
    uint64_t wanted = 0;
    text_to_number(name, 1, INT64_MAX, &wanted);

    int matches = 0;
    const char *key;
    json_t *record;
    json_object_foreach (records, key, record) {
        uint64_t number = unsigned_at(record, "job");
        const char *its_name = json_string_value(json_object_get(record, "name"));
        if (strcmp(key, record_key(number, "", "").text) == 0 && record_is_running(record) &&
            (number == wanted || (its_name && strcmp(its_name, name) == 0))) {
            *job = number;
            matches++;
        }
    }
    json_decref(records);
    if (matches == 0)
        return fail(RINGMPI_ENOJOB, "no running job is called \"%s\"; see \"ringctl jobs\"", name);
    if (matches > 1)
        return fail(RINGMPI_ENOJOB, "%d running jobs are called \"%s\"; give one's number", matches,
                    name);
    return 0;
}

int directory_check_running(struct ring_client *client, uint64_t job)
{
    json_t *record;
    int result = ring_registry_get(client, record_key(job, "", "").text, &record);
    bool ended = result >= 0 && !record_is_running(record);
    json_decref(record);
    if (ended)
        return fail(RINGMPI_ENOJOB, "job %" PRIu64 " ended before it admitted this process", job);
    return presence_check(result);
}
