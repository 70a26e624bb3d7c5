/* From the saved state and the flags to a node that is ready to found, join or return. */
#include "daemon/supervisor/startup.h"

#include <strings.h>
#include <unistd.h>

#include "daemon/cluster/host.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

bool startup_has_had_company(const struct saved_state *saved)
{
    return saved->view && (saved->view->next_rank > 1 || saved->accepted);
}

static int choose_name(struct node *node, const struct saved_state *saved, struct error *error)
{
    struct identity *identity = &node->identity;
    const char *given = node->config.name;
    if (startup_has_had_company(saved) && given[0] != '\0' &&
        strcasecmp(given, identity->name) != 0)
        return error_set(
            error,
            "the state directory %s belongs to node %s, not %s. If it is a clone, empty "
            "it and start with --join; to rename a node, leave and join again",
            node->config.state_dir, identity->name, given);
    if (given[0] != '\0' && !startup_has_had_company(saved))
        text_copy(identity->name, sizeof identity->name, given);
    if (identity->name[0] == '\0' && (gethostname(identity->name, sizeof identity->name) != 0 ||
                                      !node_name_valid(identity->name)))
        return error_set(error, "this host's name cannot name a node; give one with --name");
    return 0;
}

static int choose_identity(struct node *node, const struct saved_state *saved, struct error *error)
{
    struct identity *identity = &node->identity;
    /* A `join` left in the config file would undo an eviction at the next boot. */
    if (identity->departed && !config_flag(&node->flags, "join"))
        return error_set(error,
                         "this node has left its ring or was evicted. Join one with --join; or, to "
                         "found a new ring, delete %s/state.json",
                         node->config.state_dir);
    /* One that never shared a ring may be a clone of a machine image, and nobody knows its id. */
    bool unknown = saved->view && !startup_has_had_company(saved) && node->config.join[0] != '\0';
    if (identity->id == 0 || unknown)
        *identity = (struct identity){ .id = random_id() };
    identity->incarnation++;
    if (choose_name(node, saved, error) != 0)
        return -1;
    node->self = (struct node_record){
        .id = identity->id,
        .incarnation = identity->incarnation,
        .session = random_id(),
        .engine = random_id(),
        .version = RINGD_VERSION,
    };
    text_copy(node->self.name, sizeof node->self.name, identity->name);
    return 0;
}

int startup_find_key(struct node *node, bool joining, struct error *error)
{
    const char *path = node->config.key_file;
    int absent = key_load(&node->key, path, error);
    if (absent < 0)
        return -1;
    node->has_key = !absent;
    if (joining) {
        int no_token = join_find_token(node, error);
        if (no_token < 0)
            return -1;
        return absent && no_token ? join_ask_for_token(node, error) : 0;
    }
    if (!absent)
        return 0;
    if (!node->founding)
        return error_set(error, "the key file %s is missing; copy it from a member of the ring",
                         path);
    randombytes_buf(&node->key, sizeof node->key);
    node->has_key = true;
    return key_save(&node->key, path, error);
}

static void start(struct node *node)
{
    node->started = true;
    if (node->engine.ready)
        node_engine_ready(node);
    join_tick(node, clock_now_ms());
    membership_tick(&node->membership, clock_now_ms());
}

void startup_retract(struct node *node)
{
    struct identity before = node->identity;
    before.incarnation--;
    struct error error;
    if (state_save(node->config.state_dir, &before, &node->membership.saved, &error) != 0)
        log_say(LOG_ERR, "%s", error.text);
}

static void on_old_address_visited(struct node *node, const struct channel *channel)
{
    if (channel->open && channel->peer_id == node->self.id &&
        channel->peer_session != node->self.session) {
        startup_retract(node);
        node_fail(node,
                  "the state directory %s is a clone: node %s is running at %s. Empty it, and join "
                  "with --join and another --name",
                  node->config.state_dir, node->self.name,
                  view_find(node_view(node), node->self.id)->address);
    } else {
        start(node);
    }
}

/* A node at a new address has either moved, or been copied. If copied, the original answers. */
static void start_unless_cloned(struct node *node)
{
    const struct node_record *record =
        node_view(node) ? view_find(node_view(node), node->self.id) : NULL;
    struct address old;
    struct error error;
    if (record && strcmp(record->address, node->self.address) != 0 &&
        address_parse(&old, record->address, false, &error) == 0)
        peers_visit(node, &old, on_old_address_visited);
    else
        start(node);
}

/* Some node that this one will have to reach. */
static bool find_a_peer(struct node *node, struct address *peer)
{
    const struct view *view = node_view(node);
    struct error error;
    bool found = join_prepare(node, peer);
    for (unsigned i = 0; !found && view && i < view->count; i++)
        found = view->nodes[i].id != node->self.id &&
                address_parse(peer, view->nodes[i].address, false, &error) == 0;
    return found;
}

/* Takes over `saved`, unless the node is giving up that ring for another. */
static int open_parts(struct node *node, struct saved_state *saved, struct error *error)
{
    bool joining = node->config.join[0] != '\0' && !startup_has_had_company(saved);
    node->founding = !saved->view && !joining;
    if (choose_identity(node, saved, error) != 0)
        return -1;
    if (!joining) {
        node->membership.saved = *saved;
        *saved = (struct saved_state){ 0 };
    }
    struct address peer;
    if (startup_find_key(node, joining, error) != 0)
        return -1;
    node_catch_signals(node); /* not sooner, so that Ctrl-C ends a prompt for the token */
    if (control_open(node, find_a_peer(node, &peer) ? &peer : NULL, error) != 0 ||
        local_open(node, error) != 0 || memory_open(node, error) != 0 ||
        engine_start(node, error) != 0)
        return -1;
    host_init(node, node->membership.saved);
    feed_open(node);
    return state_save(node->config.state_dir, &node->identity, &node->membership.saved, error);
}

int startup_open(struct node *node, struct error *error)
{
    struct saved_state saved;
    if (state_lock(node->config.state_dir, error) != 0 ||
        state_load(node->config.state_dir, &node->identity, &saved, error) != 0)
        return -1;
    int result = open_parts(node, &saved, error);
    view_release(saved.view);
    view_release(saved.accepted);
    if (result == 0) {
        log_say(LOG_INFO, "%s listens at %s, on %s", node->self.name, node->self.address,
                node->control.interface);
        start_unless_cloned(node);
    }
    return result;
}
