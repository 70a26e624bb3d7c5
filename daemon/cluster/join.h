/* Reaching the members that the user named: to trade a token for the key, to be admitted, or, for a
 * node that has a ring already, to find it again after all its addresses have changed. */
#ifndef DAEMON_CLUSTER_JOIN_H
#define DAEMON_CLUSTER_JOIN_H

#include "daemon/core/membership/message.h"
#include "daemon/net/channel.h"
#include "daemon/supervisor/config.h"

#define JOIN_HOW_TO_MOVE                                                                          \
    "To move this node there, run \"ringctl leave\" here or empty its state directory, and join " \
    "again"

struct join {
    char list[PATH_MAX];
    char *seeds[CONFIG_SEEDS_MAX];
    bool hopeless[CONFIG_SEEDS_MAX]; /* it answered, and would only answer the same again */
    size_t count;
    size_t current;

    bool has_token;
    struct token token;
    struct error token_refusal;       /* the latest, or empty */
    char token_text[TOKEN_TEXT_SIZE]; /* for enrolment, which passes it on */

    bool visiting;
    uint64_t contact; /* the node that answered at the current seed, or 0 */
    uint64_t contact_until_ms;
    struct error waiting; /* why the node is not in yet, for people */
};

/* Read the seeds from the config, and resolve the first that can be. Returns whether one could. */
bool join_prepare(struct node *node, struct address *first);

/* Find a token in the flag, the environment or the token file. Returns 0, 1 if there is none, or
 * -1. */
int join_find_token(struct node *node, struct error *error);

/* Ask for one on the terminal. Returns 0, or -1 if there is no terminal or no valid answer. */
int join_ask_for_token(struct node *node, struct error *error);

/* Go on trying. Call it each beat, and when the engine has become ready. */
void join_tick(struct node *node, uint64_t now_ms);

/* A member has refused this node, or belongs to another ring. */
void join_refused(struct node *node, uint64_t peer, enum refusal refusal);
void join_foreign(struct node *node, uint64_t peer);

/* Whether this node is alone, and would change its address for a newcomer at that one. */
bool join_would_follow(const struct node *node, const char *newcomer);

/* Another node asks this one for admission. */
void join_hear_request(struct node *node, const struct node_record *joiner);

#endif
