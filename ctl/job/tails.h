/* Reading the logs of all a job's sites as one. Each *tail* goes on from where it was after any
 * break, so every frame comes once. Frames of different sites come in the order of their times. */
#ifndef CTL_JOB_TAILS_H
#define CTL_JOB_TAILS_H

#include "jobs/core/table.h"
#include "jobs/protocol/wire.h"
#include "lib/ring/ring.h"

enum tails_extent {
    TAILS_ALL,    /* to the job's end */
    TAILS_RECENT, /* the same, but a long log only from now on */
    TAILS_SO_FAR,
};

struct tail {
    struct tails *tails;
    size_t number; /* of its site */
    char *node;
    struct wire wire;
    bool watched;     /* on this connection, the agent has answered */
    unsigned watches; /* on all */
    uint64_t offset;  /* of the next frame to come */
    uint64_t size;    /* of the log, when it was last watched */
    struct bytes queue;
    bool finished; /* nothing more is to come */
    bool unwanted;
    bool has_gap;

    unsigned attempts;
    uint64_t retry_ms;
    uint64_t broken_ms; /* since when it has not been watched, or 0 */
};

struct tails_hooks {
    void *context;
    bool (*has_room)(void *context);
    void (*logged)(void *context, const struct tail *tail, const struct frame *frame);
    void (*told)(void *context, struct tail *tail,
                 const struct frame *frame); /* any other, at once */
    void (*missing)(void *context, const struct tail *tail, const char *why); /* once for each */
};

/* Set the first six, and leave the rest zero. */
struct tails {
    sd_event *loop;
    struct ring_client *client;
    struct tails_hooks hooks;
    enum tails_extent extent;
    const char *token; /* the holder's, or "" */
    size_t only;       /* the one site to read, or SIZE_MAX */

    struct table each; /* by site */
};

/* Begin the next site's tail on a tunnel that is open already, and take that over. */
void tails_adopt(struct tails *tails, const json_t *record, int fd);

/* Reach the record's sites, and pass on what has come. Returns when to call again. */
uint64_t tails_step(struct tails *tails, const json_t *record, uint64_t now_ms);

/* Whether all that it will give has been passed on. */
static inline bool tail_is_done(const struct tail *tail)
{
    return tail != NULL && tail->finished && tail->queue.size == 0;
}

bool tails_are_done(const struct tails *tails);

/* Send a frame to every agent that is in reach. */
void tails_tell(struct tails *tails, const struct frame *frame);

/* Wait briefly until all of that has gone. */
void tails_drain(struct tails *tails);

void tails_clear(struct tails *tails);

#endif
