/* Reaching the members that the user named: to trade a token for the key, to be admitted, or, for a
 * node that has a ring already, to find it again after all its addresses have changed. */
#ifndef DAEMON_CLUSTER_JOIN_H
#define DAEMON_CLUSTER_JOIN_H

#include <limits.h>

#include "daemon/cluster/peer_paths.h"
#include "daemon/net/advertise.h"
#include "daemon/net/lookup.h"

enum {
    JOIN_SEEDS_MAX = 32,
};

/* Whether this start has put on disk that the node asks for admission. */
enum join_mark {
    MARK_NONE,
    MARK_SAVING,
    MARK_SAVED,
};

struct join {
    /* Set by the owner. */
    struct membership *membership;
    struct peers *peers;
    struct peer_paths *paths;
    struct advertised *own;
    const char *key_file;
    void (*fail)(void *context, const char *why); /* the daemon cannot go on */
    void (*save_key)(void *context);              /* the endpoint's; join_key_saved() follows */
    void (*save_mark)(void *context);             /* identity.joining; join_mark_saved() follows */
    void *context;
    bool has_token;
    bool has_spare_token; /* a node that has a ring uses it only if that refuses its key */
    struct token token;

    char list[PATH_MAX];
    char *seeds[JOIN_SEEDS_MAX];
    bool hopeless[JOIN_SEEDS_MAX]; /* it answered, and would only answer the same again */
    struct lookup *lookups[JOIN_SEEDS_MAX];
    size_t count;
    size_t current;
    uint64_t current_since_ms;  /* 0 until it is tried */
    unsigned rounds;            /* through all of them */
    bool oriented;              /* the node's address was chosen for reaching one */
    struct error token_refusal; /* the latest, or empty */

    enum join_mark mark;
    bool saving_key;
    bool visiting;
    uint64_t contact;                  /* the node that answered at the current seed, or 0 */
    struct node_record contact_record; /* its id, name and address */
    uint64_t contact_until_ms;
    struct error waiting; /* why the node is not in yet, for people */
};

/* Split a list of seeds in place. Returns how many there are, which may exceed JOIN_SEEDS_MAX. */
size_t join_split_seeds(char *list, char *seeds[JOIN_SEEDS_MAX]);

void join_set_seeds(struct join *join, const char *list);

/* The first seed that needs no look-up, by which to choose the node's address; if there is one. */
bool join_numeric_seed(struct join *join, struct address *first);

/* Go on trying. Call it each beat, and when the engine has become ready. */
void join_tick(struct join *join, uint64_t now_ms);

void join_key_saved(struct join *join);
void join_mark_saved(struct join *join);

/* Try no more. */
void join_stop(struct join *join);

/* A member has refused this node, or belongs to another ring. */
void join_refused(struct join *join, uint64_t peer, enum refusal refusal);
void join_foreign(struct join *join, uint64_t peer);

/* Whether this node is alone, and would change its address for a newcomer at that one. */
bool join_would_follow(const struct join *join, const char *newcomer);

/* Another node asks this one for admission. */
void join_hear_request(struct join *join, const struct node_record *joiner);

#endif
