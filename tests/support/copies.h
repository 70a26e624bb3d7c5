/* Several copies of the registry, fed by one ordered stream, with disks that take no time. */
#ifndef SUPPORT_COPIES_H
#define SUPPORT_COPIES_H

#include "daemon/core/registry/registry.h"

enum {
    COPIES = 4,
};

struct copy {
    struct registry registry;
    uint64_t since; /* 0 while it is out of the ring */
    struct bytes file;
    bool written;    /* and not yet told so */
    bool disk_hangs; /* it never is */
    enum journal_finding finding;
    struct registry_result result; /* of the latest operation */
    unsigned notices[REGISTRY_OWNERS_LOST + 1];
    size_t bytes_received; /* by type B */
};

extern struct copy copies[COPIES];
extern uint16_t copies_protocol; /* of the next view */

void copies_open(void);
void copies_close(void);

/* Make the nodes whose bits are set the members; the rest are absent. What others had in flight is
 * lost. */
void copies_change_view(unsigned members);

/* Have a node forget all but its file. */
void copies_restart(unsigned index);

/* Deliver a message to all, ahead of whatever is in flight. */
void copies_deliver(int from, json_t *message);

/* Deliver the next message in flight, if there is one; or go on until nothing more happens. */
bool copies_step(void);
void copies_settle(void);

#endif
