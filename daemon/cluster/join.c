/* Reaching the members that the user named. */
#include "daemon/cluster/join.h"

#include <unistd.h>

#include "daemon/cluster/advertise.h"
#include "daemon/core/membership/proposal.h"
#include "daemon/supervisor/node.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    CONTACT_TIMEOUTS = 5, /* failure timeouts for which one member is asked, before the next is */
    TOKEN_FILE_MAX = 1024,
};

bool join_prepare(struct node *node, struct address *first)
{
    struct join *join = &node->join;
    text_copy(join->list, sizeof join->list, node->config.join);
    join->count = config_split_seeds(join->list, join->seeds);
    struct error error;
    for (size_t i = 0; !node_view(node) && i < join->count; i++) {
        if (address_parse(first, join->seeds[i], true, &error) == 0)
            return true;
    }
    return false;
}

static int take_token(struct join *join, const char *source, const char *text, struct error *error)
{
    char copy[TOKEN_FILE_MAX + 1];
    text_copy(copy, sizeof copy, text);
    join->has_token = token_parse(&join->token, copy);
    if (join->has_token)
        text_copy(join->token_text, sizeof join->token_text,
                  strpbrk(copy, "0123456789abcdefABCDEF"));
    sodium_memzero(copy, sizeof copy);
    if (join->has_token)
        return 0;
    return error_set(
        error, "%s is not a token; one has %d hexadecimal digits, as \"ringctl invite\" prints it",
        source, TOKEN_TEXT_SIZE - 1);
}

int join_find_token(struct node *node, struct error *error)
{
    const char *path = node->config.token_file;
    const char *inherited = getenv("RING_TOKEN");
    if (node->flags.token)
        return take_token(&node->join, "the value of --token", node->flags.token, error);
    if (inherited && inherited[0] != '\0')
        return take_token(&node->join, "the value of RING_TOKEN", inherited, error);
    if (path[0] == '\0')
        return 1;
    size_t size;
    char *text = file_read(path, TOKEN_FILE_MAX, &size, NULL);
    if (!text)
        return error_set(error, "cannot read the token file %s: %s", path, strerror(errno));
    int result = take_token(&node->join, path, text, error);
    free(text);
    return result;
}

int join_ask_for_token(struct node *node, struct error *error)
{
    char line[TOKEN_FILE_MAX];
    if (isatty(STDIN_FILENO)) {
        fputs("Run \"ringctl invite\" on a member, and paste its token here: ", stderr);
        fflush(stderr);
        if (fgets(line, sizeof line, stdin))
            return take_token(&node->join, "that", strrchr(line, ' ') ? strrchr(line, ' ') : line,
                              error);
    }
    return error_set(
        error,
        "joining needs the ring's key or a token; run \"ringctl invite\" on a member and "
        "use the command that it prints, or copy a member's key file to %s",
        node->config.key_file);
}

/* The current seed has not let this node in. Returns whether the next is to be tried at once; the
 * first is tried again only at the next beat. */
static bool pass_over(struct node *node, const char *reason, bool hopeless)
{
    struct join *join = &node->join;
    const char *seed = join->seeds[join->current];
    join->visiting = false;
    join->contact = 0;
    join->hopeless[join->current] = hopeless;
    size_t tried = join->current;
    do
        join->current = (join->current + 1) % join->count;
    while (join->hopeless[join->current] && join->current != tried);
    bool any_hope = !join->hopeless[join->current];

    if (node_view(node)) {
        log_sparingly(hopeless ? LOG_WARNING : LOG_DEBUG, "cannot join %s: %s", seed, reason);
    } else if (!any_hope) {
        node_fail(node, "cannot join %s: %s", seed, reason);
    } else {
        error_set(&join->waiting, "waiting for %s: %s", seed, reason);
        log_sparingly(LOG_NOTICE, "%s", join->waiting.text);
    }
    return join->current > tried && !node_view(node);
}

static void move_on(struct node *node, const char *reason, bool hopeless)
{
    if (pass_over(node, reason, hopeless))
        join_tick(node, clock_now_ms());
}

static bool is_final(enum channel_fault fault)
{
    return fault == FAULT_WRONG_KEY || fault == FAULT_VERSION || fault == FAULT_TOKEN;
}

static void on_key(struct channel *channel, const unsigned char *bytes, size_t size)
{
    struct node *node = channel->node;
    struct error error;
    if (size != sizeof node->key.bytes)
        return;
    memcpy(node->key.bytes, bytes, size);
    if (key_save(&node->key, node->config.key_file, &error) != 0) {
        node_fail(node, "%s", error.text);
        return;
    }
    log_say(LOG_INFO, "received the ring's key from %s, and saved it in %s", channel->peer_name,
            node->config.key_file);
    node->has_key = true;
    node->join.has_token = false;
}

static void on_invite_closed(struct channel *channel)
{
    struct node *node = channel->node;
    struct join *join = &node->join;
    if (node->exiting)
        return;
    if (channel->fault == FAULT_TOKEN)
        join->token_refusal = channel->reason;
    /* No member has taken the token. An earlier start may have spent it, and saved the key. */
    if (join->has_token && join->token_refusal.text[0] != '\0' && node->has_key &&
        join->current == join->count - 1) {
        log_say(LOG_NOTICE, "%s; trying the key in %s", join->token_refusal.text,
                node->config.key_file);
        join->has_token = false;
    }
    if (join->has_token) {
        move_on(node, channel->reason.text, is_final(channel->fault));
        return;
    }
    memset(join->hopeless, 0, sizeof join->hopeless);
    join->visiting = false;
    join_tick(node, clock_now_ms());
}

static void on_visited(struct node *node, const struct channel *channel)
{
    struct join *join = &node->join;
    if (!channel->open) {
        move_on(node, channel->reason.text, is_final(channel->fault));
    } else if (channel->peer_id == node->self.id) {
        if (node_view(node))
            log_say(LOG_DEBUG, "%s is this node", join->seeds[join->current]);
        move_on(
            node,
            channel->peer_session == node->self.session
                ? "that is this node itself; name a member, or start without --join to found a ring"
                : "this node's state directory is a clone of that one's; empty it, and join again",
            !node_view(node) || channel->peer_session != node->self.session);
    } else {
        join->visiting = false;
        join->contact = channel->peer_id;
        join->contact_until_ms =
            clock_now_ms() + CONTACT_TIMEOUTS * node->config.failure_timeout_ms;
        error_set(&join->waiting, "waiting for %s to admit this node", channel->peer_name);
        if (!node_view(node))
            advertise_face(node, &channel->remote);
        membership_greet(&node->membership, clock_now_ms(), join->contact);
    }
}

/* This and try_seed() return whether the next seed is to be tried at once. */
static bool visit(struct node *node)
{
    static const struct channel_events invite_events = { .record = on_key,
                                                         .closed = on_invite_closed };
    struct join *join = &node->join;
    struct address address;
    struct error error;
    if (address_parse(&address, join->seeds[join->current], true, &error) != 0) {
        /* A look-up can block, which a node with a ring cannot afford to repeat. */
        return pass_over(node, error.text, node_view(node) != NULL);
    }
    join->visiting = true;
    if (join->has_token)
        channel_dial(node, &address, "invite", &join->token, &invite_events, NULL);
    else
        peers_visit(node, &address, on_visited);
    return false;
}

static bool try_seed(struct node *node, uint64_t now_ms)
{
    struct join *join = &node->join;
    if (!node->started || node->exiting || join->count == 0 || join->visiting)
        return false;
    if (node->membership.live) {
        join->count = 0; /* the view has better addresses from here on */
    } else if (join->contact != 0 && now_ms >= join->contact_until_ms) {
        return pass_over(node, "it has not admitted this node yet", false);
    } else if (join->contact != 0) {
        membership_greet(&node->membership, now_ms, join->contact);
    } else {
        return !join->hopeless[join->current] && visit(node);
    }
    return false;
}

void join_tick(struct node *node, uint64_t now_ms)
{
    while (try_seed(node, now_ms))
        continue;
}

static void take_family(struct node *node, sa_family_t family)
{
    const char *name = address_family_name(family);
    if (!advertise_family(node, family))
        node_fail(node,
                  "that ring uses %s, and MPI cannot link it to this node's address, %s; give "
                  "--listen an %s address of this machine",
                  name, node->self.address, name);
}

void join_refused(struct node *node, uint64_t peer, enum refusal refusal)
{
    const char *name = node->self.name;
    if (refusal == REFUSAL_NAME_TAKEN) {
        node_fail(node,
                  "the name %s is taken in that ring. Choose another with --name; or, if this "
                  "machine replaces the old %s, run \"ringctl evict %s\" on a member first",
                  name, name, name);
    } else if (refusal == REFUSAL_NEEDS_IPV4 || refusal == REFUSAL_NEEDS_IPV6) {
        take_family(node, refusal == REFUSAL_NEEDS_IPV4 ? AF_INET : AF_INET6);
    } else if (refusal == REFUSAL_RING_FULL && !node_view(node)) {
        node_fail(node,
                  "the ring is full: it holds %d members, and %d nodes in all; evict one first",
                  MEMBERS_MAX, NODES_MAX);
    } else if (node->join.count > 0 && peer == node->join.contact) {
        move_on(node, "it is not in a working ring", false);
    }
}

void join_foreign(struct node *node, uint64_t peer)
{
    struct error reason;
    error_set(&reason, "%s belongs to a different ring than this node. " JOIN_HOW_TO_MOVE,
              peers_name(node, peer));
    if (node->join.count > 0 && peer == node->join.contact)
        move_on(node, reason.text, true);
    else
        log_sparingly(LOG_WARNING, "%s", reason.text);
}

/* A founder with several interfaces learns from its first newcomer which one the ring is on. The IP
 * family is another matter once there are nodes that may come back. */
static bool would_follow(const struct node *node, const char *newcomer, struct address *peer)
{
    const struct view *view = node_view(node);
    struct address own;
    struct error error;
    return view && view->member_count == 1 && node->membership.live &&
           node->membership.joiner_count == 0 &&
           address_parse(peer, newcomer, false, &error) == 0 &&
           advertise_would_face(node, peer, &own) && own.any.sa_family == peer->any.sa_family &&
           (view->count == 1 || own.any.sa_family == node->control.advertised.any.sa_family);
}

bool join_would_follow(const struct node *node, const char *newcomer)
{
    struct address peer;
    return would_follow(node, newcomer, &peer);
}

void join_hear_request(struct node *node, const struct node_record *joiner)
{
    advertise_tick(node); /* the request may be the first sign that the network is up */
    struct address peer;
    enum refusal refusal;
    if (would_follow(node, joiner->address, &peer) &&
        proposal_admits(node_view(node), joiner, &refusal))
        advertise_face(node, &peer);
}
