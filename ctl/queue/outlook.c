/* The queue as its dealer sees it. */
#include "ctl/queue/outlook.h"

#include "ctl/ctl.h"
#include "lib/base/alloc.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"

int outlook_open(struct outlook *outlook, struct ring_client *client,
                 const struct ring_members *members, const json_t *records)
{
    static const char *const prefixes[] = { RECORD_MACHINES, RECORD_DRAINS, RECORD_DEALER };
    *outlook = (struct outlook){ .entries = must(json_object()) };
    size_t i;
    json_t *found;
    for (i = 0; i < COUNT_OF(prefixes); i++) {
        if (ring_registry_list(client, prefixes[i], &found, NULL) < 0) {
            ctl_fail("cannot read the queue: %s", ring_error_text());
            return -1;
        }
        json_object_update_new(outlook->entries, found);
    }
    const struct record_source source = record_source_of(0, outlook->entries);
    capacity_open(&outlook->capacity, members->members, members->count, &source);
    json_array_foreach (records, i, found) {
        json_object_set(outlook->entries, record_key(record_number(found), "", "").text, found);
        capacity_add_job(&outlook->capacity, found);
    }
    return 0;
}

void outlook_close(struct outlook *outlook)
{
    capacity_close(&outlook->capacity);
    json_decref(outlook->entries);
}

/* A sweep that has tasks running is not thought to wait. */
static void note_reason(void *context, json_t *record, const struct error *why)
{
    (void)context;
    if (json_array_size(record_sites(record)) == 0)
        json_object_update_missing_new(record,
                                       json_pack("{so}", "reason", utf8_json_string(why->text)));
}

static void pretend_start(void *context, json_t *record)
{
    struct capacity *capacity = context;
    const struct needs needs = needs_of(record);
    for (size_t i = 0; i < capacity->count; i++)
        json_decref(capacity_take(&capacity->nodes[i], &needs));
    note_reason(NULL, record, &(struct error){ "is about to start" });
}

void outlook_explain(struct ring_client *client, const json_t *records)
{
    size_t i = 0;
    while (i < json_array_size(records) && !queue_has(json_array_get(records, i)))
        i++;
    struct ring_members *members;
    if (i == json_array_size(records) ||
        ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) < 0)
        return;
    struct outlook outlook;
    if (outlook_open(&outlook, client, members, records) == 0) {
        json_t *turns = must(json_object());
        json_object_update(
            turns, json_object_get(json_object_get(outlook.entries, RECORD_DEALER), "turns"));
        queue_deal(&(struct queue){ &outlook.capacity, record_source_of(0, outlook.entries), turns,
                                    &outlook.capacity, pretend_start, note_reason },
                   records);
        json_decref(turns);
    }
    outlook_close(&outlook);
    ring_members_destroy(members);
}
