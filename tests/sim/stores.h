/* Killing an engine at any of its stores to shared memory. The core and lib/store must be the
 * build that announces them: see accesses.h. */
#ifndef SIM_STORES_H
#define SIM_STORES_H

#include "sim.h"

/* From now on, number the stores of all engines from 1. Kill the one that is about to make store
 * `fatal`, and if `again` is not 0 also the one that makes the store that many later. */
void stores_watch(struct sim *sim, uint64_t fatal, uint64_t again);

/* Since stores_watch(). */
uint64_t stores_counted(void);
unsigned stores_kills(void);

#endif
