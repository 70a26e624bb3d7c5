/* What "ringctl wait" shows while a job lasts: a sweep's progress, and whatever holds a job up. */
#ifndef CTL_QUEUE_VIGIL_H
#define CTL_QUEUE_VIGIL_H

#include "ctl/job/follower.h"

/* As follower_await_end(). */
int vigil_keep(struct follower *follower, int timeout_ms);

#endif
