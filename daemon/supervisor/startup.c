/* From the saved state and the flags to a node that is ready to found, join or return. */
#include "daemon/supervisor/startup.h"

#include <sodium.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/clients/entries.h"
#include "daemon/clients/figures.h"
#include "daemon/supervisor/control.h"
#include "daemon/supervisor/credentials.h"
#include "daemon/supervisor/hosts.h"
#include "daemon/supervisor/requests.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

static int choose_name(struct supervisor *supervisor, const struct saved_state *saved,
                       struct error *error)
{
    struct identity *identity = &supervisor->identity;
    const char *given = supervisor->config.name;
    if (state_has_had_company(saved) && given[0] != '\0' && strcasecmp(given, identity->name) != 0)
        return error_set(
            error,
            "the state directory %s belongs to node %s, not %s. If it is a clone, empty "
            "it and start with --join; to rename a node, leave and join again",
            supervisor->config.state_dir, identity->name, given);
    if (given[0] != '\0' && !state_has_had_company(saved))
        text_copy(identity->name, sizeof identity->name, given);
    if (identity->name[0] == '\0' && (gethostname(identity->name, sizeof identity->name) != 0 ||
                                      !node_name_valid(identity->name)))
        return error_set(error, "this host's name cannot name a node; give one with --name");
    return 0;
}

static int choose_identity(struct supervisor *supervisor, const struct saved_state *saved,
                           struct error *error)
{
    struct identity *identity = &supervisor->identity;
    /* A `join` left in the config file would undo an eviction at the next boot. */
    if (identity->departed && !config_flag(&supervisor->flags, "join"))
        return error_set(error,
                         "this node has left its ring or was evicted. Join one with --join; or, to "
                         "found a new ring, delete %s/state.json",
                         supervisor->config.state_dir);
    if (identity->joining && supervisor->config.join[0] == '\0')
        return error_set(
            error,
            "this node was cut off while it joined a ring, which may count it as a "
            "member. Finish with --join; or, to found a new ring, delete %s/state.json",
            supervisor->config.state_dir);
    supervisor->was_joining = identity->joining;
    /* One that never shared a ring may be a clone of a machine image, and nobody knows its id. */
    bool unknown =
        saved->view && !state_has_had_company(saved) && supervisor->config.join[0] != '\0';
    if (identity->id == 0 || unknown)
        *identity = (struct identity){ .id = random_id() };
    identity->incarnation++;
    return choose_name(supervisor, saved, error);
}

/* As realpath(), but the end of the path need not exist yet. */
static void resolve(char resolved[PATH_MAX], const char *path)
{
    char start[PATH_MAX];
    text_copy(start, sizeof start, path);
    for (char *slash; !realpath(start, resolved); *slash = '\0') {
        slash = strrchr(start, '/');
        if (!slash) {
            if (path[0] == '/' || !getcwd(resolved, PATH_MAX))
                text_copy(resolved, PATH_MAX, path);
            else
                text_append(resolved, PATH_MAX, "/%s", path);
            return;
        }
    }
    text_append(resolved, PATH_MAX, "%s", path + strlen(start));
}

int startup_read(struct supervisor *supervisor, struct saved_state *saved, struct error *error)
{
    const struct config *config = &supervisor->config;
    if (state_lock(config->state_dir, error) != 0 ||
        state_load(config->state_dir, &supervisor->identity, saved, error) != 0 ||
        choose_identity(supervisor, saved, error) != 0)
        return -1;
    resolve(supervisor->resolved.state_dir, config->state_dir);
    resolve(supervisor->resolved.key_file, config->key_file);
    resolve(supervisor->resolved.socket, config->socket);
    enum start_kind kind = saved->view ? START_RETURNING : START_FOUNDING;
    if (config->join[0] != '\0' && !state_has_had_company(saved)) {
        kind = START_JOINING;
        saved_state_clear(saved);
    }
    supervisor->founding = kind == START_FOUNDING;

    struct credentials found;
    int result = credentials_find(&found, config, &supervisor->flags, kind, error);
    supervisor->endpoint.has_key = found.has_key;
    if (found.has_key)
        supervisor->endpoint.key = key_identify(&found.key);
    supervisor->join.has_token = found.has_token && kind == START_JOINING;
    supervisor->join.has_spare_token = found.has_token && kind == START_RETURNING;
    supervisor->join.token = found.token;
    sodium_memzero(&found, sizeof found);
    return result;
}

static void start(struct supervisor *supervisor)
{
    core_start(&supervisor->core, clock_now_ms(), supervisor->founding ? random_id() : 0);
    join_tick(&supervisor->join, clock_now_ms());
}

static void on_old_address_visited(void *context, const struct connection *connection)
{
    struct supervisor *supervisor = context;
    const struct node_record *self = supervisor_self(supervisor);
    if (!connection->open || connection->peer_id != self->id ||
        connection->peer_session == self->session) {
        start(supervisor);
        return;
    }
    supervisor_retract_start(supervisor);
    supervisor_fail(
        supervisor,
        "the state directory %s is a clone: node %s is running at %s. Empty it, and join "
        "with --join and another --name",
        supervisor->config.state_dir, self->name,
        view_find(supervisor_view(supervisor), self->id)->address);
}

/* A node at a new address has either moved, or been copied. If copied, the original answers. */
static void start_unless_cloned(struct supervisor *supervisor)
{
    const struct view *view = supervisor_view(supervisor);
    const struct node_record *self = supervisor_self(supervisor);
    const struct node_record *record = view ? view_find(view, self->id) : NULL;
    struct address old;
    struct error error;
    if (record && strcmp(record->address, self->address) != 0 &&
        address_parse(&old, record->address, false, &error) == 0)
        peers_visit(&supervisor->peers, &old, on_old_address_visited, supervisor);
    else
        start(supervisor);
}

/* The node says nothing to others until the count of this start is on disk. */
static void on_saved(void *context, uint64_t serial)
{
    struct supervisor *supervisor = context;
    membership_saved(&supervisor->core.membership, clock_now_ms(), serial);
    if (supervisor->join.mark == MARK_SAVING)
        join_mark_saved(&supervisor->join);
    if (!supervisor->start_saved) {
        supervisor->start_saved = true;
        if (supervisor->address.stand_in)
            supervisor->awaits_network = start_unless_cloned;
        else
            start_unless_cloned(supervisor);
    }
}

static void on_key_saved(void *context)
{
    struct supervisor *supervisor = context;
    join_key_saved(&supervisor->join);
}

/* Once a file has been written, or if there is only no space for it, the trouble may pass. */
static void on_not_saved(void *context, int cause, const char *why)
{
    struct supervisor *supervisor = context;
    bool first = !supervisor->start_saved || supervisor->join.saving_key ||
                 supervisor->join.mark == MARK_SAVING;
    if (first && cause != ENOSPC && cause != EDQUOT)
        supervisor_fail(supervisor, "%s; mend that, and start ringd again", why);
}

/* Whether the settings for the network are likely to be those that have served before. */
static bool is_network_proven(const struct supervisor *supervisor, const struct view *view)
{
    const struct node_record *record = view ? view_find(view, supervisor->identity.id) : NULL;
    struct address given, known;
    struct error error;
    return record && (address_parse(&given, supervisor->config.listen, false, &error) != 0 ||
                      address_is_any(&given) ||
                      (address_parse(&known, record->address, false, &error) == 0 &&
                       address_same_host(&given, &known)));
}

static void hear_ring(void *context, const struct ring_event *event)
{
    struct supervisor *supervisor = context;
    replica_hear(&supervisor->replica, event);
    health_hear(&supervisor->health, event);
    figures_hear(&supervisor->own_client, supervisor_self(supervisor)->session, event);
    if (event->kind == RING_EVENT_VIEW)
        tunnel_tick(&supervisor->tunnels, clock_now_ms());
}

static void write_registry(void *context, struct bytes text, uint64_t offset)
{
    struct supervisor *supervisor = context;
    disk_write(&supervisor->registry_disk, supervisor->replica.path, text, offset);
}

static void on_registry_written(void *context, uint64_t serial)
{
    (void)serial;
    replica_written(context);
}

static void on_registry_change(void *context, const char *key)
{
    struct supervisor *supervisor = context;
    entries_note_change(&supervisor->local, key);
    jobs_note_change(&supervisor->jobs, key);
}

static struct agent_setting agent_setting(void *context)
{
    const struct supervisor *supervisor = context;
    return (struct agent_setting){
        .name = supervisor_self(supervisor)->name,
        .rank = supervisor_self(supervisor)->rank,
        .state_dir = supervisor->resolved.state_dir,
        .socket = supervisor->resolved.socket,
        .logs_mib = supervisor->config.job_output_mib,
        .slots = supervisor->jobs.machine.offer.slots,
        .network = supervisor_network(supervisor),
    };
}

static int open_jobs(struct supervisor *supervisor, struct error *error)
{
    const struct config *config = &supervisor->config;
    bool by_account = config_by_account(config);
    supervisor->rights =
        (struct rights){ &supervisor->replica, by_account, .admin_group = config->admin_group };
    supervisor->jobs = (struct jobs){
        &supervisor->replica,
        agent_setting,
        supervisor,
        .starters = { by_account, supervisor->resolved.state_dir,
                      .group = config->socket_group[0] != '\0' ? config->socket_group
                                                               : ACCOUNT_OF_SERVICE },
    };
    if (rights_open(&supervisor->rights, supervisor->loop, error) != 0 ||
        starters_check(&supervisor->jobs.starters, error) != 0)
        return -1;
    jobs_open(&supervisor->jobs, supervisor->loop,
              &(struct offer){ config->slots, config->memory, config->gpus, config->labels });
    return 0;
}

static int open_registry(struct supervisor *supervisor, struct error *error)
{
    const char *state_dir = supervisor->config.state_dir;
    supervisor->replica = (struct replica){
        .membership = &supervisor->core.membership,
        .local = &supervisor->local,
        .own_client = &supervisor->own_client,
        .write = write_registry,
        .changed = on_registry_change,
        .context = supervisor,
        .screen = config_by_account(&supervisor->config) ? rights_screen : NULL,
        .screen_context = &supervisor->rights,
        .envelopes = { &supervisor->endpoint.key, .next_key = &supervisor->endpoint.next_key },
    };
    if (replica_open(&supervisor->replica, supervisor->loop, state_dir, error) != 0)
        return -1;
    struct disk_hooks hooks = { .context = &supervisor->replica, .saved = on_registry_written };
    return disk_open(&supervisor->registry_disk, supervisor->loop, state_dir, &hooks, error);
}

/* What the registry has applied is written before the daemon ends, if the disk lets it. */
static void close_registry(struct supervisor *supervisor)
{
    for (bool more = supervisor->registry_disk.bell != NULL; more;) {
        more = registry_flush(&supervisor->replica.registry);
        if (disk_wait(&supervisor->registry_disk)) {
            replica_written(&supervisor->replica);
            more = true;
        }
    }
    disk_close(&supervisor->registry_disk);
    replica_close(&supervisor->replica);
}

int startup_open(struct supervisor *supervisor, struct saved_state *saved, struct error *error)
{
    struct node_record self = {
        .id = supervisor->identity.id,
        .incarnation = supervisor->identity.incarnation,
        .session = random_id(),
        .engine = random_id(),
        .speaks = { PROTOCOL_OLDEST, PROTOCOL_NEWEST },
        .version = RINGD_VERSION,
    };
    text_copy(self.name, sizeof self.name, supervisor->identity.name);
    supervisor->changes = json_array();
    join_set_seeds(&supervisor->join, supervisor->config.join);
    struct address peer;
    bool has_peer = saved->view ? roaming_find_peer(saved->view, self.id, &peer)
                                : join_numeric_seed(&supervisor->join, &peer);
    if (control_open(supervisor, &self, has_peer ? &peer : NULL,
                     is_network_proven(supervisor, saved->view), error) != 0)
        return -1;
    hosts_open_core(supervisor, &self, saved);
    if (keyring_open(&supervisor->keyring, error) != 0)
        return -1;
    const struct membership *membership = &supervisor->core.membership;
    /* OpenSSL loads while the engine starts. */
    if (requests_open(supervisor, error) != 0 || hosts_open_engine(supervisor, error) != 0 ||
        tls_init(error) != 0)
        return -1;
    if (own_client_open(&supervisor->own_client, supervisor->loop, &supervisor->attachments,
                        &(struct own_client_hooks){ supervisor, hear_ring, supervisor_on_failure },
                        error) != 0)
        return -1;
    if (open_registry(supervisor, error) != 0)
        return -1;
    if (open_jobs(supervisor, error) != 0)
        return -1;
    supervisor->health =
        (struct health){ .membership = membership, .own_client = &supervisor->own_client };
    struct disk_hooks disk_hooks = { supervisor, on_saved, on_not_saved, on_key_saved };
    if (disk_open(&supervisor->disk, supervisor->loop, supervisor->config.state_dir, &disk_hooks,
                  error) != 0)
        return -1;
    supervisor_save_identity(supervisor);
    if (!supervisor->address.stand_in)
        log_say(LOG_INFO, "%s listens at %s, on %s", self.name, self.address,
                supervisor->address.interface);
    return 0;
}

/* A join that was refused or given up leaves the node free to found a ring. */
static void close_state(struct supervisor *supervisor)
{
    if (supervisor->disk.bell && supervisor->identity.joining && !supervisor->was_joining) {
        supervisor->identity.joining = false;
        supervisor_save_identity(supervisor);
    }
    disk_close(&supervisor->disk);
}

void startup_close(struct supervisor *supervisor)
{
    engine_close(&supervisor->engine);
    /* Clients can still read their outcomes, and what was delivered, once the socket has closed. */
    if (supervisor->shared.memory.ledger) {
        struct memory *memory = shared_memory_lock(&supervisor->shared);
        ledger_freeze(memory);
        handover_sweep(memory);
        shared_memory_unlock(&supervisor->shared);
    }
    local_close(&supervisor->local);
    control_close(supervisor);
    close_registry(supervisor);
    jobs_close(&supervisor->jobs, supervisor->identity.departed && supervisor_view(supervisor));
    rights_close(&supervisor->rights);
    own_client_close(&supervisor->own_client);
    attachments_close(&supervisor->attachments);
    health_close(&supervisor->health);
    close_state(supervisor);
    keyring_close(&supervisor->keyring);
    core_close(&supervisor->core);
    json_decref(supervisor->changes);
}
