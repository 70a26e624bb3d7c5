/* Locks and barriers: the queues that clients wait in. */
#include <assert.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/ring/call.h"

static_assert(RING_BARRIER_MAX == QUEUE_LENGTH_MAX, "ring.h states the daemon's limit");

/* Make a request about a name, and learn whether its answer has this field set. */
static int ask(struct ring_client *client, struct request request, struct ring_bytes name,
               unsigned flags, int timeout_ms, const char *field, bool *set)
{
    char *key;
    json_t *answer = NULL;
    int result = ring_escape_key("the name", name, 1, &key);
    request.key = key;
    if (result == 0)
        result = ring_call(client, &request, flags, timeout_ms, &answer);
    *set = json_is_true(json_object_get(answer, field));
    json_decref(answer);
    free(key);
    return result;
}

int ring_renew(struct ring_client *client, struct ring_bytes name, int timeout_ms,
               struct ring_hold *hold)
{
    bool held;
    int result = ask(client, *REQUEST(REQUEST_RENEW), name, CALL_WAITS, timeout_ms, "held", &held);
    if (result == 0 && !held)
        return ring_fail(RING_EEXPIRED, "the ring no longer counts this client as the holder");
    if (result == 0)
        hold->safe_until_ms = client->call.began_ms + (uint64_t)hold->lease_ms;
    return result;
}

static int await_grant(struct ring_client *client, const struct request *request, int timeout_ms,
                       struct ring_hold *grant)
{
    json_t *answer;
    int result = ring_call(client, request, CALL_WAITS, timeout_ms, &answer);
    *grant = (struct ring_hold){
        .fence = unsigned_at(answer, "fence"),
        .lease_ms = (int)MIN(unsigned_at(answer, "lease_ms"), INT_MAX),
    };
    if (json_is_true(json_object_get(answer, "taken")))
        result = ring_fail(RING_ECONFLICT, "the lock \"%.200s\" is taken", request->key);
    else if (result == 0 && (grant->fence == 0 || grant->lease_ms == 0))
        result = ring_fail(RING_EPROTOCOL, NULL);
    json_decref(answer);
    return result;
}

/* A grant may have lain unread for any time, so only a renewal says that the lock is still held.
 * That can come late too, and is then repeated. */
static int confirm_grant(struct ring_client *client, struct ring_bytes name, uint64_t deadline_ms,
                         struct ring_hold *grant)
{
    int result;
    do
        result = ring_renew(client, name, clock_left_ms(deadline_ms), grant);
    while (result == 0 && grant->safe_until_ms < clock_boot_ms() + (uint64_t)grant->lease_ms / 2);
    client->call.granted = result == RING_ETIMEOUT ? *grant : (struct ring_hold){ 0 };
    return result;
}

int ring_lock(struct ring_client *client, struct ring_bytes name, struct ring_bytes note,
              unsigned flags, int timeout_ms, struct ring_hold *hold)
{
    *hold = (struct ring_hold){ 0 };
    if (flags & ~(unsigned)RING_TRY)
        return ring_fail(RING_EINVAL, "ring_lock() takes no flag but RING_TRY");
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    struct ring_hold grant = client->call.granted;
    char *key, *value = NULL;
    int result = ring_escape_key("the name", name, 1, &key);
    if (result == 0)
        result = ring_escape_key("the note", note, 0, &value);
    if (result == 0 &&
        (grant.fence == 0 || !ring_call_is_pending(client, REQUEST(REQUEST_RENEW, .key = key))))
        result = await_grant(
            client, REQUEST(REQUEST_LOCK, .key = key, .value = value, .at_once = flags & RING_TRY),
            timeout_ms, &grant);
    if (result == 0)
        result = confirm_grant(client, name, deadline_ms, &grant);
    if (result == 0)
        *hold = grant;
    free(value);
    free(key);
    return result;
}

int ring_unlock(struct ring_client *client, struct ring_bytes name, int timeout_ms)
{
    bool held;
    int result =
        ask(client, *REQUEST(REQUEST_UNLOCK), name, CALL_CHANGES, timeout_ms, "held", &held);
    if (result == 0 && !held)
        return ring_fail(RING_EEXPIRED, "this client neither held the lock nor waited for it");
    return result;
}

struct claims_block {
    struct ring_claims claims;
    json_t *answer; /* owns the bytes */
    struct ring_claim list[];
};

static void take_queue(struct claims_block *block, json_t *lock)
{
    struct ring_bytes name = ring_take_bytes(lock, "name");
    json_t *queue = json_object_get(lock, "queue");
    for (size_t place = 0; place < json_array_size(queue); place++) {
        json_t *claim = json_array_get(queue, place);
        block->list[block->claims.count++] = (struct ring_claim){
            .name = name,
            .note = ring_take_bytes(claim, "note"),
            .node = text_at(claim, "node"),
            .fence = unsigned_at(claim, "fence"),
            .place = place,
            .lost = json_is_true(json_object_get(claim, "lost")),
        };
    }
}

int ring_claims_get(struct ring_client *client, int timeout_ms, struct ring_claims **out)
{
    *out = NULL;
    json_t *answer;
    int result = ring_call(client, REQUEST(REQUEST_LOCKS), 0, timeout_ms, &answer);
    if (result != 0)
        return result;
    json_t *locks = json_object_get(answer, "locks");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(locks); i++)
        count += json_array_size(json_object_get(json_array_get(locks, i), "queue"));
    struct claims_block *block = calloc(1, sizeof *block + count * sizeof block->list[0]);
    if (!block) {
        json_decref(answer);
        return ring_fail(RING_ENOMEM, NULL);
    }
    block->answer = answer;
    block->claims.claims = block->list;
    for (size_t i = 0; i < json_array_size(locks); i++)
        take_queue(block, json_array_get(locks, i));
    *out = &block->claims;
    return 0;
}

void ring_claims_destroy(struct ring_claims *claims)
{
    struct claims_block *block = (struct claims_block *)claims;
    if (block)
        json_decref(block->answer);
    free(block);
}

/* All requests about one stay at a barrier bear one ticket, until the caller has learnt how it
 * ended. So the daemon can tell a repetition from a coming to the next round. */
static int ask_barrier(struct ring_client *client, struct request request, struct ring_bytes name,
                       unsigned flags, int timeout_ms, bool *passed)
{
    *passed = false;
    char *key;
    int result = ring_escape_key("the name", name, 1, &key);
    if (result != 0)
        return result;
    struct call *call = &client->call;
    if (!call->tickets)
        call->tickets = json_object();
    if (!json_object_get(call->tickets, key))
        json_object_set_new(call->tickets, key, json_integer(client->request_id + 1));
    request.ticket = unsigned_at(call->tickets, key);
    result = request.ticket != 0 ? ask(client, request, name, flags, timeout_ms, "passed", passed)
                                 : ring_fail(RING_ENOMEM, NULL);
    if (result == 0)
        json_object_del(call->tickets, key);
    free(key);
    return result;
}

int ring_barrier(struct ring_client *client, struct ring_bytes name, unsigned count, int timeout_ms)
{
    if (count == 0 || count > RING_BARRIER_MAX)
        return ring_fail(RING_EINVAL, "the barrier's count is %u; use 1 to %d", count,
                         RING_BARRIER_MAX);
    bool passed;
    int result = ask_barrier(client, *REQUEST(REQUEST_BARRIER, .members = count), name,
                             CALL_CHANGES | CALL_WAITS, timeout_ms, &passed);
    return result == 0 && !passed ? ring_fail(RING_EPROTOCOL, NULL) : result;
}

int ring_barrier_leave(struct ring_client *client, struct ring_bytes name, int timeout_ms,
                       int *passed)
{
    bool late;
    int result =
        ask_barrier(client, *REQUEST(REQUEST_UNBARRIER), name, CALL_CHANGES, timeout_ms, &late);
    *passed = late;
    return result;
}
