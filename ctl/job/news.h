/* What ringctl says of a job in the foreground: the coordinator's words, and whom it waits for. */
#ifndef CTL_JOB_NEWS_H
#define CTL_JOB_NEWS_H

#include "ctl/job/viewer.h"

/* Set the first, and leave the rest zero. */
struct news {
    struct viewer *viewer;
    json_t *said;      /* the words that are to be said only once */
    json_t *awaited;   /* the nodes that have been named as such */
    uint64_t check_ms; /* of the next look at this node, while the job cannot be seen; or 0 */
    bool cut_off;      /* and that has been said */
};

/* Returns whether a frame was for it. */
bool news_hear(struct news *news, const struct frame *frame);

/* Returns when to call again. */
uint64_t news_step(struct news *news, uint64_t now_ms);

/* After the output: say what has not been said of how the job ended. */
void news_conclude(struct news *news);

void news_clear(struct news *news);

#endif
