/* The verbs of ringctl kv. Each returns the exit status. */
#ifndef CTL_KV_KV_H
#define CTL_KV_KV_H

#include "ctl/ctl.h"

struct kv_order {
    char **words; /* those after the verb */
    size_t word_count;
    bool json;
    bool has_revision; /* from --if-revision or --from */
    uint64_t revision;
    uint64_t count; /* of changes to watch for, or 0 */
    int timeout_ms;
};

int kv_put(const struct kv_order *order);
int kv_del(const struct kv_order *order);
int kv_txn(const struct kv_order *order);

int kv_get(const struct kv_order *order);
int kv_list(const struct kv_order *order);
int kv_watch(const struct kv_order *order);

#endif
