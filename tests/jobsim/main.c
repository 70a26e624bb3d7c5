/* jobsim FIRST COUNT: runs that many seeds, and stops at the first that breaks a promise about
 * jobs. One seed alone is traced. */
#include <stdio.h>

#include "jobsim/world.h"
#include "lib/base/text.h"

int main(int argc, char **argv)
{
    uint64_t first, count, jobs = 0, harmed = 0, terms = 0;
    if (argc != 3 || !text_to_number(argv[1], 1, INT64_MAX, &first) ||
        !text_to_number(argv[2], 1, INT64_MAX, &count))
        errx(2, "give the first seed, and how many to run");
    for (uint64_t seed = first; seed < first + count; seed++) {
        world = (struct world){ .seed = seed, .random = seed, .tracing = count == 1 };
        scenario_run();
        jobs += world.job_count;
        terms += world.terms;
        for (unsigned i = 0; i < world.job_count; i++)
            harmed += world.jobs[i].harmed;
    }
    printf("%ju seeds kept the promises: %ju jobs, %ju of them harmed, under %ju coordinators\n",
           (uintmax_t)count, (uintmax_t)jobs, (uintmax_t)harmed, (uintmax_t)terms);
    return EXIT_SUCCESS;
}
