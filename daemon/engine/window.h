/* How much type A may be on its way round. A long ring needs much to stay busy; in a short one the
 * excess only queues, ahead of small messages. So this times laps of the node's own entries, one at
 * a time, and goes by the shortest, which has the least queueing in it. Zero it for each view. */
#ifndef DAEMON_ENGINE_WINDOW_H
#define DAEMON_ENGINE_WINDOW_H

#include "daemon/engine/contract.h"

#define WINDOW_LEAST_BYTES (ORDER_WINDOW_BYTES / 2)
#define WINDOW_BYTES_PER_US (2 * KIB)

struct window {
    uint64_t awaited; /* the spool offset at which the entry being timed ends, or 0 */
    uint64_t began_us;
    uint64_t shortest_us; /* or 0 before the first lap */
};

/* This node has appended up to `end`. */
static inline void window_note_append(struct window *window, uint64_t end, uint64_t now_us)
{
    if (window->awaited == 0) {
        window->awaited = end;
        window->began_us = now_us;
    }
}

static inline void window_note_stable(struct window *window, uint64_t stable, uint64_t now_us)
{
    if (window->awaited == 0 || stable < window->awaited)
        return;
    uint64_t lap_us = now_us - window->began_us + 1;
    if (window->shortest_us == 0 || lap_us < window->shortest_us)
        window->shortest_us = lap_us;
    window->awaited = 0;
}

static inline uint64_t window_bytes(const struct window *window)
{
    uint64_t bytes = window->shortest_us * WINDOW_BYTES_PER_US;
    return MIN(MAX(bytes, WINDOW_LEAST_BYTES), ORDER_WINDOW_BYTES);
}

#endif
