/* Entering a job into the queue. Until its record is written, nothing of it counts. */
#ifndef CTL_QUEUE_ENTRY_H
#define CTL_QUEUE_ENTRY_H

#include "ctl/job/options.h"
#include "jobs/protocol/supply.h"

struct entry {
    struct ring_client *client;
    struct ring_members *members;
    json_t *record;
    bool json; /* may be set before the commit */
    uint64_t job;
    struct error unfit; /* why the present ring cannot run it, or "" */
};

/* These return 0, or -1 after reporting why not. */

/* Call entry_close() either way. */
int entry_open(struct entry *entry);

/* Take over a record that says what the job is and needs, and give it a number and the rest. */
int entry_begin(struct entry *entry, json_t *record);

/* Put something on the members' disks, as this one of the record's "deposits". */
int entry_deposit(struct entry *entry, const char *name, const struct supply *supply);

/* Write the record, and print its number, or all of it as JSON. */
int entry_commit(const struct entry *entry);

void entry_close(struct entry *entry);

#endif
