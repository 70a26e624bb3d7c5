/* Choosing the next view from a round's answers. */
#ifndef DAEMON_CORE_MEMBERSHIP_PROPOSAL_H
#define DAEMON_CORE_MEMBERSHIP_PROPOSAL_H

#include "daemon/core/membership/membership.h"

/* The view to propose, given that a quorum has promised. */
struct view *proposal_build(const struct membership *membership);

/* Whether a node that asks to join can be added to a view; if not, why. */
bool proposal_admits(const struct view *view, const struct node_record *node,
                     enum refusal *refusal);

#endif
