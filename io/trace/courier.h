/* Bringing each rank's tally to rank 0. Ranks that make only independent calls never meet, so each
 * sends its own from time to time, and none waits for another until the file is closed. */
#ifndef IO_TRACE_COURIER_H
#define IO_TRACE_COURIER_H

#include <mpi.h>
#include <stdatomic.h>

#include "io/trace/publish.h"
#include "io/trace/watch.h"

struct courier {
    MPI_Comm comm;
    struct watch *watch;
    struct report *report;
    int rank;
    int ranks;

    atomic_flag busy; /* guards the rest */
    uint64_t due_ms;
    bool has_sent_last;
    int finished; /* at rank 0: the others whose last tally has come */
    MPI_Request sending;
    struct {
        struct io_tally tally;
        int64_t is_last;
    } message; /* on its way */
};

/* All three are borrowed. `report` is for rank 0 alone. */
void courier_start(struct courier *courier, MPI_Comm comm, struct watch *watch,
                   struct report *report);

/* Send or receive, if it is time. Any thread may call this, and it never waits. */
void courier_advance(struct courier *courier);

/* The tally will change no more. Repeat this until it is true. */
bool courier_finish(struct courier *courier);

#endif
