/* What this node offers to the queue. */
#ifndef DAEMON_JOBS_OFFER_H
#define DAEMON_JOBS_OFFER_H

#include <jansson.h>
#include <limits.h>
#include <stdint.h>

#include "lib/base/bounds.h"
#include "lib/base/error.h"

/* In place of a count that is to be the machine's own. */
#define OFFER_UNSET UINT_MAX

struct offer {
    unsigned slots;
    uint64_t memory_bytes; /* 0 for the machine's own */
    unsigned gpus;
    const char *labels; /* borrowed; with commas between */
};

/* Returns 0, or -1 with an error if these cannot be an offer's labels. */
int offer_check_labels(const char *labels, struct error *error);

/* Fill in what is unset, on a machine with so many cores. */
void offer_complete(struct offer *offer, unsigned cores);

/* A new object: {"slots", "memory", "gpus", "labels": [NAME...]}. */
json_t *offer_to_json(const struct offer *offer);

#endif
