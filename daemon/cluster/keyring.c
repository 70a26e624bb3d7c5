/* This node's keys while the ring replaces its own. */
#include "daemon/cluster/keyring.h"

#include <errno.h>
#include <libgen.h>
#include <sodium.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/warnings.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

enum {
    RETRY_MS = 1000,
};

/* Nodes may share a key file, so the name has this node's. It also has the id of the key that is to
 * be replaced, so that a key which somebody has put there since is not. */
static void name_file(const struct keyring *keyring, char path[PATH_MAX])
{
    path[0] = '\0';
    text_append(path, PATH_MAX, "%s.next-%s-%jx", keyring->key_file, keyring->membership->self.name,
                (uintmax_t)keyring->endpoint->key.id);
}

/* A rename needs no space, so a disk that has filled up meanwhile does not matter. */
static int promote_file(const struct key_chore *chore, const char *key_file, struct error *error)
{
    char directory[PATH_MAX];
    text_copy(directory, sizeof directory, key_file);
    if (rename(chore->path, key_file) == 0 && file_sync(dirname(directory)) == 0)
        return 0;
    if (errno == ENOENT)
        return key_save(&chore->key.secret, key_file, error);
    return error_set(error, "cannot put the new key in %s: %s", key_file, strerror(errno));
}

/* On the disk thread. */
static void do_chore(void *context)
{
    struct keyring *keyring = context;
    const struct key_chore *chore = &keyring->running;
    keyring->failure.text[0] = '\0';
    if (chore->kind == CHORE_SAVE)
        key_save(&chore->key.secret, chore->path, &keyring->failure);
    else if (chore->kind == CHORE_PROMOTE)
        promote_file(chore, keyring->key_file, &keyring->failure);
    else
        unlink(chore->path);
}

static void on_chore_done(void *context)
{
    struct keyring *keyring = context;
    keyring->trouble = keyring->failure;
    if (keyring->running.kind == CHORE_PROMOTE && keyring->trouble.text[0] != '\0') {
        keyring->waiting = keyring->running;
        keyring->retry_ms = clock_deadline_ms(RETRY_MS);
    }
    sodium_memzero(&keyring->running, sizeof keyring->running);
}

static bool is_busy(const struct keyring *keyring)
{
    return keyring->waiting.kind != CHORE_NONE || keyring->running.kind != CHORE_NONE;
}

static bool is_promoting(const struct keyring *keyring)
{
    return keyring->waiting.kind == CHORE_PROMOTE || keyring->running.kind == CHORE_PROMOTE;
}

static bool cannot_promote(const struct keyring *keyring)
{
    return is_promoting(keyring) && keyring->trouble.text[0] != '\0';
}

int keyring_open(struct keyring *keyring, struct error *error)
{
    const struct view *view = keyring->membership->saved.view;
    keyring->errand = (struct disk_errand){ do_chore, on_chore_done, keyring };
    if (!view)
        return 0;
    char path[PATH_MAX];
    name_file(keyring, path);
    struct secret secret;
    int absent = key_load(&secret, path, error);
    if (absent == 0) {
        keyring->endpoint->next_key = key_identify(&secret);
        keyring->offered_in = view->number;
    }
    sodium_memzero(&secret, sizeof secret);
    return MIN(absent, 0);
}

static void order_chore(struct keyring *keyring, int kind)
{
    keyring->waiting.kind = kind;
    keyring->waiting.key = keyring->endpoint->next_key;
    name_file(keyring, keyring->waiting.path);
    keyring->retry_ms = 0;
    if (kind != CHORE_SAVE)
        sodium_memzero(&keyring->endpoint->next_key, sizeof(struct ring_key));
}

void keyring_promote(struct keyring *keyring)
{
    order_chore(keyring, CHORE_PROMOTE);
    keyring->endpoint->key = keyring->waiting.key;
    log_say(LOG_NOTICE, "the ring has a new key, and the old one lets nobody in");
    keyring->replaced(keyring->context);
}

void keyring_step(struct keyring *keyring, uint64_t now_ms)
{
    const struct view *view = keyring->membership->saved.view;
    struct endpoint *endpoint = keyring->endpoint;
    if (!view)
        return;
    endpoint->key_since = view->key_since;
    if (endpoint->next_key.id != 0 && endpoint->next_key.id == view->key)
        keyring_promote(keyring);
    else if (endpoint->next_key.id != 0 && view->number > keyring->offered_in)
        order_chore(keyring, CHORE_DISCARD);

    struct key_chore *chore = &keyring->waiting;
    if (chore->kind == CHORE_NONE || keyring->running.kind != CHORE_NONE ||
        now_ms < keyring->retry_ms)
        return;
    if (chore->kind == CHORE_PROMOTE && chore->key.id != endpoint->key.id)
        chore->kind = CHORE_DISCARD; /* a token has brought a later key */
    keyring->running = *chore;
    sodium_memzero(chore, sizeof *chore);
    disk_run(keyring->disk, &keyring->errand);
}

enum keyring_answer keyring_offer(struct keyring *keyring, const struct ring_key *key)
{
    if (is_promoting(keyring))
        return cannot_promote(keyring) ? KEYRING_FAILED : KEYRING_WAIT;
    if (keyring->endpoint->next_key.id != key->id) {
        keyring->endpoint->next_key = *key;
        keyring->offered_in = keyring->membership->saved.view->number;
        order_chore(keyring, CHORE_SAVE);
    }
    if (is_busy(keyring))
        return KEYRING_WAIT;
    return keyring->trouble.text[0] == '\0' ? KEYRING_HELD : KEYRING_FAILED;
}

bool keyring_has_only(const struct keyring *keyring, uint64_t id)
{
    return keyring->endpoint->key.id == id && !endpoint_admits_by_old_key(keyring->endpoint) &&
           (!is_promoting(keyring) || cannot_promote(keyring));
}

void keyring_warn(const struct keyring *keyring, json_t *warnings)
{
    if (cannot_promote(keyring))
        warnings_add(warnings, WARNING_FULL_DISK,
                     "%s; the node has the key in a file beside it, and keeps trying",
                     keyring->trouble.text);
}

void keyring_close(struct keyring *keyring)
{
    sodium_memzero(keyring, sizeof *keyring);
}
