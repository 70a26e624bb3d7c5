/* The supervisor: one thread, one event loop, and no call into MPI. Only this folder knows all the
 * parts, and it is here that their hooks are joined up. */
#ifndef DAEMON_SUPERVISOR_SUPERVISOR_H
#define DAEMON_SUPERVISOR_SUPERVISOR_H

#include "daemon/clients/health.h"
#include "daemon/clients/replica.h"
#include "daemon/cluster/disk.h"
#include "daemon/cluster/invite.h"
#include "daemon/cluster/join.h"
#include "daemon/cluster/link_setup.h"
#include "daemon/cluster/port_check.h"
#include "daemon/cluster/rekey.h"
#include "daemon/cluster/roaming.h"
#include "daemon/cluster/state.h"
#include "daemon/cluster/tunnel.h"
#include "daemon/jobs/jobs.h"
#include "daemon/jobs/rights.h"
#include "daemon/log.h"
#include "daemon/supervisor/config.h"

struct supervisor {
    struct config_flags flags;
    struct config config;
    struct {
        char state_dir[PATH_MAX], key_file[PATH_MAX], socket[PATH_MAX];
    } resolved; /* at the start, since a stalled file system would hold up the loop */
    sd_event *loop;
    bool exiting;
    int exit_status;
    bool restarting; /* it stops only to be started again, so no job hands over its work */
    bool founding;   /* it starts a ring, since it has none and was told of none */
    void (*awaits_network)(struct supervisor *supervisor); /* the rest of its start, or NULL */
    json_t *changes;                                       /* the latest views, for people */

    struct core core;
    struct identity identity; /* as the state file has it */
    struct disk disk;
    struct disk registry_disk; /* apart, so that a large write does not hold up a vote */
    bool start_saved;          /* the count of this start is on disk */
    bool was_joining;          /* an earlier start left identity.joining set */

    struct endpoint endpoint;
    sd_event_source *control_port;
    struct advertised address;

    struct peers peers;
    struct invites invites;
    struct keyring keyring;
    struct rekey rekey;
    struct join join;
    struct engine_process engine;
    struct link_setup link_setup;
    struct port_checks port_checks;
    struct peer_paths paths;
    struct roaming roaming;
    struct tunnels tunnels;

    struct shared_memory shared;
    struct attachments attachments;
    struct local local;
    struct own_client own_client;
    struct replica replica;
    struct health health;
    struct jobs jobs;
    struct rights rights;
};

/* End the event loop after the present event; with a line in the log and status 1, for
 * a failure. */
void supervisor_exit(struct supervisor *supervisor, int status);
void supervisor_fail(struct supervisor *supervisor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The same as a hook, whose context is the supervisor. */
void supervisor_on_failure(void *context, const char *why);

/* The latest view that the node knows, or NULL if it was never admitted. */
static inline const struct view *supervisor_view(const struct supervisor *supervisor)
{
    return supervisor->core.membership.saved.view;
}

static inline const struct node_record *supervisor_self(const struct supervisor *supervisor)
{
    return &supervisor->core.membership.self;
}

/* Where the node's MPI processes listen, its engine and its jobs alike. */
struct mpi_network supervisor_network(const struct supervisor *supervisor);

/* Begin to write the state, when only the identity has changed. */
void supervisor_save_identity(struct supervisor *supervisor);

/* Write this in place of the state, and wait for the disk. Only as the daemon ends. */
int supervisor_save_last(struct supervisor *supervisor, const struct identity *identity,
                         const struct saved_state *saved, struct error *error);

/* Take back the count of this start, which was refused as a copy's. Otherwise a few more would
 * overtake the original's count, and put the original out of the ring. */
void supervisor_retract_start(struct supervisor *supervisor);

#endif
