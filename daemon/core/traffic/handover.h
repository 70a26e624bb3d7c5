/* Carrying a node's traffic from one view to the next. The caller holds the ledger's lock. */
#ifndef DAEMON_CORE_TRAFFIC_HANDOVER_H
#define DAEMON_CORE_TRAFFIC_HANDOVER_H

#include "daemon/core/membership/membership.h"

/* Close the old view's traffic and, if the node carries the new one's, open that. */
void handover_apply(struct memory *memory, const struct handover *handover);

/* If the node is out of the working ring, end every send that its clients have posted. */
void handover_sweep(struct memory *memory);

#endif
