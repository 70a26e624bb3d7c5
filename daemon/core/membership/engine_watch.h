/* When to replace this node's engine, and when to stop trying. */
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
    /* Start the successor of a dead engine. Returns its id, or 0 if the daemon cannot go on. */
    uint64_t (*replace)(void *context, bool death_expected);
};

enum engine_state {
    ENGINE_STARTING,
    ENGINE_READY,
    ENGINE_KILLED, /* whatever it still reports is ignored */
};

enum engine_death {
    DEATH_KILLED,
    DEATH_CRASHED, /* or exited */
    DEATH_UNFIT,   /* this MPICH cannot make links, so another engine would do no better */
};

struct engine_watch {
    struct engine_host host;
    uint64_t beat_ms;
    enum engine_state state;
    bool proven; /* this one or an earlier one got ready */
    uint64_t pulse;
    uint64_t silent_ms;
    unsigned failed_starts; /* in a row */
    uint64_t replacements;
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

void engine_watch_ready(struct engine_watch *watch);

/* Kill an engine that is stuck. One that is `making_link` cannot beat. */
void engine_watch_tick(struct engine_watch *watch, uint64_t elapsed_ms, uint64_t pulse,
                       bool making_link);

/* Returns the successor's id, or 0 if there is to be none. */
uint64_t engine_watch_died(struct engine_watch *watch, enum engine_death death);

#endif
