/* What came of one task. */
#include "jobs/protocol/result.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/frame.h"

enum {
    SILENCE_MAX_MS = 30000, /* well above a slow disk's */
};

static_assert(sizeof(struct result) + sizeof(uint32_t) == RESULT_BYTES, "a result has no padding");

/* It is its own inverse. */
static struct result in_stored_order(struct result r)
{
    return (struct result){
        htole64(r.offset), htole64(r.size), htole32(r.index),   htole32(r.task), htole32(r.batch),
        htole32(r.rank),   htole32(r.ms),   htole16(r.attempt), r.status,        r.flags
    };
}

/* As it is stored. */
static uint32_t checksum(const void *stored)
{
    static const unsigned char no_key[crypto_shorthash_KEYBYTES];
    unsigned char hash[crypto_shorthash_BYTES];
    uint32_t sum;
    crypto_shorthash(hash, stored, sizeof(struct result), no_key);
    memcpy(&sum, hash, sizeof sum);
    return sum;
}

void result_append(struct bytes *queue, const struct result *result)
{
    const struct result stored = in_stored_order(*result);
    bytes_append(queue, &stored, sizeof stored);
    bytes_append(queue, &(uint32_t){ checksum(&stored) }, sizeof(uint32_t));
}

bool result_take(struct bytes *queue, struct result *result)
{
    if (queue->size < RESULT_BYTES)
        return false;
    uint32_t sum;
    memcpy(result, queue->data, sizeof *result);
    memcpy(&sum, queue->data + sizeof *result, sizeof sum);
    *result = sum == checksum(result) ? in_stored_order(*result) : (struct result){ 0 };
    bytes_consume(queue, RESULT_BYTES);
    return true;
}

uint32_t result_origin(const struct bytes *selection, uint64_t index)
{
    uint32_t origin = htole32((uint32_t)index);
    if (index < selection->size / sizeof origin)
        memcpy(&origin, selection->data + index * sizeof origin, sizeof origin);
    return le32toh(origin);
}

/* Write some of `out`, or if that is empty read more into `in`. */
static bool exchange(int fd, struct bytes *out, struct bytes *in)
{
    if (poll(&(struct pollfd){ fd, out->size > 0 ? POLLOUT : POLLIN, 0 }, 1, SILENCE_MAX_MS) == 0)
        return false;
    ssize_t size = out->size > 0 ? send(fd, out->data, out->size, MSG_NOSIGNAL | MSG_DONTWAIT)
                                 : recv(fd, bytes_reserve(in, AGENT_CHUNK_BYTES), AGENT_CHUNK_BYTES,
                                        MSG_DONTWAIT);
    if (size > 0 && out->size > 0)
        bytes_consume(out, (size_t)size);
    else if (size > 0)
        in->size += (size_t)size;
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

int result_ask(int fd, const struct frame *question, struct bytes *reply, struct error *error)
{
    struct bytes out = { 0 }, in = { 0 }, body;
    frames_append(&out, question);
    enum frame_state state;
    while ((state = frame_take(&in, AGENT_HEADER_BYTES + AGENT_PAYLOAD_MAX, &body)) ==
               FRAME_PARTIAL &&
           exchange(fd, &out, &in))
        continue;
    struct frame frame;
    int outcome = 0;
    bytes_clear(reply);
    if (state != FRAME_WHOLE || !frames_parse(body.data, body.size, &frame) ||
        frame.type != AGENT_REPLY)
        outcome = error_set(error, "it does not answer");
    else if (frame.process != 0)
        outcome = error_set(error, "%.*s", (int)frame.payload.size, frame.payload.data);
    else
        bytes_append(reply, frame.payload.data, frame.payload.size);
    bytes_clear(&out);
    bytes_clear(&in);
    return outcome;
}
