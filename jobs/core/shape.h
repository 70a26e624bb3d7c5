/* What a job is made of: processes, each in one world and at one site.
 *
 * All three are numbered from 0 in their job, and last as long as it does. Only jobs/core writes
 * to them; everyone else is given const pointers. */
#ifndef JOBS_CORE_SHAPE_H
#define JOBS_CORE_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "jobs/core/record.h"
#include "jobs/core/table.h"

/* A job's share of one node, served by one agent. A node whose processes have all ended gets a new
 * site if it is used again, unless the job may restart: that keeps its sites, and if it has only
 * one gets a *spare*. */
enum site_reach {
    SITE_UNREACHED, /* though its node is a member, as far as is known */
    SITE_ABSENT,    /* its node is out of the ring */
    SITE_REACHED,   /* its agent has reported, and is still connected */
};

struct job_site {
    unsigned number;
    char id[RECORD_ID_SIZE];
    int rank; /* of its node */
    char *name;
    size_t running; /* processes that have not ended */
    bool spare;     /* it has never had one */
    bool stopping;  /* it takes no more processes */
    bool obeys;     /* its agent has said so, and may have signalled them */
    bool closed;    /* nothing more is heard from it */
    bool clean;     /* it closed in good order, with this much in its log */
    uint64_t output_bytes;
    bool has_member; /* of an elastic job: one that has not left it, or stayed to its close */

    enum site_reach reach;
    uint64_t waited_ms; /* since it was last reached, while the ring had a quorum */
};

enum process_state {
    PROCESS_STARTING,
    PROCESS_RUNNING,
    PROCESS_ENDED,
};

struct job_process {
    const struct job_world *world;
    const struct job_site *site;
    uint32_t number;
    unsigned rank;       /* in its world */
    unsigned site_index; /* sites are counted from 0 in each world, in order of appearance */
    unsigned local_rank; /* among its world's processes at its site */
    unsigned local_size;

    enum process_state state;
    bool initialized; /* it has reached MPI_Init */
    bool finalized;
    bool retired; /* it has ended, and no harm has come of that */
    bool alone;   /* it has run an MPI program that could not find the job */
    char *label;  /* stands before the words for its failure; or NULL */
};

/* Processes that start together and share an MPI_COMM_WORLD. */
struct job_world {
    unsigned number;
    size_t size;
    struct job_process *processes; /* by rank */
    size_t uninitialized;          /* those that have not reached MPI_Init */
    size_t running;                /* those that have not ended */

    bool first; /* of an attempt */
    bool spawned;
    bool expendable; /* its failure ends only itself, and is not the job's */
    bool cancelled;
    bool explained;                     /* by a death that was heard of only after an abort */
    bool warned;                        /* of a process that is alone */
    bool uses_mpi;                      /* so all must call MPI_Init and MPI_Finalize */
    const struct job_process *deserter; /* the first that exited without doing so, or NULL */
    const struct job_process *spawner;  /* waits in MPI_Comm_spawn for all to initialize; or NULL */
};

/* All zeros is a job with nothing in it. */
struct job_shape {
    struct table sites;
    struct table worlds;
    struct table processes;
};

const struct job_site *shape_add_site(struct job_shape *shape, const char *id, int rank,
                                      const char *name);

/* Add a world of `size` processes, at least one, with the site of each rank. */
const struct job_world *shape_add_world(struct job_shape *shape,
                                        const struct job_site *const *sites, size_t size);

/* The site on a node that still takes processes, or NULL. */
const struct job_site *shape_find_site(const struct job_shape *shape, int rank);

void shape_clear(struct job_shape *shape);

#endif
