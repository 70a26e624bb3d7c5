/* The receiving end of a shipment. Where the files go is up to a `struct intake_target`. */
#ifndef JOBS_FILES_INTAKE_H
#define JOBS_FILES_INTAKE_H

#include "jobs/files/draft.h"
#include "jobs/protocol/cutter.h"
#include "jobs/protocol/subscription.h"

struct intake;

/* Each returns 0, or -1 with an error. */
struct intake_target {
    /* The list is whole. Set each file's path, and mark those that are lacking. */
    int (*choose)(struct intake *intake, struct error *error);
    /* Open the draft of a lacking file, and keep it. */
    int (*open)(struct intake *intake, const struct copy_file *file, struct error *error);
    int (*keep)(struct intake *intake, const struct copy_file *file, struct error *error);
    /* All have come. */
    int (*finish)(struct intake *intake, struct error *error);
};

/* Set the first five, with only the wire of the pulse. */
struct intake {
    const struct intake_target *target;
    sd_event *loop;
    const struct bytes *node;    /* the daemon's fields: state and socket */
    const struct bytes *opening; /* the payload of the shipment's first frame */
    struct pulse pulse;          /* to the sender */

    struct copy_list copies;
    char *wanted; /* NULL until the list is whole */
    struct cutter_place next;
    struct draft draft;
    struct subscription channel;
    uint64_t unreported_bytes;
    uint64_t report_ms;
    bool missed;
    bool over;
};

/* Take a frame from AGENT_FILE to AGENT_OFFERED. Returns 0, which after AGENT_SUPPLIED means that
 * all is in place; or -1 with an error for the sender. What goes wrong in between, the intake tells
 * the sender itself. */
int intake_take(struct intake *intake, const struct frame *frame, struct error *error);

/* The bytes of the files that are marked as lacking. */
uint64_t intake_lacking_bytes(const struct intake *intake);

/* Send AGENT_STOPPING. */
void intake_refuse(struct wire *wire, const struct error *error);

/* Call it at the latest when the wire has closed. Accepts all zeros. */
void intake_close(struct intake *intake);

#endif
