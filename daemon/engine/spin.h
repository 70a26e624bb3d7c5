/* Staying awake for a moment after work, because waking from sleep costs more than most waits.
 *
 * The spin adapts: it lengthens while work keeps coming within the limit, and fades when it does
 * not, so a ring with little traffic spends nothing on it. Each turn yields the core, so that
 * spinners who share one do not hold up the very process they wait for. Zeroed, it does
 * not spin. */
#ifndef DAEMON_ENGINE_SPIN_H
#define DAEMON_ENGINE_SPIN_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/util.h"

struct spin {
    uint64_t began_us;
    uint64_t length_us;
};

/* A wait begins. */
static inline void spin_begin(struct spin *spin, uint64_t now_us)
{
    spin->began_us = now_us;
}

/* Still nothing to do: returns true to look again, and false to sleep. */
static inline bool spin_once(const struct spin *spin, uint64_t now_us)
{
    if (now_us - spin->began_us >= spin->length_us)
        return false;
    sched_yield();
    return true;
}

/* The wait is over, whether it was spent awake or asleep. */
static inline void spin_end(struct spin *spin, uint64_t now_us, uint64_t limit_us)
{
    bool brief = now_us - spin->began_us <= limit_us;
    spin->length_us =
        MIN(brief ? 2 * spin->length_us + limit_us / 8 : spin->length_us / 2, limit_us);
}

#endif
