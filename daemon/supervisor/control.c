/* Which part serves each service of the control port, and which hears each control message. */
#include "daemon/supervisor/control.h"

#include "daemon/cluster/messages.h"
#include "daemon/core/membership/codec.h"
#include "daemon/net/control_port.h"
#include "daemon/shortage.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

static void serve(void *context, struct connection *connection, const char *service)
{
    struct supervisor *supervisor = context;
    bool by_token = connection->token_id != 0;
    if (by_token && strcmp(service, INVITE_SERVICE) == 0)
        invite_serve(&supervisor->invites, connection);
    else if (!by_token && strcmp(service, PEERS_SERVICE) == 0)
        peers_serve(&supervisor->peers, connection);
    else if (!by_token && strcmp(service, PATH_SERVICE) == 0)
        peer_paths_serve(&supervisor->paths, connection);
    else if (!by_token)
        tunnel_serve(&supervisor->tunnels, connection, service);
}

static void follow_network(struct supervisor *supervisor)
{
    if (roaming_follow(&supervisor->roaming))
        engine_watch_retry(&supervisor->core.engine);
    void (*start)(struct supervisor *) = supervisor->awaits_network;
    if (start && !supervisor->address.stand_in) {
        supervisor->awaits_network = NULL;
        start(supervisor);
    }
}

static void hear_membership(struct supervisor *supervisor, uint64_t from, json_t *json)
{
    struct message message;
    if (!codec_read_message(json, supervisor->core.membership.saved.view, &message))
        return;
    if (message.type == MESSAGE_JOIN) {
        follow_network(supervisor); /* the request may be the first sign that the network is up */
        join_hear_request(&supervisor->join, &message.node);
    }
    membership_receive(&supervisor->core.membership, clock_now_ms(), from, &message);
    view_release(message.view);
}

static void hear(void *context, uint64_t from, json_t *message)
{
    struct supervisor *supervisor = context;
    const char *type = text_at(message, "type");
    if (!supervisor->core.membership.started)
        return;
    if (strcmp(type, MESSAGE_LINK_REQUEST) == 0)
        link_setup_hear_request(&supervisor->link_setup, from, message);
    else if (strcmp(type, MESSAGE_LINK_OFFER) == 0)
        link_setup_hear_offer(&supervisor->link_setup, from, message);
    else if (strcmp(type, MESSAGE_PORT_CHECK) == 0)
        port_check_hear_request(&supervisor->port_checks, from, message);
    else if (strcmp(type, MESSAGE_PORT_RESULT) == 0)
        port_check_hear_result(&supervisor->port_checks, from, message);
    else if (strcmp(type, MESSAGE_KEY_OFFER) == 0)
        rekey_hear_offer(&supervisor->rekey, from, message);
    else if (strcmp(type, MESSAGE_KEY_QUERY) == 0)
        rekey_hear_query(&supervisor->rekey, from, message);
    else if (strcmp(type, MESSAGE_KEY_ANSWER) == 0)
        rekey_hear_answer(&supervisor->rekey, from, message);
    else
        hear_membership(supervisor, from, message);
}

static void on_peer_lost(void *context, uint64_t id, bool certain)
{
    struct supervisor *supervisor = context;
    if (!supervisor->exiting)
        membership_disconnected(&supervisor->core.membership, clock_now_ms(), id, certain);
}

static uint64_t own_ring(void *context)
{
    const struct view *view = supervisor_view(context);
    return view ? view->ring : 0;
}

static enum hello_verdict check_token(void *context, uint64_t token_id, struct secret *secret)
{
    struct supervisor *supervisor = context;
    return invite_check(&supervisor->invites, token_id, secret);
}

static void on_next_key_proved(void *context)
{
    struct supervisor *supervisor = context;
    keyring_promote(&supervisor->keyring);
}

/* Tunnels stay, since they carry jobs, and last only while both ends are members. */
static void on_key_replaced(void *context)
{
    struct supervisor *supervisor = context;
    invite_withdraw_all(&supervisor->invites);
    peers_drop_old_key(&supervisor->peers);
}

static void on_moved(void *context)
{
    struct supervisor *supervisor = context;
    roaming_moved(&supervisor->roaming);
    core_move(&supervisor->core, supervisor->address.text);
}

static void on_path_passed(void *context)
{
    struct supervisor *supervisor = context;
    membership_hurry(&supervisor->core.membership, clock_now_ms());
    join_tick(&supervisor->join, clock_now_ms());
}

static const char *mpi_address(void *context)
{
    const struct supervisor *supervisor = context;
    return engine_is_ready(&supervisor->engine) ? supervisor->engine.address : "";
}

static bool would_move(void *context, const char *asker)
{
    const struct supervisor *supervisor = context;
    return join_would_follow(&supervisor->join, asker);
}

static void save_key(void *context)
{
    struct supervisor *supervisor = context;
    disk_save_key(&supervisor->disk, &supervisor->endpoint.key.secret, supervisor->config.key_file);
}

static void save_mark(void *context)
{
    struct supervisor *supervisor = context;
    supervisor->identity.joining = true;
    supervisor_save_identity(supervisor);
}

static void join_up(struct supervisor *supervisor)
{
    struct membership *membership = &supervisor->core.membership;
    struct endpoint *endpoint = &supervisor->endpoint;
    struct peers *peers = &supervisor->peers;
    endpoint->hooks =
        (struct endpoint_hooks){ supervisor, own_ring, check_token, serve, on_next_key_proved };
    *peers = (struct peers){
        .endpoint = endpoint,
        .membership = membership,
        .hooks = { supervisor, hear, on_peer_lost },
    };
    supervisor->keyring = (struct keyring){
        .endpoint = endpoint,
        .membership = membership,
        .disk = &supervisor->disk,
        .key_file = supervisor->config.key_file,
        .replaced = on_key_replaced,
        .context = supervisor,
    };
    supervisor->rekey =
        (struct rekey){ .membership = membership, .peers = peers, .keyring = &supervisor->keyring };
    supervisor->link_setup = (struct link_setup){
        .links = &supervisor->core.links,
        .peers = peers,
        .engine = &supervisor->engine,
    };
    supervisor->port_checks = (struct port_checks){
        .peers = peers,
        .membership = membership,
        .hooks = { supervisor, mpi_address, would_move },
    };
    supervisor->paths = (struct peer_paths){
        .peers = peers,
        .links = &supervisor->core.links,
        .passed = on_path_passed,
        .context = supervisor,
    };
    supervisor->roaming =
        (struct roaming){ .membership = membership, .peers = peers, .own = &supervisor->address };
    supervisor->tunnels = (struct tunnels){
        .endpoint = endpoint,
        .membership = membership,
        .reach = jobs_reach,
        .context = &supervisor->jobs,
    };
    struct join *join = &supervisor->join;
    join->membership = membership;
    join->peers = peers;
    join->paths = &supervisor->paths;
    join->own = &supervisor->address;
    join->key_file = supervisor->config.key_file;
    join->fail = supervisor_on_failure;
    join->save_key = save_key;
    join->save_mark = save_mark;
    join->context = supervisor;
}

int control_open(struct supervisor *supervisor, struct node_record *self,
                 const struct address *peer, bool patient, struct error *error)
{
    struct endpoint *endpoint = &supervisor->endpoint;
    endpoint_open(endpoint, supervisor->loop, self, supervisor->config.failure_timeout_ms);
    join_up(supervisor);
    supervisor->control_port =
        control_port_open(endpoint, supervisor->config.listen, patient, error);
    if (!supervisor->control_port || roaming_open(&supervisor->roaming, error) != 0)
        return -1;
    supervisor->address = (struct advertised){
        .bound = endpoint->bound,
        .named_interface = supervisor->config.interface,
        .patient = patient,
        .moved = on_moved,
        .context = supervisor,
    };
    if (advertise_choose(&supervisor->address, peer, error) != 0)
        return -1;
    text_copy(self->address, sizeof self->address, supervisor->address.text);
    return 0;
}

void control_close(struct supervisor *supervisor)
{
    tunnel_close(&supervisor->tunnels);
    supervisor->control_port = sd_event_source_disable_unref(supervisor->control_port);
    join_stop(&supervisor->join);
    rekey_close(&supervisor->rekey);
    roaming_close(&supervisor->roaming);
    peer_paths_close(&supervisor->paths);
    peers_close(&supervisor->peers);
    endpoint_close(&supervisor->endpoint);
    port_check_close(&supervisor->port_checks);
}

void control_warn(const struct supervisor *supervisor, json_t *warnings)
{
    advertise_warn(&supervisor->address, warnings);
    peer_paths_warn(&supervisor->paths, warnings);
    keyring_warn(&supervisor->keyring, warnings);
    shortage_warn(warnings);
}

void control_step(struct supervisor *supervisor)
{
    uint64_t now_ms = clock_now_ms();
    rekey_step(&supervisor->rekey, now_ms);
    keyring_step(&supervisor->keyring, now_ms);
}

void control_tick(struct supervisor *supervisor, uint64_t now_ms)
{
    const struct view *view = supervisor_view(supervisor);
    shortage_reserve_for(view ? view->count : 0);
    follow_network(supervisor);
    endpoint_tick(&supervisor->endpoint, now_ms);
    peers_tick(&supervisor->peers, now_ms);
    join_tick(&supervisor->join, now_ms);
    rekey_tick(&supervisor->rekey);
    port_check_tick(&supervisor->port_checks, now_ms);
    peer_paths_tick(&supervisor->paths, now_ms);
    roaming_tick(&supervisor->roaming, now_ms);
    tunnel_tick(&supervisor->tunnels, now_ms);
}
