/* Reaching the members that the user named. */
#include "daemon/cluster/join.h"

#include <stdarg.h>

#include "daemon/cluster/invite.h"
#include "daemon/core/membership/proposal.h"
#include "daemon/log.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    CONTACT_TIMEOUTS = 5, /* failure timeouts for which one member is asked, before the next is */
    PATIENCE_DOUBLINGS = 4,
};

size_t join_split_seeds(char *list, char *seeds[JOIN_SEEDS_MAX])
{
    size_t count = 0;
    char *rest;
    for (char *seed = strtok_r(list, ", \t", &rest); seed; seed = strtok_r(NULL, ", \t", &rest)) {
        if (count < JOIN_SEEDS_MAX)
            seeds[count] = seed;
        count++;
    }
    return count;
}

void join_set_seeds(struct join *join, const char *list)
{
    text_copy(join->list, sizeof join->list, list);
    join->count = join_split_seeds(join->list, join->seeds);
}

bool join_numeric_seed(struct join *join, struct address *first)
{
    struct error error;
    for (size_t i = 0; i < join->count && !join->oriented; i++)
        join->oriented = address_parse(first, join->seeds[i], false, &error) == 0;
    return join->oriented;
}

void join_stop(struct join *join)
{
    for (size_t i = 0; i < join->count; i++)
        lookup_abandon(&join->lookups[i]);
    join->count = 0;
}

static __attribute__((format(printf, 2, 3))) void give_up(struct join *join, const char *format,
                                                          ...)
{
    struct error why;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&why, format, arguments);
    va_end(arguments);
    join_stop(join);
    join->fail(join->context, why.text);
}

static const struct view *view_of(const struct join *join)
{
    return join->membership->saved.view;
}

/* The current seed has not let this node in. Returns whether the next is to be tried at once; the
 * first is tried again only at the next beat. */
static bool pass_over(struct join *join, const char *reason, bool hopeless)
{
    const char *seed = join->seeds[join->current];
    join->visiting = false;
    join->contact = join->current_since_ms = 0;
    join->hopeless[join->current] = hopeless;
    size_t tried = join->current;
    do
        join->current = (join->current + 1) % join->count;
    while (join->hopeless[join->current] && join->current != tried);
    join->rounds += join->current <= tried;
    bool any_hope = !join->hopeless[join->current];

    if (view_of(join)) {
        log_sparingly(hopeless ? LOG_WARNING : LOG_DEBUG, "cannot join %s: %s", seed, reason);
    } else if (!any_hope) {
        give_up(join, "cannot join %s: %s", seed, reason);
    } else {
        error_set(&join->waiting, "waiting for %s: %s", seed, reason);
        log_sparingly(LOG_NOTICE, "%s", join->waiting.text);
    }
    return join->current > tried && !view_of(join);
}

static void move_on(struct join *join, const char *reason, bool hopeless)
{
    if (join->count > 0 && pass_over(join, reason, hopeless))
        join_tick(join, clock_now_ms());
}

static bool is_final(enum connection_fault fault)
{
    return fault == FAULT_WRONG_KEY || fault == FAULT_VERSION || fault == FAULT_TOKEN;
}

static void on_key(struct connection *connection, const unsigned char *bytes, size_t size)
{
    struct join *join = connection->owner;
    struct endpoint *endpoint = connection->endpoint;
    if (size != sizeof(struct secret))
        return;
    endpoint->key = key_identify((const struct secret *)bytes);
    log_say(LOG_INFO, "received the ring's key from %s, to be saved in %s", connection->peer_name,
            join->key_file);
    join->saving_key = true;
    join->save_key(join->context);
    endpoint->has_key = true;
    join->has_token = false;
}

static void on_invite_closed(struct connection *connection)
{
    struct join *join = connection->owner;
    if (join->count == 0)
        return;
    if (connection->fault == FAULT_TOKEN)
        join->token_refusal = connection->reason;
    /* No member has taken the token. An earlier start may have spent it, and saved the key. */
    if (join->has_token && join->token_refusal.text[0] != '\0' && connection->endpoint->has_key &&
        join->current == join->count - 1) {
        log_say(LOG_NOTICE, "%s; trying the key in %s", join->token_refusal.text, join->key_file);
        join->has_token = false;
    }
    if (join->has_token) {
        move_on(join, connection->reason.text, is_final(connection->fault));
        return;
    }
    memset(join->hopeless, 0, sizeof join->hopeless);
    join->visiting = false;
    join_tick(join, clock_now_ms());
}

/* A newcomer that large packets do not reach would be admitted, and lost, again and again. One
 * that crashed between its admission and the save of its view would, unmarked, found a ring. */
static void greet(struct join *join)
{
    if (!view_of(join) && join->mark == MARK_NONE) {
        join->mark = MARK_SAVING;
        join->save_mark(join->context);
    }
    if (view_of(join) ||
        (peer_paths_passed(join->paths, &join->contact_record) && join->mark == MARK_SAVED))
        membership_greet(join->membership, clock_now_ms(), join->contact);
}

static void on_visited(void *context, const struct connection *connection)
{
    struct join *join = context;
    if (connection->fault == FAULT_WRONG_KEY && join->has_spare_token &&
        connection->peer_ring == view_of(join)->ring) {
        join->has_token = true;
        join->has_spare_token = join->visiting = false;
        join_tick(join, clock_now_ms());
    } else if (!connection->open) {
        move_on(join, connection->reason.text, is_final(connection->fault));
    } else if (connection->peer_id == join->membership->self.id) {
        if (view_of(join))
            log_say(LOG_DEBUG, "%s is this node", join->seeds[join->current]);
        move_on(
            join,
            connection->peer_session == join->membership->self.session
                ? "that is this node itself; name a member, or start without --join to found a ring"
                : "this node's state directory is a clone of that one's; empty it, and join again",
            !view_of(join) || connection->peer_session != join->membership->self.session);
    } else {
        join->visiting = false;
        join->contact = connection->peer_id;
        join->contact_until_ms =
            clock_now_ms() + CONTACT_TIMEOUTS * join->membership->timing.failure_ms;
        error_set(&join->waiting, "waiting for %s to admit this node", connection->peer_name);
        if (!view_of(join))
            advertise_face(join->own, &connection->remote);
        struct node_record *record = &join->contact_record;
        record->id = connection->peer_id;
        text_copy(record->name, sizeof record->name, connection->peer_name);
        address_format(&connection->remote, record->address, sizeof record->address);
        greet(join);
    }
}

/* How long a seed may be silent while others wait for their turn. It grows, for slow networks. */
static uint64_t patience_ms(const struct join *join)
{
    return join->membership->timing.failure_ms / 2
           << MIN(join->rounds, (unsigned)PATIENCE_DOUBLINGS);
}

/* This, visit() and try_seed() return whether the next seed is to be tried at once. */
static bool await_lookup(struct join *join, uint64_t now_ms)
{
    if (join->current_since_ms == 0)
        join->current_since_ms = now_ms;
    return now_ms >= join->current_since_ms + patience_ms(join) &&
           pass_over(join, "the look-up of its name gets no answer", false);
}

static bool visit(struct join *join, uint64_t now_ms)
{
    static const struct connection_events invite_events = { .record = on_key,
                                                            .closed = on_invite_closed };
    struct address address;
    struct error error;
    enum lookup_state state =
        lookup_poll(&join->lookups[join->current], join->seeds[join->current], &address, &error);
    if (state != LOOKUP_FOUND)
        return state == LOOKUP_PENDING ? await_lookup(join, now_ms)
                                       : pass_over(join, error.text, false);
    if (!join->oriented && !view_of(join))
        advertise_await(join->own, &address);
    join->oriented = join->visiting = true;
    join->current_since_ms = 0;
    struct connection *connection =
        join->has_token ? connection_dial(join->peers->endpoint, &address, INVITE_SERVICE,
                                          &join->token, &invite_events, join)
                        : peers_visit(join->peers, &address, on_visited, join);
    if (join->count > 1)
        connection->answer_by_ms = now_ms + patience_ms(join);
    return false;
}

static bool try_seed(struct join *join, uint64_t now_ms)
{
    if (!join->membership->started || join->count == 0 || join->visiting || join->saving_key)
        return false;
    if (join->membership->live) {
        join_stop(join); /* the view has better addresses from here on */
    } else if (join->contact != 0 && now_ms >= join->contact_until_ms) {
        return pass_over(join, "it has not admitted this node yet", false);
    } else if (join->contact != 0) {
        greet(join);
    } else {
        return !join->hopeless[join->current] && visit(join, now_ms);
    }
    return false;
}

void join_tick(struct join *join, uint64_t now_ms)
{
    while (try_seed(join, now_ms))
        continue;
}

void join_key_saved(struct join *join)
{
    join->saving_key = false;
    join_tick(join, clock_now_ms());
}

void join_mark_saved(struct join *join)
{
    join->mark = MARK_SAVED;
    join_tick(join, clock_now_ms());
}

static void take_family(struct join *join, sa_family_t family)
{
    const char *name = address_family_name(family);
    if (!advertise_family(join->own, family))
        give_up(join,
                "that ring uses %s, and MPI cannot link it to this node's address, %s; give "
                "--listen an %s address of this machine",
                name, join->membership->self.address, name);
}

void join_refused(struct join *join, uint64_t peer, enum refusal refusal)
{
    const char *name = join->membership->self.name;
    if (refusal == REFUSAL_NAME_TAKEN) {
        give_up(join,
                "the name %s is taken in that ring. Choose another with --name; or, if this "
                "machine replaces the old %s, run \"ringctl evict %s\" on a member first",
                name, name, name);
    } else if (refusal == REFUSAL_NEEDS_IPV4 || refusal == REFUSAL_NEEDS_IPV6) {
        take_family(join, refusal == REFUSAL_NEEDS_IPV4 ? AF_INET : AF_INET6);
    } else if (refusal == REFUSAL_RING_FULL && !view_of(join)) {
        give_up(join, "the ring is full: it holds %d members, and %d nodes in all; evict one first",
                MEMBERS_MAX, NODES_MAX);
    } else if (refusal == REFUSAL_PROTOCOL) {
        error_set(&join->waiting, "this ringd has no protocol level in common with all members; "
                                  "upgrade the older machines");
        log_sparingly(LOG_WARNING, "cannot enter the ring yet: %s", join->waiting.text);
    } else if (join->count > 0 && peer == join->contact) {
        move_on(join, "it is not in a working ring", false);
    }
}

void join_foreign(struct join *join, uint64_t peer)
{
    struct error reason;
    error_set(&reason, "%s belongs to a different ring than this node. " ADVICE_ON_OTHER_RING,
              peers_name(join->peers, peer));
    if (join->count > 0 && peer == join->contact)
        move_on(join, reason.text, true);
    else
        log_sparingly(LOG_WARNING, "%s", reason.text);
}

/* A founder with several interfaces learns from its first newcomer which one the ring is on. The IP
 * family is another matter once there are nodes that may come back. */
static bool would_follow(const struct join *join, const char *newcomer, struct address *peer)
{
    const struct view *view = view_of(join);
    struct address own;
    struct error error;
    return view && view->member_count == 1 && join->membership->live &&
           join->membership->joiner_count == 0 &&
           address_parse(peer, newcomer, false, &error) == 0 &&
           advertise_would_face(join->own, peer, &own) &&
           own.any.sa_family == peer->any.sa_family &&
           (view->count == 1 || own.any.sa_family == join->own->address.any.sa_family);
}

bool join_would_follow(const struct join *join, const char *newcomer)
{
    struct address peer;
    return would_follow(join, newcomer, &peer);
}

void join_hear_request(struct join *join, const struct node_record *joiner)
{
    struct address peer;
    enum refusal refusal;
    if (would_follow(join, joiner->address, &peer) &&
        proposal_admits(view_of(join), joiner, &refusal))
        advertise_face(join->own, &peer);
}
