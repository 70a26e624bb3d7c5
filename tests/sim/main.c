/* ringsim: runs seeds of the simulator, or counts what broadcasts and changes of view cost. */
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "sim.h"

enum {
    SEED_CPU_S = 300, /* a seed that takes longer is taken to be in an endless loop */
};

static const char usage[] =
    "Usage: ringsim [--first SEED] [--count N] [--machines N] [--trace] [--keep-going]\n"
    "       ringsim --costs\n"
    "The first seed that fails prints its trace and ends the run. With --keep-going, each one\n"
    "prints a line that begins with \"seed\", and the run goes on.\n";

struct plan {
    uint64_t first;
    uint64_t count;
    unsigned machines; /* 0 to let each seed choose */
    bool trace;
    bool keep_going;
};

/* Shared with the child that runs the seeds, so that it outlives a crash. */
struct progress {
    uint64_t seed; /* that is running, or is next */
    uintmax_t failures;
    uintmax_t views;
    uintmax_t outcomes[OUTCOME_UNKNOWN + 1];
};

static unsigned size_of(const struct plan *plan, uint64_t seed)
{
    return plan->machines != 0 ? plan->machines : scenario_size(seed);
}

static bool goes_on(const struct plan *plan, const struct progress *progress)
{
    return progress->seed - plan->first < plan->count &&
           (plan->keep_going || progress->failures == 0);
}

static void report_failure(const struct plan *plan, struct progress *progress, const char *what)
{
    printf("seed %ju, %u machines: %s\n", (uintmax_t)progress->seed, size_of(plan, progress->seed),
           what);
    progress->failures++;
}

static void run_seed(const struct plan *plan, struct progress *progress)
{
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_sec = SEED_CPU_S }, NULL);
    unsigned size = size_of(plan, progress->seed);
    struct sim *sim = scenario_random(progress->seed, size, plan->trace ? stdout : NULL);
    if (sim->failure[0] != '\0') {
        if (!plan->trace && !plan->keep_going)
            sim_destroy(scenario_random(progress->seed, size, stdout));
        report_failure(plan, progress, sim->failure);
    }
    progress->views += sim->view_count;
    for (size_t i = 0; i < COUNT_OF(progress->outcomes); i++)
        progress->outcomes[i] += sim->outcomes[i];
    sim_destroy(sim);
}

static void run_here(const struct plan *plan, struct progress *progress)
{
    for (; goes_on(plan, progress); progress->seed++)
        run_seed(plan, progress);
}

/* Run seeds until they end or one crashes. Returns false if the run cannot go on. */
static bool run_in_child(const struct plan *plan, struct progress *progress)
{
    pid_t child = fork();
    if (child == 0) {
        run_here(plan, progress);
        exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("ringsim: cannot run seeds in a child process");
        return false;
    }
    if (status == 0)
        return true;
    if (!goes_on(plan, progress)) {
        fputs("ringsim: the child process failed after its last seed\n", stderr);
        return false;
    }
    bool stuck = WIFSIGNALED(status) && WTERMSIG(status) == SIGVTALRM;
    report_failure(plan, progress, stuck ? "does not end" : "crashed");
    progress->seed++;
    return true;
}

static int run_seeds(const struct plan *plan)
{
    struct progress *progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED) {
        perror("ringsim: cannot map memory");
        return 1;
    }
    setvbuf(stdout, NULL, _IOLBF, 0); /* a crash must lose no line, and a fork repeat none */
    progress->seed = plan->first;
    if (plan->count == 1 && !plan->keep_going)
        run_here(plan, progress); /* where a debugger finds it */
    while (goes_on(plan, progress)) {
        if (!run_in_child(plan, progress))
            return 1;
    }
    if (plan->keep_going || progress->failures == 0)
        printf("ran seeds %ju to %ju, and %ju failed: %ju views; %ju sends confirmed, %ju refused, "
               "%ju unknown\n",
               (uintmax_t)plan->first, (uintmax_t)(progress->seed - 1), progress->failures,
               progress->views, progress->outcomes[OUTCOME_CONFIRMED],
               progress->outcomes[OUTCOME_REFUSED], progress->outcomes[OUTCOME_UNKNOWN]);
    return progress->failures > 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        { "first", required_argument, NULL, 'f' },
        { "count", required_argument, NULL, 'n' },
        { "machines", required_argument, NULL, 'm' },
        { "trace", no_argument, NULL, 't' },
        { "keep-going", no_argument, NULL, 'k' },
        { "costs", no_argument, NULL, 'c' },
        { 0 },
    };
    struct plan plan = { .first = 1, .count = 1 };
    uint64_t machines = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'c')
            return !costs_print();
        plan.trace |= option == 't';
        plan.keep_going |= option == 'k';
        if (option == '?' ||
            (option == 'f' && !text_to_number(optarg, 0, INT64_MAX, &plan.first)) ||
            (option == 'n' && !text_to_number(optarg, 1, INT64_MAX, &plan.count)) ||
            (option == 'm' && !text_to_number(optarg, 1, SIM_MACHINES_MAX, &machines))) {
            fputs(usage, stderr);
            return 2;
        }
    }
    plan.machines = (unsigned)machines;
    return run_seeds(&plan);
}
