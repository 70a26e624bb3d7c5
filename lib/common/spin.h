/* Staying awake for a moment after work, because waking from sleep costs more than most waits.
 *
 * The spin adapts: it lengthens while work keeps coming within the limit, and fades when it does
 * not, so a ring with little traffic spends nothing on it. Each turn yields the core, so that
 * spinners who share one do not hold up the very process they wait for. Zeroed, it does not spin. */
#ifndef COMMON_SPIN_H
#define COMMON_SPIN_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

struct spin {
    uint64_t worked_us;
    uint64_t length_us;
    bool waited; /* since `worked_us` */
};

static inline void spin_found_work(struct spin *spin, uint64_t now_us, uint64_t limit_us)
{
    if (spin->waited && now_us - spin->worked_us <= limit_us)
        spin->length_us = 2 * spin->length_us + limit_us / 8;
    else if (spin->waited)
        spin->length_us /= 2;
    if (spin->length_us > limit_us)
        spin->length_us = limit_us;
    spin->worked_us = now_us;
    spin->waited = false;
}

/* Having found nothing to do: returns true to look again, and false to sleep. */
static inline bool spin_once(struct spin *spin, uint64_t now_us)
{
    spin->waited = true;
    if (now_us - spin->worked_us >= spin->length_us)
        return false;
    sched_yield();
    return true;
}

#endif
