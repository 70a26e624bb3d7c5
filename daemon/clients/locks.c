/* Serving locks and barriers. */
#include "daemon/clients/locks.h"

#include "daemon/clients/replica.h"
#include "lib/base/alloc.h"

static const json_t *find_place(const struct replica *replica, const struct local_client *client,
                                bool *holds)
{
    const struct registry *registry = &replica->registry;
    return queue_find(&registry->table, KIND_LOCK, client->request.key,
                      registry_owner(registry, client->id), holds);
}

/* `note` is the view since which this node had been a member. Every waiter comes here after every
 * event, so the queue is not searched. */
static void await_lock(void *context, struct local_client *client)
{
    struct replica *replica = context;
    if (!replica_still_serves(replica, client))
        return;
    const struct registry *registry = &replica->registry;
    struct owner owner = registry_owner(registry, client->id);
    const json_t *holder = queue_holder(&registry->table, client->request.key);
    if (owner.since != client->note)
        local_fail(client, "this node was out of the ring, and has lost its place in the queue");
    else if (!holder || !owner_has(owner, holder))
        return;
    else if (registry->confirmed >= unsigned_at(holder, "fence"))
        local_reply(client, json_pack("{s:I, s:I}", "fence", number_at(holder, "fence"), "lease_ms",
                                      number_at(holder, "lease_ms")));
    else
        replica_refuses_writes(replica, client);
}

/* Returns whether it did. */
static bool refuse_if_unfit(struct local_client *client, enum registry_outcome outcome)
{
    if (outcome == REGISTRY_FULL)
        local_fail(client, "the queue is full: one holds %d, and all together a few MiB",
                   QUEUE_LENGTH_MAX);
    else if (outcome == REGISTRY_INVALID)
        local_fail(client, "a name needs 1 to %d bytes, and a barrier a count of 1 to %d",
                   KV_KEY_MAX, QUEUE_LENGTH_MAX);
    return outcome == REGISTRY_FULL || outcome == REGISTRY_INVALID;
}

static void answer_lock(struct replica *replica, struct local_client *client,
                        const struct registry_result *result)
{
    client->note = registry_owner(&replica->registry, client->id).since;
    if (result->outcome == REGISTRY_TAKEN)
        local_reply(client, json_pack("{s:b}", "taken", true));
    else if (!refuse_if_unfit(client, result->outcome))
        local_defer(client, await_lock, replica);
}

static void answer_renew(struct replica *replica, struct local_client *client,
                         const struct registry_result *result)
{
    (void)result;
    bool holds;
    const json_t *place = find_place(replica, client, &holds);
    local_reply(client,
                json_pack("{s:b, s:I}", "held", holds, "lease_ms", number_at(place, "lease_ms")));
}

static void answer_unlock(struct replica *replica, struct local_client *client,
                          const struct registry_result *result)
{
    (void)replica;
    local_reply(client, json_pack("{s:b}", "held", result->outcome == REGISTRY_DONE));
}

static json_t *describe_queue(const struct view *view, const json_t *entry)
{
    json_t *queue = must(json_array());
    size_t i;
    const json_t *place;
    json_array_foreach (json_object_get(entry, "queue"), i, place) {
        const struct node_record *node = view_find_rank(view, (int32_t)number_at(place, "rank"));
        json_t *item = json_pack("{s:s, s:s, s:I}", "node", node ? node->name : "", "note",
                                 text_at(place, "note"), "fence", number_at(place, "fence"));
        if (json_object_get(place, "lost"))
            json_object_set_new(item, "lost", json_true());
        json_array_append_new(queue, item);
    }
    return queue;
}

static void answer_list(struct replica *replica, struct local_client *client,
                        const struct registry_result *result)
{
    (void)result;
    json_t *locks = must(json_array()), *entry;
    const char *name;
    json_object_foreach (replica->registry.table.entries[KIND_LOCK], name, entry) {
        if (name[0] != '\0')
            json_array_append_new(locks, json_pack("{s:s, s:o}", "name", name, "queue",
                                                   describe_queue(replica->registry.view, entry)));
    }
    local_reply(client, json_pack("{s:o}", "locks", locks));
}

enum {
    BARRIER_PASSES_KEPT = 64, /* for each client */
};

/* By name: true for a barrier that the client has passed unawares, false for one that it is in,
 * and null while its entry is on its way round the ring. */
static json_t *barriers_of(struct replica *replica, const struct local_client *client)
{
    return json_object_get(replica_owner(replica, client), "barriers");
}

/* By name, the ticket with which the client was last told that it had passed. It may have missed
 * that answer, if it had gone on to another request. */
static json_t *passes_of(struct replica *replica, const struct local_client *client)
{
    json_t *owner = replica_owner(replica, client);
    if (!json_object_get(owner, "passes"))
        json_object_set_new(owner, "passes", must(json_object()));
    return json_object_get(owner, "passes");
}

static bool was_told(const json_t *passes, const struct request *request)
{
    return request->ticket != 0 && unsigned_at(passes, request->key) == request->ticket;
}

static void answer_unbarrier(struct replica *replica, struct local_client *client,
                             const struct registry_result *result)
{
    (void)result;
    const struct request *request = &client->request;
    json_t *passes = passes_of(replica, client), *barriers = barriers_of(replica, client);
    bool passed = json_is_true(json_object_get(barriers, request->key));
    if (passed)
        json_object_set_new(passes, request->key, json_integer((json_int_t)request->ticket));
    if (json_object_size(passes) > BARRIER_PASSES_KEPT)
        json_object_del(passes, json_object_iter_key(json_object_iter(passes)));
    json_object_del(barriers, request->key);
    local_reply(client, json_pack("{s:b}", "passed", passed || was_told(passes, request)));
}

static void await_barrier(void *context, struct local_client *client)
{
    struct replica *replica = context;
    const json_t *passed = json_object_get(barriers_of(replica, client), client->request.key);
    if (json_is_true(passed))
        answer_unbarrier(replica, client, NULL);
    else if (!passed)
        local_fail(client, "this node was out of the ring, and has lost its place at the barrier");
    else
        replica_still_serves(replica, client);
}

static void answer_barrier(struct replica *replica, struct local_client *client,
                           const struct registry_result *result)
{
    if (result->outcome == REGISTRY_DONE) {
        local_defer(client, await_barrier, replica);
        return;
    }
    json_object_del(barriers_of(replica, client), client->request.key);
    if (!refuse_if_unfit(client, result->outcome))
        local_fail(client, "others wait at that barrier with another count; give all the same");
}

static void enter_barrier(struct replica *replica, struct local_client *client);

/* The earlier entry has had its place in the order, so its outcome is known. */
static void enter_again(struct replica *replica, struct local_client *client,
                        const struct registry_result *result)
{
    (void)result;
    json_t *barriers = barriers_of(replica, client);
    if (json_is_null(json_object_get(barriers, client->request.key)))
        json_object_del(barriers, client->request.key);
    enter_barrier(replica, client);
}

/* A client that asks again must not be counted in the next round too, should this one be complete
 * by the time that a second operation is applied. */
static void enter_barrier(struct replica *replica, struct local_client *client)
{
    const struct request *request = &client->request;
    json_t *passes = passes_of(replica, client), *barriers = barriers_of(replica, client);
    if (was_told(passes, request)) {
        local_reply(client, json_pack("{s:b}", "passed", true));
        return;
    }
    json_object_del(passes, request->key);
    const json_t *known = json_object_get(barriers, request->key);
    if (json_is_null(known)) {
        replica_submit(replica, client, 2, json_pack("{s:s}", "op", "read"), enter_again);
    } else if (known) {
        local_defer(client, await_barrier, replica);
    } else {
        json_object_set_new(barriers, request->key, json_null());
        replica_submit(replica, client, 2,
                       json_pack("{s:s, s:s, s:I}", "op", "barrier", "key", request->key, "count",
                                 (json_int_t)request->members),
                       answer_barrier);
    }
}

static void take_lock(struct replica *replica, struct local_client *client)
{
    const struct request *request = &client->request;
    replica_owner(replica, client);
    if (!replica_refuses_writes(replica, client))
        replica_submit(replica, client, 2,
                       json_pack("{s:s, s:s, s:s, s:I, s:b}", "op", "lock", "key", request->key,
                                 "value", request->value, "lease_ms",
                                 (json_int_t)replica->registry.tuning.lease_ms, "at_once",
                                 request->at_once),
                       answer_lock);
}

void locks_serve(void *context, struct local_client *client)
{
    struct replica *replica = context;
    enum request_op op = client->request.op;
    if (!replica_admits(replica, client, 2, locks_serve))
        return;
    if (op == REQUEST_LOCK)
        take_lock(replica, client);
    else if (op == REQUEST_BARRIER)
        enter_barrier(replica, client);
    else if (op == REQUEST_UNLOCK || op == REQUEST_UNBARRIER)
        replica_submit(replica, client, 2,
                       json_pack("{s:s, s:s}", "op", op == REQUEST_UNLOCK ? "unlock" : "unbarrier",
                                 "key", client->request.key),
                       op == REQUEST_UNLOCK ? answer_unlock : answer_unbarrier);
    else
        replica_submit(replica, client, 2, json_pack("{s:s}", "op", "read"),
                       op == REQUEST_RENEW ? answer_renew : answer_list);
}
