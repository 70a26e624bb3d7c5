/* Whether an MPI link to another node could be made: each end opens a plain TCP connection to the
 * other's MPI port. An absent node returns only once this passes for both its neighbours. */
#ifndef DAEMON_CLUSTER_TRIAL_H
#define DAEMON_CLUSTER_TRIAL_H

#include <jansson.h>
#include <systemd/sd-event.h>

#include "daemon/core/view.h"
#include "lib/base/address.h"

struct node;

enum {
    TRIALS_MAX = 16,
};

enum trial_state {
    TRIAL_FREE,
    TRIAL_ASKED,
    TRIAL_PROBING,
    TRIAL_PASSED,
    TRIAL_FAILED,
};

struct trial {
    struct node *node;
    enum trial_state state;
    bool ours; /* this node asked; otherwise it is answering */
    uint64_t peer;
    char target[ADDRESS_TEXT_SIZE];
    sd_event_source *probe;
    uint64_t expires_ms;
    struct error failure;
};

struct trials {
    struct trial list[TRIALS_MAX];
    struct error latest_failure; /* of those that keep this node out */
};

/* The latest trial with a node, which is begun if there is none; or NULL if too many are going. A
 * result is kept for a short while, and membership is hurried when one passes. */
const struct trial *trial_with(struct node *node, const struct node_record *peer);

/* This node is back. What its trials showed says nothing of the fault that next puts it out. */
void trial_forget(struct node *node);

void trial_hear_request(struct node *node, uint64_t from, json_t *message);
void trial_hear_verdict(struct node *node, uint64_t from, json_t *message);

void trial_tick(struct node *node, uint64_t now_ms);
void trial_close(struct node *node);

#endif
