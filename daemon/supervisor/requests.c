/* What a local client can ask for: the table of requests, and those that have no other home. */
#include "daemon/supervisor/requests.h"

#include "daemon/supervisor/node.h"
#include "daemon/supervisor/status.h"
#include "lib/base/object.h"
#include "lib/ring/protocol.h"

static void attach(struct node *node, struct local_client *client, json_t *request)
{
    (void)request;
    if (client->slot < 0)
        client->slot = memory_attach(node);
    if (client->slot < 0) {
        local_fail(client, "%d clients send or receive on this node, which is the most; close some",
                   STORE_SLOTS_MAX - 1);
        return;
    }
    int fds[ATTACH_FD_COUNT] = {
        [ATTACH_FD_STORE] = node->memory.store_fd,
        [ATTACH_FD_DOORBELL] = node->memory.doorbell,
        [ATTACH_FD_BELL] = node->memory.slots[client->slot].bell,
    };
    local_reply_fds(client, json_pack("{s:i}", "slot", client->slot), fds, ATTACH_FD_COUNT);
}

static void subscribe(struct node *node, struct local_client *client, json_t *request)
{
    uint32_t interest = (uint32_t)unsigned_at(request, "interest");
    if (client->slot < 0 || interest == 0) {
        local_fail(client, "attach first, and name some channels");
        return;
    }
    uint64_t live_from = ledger_subscribe(memory_lock(node), (unsigned)client->slot, interest,
                                          json_is_true(json_object_get(request, "replay")));
    memory_unlock(node);
    const struct view *view = node_view(node);
    json_t *ranks = json_array();
    for (unsigned i = 0; view && i < view->member_count; i++)
        json_array_append_new(ranks, json_integer(view->nodes[i].rank));
    local_reply(client, json_pack("{s:I, s:I, s:o}", "live_from", live_from, "view",
                                  view ? view->number : 0, "ranks", ranks));
}

static void status(struct node *node, struct local_client *client, json_t *request)
{
    (void)request;
    local_reply(client, status_json(node));
}

static void wait_for_members(struct node *node, struct local_client *client, json_t *request)
{
    if (node_phase(node) == PHASE_WORKING && node->membership.formed &&
        node_view(node)->member_count == unsigned_at(request, "members"))
        local_reply(client, status_json(node));
    else
        local_defer(client, request, wait_for_members);
}

static const struct {
    const char *op;
    local_handler *handle;
} handlers[] = {
    { "attach", attach },
    { "subscribe", subscribe },
    { "status", status },
    { "wait", wait_for_members },
    { "invite", invite_request },
    { "leave", departure_request_leave },
    { "hold", departure_request_hold },
    { "await_leave", departure_request_await },
    { "evict", eviction_request },
    { "registry", replica_request },
    { "tunnel", tunnel_request },
};

void requests_serve(struct node *node, struct local_client *client, json_t *request)
{
    const char *op = text_at(request, "op");
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (strcmp(op, handlers[i].op) == 0) {
            handlers[i].handle(node, client, request);
            return;
        }
    }
    local_fail(client,
               "this ringd (" RINGD_VERSION ") does not know the request \"%s\"; upgrade it", op);
}

void requests_client_gone(struct node *node, struct local_client *client)
{
    replica_client_gone(node, client);
    if (client->slot >= 0)
        memory_detach(node, (unsigned)client->slot);
}
