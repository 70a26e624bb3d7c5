/* When to replace this node's engine, and when to keep the node out of the ring for its sake. */
#ifndef DAEMON_CORE_MEMBERSHIP_ENGINE_WATCH_H
#define DAEMON_CORE_MEMBERSHIP_ENGINE_WATCH_H

#include "daemon/core/membership/membership.h"

/* Counters that move for as long as the engine and its links live. */
struct engine_signs {
    uint64_t pulse;
    uint64_t frames[SIDE_COUNT];
};

struct engine_host {
    void *context;
    struct engine_signs (*signs)(void *context);
    /* Its death is reported later, like any other. `reason` is for the log, or NULL. */
    void (*kill)(void *context, const char *reason);
    /* Start the successor of a dead engine. Returns its id, or 0 if it cannot be started. */
    uint64_t (*replace)(void *context);
};

enum engine_state {
    ENGINE_STARTING,
    ENGINE_READY,
    ENGINE_KILLED, /* whatever it still reports is ignored */
    ENGINE_PAUSED, /* there is none, until `pause_ms` have passed */
};

enum engine_death {
    DEATH_KILLED,
    DEATH_CRASHED, /* or exited */
    DEATH_UNFIT,   /* this MPICH cannot make links, so another engine would do no better */
};

struct engine_watch {
    struct engine_host host;
    struct membership *membership;
    enum engine_state state;
    bool proven; /* this one or an earlier one got ready */
    uint64_t pulse;
    uint64_t silent_ms;
    unsigned failed_starts; /* in a row */
    uint64_t replacements;

    /* Each failure adds to the debt, and time in which an engine works pays it off. */
    uint64_t debt_ms;
    uint64_t pause_ms;
};

/* How often an engine shows that it lives. Links are given up after two failure timeouts, so they
 * can beat more slowly than the supervisors do. */
static inline uint64_t engine_beat_ms(uint64_t failure_ms)
{
    return failure_ms * 3 / 5;
}

/* Kill the engine, unless that is done. Alone of the core's calls, this may be made from inside a
 * callback. `reason` is as for the host. */
void engine_watch_kill(struct engine_watch *watch, const char *reason);

/* Whether its engines have failed so often that the node stays out of the ring until one holds. */
bool engine_watch_failing(const struct engine_watch *watch);

void engine_watch_ready(struct engine_watch *watch, uint64_t now_ms);

/* Kill an engine that is stuck, and start one whose time has come. One that is `making_link` cannot
 * beat. */
void engine_watch_tick(struct engine_watch *watch, uint64_t now_ms, uint64_t elapsed_ms,
                       uint64_t pulse, bool making_link);

/* Returns false if no engine has ever worked here, and none is likely to. */
bool engine_watch_died(struct engine_watch *watch, uint64_t now_ms, enum engine_death death);

/* What made engines fail has been mended: forgive them, and start one at the next beat. */
void engine_watch_retry(struct engine_watch *watch);

#endif
