/* The bytes of a shipment that go round the ring, as type-A messages on a channel of their own.
 * Each is the body of an AGENT_FILE_DATA. */
#ifndef JOBS_PROTOCOL_CONVOY_H
#define JOBS_PROTOCOL_CONVOY_H

#include "jobs/protocol/cutter.h"
#include "lib/ring/ring.h"

/* All zeros is one that has not set out. */
struct convoy {
    char channel[RING_CHANNEL_MAX + 1];
    struct ring_client *client; /* its own */
    char *wanted;
    uint64_t *starts; /* for each file and the end: the bytes that go before */
    struct cutter cutter;
    struct bytes pending; /* a frame that found no room */
};

/* Choose the channel. */
void convoy_name(struct convoy *convoy);

/* Add the files that a recipient lacks. */
void convoy_add(struct convoy *convoy, const struct copy_list *copies, const char *wanted);

/* After the last of those. Returns false if the daemon takes no more senders. */
bool convoy_set_out(struct convoy *convoy, const char *socket);

/* How many bytes have been sent beyond a place. */
uint64_t convoy_lead(const struct convoy *convoy, struct cutter_place place);

/* Send until the lead over `slowest` is as large as it may be. Returns 0; 1 if the ring takes no
 * more; or -1 with an error. */
int convoy_send(struct convoy *convoy, struct cutter_place slowest, struct error *error);

void convoy_clear(struct convoy *convoy);

#endif
