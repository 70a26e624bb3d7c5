/* Bringing a copy to newcomers at protocol level 2, whose nodes know only ringd's own entries.
 *
 * After a view with entrants, and after each later view until a snapshot has been delivered whole,
 * the eldest member broadcasts its entries as of that view. An entrant adopts only a snapshot of
 * the present view. If even the eldest is an entrant, what it remembers is the new start. */
#ifndef DAEMON_CORE_REGISTRY_LEGACY_H
#define DAEMON_CORE_REGISTRY_LEGACY_H

#include "daemon/core/registry/table.h"
#include "daemon/core/view.h"

struct legacy {
    bool snapshot_wanted;
    json_t *arriving; /* the entries of a snapshot so far, or NULL */
};

/* Returns a new array of the messages that this node must broadcast, which is mostly empty. */
json_t *legacy_view(struct legacy *legacy, const struct table *table, const struct view *view,
                    unsigned self, bool current);

/* Take a message whose "op" is "snapshot". Returns whether it has made the table `current`. */
bool legacy_hear(struct legacy *legacy, struct table *table, const struct view *view, int32_t from,
                 const json_t *part, bool current);

void legacy_close(struct legacy *legacy);

#endif
