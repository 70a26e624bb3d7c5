/* Replacing the ring's key while it runs.
 *
 * The member that is asked, the leader, makes a key and offers it until every member has it on
 * disk. It then asks for a new view, which names that key if all still hold it: that decision is
 * the one moment at which the key changes. Last it asks until each member has let go of the old
 * key. */
#ifndef DAEMON_CLUSTER_REKEY_H
#define DAEMON_CLUSTER_REKEY_H

#include "daemon/cluster/keyring.h"
#include "daemon/cluster/peers.h"

struct rekey {
    /* Set by the owner. */
    struct membership *membership;
    struct peers *peers;
    struct keyring *keyring;

    /* Of the replacement that this node leads, or last led. */
    enum {
        REKEY_IDLE,
        REKEY_AWAITING, /* a view in which to begin */
        REKEY_OFFERING,
        REKEY_DECIDING,
        REKEY_CONFIRMING,
    } step;
    struct ring_key key;
    struct view *view;          /* in which the key was offered */
    bool answered[MEMBERS_MAX]; /* in this step, by position there */
    uint64_t deadline_ms;
    struct error failure; /* once it is idle again; empty if it worked */
};

/* Returns 0 if it has begun, and is to be awaited until `step` is REKEY_IDLE; or -1. */
int rekey_begin(struct rekey *rekey, struct error *error);

/* Call the first after each event, and the second each beat. */
void rekey_step(struct rekey *rekey, uint64_t now_ms);
void rekey_tick(struct rekey *rekey);

void rekey_hear_offer(struct rekey *rekey, uint64_t from, const json_t *message);
void rekey_hear_query(struct rekey *rekey, uint64_t from, const json_t *message);
void rekey_hear_answer(struct rekey *rekey, uint64_t from, const json_t *message);

void rekey_close(struct rekey *rekey);

#endif
