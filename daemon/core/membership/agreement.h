/* Deciding the next view: one round of Paxos among the members of this one. Private to
 * membership.c, which handles everything else. */
#ifndef DAEMON_CORE_MEMBERSHIP_AGREEMENT_H
#define DAEMON_CORE_MEMBERSHIP_AGREEMENT_H

#include "daemon/core/membership/membership.h"

/* Handle a ballot message from the member at `position`, in the same view. */
void agreement_receive(struct membership *membership, unsigned position,
                       const struct message *message);

/* Why a node wants a new view. */
enum urge {
    URGE_NONE,
    URGE_PLAN,
    URGE_FAILURE,
};

/* Begin, advance or abandon a round, as `urge` and the time require. Returns a reference to the
 * next view once it is decided, and otherwise NULL. */
struct view *agreement_drive(struct membership *membership, enum urge urge);

/* When agreement_drive() is next due; UINT64_MAX if it is not. */
uint64_t agreement_deadline_ms(const struct membership *membership);

/* Repeat the round's request to the members that have not answered, and ask the rest to wait. */
void agreement_remind(struct membership *membership);

/* The latest state is on disk: give the vote that waited for it. */
void agreement_saved(struct membership *membership);

/* Stop waiting for a node, whether for its answer or for its round. */
void agreement_give_up_on(struct membership *membership, uint64_t id, bool certain);

/* Forget all ballots, since the view has changed. */
void agreement_reset(struct membership *membership);

/* Have the host write the state. */
void membership_save(struct membership *membership);

/* Which of `count` nodes to try at a turn, from 0. In a crowd they are spread round the ring by the
 * golden ratio, since neighbours fail together. */
unsigned membership_spread(unsigned count, unsigned turn);

/* The view with that digest, if it is this node's or the one before; or NULL. */
struct view *membership_view_of(const struct membership *membership, uint64_t digest);

/* Send with this node's ring and view filled in. */
void membership_send(struct membership *membership, uint64_t id, const char *address,
                     struct message message);

#endif
