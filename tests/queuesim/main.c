/* queuesim FIRST COUNT: runs that many seeds, and stops at the first that breaks a promise about
 * the queue. One seed alone is traced. */
#include <stdio.h>

#include "queuesim/world.h"

int main(int argc, char **argv)
{
    uint64_t count = seeded_run(argc, argv, scenario_run, &world.now_ms, &world.entries);
    printf("%ju seeds kept the promises: %ju jobs, %ju tasks, %ju void batches, %ju faults\n",
           (uintmax_t)count, (uintmax_t)totals.jobs, (uintmax_t)totals.tasks,
           (uintmax_t)totals.voids, (uintmax_t)totals.faults);
    return 0;
}
