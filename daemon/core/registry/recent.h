/* The latest changes to users' values, for watchers. */
#ifndef DAEMON_CORE_REGISTRY_RECENT_H
#define DAEMON_CORE_REGISTRY_RECENT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros is none, since revision 0. */
struct recent {
    json_t *changes; /* {"key", "revision", "value" unless deleted}, the oldest first */
    size_t bytes;
    uint64_t since; /* every change after this revision is here */
};

/* `value` is NULL for a key that has gone. */
void recent_add(struct recent *recent, const char *key, json_t *value, uint64_t revision);

/* Forget all; there has been no change after `since`. */
void recent_clear(struct recent *recent, uint64_t since);

/* A new array of the changes under a prefix after *revision, which is `since` or later, up to
 * `limit`. *revision moves on as far as that goes: many changes are given in several parts. */
json_t *recent_list(const struct recent *recent, const char *prefix, uint64_t *revision,
                    uint64_t limit);

#endif
