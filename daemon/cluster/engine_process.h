/* The engine as a child process: starting it, commanding it, and hearing from it. The core decides
 * when it is replaced (core/membership/engine_watch.h). */
#ifndef DAEMON_CLUSTER_ENGINE_PROCESS_H
#define DAEMON_CLUSTER_ENGINE_PROCESS_H

#include <sys/types.h>

#include "daemon/engine/compat/environment.h"
#include "daemon/engine/contract.h"
#include "daemon/engine/pmi.h"
#include "lib/base/stream.h"

struct engine_hooks {
    void *context;
    void (*network)(void *context, struct mpi_network *network); /* for the next engine */
    void (*report)(void *context, const struct engine_report *report);
    void (*died)(void *context, enum engine_death death); /* `epitaph` says how */
};

struct engine_process {
    /* Set by the owner. */
    sd_event *loop;
    struct engine_watch *watch;
    struct engine_inheritance inheritance;
    struct engine_hooks hooks;

    pid_t pid;                       /* 0 if there is none */
    char service[SERVICE_NAME_SIZE]; /* the name that it publishes */
    char address[ADDRESS_TEXT_SIZE]; /* at which its libfabric listens */
    char epitaph[256];               /* how the latest one ended, or why it could not start */
    sd_event_source *reports;        /* owns the command socket */
    struct stream pmi_stream;
    struct pmi pmi;
};

static inline bool engine_is_ready(const struct engine_process *engine)
{
    return engine->watch->state == ENGINE_READY;
}

int engine_start(struct engine_process *engine, uint64_t id, struct error *error);

/* Its death is reported from the event loop. */
void engine_kill(struct engine_process *engine);

/* Kill it and wait for it, reporting nothing. */
void engine_close(struct engine_process *engine);

/* Of this node, if its engines keep failing. */
void engine_warn(const struct engine_process *engine, json_t *warnings);

struct engine_signs engine_signs(const struct engine_process *engine);

/* An engine that is not ready gets nothing. */
void engine_command(struct engine_process *engine, const struct engine_command *command);

/* The MPI port that the engine has published, or "". */
const char *engine_port(const struct engine_process *engine);

/* Have the engine's MPI_Lookup_name find what another engine has published, and no other's.
 * `service` gets the name to look up, and holds the previous one. */
void engine_learn_port(struct engine_process *engine, uint64_t other, const char *port,
                       char service[SERVICE_NAME_SIZE]);

#endif
