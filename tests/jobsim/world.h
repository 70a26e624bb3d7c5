/* A simulated ring with jobs on it. The coordinators, wardens, agents' accounts and a job's life
 * are the real code. The ring, its registry, the tunnels and the processes are models. */
#ifndef TESTS_JOBSIM_WORLD_H
#define TESTS_JOBSIM_WORLD_H

#include "jobs/agent/account.h"
#include "jobs/coordinator/host.h"
#include "jobs/core/warden.h"
#include "support/seeded.h"

enum {
    NODES_MAX = 5,
    JOBS_MAX = 3,
    RANKS_MAX = 6,
    PROCESSES_MAX = 256, /* in a job's life */
    ROUNDS = 3,          /* of put, barrier and get */
    CHILDREN = 2,
    RESTARTS = 30,
};

struct node {
    int rank;
    char name[2];
    bool daemon; /* runs */
    bool cut;
    bool evicted;
    bool member;
    uint64_t since; /* counts its daemon's starts and its returns */
    struct warden warden;
    uint64_t warden_view; /* in which its warden last looked at all jobs */
};

enum fate {
    FATE_SUCCEED,
    FATE_FAIL, /* one rank exits with 3 */
    FATE_KILL,
    FATE_VANISH, /* its ringctl dies */
    FATE_COUNT,
};

struct job {
    uint64_t number;
    enum job_kind kind;
    enum fate fate;
    bool spawns, publishes, grows;
    uint64_t due_ms; /* of its start, and then of its order */
    bool launched, ordered;
    bool harmed;     /* one of its nodes or agents may rightly have been lost */
    unsigned losses; /* of agents, by faults */
    bool awaited;    /* a site has been out of reach for long */

    bool restarts;
    bool has_two_sites; /* from its start */
    unsigned crashes;   /* in so many attempts, a process crashes */
    unsigned attempt;   /* the latest that has had one */
    uint64_t saved;     /* the version of the latest save that has returned */

    unsigned size;
    unsigned starts[PROCESSES_MAX];
    unsigned entered[PROCESSES_MAX]; /* barriers */
    unsigned succeeded;              /* of the first world */
    unsigned children, children_initialized, newcomers;
    unsigned orders; /* to grow */
    json_t *ending;  /* the first that was on disk */
};

struct process {
    LIST_ENTRY(process) link;
    struct agent *agent;
    uint32_t number;
    unsigned rank, size;
    unsigned attempt;
    bool first_world, child;
    unsigned step;
    bool waits; /* for an answer */
    int signal; /* that is on its way */
    uint64_t due_ms;
};

struct agent {
    LIST_ENTRY(agent) link;
    struct node *node;
    struct job *job;
    char id[RECORD_ID_SIZE];
    struct account account;
    LIST_HEAD(, process) processes;
    struct tunnel *coordinator;
    unsigned unrecorded;
    bool dismissed;
    json_t *vault;  /* its answer to a roll call */
    json_t *pieces; /* by id */
    uint64_t where; /* the version that it would start from */
};

struct tunnel {
    LIST_ENTRY(tunnel) link;
    struct leader *leader; /* NULL once that has gone */
    const struct job_site *site;
    struct node *from, *to;
    uint64_t from_since, to_since;
    struct agent *agent; /* NULL if there is none */
    struct bytes down, up;
    bool broken;
};

struct ring_client {
    struct node *node;
    uint64_t id;
    uint64_t since;
    bool closed;
    bool dead; /* its process, in the middle of a step */
};

/* A coordinator's process. */
struct leader {
    LIST_ENTRY(leader) link;
    uint64_t job;
    struct ring_client client;
    struct coordinator_host host;
    struct coordinator *coordinator; /* NULL while it starts */
    bool has_supply;
    uint64_t due_ms;
    uint64_t seen_revision;
};

struct world {
    uint64_t now_ms;
    unsigned mishaps; /* one call in so many goes wrong; 0 for none */
    bool tempted;     /* an agent has just done what cannot be undone */
    bool awaits_disk; /* a warden has just put that off */
    bool has_stood_still;

    unsigned node_count;
    struct node nodes[NODES_MAX];
    uint64_t view;
    bool quorate;
    uint64_t settle_ms; /* when the view catches up with the faults, or 0 if it has */

    json_t *registry; /* by key: {"value", "revision", and "pinned" or "owner"} */
    json_t *disk;
    uint64_t revision, saved_revision, next_id;

    unsigned job_count;
    struct job jobs[JOBS_MAX];
    LIST_HEAD(, agent) agents;
    LIST_HEAD(, tunnel) tunnels;
    LIST_HEAD(, leader) leaders;
    uint64_t terms; /* for the summary */
};

extern struct world world;

/* ring.c, which also stands in for libring. */
bool ring_is_working_at(const struct node *node);
void ring_note_fault(void);
void ring_step(void);
json_t *registry_find(const char *key); /* borrowed */
void registry_set(const char *key, json_t *value, unsigned flags, uint64_t owner);
void registry_order_growth(struct job *job); /* as "ringctl grow" does */
void registry_save(void);
void registry_roll_back(void);

/* agents.c */
struct agent *agent_create(struct node *node, struct job *job);
struct agent *agent_find(const char *id);
void agent_hear(struct agent *agent, struct tunnel *tunnel, const struct frame *frame);
void agent_hear_warden(struct agent *agent, enum warden_word word, const json_t *detail);
void agent_destroy(struct agent *agent);
void agents_step(void);

/* vaults.c */
void vault_answer(struct agent *agent, const struct frame *frame);
void vault_begin(struct agent *agent, unsigned attempt);
void vault_save(struct process *leader);

/* processes.c */
void process_hear(struct process *process, const char *line);
void process_step(struct process *process);

/* leaders.c */
void warden_open(struct node *node);
void leaders_step(void);

/* scenario.c */
void scenario_run(void);

#endif
