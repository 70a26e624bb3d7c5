/* mpiexec's command line, as MPICH and Open MPI have it. */
#ifndef CTL_RINGEXEC_FLAGS_H
#define CTL_RINGEXEC_FLAGS_H

#include "ctl/job/options.h"

/* Where processes go. At most one of the two is set. */
struct hosts {
    const char *flag; /* as it was typed */
    const char *list;
    const char *file;
};

/* What stands between two colons. */
struct program {
    size_t count; /* 0 for one on each node or slot */
    struct hosts hosts;
    struct bytes fields; /* of AGENT_START: env..., directory, and after the first arg... */
    char **argv;
};

struct command {
    struct job_spec spec;
    struct hosts hosts; /* of the programs that have none */
    unsigned per_node;  /* or 0 */
    size_t count;
    struct program *programs;
};

/* Replaces each colon by NULL. Exits after --help, and with CTL_USAGE if anything is wrong. */
void flags_parse(char **argv, struct command *command);

void flags_clear(struct command *command);

#endif
