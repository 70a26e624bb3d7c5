/* What came of one task. */
#include "jobs/protocol/result.h"

#include <assert.h>
#include <endian.h>
#include <sodium.h>
#include <string.h>

#include "jobs/protocol/ask.h"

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

int result_ask(int fd, const struct frame *question, struct bytes *reply, struct error *error)
{
    struct frame head;
    bytes_clear(reply);
    if (ask_agent(fd, question, ASK_SILENCE_MS, &head, error) < 0)
        return -1;
    size_t size = head.payload.size;
    if (size > 0 && ask_read(fd, bytes_reserve(reply, size), size, error) < 0)
        return -1;
    reply->size = size;
    return 0;
}
