/* The registry in a simulated daemon, and what its checker remembers. */
#ifndef SIM_REPLICA_H
#define SIM_REPLICA_H

#include "daemon/core/registry/registry.h"
#include "sim.h"

#define SIM_LOCK "l"

struct sim_replica {
    struct registry registry;
    struct reader reader;
    struct sender sender;
    json_t *unposted; /* [to, message] */
    struct bytes writing;
    uint64_t offset;
    uint64_t next_tick_us;

    /* Its one client that takes the lock. */
    uint64_t unlocked_us;
    uint64_t confirmed_checked;
};

struct sim_registry {
    json_t *states;    /* by view and index: the revision and digest there */
    json_t *confirmed; /* by key: the view in which some node could first show it to a user */
    uint64_t highest;  /* of the revisions that were confirmed */
    struct registry_position kept[MEMBERS_MAX]; /* by machine: its latest whole write */
    uint64_t safe_until_us[MEMBERS_MAX];        /* by machine: a holder outlives its daemon */
    uint64_t fence;
    unsigned keys;
    bool copies_lost; /* by damage, eviction, or a leaver that could not hand over */
    bool anyone_left; /* with a disk that was ahead, perhaps, though not in what was confirmed */
};

/* registry_checker.c */
void check_copy(struct machine *machine);
void check_confirmed(struct machine *machine);
void check_renewal(struct machine *machine, uint64_t sent_us);
void check_registry_notice(void *context, enum registry_notice notice);

#endif
