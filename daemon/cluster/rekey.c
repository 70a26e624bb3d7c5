/* Replacing the ring's key while it runs. */
#include "daemon/cluster/rekey.h"

#include <sodium.h>
#include <stdarg.h>

#include "daemon/cluster/messages.h"
#include "daemon/log.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/utf8.h"

#define UNCHANGED "the key was not replaced: "

enum {
    REKEY_PROTOCOL = 4,
    PATIENCE_MS = 30000, /* for each step */
    PATIENCE_TIMEOUTS = 10,
};

static void enter(struct rekey *rekey, int step)
{
    rekey->step = step;
    memset(rekey->answered, 0, sizeof rekey->answered);
    rekey->deadline_ms =
        clock_now_ms() + MAX(PATIENCE_MS, PATIENCE_TIMEOUTS * rekey->membership->timing.failure_ms);
    if (step != REKEY_OFFERING)
        sodium_memzero(&rekey->key.secret, sizeof rekey->key.secret);
}

static __attribute__((format(printf, 2, 3))) void fail(struct rekey *rekey, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(&rekey->failure, format, arguments);
    va_end(arguments);
    log_say(LOG_WARNING, "%s", rekey->failure.text);
    enter(rekey, REKEY_IDLE);
}

int rekey_begin(struct rekey *rekey, struct error *error)
{
    if (!membership_quorate(rekey->membership))
        return error_set(error, UNCHANGED "this node is not in a working ring");
    if (rekey->step != REKEY_IDLE)
        return error_set(error, "this node is replacing the key already; wait for that");
    rekey->failure.text[0] = '\0';
    enter(rekey, REKEY_AWAITING);
    return 0;
}

static void begin_offering(struct rekey *rekey)
{
    struct view *view = rekey->membership->saved.view;
    for (unsigned i = 0; i < view->member_count; i++) {
        if (view->nodes[i].speaks.newest < REKEY_PROTOCOL) {
            fail(rekey, UNCHANGED "%s has an earlier release of ringd; finish the upgrade first",
                 view->nodes[i].name);
            return;
        }
    }
    struct secret secret;
    randombytes_buf(&secret, sizeof secret);
    rekey->key = key_identify(&secret);
    sodium_memzero(&secret, sizeof secret);
    view_assign(&rekey->view, view);
    /* Until all have it, no view is to name it, nor the key whose place it takes. */
    membership_hold_key(rekey->membership, 0);
    enter(rekey, REKEY_OFFERING);
    rekey_tick(rekey);
}

static const char *first_awaited(const struct rekey *rekey)
{
    for (unsigned i = 0; i < rekey->view->member_count; i++) {
        if (!rekey->answered[i])
            return rekey->view->nodes[i].name;
    }
    return NULL;
}

static bool *own_answer(struct rekey *rekey)
{
    return &rekey->answered[view_position(rekey->view, rekey->membership->self.id)];
}

static void go_on_offering(struct rekey *rekey, uint64_t now_ms)
{
    struct membership *membership = rekey->membership;
    if (membership->saved.view != rekey->view || !membership_may_hold_key(membership)) {
        fail(rekey, UNCHANGED "the ring changed meanwhile; see that every node is back, and try "
                              "again");
        return;
    }
    enum keyring_answer own = keyring_offer(rekey->keyring, &rekey->key);
    *own_answer(rekey) = own == KEYRING_HELD;
    if (own == KEYRING_FAILED) {
        fail(rekey, UNCHANGED "%s", rekey->keyring->trouble.text);
    } else if (!first_awaited(rekey)) {
        enter(rekey, REKEY_DECIDING);
        membership_propose_key(membership, now_ms, rekey->key.id);
    } else if (now_ms >= rekey->deadline_ms) {
        fail(rekey, UNCHANGED "%s has not saved the new one in time; see to its disk",
             first_awaited(rekey));
    }
}

static void go_on_deciding(struct rekey *rekey, uint64_t now_ms)
{
    const struct view *view = rekey->membership->saved.view;
    if (view->key == rekey->key.id) {
        enter(rekey, REKEY_CONFIRMING);
        rekey_tick(rekey);
    } else if (view->number > rekey->view->number) {
        fail(rekey, UNCHANGED "the ring changed, or another node began the same; see that every "
                              "node is back, and try again");
    } else if (!membership_quorate(rekey->membership) || now_ms >= rekey->deadline_ms) {
        fail(rekey, "the ring has not decided whether to replace the key, and every member is "
                    "ready for either; try again when it works");
    }
}

static void go_on_confirming(struct rekey *rekey, uint64_t now_ms)
{
    *own_answer(rekey) = keyring_has_only(rekey->keyring, rekey->key.id);
    bool overtaken = rekey->membership->saved.view->key_since > rekey->view->number + 1;
    if (!first_awaited(rekey) || overtaken)
        enter(rekey, REKEY_IDLE);
    else if (now_ms >= rekey->deadline_ms)
        fail(rekey, "the key was replaced, but %s has not said that it refuses the old; try again",
             first_awaited(rekey));
}

void rekey_step(struct rekey *rekey, uint64_t now_ms)
{
    if (rekey->step == REKEY_AWAITING && membership_working(rekey->membership) &&
        membership_may_hold_key(rekey->membership))
        begin_offering(rekey);
    else if (rekey->step == REKEY_AWAITING && now_ms >= rekey->deadline_ms)
        fail(rekey, UNCHANGED "the ring does not come to rest; see \"ringctl status\"");
    if (rekey->step == REKEY_OFFERING)
        go_on_offering(rekey, now_ms);
    if (rekey->step == REKEY_DECIDING)
        go_on_deciding(rekey, now_ms);
    if (rekey->step == REKEY_CONFIRMING)
        go_on_confirming(rekey, now_ms);
}

static json_t *make_request(const struct rekey *rekey)
{
    if (rekey->step == REKEY_CONFIRMING)
        return json_pack("{s:s, s:I}", "type", MESSAGE_KEY_QUERY, "id", rekey->key.id);
    char hex[2 * SECRET_BYTES + 1];
    secret_to_hex(&rekey->key.secret, hex);
    json_t *offer = json_pack("{s:s, s:I, s:s}", "type", MESSAGE_KEY_OFFER, "view",
                              rekey->view->number, "key", hex);
    sodium_memzero(hex, sizeof hex);
    return offer;
}

void rekey_tick(struct rekey *rekey)
{
    if (rekey->step != REKEY_OFFERING && rekey->step != REKEY_CONFIRMING)
        return;
    for (unsigned i = 0; i < rekey->view->member_count; i++) {
        const struct node_record *node = &rekey->view->nodes[i];
        if (node->id != rekey->membership->self.id && !rekey->answered[i])
            peers_send(rekey->peers, node->id, node->address, make_request(rekey));
    }
}

static void answer(struct rekey *rekey, uint64_t leader, uint64_t id, bool only,
                   const char *failure)
{
    json_t *message =
        json_pack("{s:s, s:I, s:b}", "type", MESSAGE_KEY_ANSWER, "id", id, "only", only);
    if (failure)
        json_object_set_new(message, "failure", utf8_json_string(failure));
    peers_send(rekey->peers, leader, NULL, message);
}

static void take_offer(struct rekey *rekey, uint64_t leader, const struct ring_key *key)
{
    if (rekey->step == REKEY_OFFERING || rekey->step == REKEY_DECIDING) {
        answer(rekey, leader, key->id, false, "it is replacing the key too; try again on one node");
        return;
    }
    enum keyring_answer own = keyring_offer(rekey->keyring, key);
    membership_hold_key(rekey->membership, own == KEYRING_HELD ? key->id : 0);
    if (own != KEYRING_WAIT)
        answer(rekey, leader, key->id, false,
               own == KEYRING_FAILED ? rekey->keyring->trouble.text : NULL);
}

void rekey_hear_offer(struct rekey *rekey, uint64_t from, const json_t *message)
{
    const struct view *view = rekey->membership->saved.view;
    struct secret secret;
    if (!membership_may_hold_key(rekey->membership) ||
        unsigned_at(message, "view") != view->number || view_position(view, from) < 0 ||
        !secret_from_hex(&secret, text_at(message, "key")))
        return;
    struct ring_key key = key_identify(&secret);
    take_offer(rekey, from, &key);
    sodium_memzero(&secret, sizeof secret);
    sodium_memzero(&key, sizeof key);
}

void rekey_hear_query(struct rekey *rekey, uint64_t from, const json_t *message)
{
    uint64_t id = unsigned_at(message, "id");
    if (keyring_has_only(rekey->keyring, id))
        answer(rekey, from, id, true, NULL);
}

void rekey_hear_answer(struct rekey *rekey, uint64_t from, const json_t *message)
{
    bool only = json_is_true(json_object_get(message, "only"));
    if (rekey->step != (only ? REKEY_CONFIRMING : REKEY_OFFERING) ||
        unsigned_at(message, "id") != rekey->key.id)
        return;
    int position = view_position(rekey->view, from);
    const char *failure = text_at(message, "failure");
    if (position >= 0 && failure[0] != '\0' && !only)
        fail(rekey, UNCHANGED "on %s, %s", rekey->view->nodes[position].name, failure);
    else if (position >= 0)
        rekey->answered[position] = true;
}

void rekey_close(struct rekey *rekey)
{
    view_release(rekey->view);
    sodium_memzero(rekey, sizeof *rekey);
}
