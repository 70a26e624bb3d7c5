/* The supervisor's side of the shared memory: making it, locking it, and giving out its slots. */
#ifndef DAEMON_CLIENTS_MEMORY_H
#define DAEMON_CLIENTS_MEMORY_H

#include "daemon/engine/contract.h"
#include "lib/base/error.h"

struct node;

struct slot_use {
    int bell;          /* an eventfd, or -1 */
    bool orphaned;     /* its client has gone, but what it posted is still being sent */
    uint64_t read_sum; /* of its cursors, when they were last seen to move */
    uint64_t stuck_ms;
};

struct slots {
    int store_fd;
    int board_fd;
    int doorbell;
    struct engine_shared *board;
    struct memory books;
    struct slot_use slots[STORE_SLOTS_MAX];
};

int memory_open(struct node *node, struct error *error);

/* Take the board's lock. An engine that will not give it up is killed, so this always succeeds.
 * Unlocking wakes the clients that have had news meanwhile. */
struct memory *memory_lock(struct node *node);
void memory_unlock(struct node *node);

/* Give out a slot with a new bell. Returns it, or -1 if there is none. */
int memory_attach(struct node *node);

/* Its client has gone. The slot is free again once its messages have their outcomes. */
void memory_detach(struct node *node, unsigned slot);

/* Free orphaned slots, and stop waiting for subscribers that have stopped reading. */
void memory_tick(struct node *node, uint64_t elapsed_ms);

#endif
