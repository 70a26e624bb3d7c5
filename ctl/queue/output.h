/* "ringctl logs" for a sweep: each task's output whole, in the order of their numbers. */
#ifndef CTL_QUEUE_OUTPUT_H
#define CTL_QUEUE_OUTPUT_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/ring/ring.h"

#define OUTPUT_ALL_TASKS UINT64_MAX

/* Returns ringctl's exit status. */
int output_of_tasks(struct ring_client *client, json_t *record, bool follow, uint64_t task);

#endif
