/* jobsim FIRST COUNT: runs that many seeds, and stops at the first that breaks a promise about
 * jobs. One seed alone is traced. */
#include <stdio.h>

#include "jobsim/world.h"

static uint64_t jobs, harmed, terms;

static void run(void)
{
    world = (struct world){ 0 };
    scenario_run();
    jobs += world.job_count;
    terms += world.terms;
    for (unsigned i = 0; i < world.job_count; i++)
        harmed += world.jobs[i].harmed;
}

int main(int argc, char **argv)
{
    uint64_t count = seeded_run(argc, argv, run, &world.now_ms, &world.registry);
    printf("%ju seeds kept the promises: %ju jobs, %ju of them harmed, under %ju coordinators\n",
           (uintmax_t)count, (uintmax_t)jobs, (uintmax_t)harmed, (uintmax_t)terms);
    return EXIT_SUCCESS;
}
