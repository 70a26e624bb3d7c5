/* A hidden directory in the target, where each node's files wait until they have all come. */
#ifndef CTL_FETCH_STAGE_H
#define CTL_FETCH_STAGE_H

#include <stdbool.h>

#include "jobs/protocol/fields.h"
#include "lib/ring/ring.h"

struct stage {
    char *path;
    const char *made; /* the target, if that was made for it */
    unsigned trees;
    bool failed; /* something has not come, and the user has been told */
};

/* Returns false after reporting why not. Until stage_close(), a signal to end is put off. */
bool stage_open(struct stage *stage, const char *target);

/* Ask a member with the fields of AGENT_PACK. Returns the path of what came, to free(); or NULL if
 * nothing did. */
char *stage_fetch(struct stage *stage, struct ring_client *client, const struct ring_member *node,
                  const struct bytes *request);

/* Remove it, and the target if that is new and empty. */
void stage_close(struct stage *stage);

#endif
