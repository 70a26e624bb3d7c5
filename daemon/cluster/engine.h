/* The engine as the supervisor sees it: a child that is started, watched and replaced. */
#ifndef DAEMON_CLUSTER_ENGINE_H
#define DAEMON_CLUSTER_ENGINE_H

#include <sys/types.h>

#include "daemon/engine/contract.h"
#include "daemon/engine/pmi.h"
#include "daemon/helper.h"
#include "lib/base/address.h"
#include "lib/base/stream.h"

struct node;

struct engine {
    pid_t pid; /* 0 if there is none */
    bool ready;
    bool killed;
    bool proven;                     /* this one or an earlier one got ready */
    char service[SERVICE_NAME_SIZE]; /* the name that it publishes */
    char address[ADDRESS_TEXT_SIZE]; /* at which its libfabric listens */

    sd_event_source *reports; /* owns the command socket */
    struct stream pmi_stream;
    struct pmi pmi;

    uint64_t pulse;
    uint64_t silent_ms;
    unsigned failed_starts; /* in a row */
    uint64_t replacements;
};

/* Start the first engine, whose id is node->self.engine. */
int engine_start(struct node *node, struct error *error);

/* Kill the engine and wait for it, starting no other. */
void engine_close(struct node *node);

/* Kill it, logging the reason unless that is NULL. The event loop then starts another, and has a
 * view decided that names it. */
void engine_kill(struct node *node, const char *reason);

/* Notice an engine that is stuck. */
void engine_tick(struct node *node, uint64_t elapsed_ms);

void engine_command(struct node *node, const struct engine_command *command);

/* Tell it a slot's present bell. */
void engine_send_bell(struct node *node, unsigned slot);

/* Have a helper's MPI, or that of its children, use this node's address and ports. */
void engine_choose_network(const struct node *node, struct helper *helper);

/* The name that an engine publishes its port under. */
void engine_service_name(uint64_t engine_id, char name[SERVICE_NAME_SIZE]);

/* The MPI port that this node's engine has published, or "". */
const char *engine_port(const struct node *node);

#endif
