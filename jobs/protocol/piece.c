/* The pieces of saves and checkpoints. */
#include "jobs/protocol/piece.h"

#include <time.h>
#include <unistd.h>

#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

uint64_t piece_next_version(uint64_t attempt, uint64_t last)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    return MAX(attempt << PIECE_TIME_BITS | now_us % (1ULL << PIECE_TIME_BITS), last + 1);
}

static int take_slices(int fd, const char *id, piece_sink *sink, void *context, struct error *error)
{
    uint64_t offset = 0;
    struct frame reply;
    do {
        if (ask_agent(fd, FRAME(AGENT_PIECE, 0, offset, frames_text(id)), ASK_SILENCE_MS, &reply,
                      error) < 0)
            return -1;
        size_t size = reply.payload.size;
        if (offset > reply.number || size != MIN(reply.number - offset, PIECE_SLICE_BYTES))
            return error_set(error, "it gave a part of the wrong size");
        if (sink(context, fd, offset, size, reply.number, error) < 0)
            return -1;
        offset += size;
    } while (offset < reply.number);
    return 0;
}

int piece_fetch(struct ring_client *client, const json_t *holders, const char *id, piece_sink *sink,
                void *context, struct error *error)
{
    int result = error_set(error, "no node has it");
    for (size_t i = 0; result < 0 && i < json_array_size(holders); i++) {
        const json_t *site = json_array_get(holders, i);
        const struct request *request = REQUEST(
            REQUEST_TUNNEL, .rank = (int)number_at(site, "rank"), .key = text_at(site, "id"));
        int fd;
        if (ring_request_fds(client, request, RING_REGISTRY_TIMEOUT_MS, NULL, &fd, 1) != 0) {
            error_set(error, "%s", ring_error_text());
            continue;
        }
        result = take_slices(fd, id, sink, context, error);
        close(fd);
    }
    return result;
}
