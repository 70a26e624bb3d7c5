/* Choosing, among what a sweep's nodes have sent, the one directory that counts for each task. */
#ifndef CTL_FETCH_TASKS_H
#define CTL_FETCH_TASKS_H

#include <jansson.h>
#include <stdint.h>

#include "lib/base/bytes.h"

/* What a task left in one batch: "TASK.BATCH" in a node's tree. */
struct task_files {
    uint64_t task;
    uint64_t batch;
    const char *tree;
};

/* Append those of a tree, whose path must last. */
void tasks_list(const char *tree, struct bytes *all);

/* Keep only each task's latest batch that has ended and is not void, in the order of tasks. Returns
 * their count. */
size_t tasks_choose(struct bytes *all, const json_t *record);

#endif
