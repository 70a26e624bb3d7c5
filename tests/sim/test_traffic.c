/* Flow control in the simulator, and an engine's death at each of its stores to shared memory. */
#include "stores.h"
#include "support/suite.h"

enum {
    SENDER_OF_OTHER = 1, /* of SIM_OTHER_CHANNEL */
};

static void expect_success(struct sim *sim)
{
    check_settles(sim);
    ck_assert_str_eq(sim->failure, "");
}

/* Post until `count` messages are taken, or the lane stays full. Returns the last one's id. */
static uint32_t post_many(struct machine *machine, unsigned sender, int to, unsigned count)
{
    const char *channel = sender == SENDER_OF_OTHER ? SIM_OTHER_CHANNEL : SIM_CHANNEL;
    uint32_t last = 0;
    for (unsigned refusals = 0; count > 0 && refusals < 20; sim_run_ms(machine->sim, 2)) {
        uint32_t id = clients_post_on(machine, sender, channel, to, count % 8 == 0 ? 600 : 100);
        refusals = id == 0 ? refusals + 1 : 0;
        count -= id != 0;
        last = MAX(last, id);
    }
    sim_run_ms(machine->sim, 50);
    return last;
}

static const struct {
    unsigned machines;
    unsigned slow;
    int to;
} holdings[] = { { 1, 0, RING_ALL }, { 2, 1, RING_ALL }, { 3, 1, 1 }, { 5, 1, RING_ALL },
                 { 5, 2, 2 },        { 5, 3, RING_ALL }, { 6, 3, 3 }, { 6, 4, RING_ALL } };

START_TEST(a_hold_stops_one_channel_and_outlasts_views)
{
    struct sim *sim = scenario_ring(1, holdings[_i].machines, holdings[_i].machines, NULL);
    struct machine *sender = &sim->machines[0];
    struct machine *slow = &sim->machines[holdings[_i].slow];
    int to = holdings[_i].to;
    for (unsigned i = 0; i < sim->machine_count * SIM_LAGGARDS; i++)
        sim->machines[i / SIM_LAGGARDS].process->laggards[i % SIM_LAGGARDS].pace = PACE_PROMPT;
    slow->process->laggards[1].pace = PACE_STOPPED;

    uint32_t held = post_many(sender, 0, to, 1000);
    ck_assert_uint_lt(held, 100);
    uint64_t confirmed = sim->outcomes[OUTCOME_CONFIRMED];
    for (unsigned i = 0; i < sim->machine_count; i++) {
        engine_kill(&sim->machines[i]);
        sim_run_ms(sim, 3 * SIM_FAILURE_MS);
    }
    post_many(sender, SENDER_OF_OTHER, to, 500);
    ck_assert_uint_eq(sim->outcomes[OUTCOME_CONFIRMED], confirmed + 500);
    ck_assert_int_eq(sim->messages[held].outcome, OUTCOME_OPEN);

    slow->process->laggards[1].pace = PACE_SLOW;
    expect_success(sim);
    ck_assert_int_eq(sim->messages[held].outcome, OUTCOME_CONFIRMED);
    sim_destroy(sim);
}
END_TEST

START_TEST(random_runs_hold_channels)
{
    unsigned holding = 0;
    for (uint64_t seed = 1; seed <= 50; seed++) {
        struct sim *sim = scenario_random(seed, scenario_size(seed), NULL);
        holding += sim->held_steps > 0;
        sim_destroy(sim);
    }
    ck_assert_uint_ge(holding, 10);
}
END_TEST

/* Both types and both channels, in batches and in parts, until spools wrap and channels
 * are held. */
static struct sim *run_busy_ring(unsigned seed, uint64_t fatal, uint64_t again)
{
    unsigned count = 1 + seed % 3;
    struct sim *sim = scenario_ring(seed, count, count, NULL);
    stores_watch(sim, fatal, again);
    for (unsigned bursts = 60; bursts > 0; bursts--) {
        bursts = stores_kills() > 0 ? MIN(bursts, 6U) : bursts; /* which saves time */
        int to = sim_random(sim, 2) ? RING_ALL : sim_random(sim, 4) ? 0 : RING_RIGHT;
        struct machine *machine = &sim->machines[sim_random(sim, count)];
        unsigned sender = (unsigned)sim_random(sim, SIM_SENDERS);
        for (uint64_t left = 1 + sim_random(sim, 3); left > 0; left--)
            clients_post(machine, sender, to, (uint32_t)sim_random(sim, left == 1 ? 700 : 40));
        sim_run_us(sim, sim_random(sim, 4 * sim->delay_us));
    }
    check_settles(sim);
    return sim;
}

/* An engine's death costs no message, and nobody's place in the ring. */
static void judge(struct sim *sim, uint64_t fatal)
{
    if (sim->outcomes[OUTCOME_CONFIRMED] != sim->message_count || sim->gaps > 0)
        sim_fail(sim, "a send failed, or there was a gap");
    if (sim->failure[0] != '\0')
        ck_abort_msg("killed before store %ju: %s", (uintmax_t)fatal, sim->failure);
    sim_destroy(sim);
}

START_TEST(an_engine_may_die_before_any_store)
{
    struct sim *unharmed = run_busy_ring((unsigned)_i, 0, 0);
    uint64_t stores = stores_counted();
    ck_assert_uint_gt(stores, 1000);
    ck_assert_uint_gt(unharmed->held_steps, 0);
    judge(unharmed, 0);
    printf("# seed %d: %ju stores\n", _i, (uintmax_t)stores);
    fflush(stdout);

    for (uint64_t fatal = 1; fatal <= stores; fatal++) {
        /* Every other time, again while the ring makes good the first. */
        judge(run_busy_ring((unsigned)_i, fatal, fatal % 2 * (fatal % 199)), fatal);
        ck_assert_uint_ge(stores_kills(), 1);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("traffic");
    TCase *cases = tcase_create("traffic");
    tcase_set_timeout(cases, 600);
    tcase_add_loop_test(cases, a_hold_stops_one_channel_and_outlasts_views, 0, COUNT_OF(holdings));
    tcase_add_test(cases, random_runs_hold_channels);
    tcase_add_loop_test(cases, an_engine_may_die_before_any_store, 0, 3);
    suite_add_tcase(suite, cases);
    return suite;
}
