/* Whether an MPI link to another node could be made: each end opens a plain TCP connection to the
 * other's MPI port. An absent node returns only once this passes for both its neighbours. */
#ifndef DAEMON_CLUSTER_PORT_CHECK_H
#define DAEMON_CLUSTER_PORT_CHECK_H

#include "daemon/cluster/peers.h"

enum {
    PORT_CHECKS_MAX = 16,
};

enum check_state {
    CHECK_FREE,
    CHECK_ASKED,
    CHECK_PROBING,
    CHECK_PASSED,
    CHECK_FAILED,
};

struct port_check {
    struct port_checks *checks;
    enum check_state state;
    bool ours; /* this node asked; otherwise it is answering */
    uint64_t peer;
    char target[ADDRESS_TEXT_SIZE];
    sd_event_source *probe;
    uint64_t expires_ms;
};

struct port_check_hooks {
    void *context;
    const char *(*mpi_address)(void *context);            /* "" while no engine is ready */
    bool (*would_move)(void *context, const char *asker); /* to that address's network */
};

/* The owner sets the first three. */
struct port_checks {
    struct peers *peers;
    struct membership *membership;
    struct port_check_hooks hooks;

    struct port_check list[PORT_CHECKS_MAX];
    struct error latest_failure; /* of those that keep this node out */
};

/* Whether the latest check with a node has passed. One is begun if there is none. A result is kept
 * for a short while, and membership is hurried when one passes. */
bool port_check_passed(struct port_checks *checks, const struct node_record *peer);

/* This node is back. What its checks showed says nothing of the fault that next puts it out. */
void port_check_forget(struct port_checks *checks);

void port_check_hear_request(struct port_checks *checks, uint64_t from, json_t *message);
void port_check_hear_result(struct port_checks *checks, uint64_t from, json_t *message);

void port_check_tick(struct port_checks *checks, uint64_t now_ms);
void port_check_close(struct port_checks *checks);

#endif
