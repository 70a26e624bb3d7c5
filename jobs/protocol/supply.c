/* Making new sites. */
#include "jobs/protocol/supply.h"

#include <stdio.h>
#include <sys/socket.h>

#include "jobs/core/warden.h"
#include "jobs/protocol/depot.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

int supply_reach(struct ring_client *client, int rank, const char *id)
{
    return shipment_tunnel(client, rank, id, false);
}

/* One that has yet to get all its copies ends when its tunnel closes. */
static void dismiss(const struct recipient *recipient)
{
    struct bytes frame = { 0 };
    frames_append(&frame, FRAME(AGENT_WARDEN + WARDEN_DISMISS));
    if (recipient->fd >= 0)
        send(recipient->fd, frame.data, frame.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    bytes_clear(&frame);
}

int supply_sites(struct ring_client *client, uint64_t job, const struct supply *supply,
                 struct new_site *sites, size_t count, struct error *error)
{
    struct shipment shipment = {
        .client = client,
        .opening = FRAME(AGENT_SETUP, .number = supply->tells, .payload = supply->setup),
        .copies = &supply->copies,
        .recipients = must(calloc(count + 1, sizeof *shipment.recipients)),
        .count = count,
        .all_or_none = true,
        .silence_ms = SHIPMENT_SILENCE_MS,
        .watcher = supply->watcher,
    };
    for (size_t i = 0; i < count; i++) {
        snprintf(sites[i].id, sizeof sites[i].id, "%" PRIu64 "-%08" PRIx32, job, arc4random());
        shipment.recipients[i] = (struct recipient){ .node = sites[i].node, .site = sites[i].id };
    }
    error->text[0] = '\0';
    bool done = shipment_run(&shipment, error) == (int)count;
    for (size_t i = 0; i < count; i++) {
        struct recipient *recipient = &shipment.recipients[i];
        if (error->text[0] == '\0')
            *error = recipient->failure;
        sites[i].in_namesake = recipient->answer == 1;
        sites[i].fd = done ? recipient->fd : -1;
        if (done)
            recipient->fd = -1;
        else if (recipient->ready || supply->copies.count == 0)
            dismiss(recipient);
    }
    shipment_clear(&shipment);
    return done ? 0 : -1;
}

int supply_take_over(struct supply *supply, const struct bytes *fields, struct error *error)
{
    size_t size = MIN(fields_number(fields, "setup_bytes"), fields->size);
    const char *folder = fields_get(fields, "folder");
    if (folder != NULL && !depot_load(folder, &supply->setup, &supply->copies))
        return error_set(error, "the job's copies in %s are gone or damaged; start it again",
                         folder);
    bytes_append(&supply->setup, fields->data, size);
    return 0;
}

void supply_clear(struct supply *supply)
{
    bytes_clear(&supply->setup);
    depot_release(&supply->copies);
}
