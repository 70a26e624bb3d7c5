/* What the members have said of their copies in one view: how far each is on disk, and
 * its digest. */
#ifndef DAEMON_CORE_REGISTRY_TALLY_H
#define DAEMON_CORE_REGISTRY_TALLY_H

#include "daemon/core/view.h"

struct member_say {
    uint64_t saved; /* a revision */
    bool cannot_save;
    bool leaves;     /* for good, and its disk with it */
    uint64_t digest; /* at the latest check, or 0 */
};

/* The latest revision that a quorum has on disk, if that is after `known`; or else `known`. */
uint64_t tally_confirmed(const struct member_say *said, const struct view *view, uint64_t known);

bool tally_quorum_can_save(const struct member_say *said, const struct view *view);

/* Whether a quorum agrees on a digest. */
bool tally_quorum_has(const struct member_say *said, const struct view *view, uint64_t digest);

/* Whether half of those that do not leave have saved a revision. */
bool tally_stayers_keep(const struct member_say *said, const struct view *view, uint64_t revision);

#endif
