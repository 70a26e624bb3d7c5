/* ringsim: runs seeds of the simulator, or counts what broadcasts and joins cost. */
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "sim.h"

static const char usage[] = "Usage: ringsim [--first SEED] [--count N] [--machines N] [--trace]\n"
                            "       ringsim --costs\n";

static char crash_note[80];

static void on_crash(int signal)
{
    (void)!write(STDERR_FILENO, crash_note, strlen(crash_note));
    raise(signal);
}

static int run_seeds(uint64_t first, uint64_t count, unsigned machines, bool trace)
{
    struct sigaction action = { .sa_handler = on_crash, .sa_flags = SA_RESETHAND };
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    uintmax_t views = 0;
    uintmax_t outcomes[OUTCOME_UNKNOWN + 1] = { 0 };
    for (uint64_t seed = first; seed < first + count; seed++) {
        snprintf(crash_note, sizeof crash_note, "seed %ju: crashed\n", (uintmax_t)seed);
        unsigned size = machines != 0 ? machines : scenario_size(seed);
        struct sim *sim = scenario_random(seed, size, trace ? stdout : NULL);
        if (sim->failure[0] != '\0') {
            if (!trace)
                sim_destroy(scenario_random(seed, size, stdout));
            printf("seed %ju, %u machines: %s\n", (uintmax_t)seed, size, sim->failure);
            sim_destroy(sim);
            return 1;
        }
        views += sim->view_count;
        for (size_t i = 0; i < COUNT_OF(outcomes); i++)
            outcomes[i] += sim->outcomes[i];
        sim_destroy(sim);
    }
    printf(
        "%ju seeds kept the promises: %ju views; %ju sends confirmed, %ju refused, %ju unknown\n",
        (uintmax_t)count, views, outcomes[OUTCOME_CONFIRMED], outcomes[OUTCOME_REFUSED],
        outcomes[OUTCOME_UNKNOWN]);
    return 0;
}

static uintmax_t frames_for_broadcast(struct sim *sim, unsigned sender)
{
    uint64_t before = sim->frames;
    clients_post(&sim->machines[sender], 0, RING_ALL, 64);
    check_settles(sim);
    sim_run_ms(sim, 100);
    return sim->frames - before;
}

static int print_costs(void)
{
    static const unsigned sizes[] = { 3, 8, 32, 128, 256 };
    puts("nodes  frames for a lone broadcast:   for the last join:\n"
         "       from the holder  from another  control messages  frames");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        unsigned size = sizes[i];
        struct sim *sim = scenario_ring(1, size, size - 1, NULL);
        sim_run_ms(sim, 100);
        uintmax_t control = sim->control_messages;
        uintmax_t frames = sim->frames;
        machine_start(&sim->machines[size - 1], 0);
        check_settles(sim);
        sim_run_ms(sim, 100);
        control = sim->control_messages - control;
        frames = sim->frames - frames;
        uintmax_t other = frames_for_broadcast(sim, size / 2);
        printf("%5u  %15ju  %12ju  %16ju  %6ju\n", size, frames_for_broadcast(sim, size / 2), other,
               control, frames);
        bool failed = sim->failure[0] != '\0';
        if (failed)
            puts(sim->failure);
        sim_destroy(sim);
        if (failed)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        { "first", required_argument, NULL, 'f' },    { "count", required_argument, NULL, 'n' },
        { "machines", required_argument, NULL, 'm' }, { "trace", no_argument, NULL, 't' },
        { "costs", no_argument, NULL, 'c' },          { 0 },
    };
    uint64_t first = 1;
    uint64_t count = 1;
    uint64_t machines = 0;
    bool trace = false;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'c')
            return print_costs();
        trace |= option == 't';
        if (option == '?' || (option == 'f' && !text_to_number(optarg, 0, INT64_MAX, &first)) ||
            (option == 'n' && !text_to_number(optarg, 1, INT64_MAX, &count)) ||
            (option == 'm' && !text_to_number(optarg, 1, SIM_MACHINES_MAX, &machines))) {
            fputs(usage, stderr);
            return 2;
        }
    }
    return run_seeds(first, count, (unsigned)machines, trace);
}
