/* A sweep's results, gathered from all the nodes that keep any. */
#ifndef CTL_QUEUE_HARVEST_H
#define CTL_QUEUE_HARVEST_H

#include "jobs/core/record.h"
#include "jobs/core/table.h"
#include "jobs/protocol/result.h"
#include "lib/ring/ring.h"

enum task_state {
    TASK_QUEUED,
    TASK_RUNNING, /* or its batch has yet to report */
    TASK_DONE,
    TASK_FAILED,
    TASK_LOST,
    TASK_CANCELLED, /* the job was ended before it began */
    TASK_MISSING,   /* it has a result, but on no node that can be reached */
};

/* A node's store of results, or the agent of a running batch. */
struct harvest_source {
    int rank;
    char id[RECORD_ID_SIZE];
    bool is_batch;
    int fd;
    uint64_t position;  /* of the next result to ask for */
    struct bytes slice; /* frames of its log that have been fetched */
    uint64_t slice_offset;
};

/* The latest result that was found, if its `batch` is not 0, and where its output is. */
struct harvest_task {
    struct result result;
    struct harvest_copy {
        struct harvest_source *source; /* or NULL */
        uint64_t offset;
    } copies[2];
};

struct harvest {
    struct ring_client *client;
    json_t *record;
    uint64_t count;
    struct harvest_task *tasks; /* both by index */
    uint8_t *states;
    struct bytes selection; /* as for result_origin() */
    struct table stores;    /* by rank */
    struct table batches;
    struct error unreached; /* the nodes that may have results and could not be asked */
};

/* Returns 0, or -1 after reporting why not. Call harvest_close() either way. */
int harvest_open(struct harvest *harvest, struct ring_client *client, json_t *record);
void harvest_close(struct harvest *harvest);

/* Catch up with a record, which was read before this call. `running` has batches asked too. */
void harvest_update(struct harvest *harvest, json_t *record, bool running);

/* A task's index in the sweep that was submitted first; its number; and from that its index, or the
 * count if there is no such task. */
uint32_t harvest_origin(const struct harvest *harvest, uint64_t index);
uint64_t harvest_number(const struct harvest *harvest, uint64_t index);
uint64_t harvest_find(const struct harvest *harvest, uint64_t number);

/* Whether a result's `batch` is the task's own, so that it can be shown. */
bool harvest_has_result(const struct harvest *harvest, uint64_t index);

/* Pass on the frames of a task's output, from *done bytes of its log on, and advance that. Returns
 * false if some is missing. */
bool harvest_read(struct harvest *harvest, uint64_t index, uint64_t *done,
                  void (*take)(void *context, const struct frame *frame), void *context);

#endif
