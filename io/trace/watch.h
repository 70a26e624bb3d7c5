/* What this process is seen to do with one file: its time in MPI's calls, and the system calls on
 * the descriptors that MPI opened for it. Any thread may call these. */
#ifndef IO_TRACE_WATCH_H
#define IO_TRACE_WATCH_H

#include "io/model/tally.h"
#include "io/trace/tracer.h"

enum {
    WATCHES_MAX = 64, /* files traced at once in a process; each takes a communicator */
};

/* For the file that the program is about to open by this name. NULL if there is no room. */
struct watch *watch_open(const char *name);
void watch_close(struct watch *watch); /* accepts NULL */

/* Its lanes begin now. Returns that time. */
int64_t watch_start(struct watch *watch);

/* Around a call. `op` counts only for reads and writes. For a meeting, watch_leave() fills in
 * `measure`, by this process's own clock; otherwise that is NULL. */
void watch_enter(struct watch *watch, enum io_activity activity, enum io_op op);
void watch_leave(struct watch *watch, struct io_measure *measure);

/* The program has asked for a read or write; and one more or less of those is pending. */
void watch_count(struct watch *watch, enum io_activity manner, enum io_op op, int64_t bytes);
void watch_pending(struct watch *watch, enum io_op op, int change);

void watch_read(struct watch *watch, struct io_tally *tally);

/* Whether MPI has looked for ROMIO's file of hints, which ROMIO does once, at a file's rank 0. */
bool watch_has_seen_romio(void);

extern const struct trace_system watch_system;

#endif
