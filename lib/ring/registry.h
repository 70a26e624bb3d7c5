/* The registry: a bounded key-value store of which every member holds a copy. For ringd's own
 * programs and libraries; not installed.
 *
 * Every call takes its place in the ring's order, so a read on any node sees each write that
 * returned before it. Calls wait at most RING_REGISTRY_TIMEOUT_MS for that, and return 0, a
 * positive outcome below, or a negative RING_E* code with its words in ring_error_text().
 *
 * Keys are UTF-8. By convention they read "KIND/REST": "job/", "name/", "io/". */
#ifndef RING_REGISTRY_H
#define RING_REGISTRY_H

#include <jansson.h>

#include "lib/ring/ring.h"

#define RING_REGISTRY_TIMEOUT_MS 10000
#define RING_REGISTRY_KEY_MAX 1024                    /* bytes in a key */
#define RING_REGISTRY_VALUE_MAX ((size_t)1024 * 1024) /* bytes in a value, as compact JSON */

/* Outcomes that are not failures of the call. */
enum {
    RING_REGISTRY_ABSENT = 1,
    RING_REGISTRY_TAKEN = 2,
};

enum {
    /* History: the entry outlives its writer, until newer history entries crowd it out. Without
     * this flag it is owned: it goes when the client disconnects or its node leaves the view. */
    RING_REGISTRY_HISTORY = 1,
    /* Leave an existing entry alone, and return RING_REGISTRY_TAKEN. */
    RING_REGISTRY_IF_ABSENT = 2,
    /* History that is never crowded out, for what a running job depends on. Its writer must see to
     * its removal, since new ones are refused at the limit. */
    RING_REGISTRY_PINNED = 4 | RING_REGISTRY_HISTORY,
    /* Also remove every key that starts with this one and a slash. */
    RING_REGISTRY_CLEARS = 8,
    /* Return only once it is on a quorum's disks, unless too many of those are full. */
    RING_REGISTRY_SAVED = 16,
};

/* Set a key to any JSON value. Takes the reference to `value`, and treats NULL as RING_ENOMEM, so
 * json_pack() can stand in the call. An entry that another client owns is refused. */
int ring_registry_put(struct ring_client *client, const char *key, json_t *value, unsigned flags);

/* The same, but return RING_REGISTRY_ABSENT unless the key `guard` is pinned, or this client's own.
 * `term`, which may be NULL, is set to a number that is greater for each later put. */
int ring_registry_put_guarded(struct ring_client *client, const char *key, json_t *value,
                              unsigned flags, const char *guard, uint64_t *term);

/* Remove a key, or return RING_REGISTRY_ABSENT. Only the second takes one that another
 * client owns. */
int ring_registry_delete(struct ring_client *client, const char *key);
int ring_registry_revoke(struct ring_client *client, const char *key);

/* Set *value to a new reference, or to NULL with RING_REGISTRY_ABSENT or a failure. */
int ring_registry_get(struct ring_client *client, const char *key, json_t **value);

/* Set *entries to a new object that maps each key starting with `prefix` to its value, the least
 * recently written first; NULL on failure. A prefix that ends in a slash also takes the key that
 * lacks just that. `revision`, which may be NULL, stands for this state of those keys. */
int ring_registry_list(struct ring_client *client, const char *prefix, json_t **entries,
                       uint64_t *revision);

/* Take the next number, from 1, of the counter `key`. Counters are never crowded out. */
int ring_registry_count(struct ring_client *client, const char *key, uint64_t *number);

/* Once this node's copy of the keys under `prefix` differs from the list made at *revision, replace
 * *entries and *revision. 0 stands for no list, and NULL for no entries.
 *
 * Returns RING_ETIMEOUT if `timeout_ms` passes first. The question then stays open until the client
 * makes another request, and ring_socket_fd() becomes readable when it is time to call again, with
 * the same arguments. */
int ring_registry_follow(struct ring_client *client, const char *prefix, json_t **entries,
                         uint64_t *revision, int timeout_ms);

/* The same with no waiting and no open question: RING_REGISTRY_ABSENT if there is no news. */
int ring_registry_glance(struct ring_client *client, const char *prefix, json_t **entries,
                         uint64_t *revision);

#endif
