/* Carrying a node's traffic from one view to the next. The caller holds the ledger's lock. */
#ifndef DAEMON_CORE_TRAFFIC_HANDOVER_H
#define DAEMON_CORE_TRAFFIC_HANDOVER_H

#include "daemon/core/traffic/ledger.h"
#include "daemon/core/view.h"

/* What a new view means for this node's traffic. */
struct handover {
    const struct view *previous; /* or NULL */
    const struct view *view;
    bool was_live; /* it has traffic of an earlier view to close */
    bool follows;  /* that view is the one which `view->cut_bytes` refers to */
    int position;  /* where it carries traffic in the new view, or -1 */
};

/* Close the old view's traffic and, if the node carries the new one's, open that. */
void handover_apply(struct memory *memory, const struct handover *handover);

/* The node is stepping out: refuse new sends, and have those under way finished. */
void handover_drain(struct memory *memory);

/* If the node is out of the working ring, end every send that its clients have posted. */
void handover_sweep(struct memory *memory);

#endif
