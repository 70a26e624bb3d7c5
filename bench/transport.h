/* What the load generator needs of a messaging system. One implementation is linked into each of
 * its programs, so that every system is driven and checked by the same code. Any failure ends the
 * program with a message. */
#ifndef BENCH_TRANSPORT_H
#define BENCH_TRANSPORT_H

#include <stdbool.h>
#include <stddef.h>

enum {
    TRANSPORT_ALL = -1,
};

/* Connect to the local daemon. Returns once messages on `channel` will be received. */
void transport_open(const char *channel);

/* Hand one message to the system, for a rank or TRANSPORT_ALL. False means no room yet. */
bool transport_send(int to, const void *data, size_t size);

/* Pass what has arrived to the two functions below, waiting up to `timeout_ms` for the first. */
void transport_receive(int timeout_ms);

/* Wait until everything sent is out of this program's hands, and disconnect. */
void transport_close(void);

/* Supplied by the load generator. */
void load_on_message(const void *data, size_t size);
void load_on_members(size_t count);

#endif
