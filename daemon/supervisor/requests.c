/* Which part serves each local request, and the requests that have no other home. */
#include "daemon/supervisor/requests.h"

#include <sodium.h>
#include <unistd.h>

#include "daemon/clients/entries.h"
#include "daemon/clients/locks.h"
#include "daemon/clients/values.h"
#include "daemon/shortage.h"
#include "daemon/supervisor/eviction.h"
#include "daemon/supervisor/leaving.h"
#include "daemon/supervisor/rekeying.h"
#include "daemon/supervisor/status.h"

static void attach(struct attachments *attachments, struct local_client *client)
{
    struct error error;
    if (client->slot < 0 && shortage_check(CLAIM_WORK, &error) == 0)
        client->slot = attachments_add(
            attachments, client->request.own_channel ? ATTACHMENT_CONTROL : ATTACHMENT_USER,
            &error);
    if (client->slot < 0) {
        local_fail(client, "%s", error.text);
        return;
    }
    const struct shared_memory *shared = attachments->shared;
    int fds[ATTACH_FD_COUNT] = {
        [ATTACH_FD_STORE] = shared->store_reading_fd,
        [ATTACH_FD_DOORBELL] = shared->engine.doorbell,
        [ATTACH_FD_BELL] = shared->bells[client->slot],
    };
    local_reply_fds(client, json_pack("{s:i}", "slot", client->slot), fds, ATTACH_FD_COUNT);
}

static void give_slot(const struct attachments *attachments, struct local_client *client)
{
    if (client->slot < 0)
        local_fail(client, "attach first");
    else
        local_reply_fds(client, NULL, &attachments->uses[client->slot].memory_fd, 1);
}

static void subscribe(struct attachments *attachments, const struct view *view,
                      struct local_client *client)
{
    const struct request *request = &client->request;
    uint32_t interest = (uint32_t)request->interest;
    if (client->slot < 0 || interest == 0 ||
        (request->channel[0] != '\0' && !channel_is_valid(request->channel))) {
        local_fail(client, "attach first, and name some channels");
        return;
    }
    uint64_t live_from =
        attachments_subscribe(attachments, (unsigned)client->slot, client->peer.pid, interest,
                              request->channel, request->replay);
    json_t *ranks = json_array();
    for (unsigned i = 0; view && i < view->member_count; i++)
        json_array_append_new(ranks, json_integer(view->nodes[i].rank));
    local_reply(client, json_pack("{s:I, s:I, s:o}", "live_from", live_from, "view",
                                  view ? view->number : 0, "ranks", ranks));
}

static void wait_for_members(void *context, struct local_client *client)
{
    struct supervisor *supervisor = context;
    if (membership_working(&supervisor->core.membership) &&
        supervisor_view(supervisor)->member_count == client->request.members)
        local_reply(client, status_json(supervisor));
    else
        local_defer(client, wait_for_members, supervisor);
}

static void invite(struct supervisor *supervisor, struct local_client *client)
{
    if (!supervisor_view(supervisor)) {
        local_fail(client, "this node is not in a ring yet; invite from a member");
        return;
    }
    int64_t asked_s = client->request.seconds;
    uint64_t life_s = asked_s > 0 && asked_s < INVITE_LIFE_S ? (uint64_t)asked_s : INVITE_LIFE_S;
    char token[TOKEN_TEXT_SIZE];
    json_t *addresses =
        advertise_list(&supervisor->address, supervisor_view(supervisor)->count == 1);
    invite_create(&supervisor->invites, life_s, token);
    local_reply(client, json_pack("{s:s, s:o, s:s, s:I}", "address", supervisor->address.text,
                                  "addresses", addresses, "token", token, "expires_in_s", life_s));
    sodium_memzero(token, sizeof token);
}

static void tunnel(struct tunnels *tunnels, const struct rights *rights,
                   struct local_client *client)
{
    struct error error;
    const struct request *request = &client->request;
    const struct account_name account = rights_account_for(rights, client);
    int fd = tunnel_open(tunnels, (int32_t)request->rank, request->key, request->create, &account,
                         &error);
    if (fd < 0) {
        local_fail(client, "%s", error.text);
        return;
    }
    local_reply_fds(client, NULL, &fd, 1);
    close(fd);
}

/* With no default, so that the compiler names a request that is left out. */
static void serve(void *context, struct local_client *client)
{
    struct supervisor *supervisor = context;
    if (!rights_admit(&supervisor->rights, client, serve, supervisor))
        return;
    switch (client->request.op) {
    case REQUEST_ATTACH:
        attach(&supervisor->attachments, client);
        break;
    case REQUEST_SLOT:
        give_slot(&supervisor->attachments, client);
        break;
    case REQUEST_SUBSCRIBE:
        subscribe(&supervisor->attachments, supervisor_view(supervisor), client);
        break;
    case REQUEST_STATUS:
        local_reply(client, status_json(supervisor));
        break;
    case REQUEST_WAIT:
        wait_for_members(supervisor, client);
        break;
    case REQUEST_INVITE:
        invite(supervisor, client);
        break;
    case REQUEST_LEAVE:
        leaving_serve_leave(supervisor, client);
        break;
    case REQUEST_HOLD:
        leaving_serve_hold(supervisor, client);
        break;
    case REQUEST_AWAIT_LEAVE:
        leaving_serve_await(supervisor, client);
        break;
    case REQUEST_EVICT:
        eviction_serve(&supervisor->core.membership, client);
        break;
    case REQUEST_REKEY:
        rekeying_serve(&supervisor->rekey, client);
        break;
    case REQUEST_ACCESS:
        rights_serve_access(&supervisor->rights, client);
        break;
    case REQUEST_TUNNEL:
        tunnel(&supervisor->tunnels, &supervisor->rights, client);
        break;
    case REQUEST_TETHER:
        tethers_serve(&supervisor->jobs.tethers, client);
        break;
    case REQUEST_REGISTRY_PUT:
    case REQUEST_REGISTRY_DELETE:
    case REQUEST_REGISTRY_GET:
    case REQUEST_REGISTRY_LIST:
    case REQUEST_REGISTRY_COUNT:
    case REQUEST_REGISTRY_WAIT:
        entries_serve(&supervisor->replica, client);
        break;
    case REQUEST_KV_COMMIT:
    case REQUEST_KV_GET:
    case REQUEST_KV_LIST:
    case REQUEST_KV_WATCH:
        values_serve(&supervisor->replica, client);
        break;
    case REQUEST_LOCK:
    case REQUEST_RENEW:
    case REQUEST_UNLOCK:
    case REQUEST_LOCKS:
    case REQUEST_BARRIER:
    case REQUEST_UNBARRIER:
        locks_serve(&supervisor->replica, client);
        break;
    case REQUEST_OP_COUNT:
        break;
    }
}

static void on_client_gone(void *context, struct local_client *client)
{
    struct supervisor *supervisor = context;
    replica_client_gone(&supervisor->replica, client);
    if (client->slot >= 0)
        attachments_drop(&supervisor->attachments, (unsigned)client->slot);
}

int requests_open(struct supervisor *supervisor, struct error *error)
{
    return local_open(&supervisor->local, supervisor->loop, supervisor->config.socket,
                      supervisor->config.socket_group,
                      &(struct local_hooks){ supervisor, serve, on_client_gone }, error);
}

void requests_tick(struct supervisor *supervisor, uint64_t elapsed_ms)
{
    local_tick(&supervisor->local, elapsed_ms);
    struct local_client *client;
    TAILQ_FOREACH (client, &supervisor->local.clients, in_list) {
        if (client->slot >= 0 && supervisor->shared.memory.ledger->clients[client->slot].broken) {
            log_sparingly(LOG_WARNING, "dropped a client that overwrote its queue of messages");
            supervisor->shared.memory.slots[client->slot]->dropped = 1; /* before it can notice */
            stream_end(&client->stream, EPROTO);
        }
    }
}
