/* A deposit: a supply that is kept on the members' disks, so that a queued job needs no one
 * machine.
 *
 * A node keeps one for as long as a record that is queued or running names it among its
 * "deposits", and for ten minutes after it was put. Others give way, the oldest first. */
#ifndef JOBS_PROTOCOL_DEPOSIT_H
#define JOBS_PROTOCOL_DEPOSIT_H

#include "jobs/protocol/supply.h"

enum {
    DEPOSIT_ID_SIZE = CONTENT_HASH_SIZE,
    DEPOSIT_LATER = -2,
    DEPOSIT_GONE = -3,
};

/* Store a supply on every member that answers. Returns 0 once at least two have it on disk, or one
 * in a ring of one; or -1 with an error. `id` is the hash of its content. */
int deposit_put(struct ring_client *client, const struct ring_members *members, uint64_t job,
                const struct supply *supply, char id[DEPOSIT_ID_SIZE], struct error *error);

/* Fill an empty supply from this node's depot, where it stays until supply_clear(). If it is not
 * there, this blocks while another member sends it. Returns 0; DEPOSIT_LATER with an error if the
 * ring or its holders are out of reach just now; DEPOSIT_GONE with one if no node has it; or -1
 * with one. */
int deposit_get(struct ring_client *client, const char *state_dir, const char *id,
                struct supply *supply, struct error *error);

/* The same from this node's depot alone. Returns whether it is there. */
bool deposit_load(const char *state_dir, const char *id, struct supply *supply);

/* Send one to these nodes. The shipment is for the caller to clear. Returns as shipment_run(). */
int deposit_send(struct ring_client *client, const struct supply *supply,
                 const struct ring_member *const *nodes, size_t count, struct shipment *shipment,
                 struct error *error);

#endif
