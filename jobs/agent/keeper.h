/* Putting a batch's results on two nodes, and serving results: both ends of that talk. */
#ifndef JOBS_AGENT_KEEPER_H
#define JOBS_AGENT_KEEPER_H

#include "jobs/agent/results.h"
#include "jobs/protocol/wire.h"

/* Set the first three, and leave the rest zero. */
struct keeper {
    const struct bytes *node; /* the daemon's fields */
    struct log *log;          /* the agent's */
    struct bytes *results;    /* its batch's so far; or NULL, to serve those on the disk */

    bool has_own; /* the copies that have been made */
    bool has_other;
    int other;          /* the rank that has that one */
    uint64_t single_ms; /* when one copy will have to do, or 0 */
    struct log spool;   /* the output of a batch that another node is sending */
    char spool_name[64];
};

enum keeper_outcome {
    KEEPER_LATER, /* with an error */
    KEEPER_SINGLE,
    KEEPER_DOUBLE,
};

/* Make the copies that are still lacking. This blocks while it makes progress. */
enum keeper_outcome keeper_keep(struct keeper *keeper, const char *key, struct error *error);

/* Answer a frame, if it is about results. Returns whether it was. */
bool keeper_serve(struct keeper *keeper, struct wire *wire, const struct frame *frame);

void keeper_close(struct keeper *keeper);

#endif
