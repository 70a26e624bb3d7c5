/* A simulated ring with a queue on it. The dealers, wardens and batches, and all that they decide
 * with, are the real code. The ring, its registry, the disks, the processes and the coordinators of
 * plain jobs are models. */
#ifndef TESTS_QUEUESIM_WORLD_H
#define TESTS_QUEUESIM_WORLD_H

#include "jobs/core/batch.h"
#include "jobs/core/dealer.h"
#include "lib/base/bytes.h"
#include "lib/base/util.h"
#include "support/seeded.h"

enum {
    MACHINES_MAX = 5,
    SLOTS_MAX = 4,
    JOBS_MAX = 6,
    TASKS_MAX = 120,
    GRACE_MS = 3000,
    STEP_MS = 20,
};

struct node {
    struct ring_member member;
    unsigned slots, gpus, memory;
    bool daemon; /* runs */
    bool cut;
    bool evicted;
    bool in;           /* the view */
    bool restarted;    /* since the view was made */
    uint64_t heard_ms; /* when the ring last worked here */

    json_t *copy; /* of the registry, as far as it has applied the log */
    size_t applied;
    json_t *outbox; /* operations that have yet to get their place in the order */
    struct warden warden;
    struct dealer dealer;
    uint64_t view; /* in which they last looked at all jobs */

    char marks[SLOTS_MAX][RECORD_ID_SIZE]; /* on its disk */
};

/* A result that is on some disks. */
struct kept {
    uint64_t batch;
    unsigned nodes; /* a bit for each */
    bool failed;
};

struct job {
    uint64_t number;
    json_t *record; /* as it is to be submitted */
    uint64_t submit_ms, kill_ms;
    bool submitted;
    bool harmed; /* there has been a fault since then */
    unsigned restarts;
    unsigned task_ms;

    unsigned starts[TASKS_MAX]; /* by task, or for a plain job by site */
    struct bytes kept[TASKS_MAX];
    bool finished[MACHINES_MAX]; /* by site */
    uint64_t waited_ms;          /* for a site */
};

struct agent {
    LIST_ENTRY(agent) link;
    struct node *node;
    struct job *job;
    json_t *grant;
    bool claimed, spent, dismissed, stopped;
    struct batch batch;
    json_t *reported;
    bool running;
    uint64_t end_ms;
    bool failures[TASKS_MAX]; /* of its batch's tasks */
};

struct world {
    uint64_t now_ms;
    unsigned node_count, job_count;
    struct node nodes[MACHINES_MAX];
    struct job jobs[JOBS_MAX];
    LIST_HEAD(, agent) agents;

    uint64_t view;
    bool quorate;
    uint64_t settle_ms; /* when the view catches up with the faults, or 0 if it has */
    json_t *entries;    /* by key: {"value", "revision", and "pinned" or "owner"} */
    json_t *log;        /* [key, entry or null] for each revision */
    size_t saved;       /* how much of it a power cut would keep at least */
    unsigned slowness;  /* the disks catch up in one step of so many */
};

/* Over all seeds. */
struct totals {
    uint64_t jobs, tasks, voids, faults;
};

extern struct world world;
extern struct totals totals;

/* scenario.c */
void scenario_run(void);

/* ring.c */
bool ring_works_at(const struct node *node);
void ring_note_fault(void);
void ring_step(void);
void ring_cut_power(void);
void daemon_start(struct node *node);
void daemon_stop(struct node *node);
json_t *registry_value(const char *key); /* borrowed */
void registry_put(const char *key, json_t *value, enum record_keeping keeping, int owner);
void registry_save(void);

/* agents.c */
void agent_create(struct node *node, const json_t *grant);
void agent_destroy(struct agent *agent);
struct agent *agent_find(const char *id);
void agent_hear(struct agent *agent, enum warden_word word, const json_t *detail);
void agents_step(void);

/* checks.c */
void check_start(const struct agent *agent);
void check_running(const struct agent *agent);
void check_ending(const struct job *job, const json_t *record);

#endif
