/* The bytes of a shipment that go round the ring. */
#include "jobs/protocol/convoy.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/base/alloc.h"
#include "lib/base/frame.h"
#include "lib/store/format.h"

enum {
    LEAD_BYTES = 8 * 1024 * 1024, /* half of a sender's queue */
};

void convoy_name(struct convoy *convoy)
{
    snprintf(convoy->channel, sizeof convoy->channel,
             CHANNEL_TOOLS_PREFIX "files.%08" PRIx32 "%08" PRIx32, arc4random(), arc4random());
}

void convoy_add(struct convoy *convoy, const struct copy_list *copies, const char *wanted)
{
    if (convoy->wanted == NULL)
        convoy->wanted = must(calloc(copies->count, 1));
    convoy->cutter = (struct cutter){ .copies = copies, .wanted = convoy->wanted };
    for (size_t i = 0; i < copies->count; i++)
        convoy->wanted[i] |= wanted[i];
}

bool convoy_set_out(struct convoy *convoy, const char *socket)
{
    const struct copy_list *copies = convoy->cutter.copies;
    convoy->starts = must(calloc(copies->count + 1, sizeof *convoy->starts));
    for (size_t i = 0; i < copies->count; i++)
        convoy->starts[i + 1] =
            convoy->starts[i] + (convoy->wanted[i] ? (uint64_t)copies->files[i].status.st_size : 0);
    cutter_seek(&convoy->cutter, (struct cutter_place){ 0 });
    return ring_connect(socket, &convoy->client) == 0;
}

uint64_t convoy_lead(const struct convoy *convoy, struct cutter_place place)
{
    struct cutter_place next = convoy->cutter.next;
    uint64_t sent = convoy->starts[next.file] + (uint64_t)next.offset;
    uint64_t taken = convoy->starts[place.file] + (uint64_t)place.offset;
    return sent > taken ? sent - taken : 0;
}

int convoy_send(struct convoy *convoy, struct cutter_place slowest, struct error *error)
{
    struct bytes *frame = &convoy->pending;
    while (frame->size > 0 ||
           (!cutter_has_ended(&convoy->cutter) && convoy_lead(convoy, slowest) < LEAD_BYTES)) {
        if (frame->size == 0 && cutter_next(&convoy->cutter, frame, error) < 0)
            return -1;
        int result =
            ring_post(convoy->client, RING_ALL, convoy->channel, frame->data + FRAME_HEADER_BYTES,
                      frame->size - FRAME_HEADER_BYTES, 0);
        if (result != 0)
            return result != RING_ETIMEOUT;
        bytes_consume(frame, frame->size);
    }
    return 0;
}

void convoy_clear(struct convoy *convoy)
{
    if (convoy->wanted != NULL)
        cutter_seek(&convoy->cutter, convoy->cutter.next);
    ring_close(convoy->client);
    free(convoy->wanted);
    free(convoy->starts);
    bytes_clear(&convoy->pending);
}
