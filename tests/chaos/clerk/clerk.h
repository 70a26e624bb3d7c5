/* A host's clients of the registry. records.py reads the lines that they print. */
#ifndef CLERK_H
#define CLERK_H

#include <ring.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    CALL_TIMEOUT_MS = 1500, /* so that a frozen daemon wakes to a call that is newer than it */
    RETRY_US = 100000,
};

#define SHARED_PREFIX "k"

struct clerk {
    const char *socket_path;
    const char *name;
    unsigned seed;
    unsigned period_ms;
    atomic_bool hushed; /* make no more calls, and take no more locks */
};

/* A line is the time, then words, and is written in one piece. */
__attribute__((format(printf, 1, 2))) void line_begin(const char *format, ...);
void line_add_entries(const struct ring_entries *entries);
void line_end(void);

/* Make sure of a connection, which is new if the last call's `result` says that one is needed.
 * Without one, it pauses and returns false. */
bool clerk_connect(const struct clerk *clerk, struct ring_client **client, int result);

/* Threads, given the clerk. All but the watcher return once it is hushed. */
void *calls_make(void *context);
void *calls_watch(void *context);
void *locks_take_briefly(void *context);
void *locks_take_for_long(void *context);

/* The command that runs under a lock. */
int locks_hold(const char *lock, unsigned duration_ms);

#endif
