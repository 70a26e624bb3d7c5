/* The monotonic clock, on which every deadline is set. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t clock_now_us(void)
{
    return (uint64_t)clock_now_ns() / 1000;
}

static inline uint64_t clock_now_ms(void)
{
    return clock_now_us() / 1000;
}

/* For leases, since this clock goes on while the machine is suspended. */
static inline uint64_t clock_boot_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* The deadline for a poll()-style timeout; a negative timeout never ends. */
static inline uint64_t clock_deadline_ms(int timeout_ms)
{
    return timeout_ms < 0 ? UINT64_MAX : clock_now_ms() + (uint64_t)timeout_ms;
}

/* The poll()-style timeout that is left of a deadline. */
static inline int clock_left_ms(uint64_t deadline_ms)
{
    if (deadline_ms == UINT64_MAX)
        return -1;
    uint64_t now_ms = clock_now_ms();
    return deadline_ms > now_ms ? (int)(deadline_ms - now_ms) : 0;
}

#endif
