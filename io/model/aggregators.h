/* Which ranks ROMIO makes aggregators when a file is opened. */
#ifndef IO_MODEL_AGGREGATORS_H
#define IO_MODEL_AGGREGATORS_H

#include <stdbool.h>

/* Apply a cb_config_list to the ranks' host names, as ROMIO does, faults in the list included.
 * Puts at most `limit` (cb_nodes) ranks in `chosen`, in the order of their domains. Returns how
 * many, or -1 if memory runs out. */
int io_aggregators_choose(const char *config_list, const char *const *hosts, int ranks, int limit,
                          int *chosen);

/* Read the romio_aggregator_list hint, which may be NULL, into `listed`. ROMIO cuts a long list off
 * even inside a number, so fewer than `count` may be found. Returns how many were. */
int io_aggregators_parse(const char *hint, int ranks, int count, int *listed);

/* Fill in the rest of a list of which only the first `known` ranks could be read. Returns false if
 * memory runs out, or if cb_config_list does not yield `count` ranks that begin with those. */
bool io_aggregators_complete(const char *config_list, const char *const *hosts, int ranks,
                             int known, int count, int *listed);

#endif
