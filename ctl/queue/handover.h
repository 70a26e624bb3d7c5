/* Before this node leaves for good: give others the sweeps' results that it keeps. */
#ifndef CTL_QUEUE_HANDOVER_H
#define CTL_QUEUE_HANDOVER_H

#include "lib/ring/ring.h"

/* Warns of whatever it could not pass on. */
void handover_results(struct ring_client *client);

#endif
