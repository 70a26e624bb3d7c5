/* Putting this rank's times on rank 0's clock, with no messages of its own.
 *
 * The wall clocks are believed until a collective proves them wrong: nobody can leave one before
 * everybody has entered. The estimate then moves by the least that restores that order. So it is
 * never out by more than the latest such collective took, and it follows a drift. */
#ifndef IO_TRACE_SKEW_H
#define IO_TRACE_SKEW_H

#include "lib/base/clock.h"
#include "lib/base/util.h"

/* When a rank entered and left a collective, by clock_now_ns(). */
struct skew_span {
    int64_t entered_ns;
    int64_t left_ns;
};

/* What to add to clock_now_ns() for the time of day. */
static inline int64_t skew_of_wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - clock_now_ns();
}

/* A better `skew_ns`, given one collective here and at rank 0, which has added its own skew. */
static inline int64_t skew_correct(int64_t skew_ns, struct skew_span own, struct skew_span root)
{
    return MIN(MAX(skew_ns, root.entered_ns - own.left_ns), root.left_ns - own.entered_ns);
}

#endif
