/* Giving clients their slots: each has memory and a bell of its own, which the engine gets too. */
#ifndef DAEMON_CLIENTS_ATTACHMENTS_H
#define DAEMON_CLIENTS_ATTACHMENTS_H

#include <systemd/sd-event.h>

#include "daemon/clients/shared_memory.h"
#include "daemon/clients/subscribers.h"

enum {
    ATTACHMENTS_OF_USERS_MAX = 1024, /* the other slots are for control */
};

enum attachment_kind {
    ATTACHMENT_USER,
    ATTACHMENT_CONTROL, /* on ringd's own channels */
    ATTACHMENT_OWN,     /* the supervisor's, which is always waited for */
};

struct slot_use {
    enum attachment_kind kind;
    int memory_fd;
    bool unpassed; /* the engine has yet to be sent it */
    bool orphaned; /* its client has gone, but what it posted is still being sent */
    struct subscriber subscriber;
};

struct attachments {
    struct shared_memory *shared;
    sd_event_source *engine_room; /* on while the engine's socket is full */
    unsigned user_count;
    struct slot_use uses[STORE_SLOTS_MAX];
};

/* `attachments` is all zeros before, and may be closed in that state. */
void attachments_open(struct attachments *attachments, sd_event *loop,
                      struct shared_memory *shared);
void attachments_close(struct attachments *attachments);

/* Returns a slot, or -1. */
int attachments_add(struct attachments *attachments, enum attachment_kind kind,
                    struct error *error);

/* Keep messages for a slot's client. Returns what ledger_subscribe() does. */
uint64_t attachments_subscribe(struct attachments *attachments, unsigned slot, pid_t pid,
                               uint32_t interest, const char *channel, bool replay);

/* Its client has gone, or is told so now. The slot is free again once its messages have their
 * outcomes, or sooner if they wait for a slow subscriber and a new client needs the room. */
void attachments_drop(struct attachments *attachments, unsigned slot);

/* Pass every slot to an engine that has just started. */
void attachments_pass_all(struct attachments *attachments);

/* Free orphaned slots, and stop waiting for subscribers that have not read for `timeout_ms`. */
void attachments_tick(struct attachments *attachments, uint64_t elapsed_ms, uint64_t timeout_ms);

/* Name the slow subscribers. */
void attachments_warn(const struct attachments *attachments, json_t *warnings);

#endif
