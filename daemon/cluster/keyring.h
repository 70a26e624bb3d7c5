/* This node's keys while the ring replaces its own.
 *
 * The *next key* is a file beside the key file. If a view names it, or a peer proves that it has
 * taken it up, it is renamed over the key file. A later view that does not name it makes it void.
 * So whenever the node dies, it comes back with the key that the ring has, as one of the two. */
#ifndef DAEMON_CLUSTER_KEYRING_H
#define DAEMON_CLUSTER_KEYRING_H

#include <limits.h>

#include "daemon/cluster/disk.h"
#include "daemon/core/membership/membership.h"
#include "daemon/net/connection.h"

/* What is to be done with the next key's file. */
struct key_chore {
    enum {
        CHORE_NONE,
        CHORE_SAVE,
        CHORE_PROMOTE,
        CHORE_DISCARD,
    } kind;
    struct ring_key key;
    char path[PATH_MAX];
};

struct keyring {
    /* Set by the owner. */
    struct endpoint *endpoint; /* which has both keys */
    const struct membership *membership;
    struct disk *disk;
    const char *key_file;
    void (*replaced)(void *context); /* the endpoint has its new key */
    void *context;

    uint64_t offered_in; /* the view in which the next key came, or a later one */
    struct key_chore waiting;
    struct key_chore running; /* the disk thread's, as is `failure`, until the errand is done */
    struct error failure;
    struct disk_errand errand;
    struct error trouble; /* why the latest chore failed, or empty */
    uint64_t retry_ms;
};

/* Load the next key, if an earlier start has left one. */
int keyring_open(struct keyring *keyring, struct error *error);

/* Follow the view, and keep the disk at work. Call it after each event. */
void keyring_step(struct keyring *keyring, uint64_t now_ms);

/* Make the next key the ring's key. */
void keyring_promote(struct keyring *keyring);

enum keyring_answer {
    KEYRING_WAIT,
    KEYRING_HELD,   /* on disk */
    KEYRING_FAILED, /* see `trouble` */
};

/* Take this as the next key, in place of any other; ask again until it is held. Only while
 * membership_may_hold_key(). */
enum keyring_answer keyring_offer(struct keyring *keyring, const struct ring_key *key);

/* Whether the key with this id is the only one that lets anybody in, and its file was seen to. */
bool keyring_has_only(const struct keyring *keyring, uint64_t id);

void keyring_warn(const struct keyring *keyring, json_t *warnings);

/* After the disk has closed. */
void keyring_close(struct keyring *keyring);

#endif
