/* Telling the caller's directory from another of the same name. */
#ifndef JOBS_PROTOCOL_CALLER_H
#define JOBS_PROTOCOL_CALLER_H

#include <stdbool.h>

#include "jobs/protocol/fields.h"
#include "lib/base/error.h"

/* Add the field caller_id, for the current directory. */
void caller_describe(struct bytes *setup);

/* Whether the current directory is surely another than the one that a set-up describes. */
bool caller_is_elsewhere(const struct bytes *setup);

/* Say so to the user, of the nodes that are named. */
void caller_explain(struct error *words, const char *directory, const char *nodes);

#endif
