/* What a job has kept for its next attempt; custody.h has the form. `holders` has, by the id of
 * each piece that exists, an array with an item for each copy. */
#ifndef JOBS_COORDINATOR_KEPT_H
#define JOBS_COORDINATOR_KEPT_H

#include "jobs/protocol/piece.h"

/* A new one, as it would be with the offers in an array of answers. It shares "files" with `kept`
 * if none of those changes. */
json_t *kept_with_offers(json_t *kept, const json_t *answers);

/* A new one that is that, and counts. */
json_t *kept_confirm(json_t *proposed);

/* A new object with a member for the id of each piece. */
json_t *kept_list_pieces(const json_t *kept);

/* The fewest copies, up to 2, of a piece that is not in `before`, which may be NULL. */
size_t kept_count_copies(const json_t *kept, const json_t *before, const json_t *holders);

/* Returns 0 if each piece has a copy, or -1 with an error that names one. */
int kept_check(const json_t *kept, const json_t *holders, struct error *error);

/* Set the record's "kept". Returns whether that is worth a write. */
bool kept_summarize(const json_t *kept, size_t copies, json_t *record);

#endif
