/* Each rule of the protocol in a scripted case, and a thousand random runs. The checker judges the
 * promises throughout; the assertions here are about what each case is for. */
#include "sim.h"
#include "support/suite.h"

enum {
    SEEDS = 1000,
    SEEDS_A_CASE = 100,
    LONG_ENOUGH_MS = 6 * SIM_FAILURE_MS,
};

static struct sim *sim;

static struct machine *m(unsigned index)
{
    return &sim->machines[index];
}

static const struct view *view_at(unsigned index)
{
    return membership_of(m(index))->saved.view;
}

static enum phase phase_of(unsigned index)
{
    return membership_phase(membership_of(m(index)));
}

static uint64_t replacements_at(unsigned index)
{
    return m(index)->process->core.engine.replacements;
}

static void settle(void)
{
    check_settles(sim);
    ck_assert_str_eq(sim->failure, "");
}

static void run_ms(uint64_t duration_ms)
{
    sim_run_ms(sim, duration_ms);
    ck_assert_str_eq(sim->failure, "");
}

static void make_ring(unsigned machines, unsigned members)
{
    sim = scenario_ring(1, machines, members, NULL);
    sim->encodes = true;
    ck_assert_str_eq(sim->failure, "");
}

static void clean_up(void)
{
    if (sim)
        sim_destroy(sim);
}

static void cut_apart(unsigned first_of_second_side)
{
    for (unsigned a = 0; a < first_of_second_side; a++) {
        for (unsigned b = first_of_second_side; b < sim->machine_count; b++) {
            sim_cut(sim, a, b, CUT_ALL);
            sim_cut(sim, b, a, CUT_ALL);
        }
    }
}

static enum outcome outcome_of(uint32_t id)
{
    ck_assert_uint_ne(id, 0);
    return sim->messages[id].outcome;
}

START_TEST(joins_at_once_through_different_members_get_distinct_ranks)
{
    make_ring(12, 3);
    for (unsigned i = 3; i < 12; i++)
        machine_start(m(i), i % 3);
    settle();
    ck_assert_uint_eq(view_at(0)->member_count, 12);
    ck_assert_int_eq(view_at(0)->next_rank, 12);
}
END_TEST

START_TEST(an_exact_half_goes_on_only_with_the_lowest_rank)
{
    make_ring(4, 4);
    cut_apart(2);
    uint32_t stranded = clients_post(m(3), 0, RING_ALL, 10);
    run_ms(LONG_ENOUGH_MS);
    ck_assert(machine_working(m(1)) && view_at(1)->member_count == 2);
    ck_assert_int_eq(phase_of(3), PHASE_STALLED);
    ck_assert_int_eq(outcome_of(stranded), OUTCOME_REFUSED);
    ck_assert_uint_eq(clients_post(m(3), 0, RING_ALL, 10), 0);

    sim_heal(sim);
    settle();
    ck_assert_int_eq(m(3)->rank, 3);
    ck_assert_uint_eq(sim->gaps, 2);
}
END_TEST

static bool drop_decisions(unsigned from, unsigned to, const struct message *message)
{
    (void)to;
    return message->type == MESSAGE_VIEW ||
           (from == 0 && message->type == MESSAGE_PREPARE && to == 2);
}

static bool drop_requests_of_m1(unsigned from, unsigned to, const struct message *message)
{
    (void)to;
    return from == 1 && message->type == MESSAGE_PREPARE;
}

START_TEST(a_proposer_completes_an_accepted_view_that_leaves_it_out)
{
    make_ring(3, 3);
    uint64_t before = view_at(0)->number;
    /* m0 never hears from m2, decides a view without it, and dies before anyone else knows. */
    sim->drops = drop_decisions;
    engine_kill(m(0));
    while (view_at(0)->number == before)
        run_ms(1);
    ck_assert_uint_eq(view_at(0)->member_count, 2);
    ck_assert_uint_eq(view_at(1)->number, before);
    machine_kill(m(0), true);
    /* m2 proposes, and must take up what m1 has accepted. */
    sim->drops = drop_requests_of_m1;
    while (view_at(2)->number == before)
        run_ms(1);
    ck_assert_int_eq(view_position(view_at(2), m(2)->id), -1);
    sim_heal(sim);
    machine_start(m(0), 1);
    settle();
}
END_TEST

static bool drop_acceptances(unsigned from, unsigned to, const struct message *message)
{
    (void)from;
    (void)to;
    return message->type == MESSAGE_ACCEPT;
}

START_TEST(nothing_is_confirmed_between_a_promise_and_the_next_view)
{
    make_ring(4, 3);
    sim->drops = drop_acceptances;
    machine_start(m(3), 0);
    while (phase_of(1) != PHASE_CHANGING)
        run_ms(1);
    uint32_t waiting = clients_post(m(1), 0, RING_ALL, 500);
    run_ms(SIM_FAILURE_MS / 2);
    ck_assert_int_eq(outcome_of(waiting), OUTCOME_OPEN);
    sim_heal(sim);
    settle();
    ck_assert_int_eq(outcome_of(waiting), OUTCOME_CONFIRMED);
    ck_assert_uint_eq(m(3)->process->prompt.messages, 1);
}
END_TEST

START_TEST(senders_send_again_what_the_cut_left_out)
{
    make_ring(4, 4);
    sim_cut(sim, 1, 2, CUT_MPI);
    uint32_t broadcast = clients_post(m(0), 0, RING_ALL, SIM_MESSAGE_MAX);
    uint32_t direct = clients_post(m(0), 1, 2, SIM_MESSAGE_MAX);
    run_ms(50);
    ck_assert_uint_eq(sim->messages[broadcast].deliveries + sim->messages[direct].deliveries, 0);
    sim_heal(sim);
    engine_kill(m(2));
    settle();
    ck_assert_int_eq(outcome_of(broadcast), OUTCOME_CONFIRMED);
    ck_assert_int_eq(outcome_of(direct), OUTCOME_CONFIRMED);
    ck_assert_uint_eq(sim->gaps, 0);
}
END_TEST

START_TEST(a_target_delivers_once_when_its_acknowledgement_was_lost)
{
    make_ring(3, 3);
    sim_cut(sim, 1, 0, CUT_MPI);
    uint32_t direct = clients_post(m(0), 0, 1, 20);
    run_ms(50);
    ck_assert(sim->messages[direct].deliveries == 1 && outcome_of(direct) == OUTCOME_OPEN);
    sim_heal(sim);
    engine_kill(m(1));
    settle();
    ck_assert(sim->messages[direct].deliveries == 1 && outcome_of(direct) == OUTCOME_CONFIRMED);
}
END_TEST

/* m0 proposes as soon as its new view has formed, and dies of it. Returns whether that same step of
 * its engine had delivered and acknowledged a message, which depends on the seed's delays. */
static bool target_dies_as_it_acknowledges(uint64_t seed)
{
    clean_up();
    sim = scenario_ring(seed, 3, 2, NULL);
    uint64_t before = view_at(0)->number;
    engine_kill(m(1));
    while (view_at(0)->number == before && sim->failure[0] == '\0')
        sim_run_us(sim, 10);
    membership_evict(membership_of(m(0)), sim->now_us / 1000, m(1)->id);
    m(0)->process->doom = 1;
    sim_run_us(sim, sim_delay_us(sim));
    uint32_t direct = clients_post(m(1), 0, 0, 20);
    bool seen_alive = false;
    while (m(0)->process && sim->failure[0] == '\0') {
        seen_alive = sim->messages[direct].deliveries > 0;
        sim_run_us(sim, 1);
    }
    run_ms(50);
    return !seen_alive && outcome_of(direct) == OUTCOME_CONFIRMED;
}

START_TEST(a_delivery_counts_though_its_target_dies_in_the_same_step)
{
    for (uint64_t seed = 1; !target_dies_as_it_acknowledges(seed); seed++)
        ck_assert_msg(seed < 1000, "the target never dies in the step that acknowledges");
    ck_assert_uint_eq(sim->messages[1].deliveries, 1);
}
END_TEST

START_TEST(a_restarted_node_votes_but_enters_as_a_newcomer)
{
    make_ring(2, 2);
    machine_kill(m(0), true);
    run_ms(LONG_ENOUGH_MS);
    ck_assert_int_eq(phase_of(1), PHASE_STALLED);
    machine_start(m(0), 1);
    settle();
    ck_assert_uint_eq(view_at(1)->nodes[0].since, view_at(1)->number);
    ck_assert_uint_lt(view_at(1)->nodes[1].since, view_at(1)->number);
}
END_TEST

START_TEST(after_all_stop_in_order_they_wait_for_the_last)
{
    make_ring(3, 3);
    for (unsigned i = 0; i < 3; i++) {
        machine_depart(m(i), WISH_STOP);
        run_ms(100);
        ck_assert_ptr_null(m(i)->process);
    }
    machine_start(m(0), 1);
    machine_start(m(1), 0);
    run_ms(LONG_ENOUGH_MS);
    ck_assert(phase_of(0) == PHASE_RETURNING && phase_of(1) == PHASE_RETURNING);
    machine_start(m(2), 0);
    settle();
}
END_TEST

START_TEST(the_last_member_cannot_strand_the_absent_by_leaving)
{
    make_ring(2, 2);
    machine_depart(m(1), WISH_STOP);
    run_ms(100);
    machine_depart(m(0), WISH_LEAVE);
    run_ms(100);
    ck_assert(!m(0)->process && !m(0)->departed);
}
END_TEST

START_TEST(a_leaver_that_alone_knows_its_leaving_stays_until_it_has_told)
{
    make_ring(2, 2);
    sim->drops = drop_decisions;
    machine_depart(m(0), WISH_LEAVE);
    run_ms(100);
    ck_assert_ptr_null(view_find(view_at(0), m(0)->id));
    machine_kill(m(0), false);
    sim_heal(sim);
    machine_start(m(0), 1);
    settle();
    ck_assert(m(0)->departed && machine_working(m(1)));
}
END_TEST

static bool drop_heartbeats_to_m2(unsigned from, unsigned to, const struct message *message)
{
    (void)from;
    return to == 2 && (message->type == MESSAGE_HEARTBEAT || message->type == MESSAGE_PROBE);
}

START_TEST(a_later_view_proves_to_a_leaver_that_its_own_is_kept)
{
    make_ring(3, 3);
    sim->drops = drop_heartbeats_to_m2;
    machine_depart(m(2), WISH_STOP);
    run_ms(100);
    ck_assert(m(2)->process && view_at(2)->member_count == 2);
    machine_depart(m(1), WISH_STOP);
    run_ms(SIM_FAILURE_MS / 2);
    ck_assert_ptr_null(m(2)->process);
}
END_TEST

START_TEST(an_evicted_voter_stays_until_the_decision_is_on_a_members_disk)
{
    make_ring(2, 2);
    /* Prepare and accept, each with its save, and the announcement happen; the saving of the view
     * does not. */
    m(1)->process->doom = 6;
    membership_evict(membership_of(m(1)), sim->now_us / 1000, m(0)->id);
    run_ms(100);
    ck_assert(!m(1)->process && m(1)->disk.view->member_count == 2);
    ck_assert(m(0)->process && !view_find(view_at(0), m(0)->id));
    machine_start(m(1), 0);
    settle();
    ck_assert(m(0)->departed);
}
END_TEST

START_TEST(a_first_request_to_join_does_not_undo_an_eviction)
{
    make_ring(3, 3);
    struct message late = { .type = MESSAGE_JOIN, .node = membership_of(m(2))->self };
    late.node.rank = -1;
    machine_kill(m(2), true);
    run_ms(LONG_ENOUGH_MS);
    membership_evict(membership_of(m(0)), sim->now_us / 1000, m(2)->id);
    membership_receive(membership_of(m(0)), sim->now_us / 1000, m(2)->id, &late);
    run_ms(LONG_ENOUGH_MS);
    ck_assert(!view_find(view_at(0), m(2)->id));
    ck_assert_int_eq(view_at(0)->next_rank, 3);
}
END_TEST

START_TEST(the_ring_finds_an_absent_node_whose_acquaintances_have_all_left)
{
    make_ring(3, 2);
    cut_apart(1);
    run_ms(LONG_ENOUGH_MS);
    sim_heal(sim);
    sim_cut(sim, 0, 1, CUT_ALL);
    machine_start(m(2), 0);
    run_ms(SIM_FAILURE_MS);
    machine_depart(m(0), WISH_LEAVE);
    settle();
    ck_assert(m(0)->departed && machine_working(m(1)));
}
END_TEST

START_TEST(a_link_that_stays_broken_keeps_one_end_out)
{
    make_ring(4, 4);
    sim_cut(sim, 1, 2, CUT_MPI);
    sim_cut(sim, 2, 1, CUT_MPI);
    uint32_t broadcast = clients_post(m(0), 0, RING_ALL, 10);
    run_ms(3 * LONG_ENOUGH_MS);
    ck_assert_int_eq(outcome_of(broadcast), OUTCOME_CONFIRMED);
    ck_assert_uint_eq(view_at(0)->member_count, 3);
    ck_assert_int_eq(view_at(0)->nodes[3].standing, STANDING_UNLINKED);
    uint64_t number = view_at(0)->number;
    run_ms(3 * LONG_ENOUGH_MS);
    ck_assert_uint_eq(view_at(0)->number, number);
    sim_heal(sim);
    settle();
}
END_TEST

START_TEST(a_link_that_fails_once_is_mended_by_a_new_engine)
{
    make_ring(3, 3);
    sim_cut(sim, 0, 1, CUT_MPI);
    uint32_t broadcast = clients_post(m(0), 0, RING_ALL, 10);
    run_ms(50);
    sim_heal(sim);
    settle();
    ck_assert_int_eq(outcome_of(broadcast), OUTCOME_CONFIRMED);
    ck_assert_uint_eq(replacements_at(1), 1);
    ck_assert_uint_eq(replacements_at(0) + replacements_at(2) + sim->gaps, 0);
}
END_TEST

START_TEST(a_join_makes_only_the_newcomers_links)
{
    make_ring(6, 5);
    uint64_t before = view_at(0)->number;
    machine_start(m(5), 2);
    settle();
    for (unsigned i = 0; i < 6; i++) {
        const struct link_plan *right = &m(i)->process->core.links.plans[SIDE_RIGHT];
        ck_assert_msg(right->up && (right->name.born > before) == (i >= 4), "m%u", i);
    }
}
END_TEST

START_TEST(a_hung_engine_is_replaced_before_its_neighbours_give_up_theirs)
{
    make_ring(3, 3);
    engine_hang(m(1));
    settle();
    ck_assert_uint_eq(replacements_at(1), 1);
    ck_assert_uint_eq(replacements_at(0) + replacements_at(2) + sim->gaps, 0);
}
END_TEST

START_TEST(a_node_that_never_had_an_engine_gives_up_at_the_third)
{
    make_ring(1, 1);
    machine_kill(m(0), true);
    machine_start(m(0), 0);
    for (unsigned start = 0; start < 3; start++) {
        ck_assert_ptr_nonnull(m(0)->process);
        engine_end(m(0), DEATH_CRASHED);
        sim_run_us(sim, 1);
    }
    ck_assert_ptr_null(m(0)->process);
}
END_TEST

START_TEST(a_node_whose_engines_keep_dying_steps_out_until_one_holds)
{
    make_ring(4, 4);
    uint64_t before = view_at(0)->number;
    m(2)->engine_life_us = _i == 0 ? 40000 : SIM_FAILURE_MS * 1000;
    engine_kill(m(2));
    run_ms(60 * SIM_FAILURE_MS);
    ck_assert(machine_working(m(0)) && view_at(0)->member_count == 3);
    ck_assert(view_at(0)->nodes[3].engine_failed && phase_of(2) == PHASE_RETURNING);
    ck_assert_uint_le(view_at(0)->number - before, 12);
    ck_assert_uint_le(replacements_at(2), 20);
    check_flows(sim, 0);
    m(2)->engine_life_us = 0;
    settle();
    ck_assert(m(2)->rank == 2 && !view_at(0)->nodes[2].engine_failed);
}
END_TEST

START_TEST(the_last_member_admits_another_though_its_engines_keep_dying)
{
    make_ring(2, 2);
    machine_depart(m(1), WISH_STOP);
    run_ms(5 * SIM_FAILURE_MS);
    ck_assert_ptr_null(m(1)->process);
    m(0)->engine_life_us = 1000;
    engine_kill(m(0));
    run_ms(20 * SIM_FAILURE_MS);
    machine_start(m(1), 0);
    run_ms(5 * SIM_FAILURE_MS);
    ck_assert(machine_working(m(1)) && view_at(1)->member_count == 1);
    m(0)->engine_life_us = 0;
    settle();
}
END_TEST

START_TEST(an_engine_that_lives_but_never_forms_the_ring_is_replaced)
{
    make_ring(3, 2);
    m(1)->mute_engine = m(1)->process->engine;
    machine_start(m(2), 0);
    run_ms(5 * SIM_FAILURE_MS);
    ck_assert(machine_working(m(0)) && !machine_working(m(1)));
    settle();
    ck_assert(replacements_at(0) == 0 && replacements_at(1) == 1);
}
END_TEST

START_TEST(one_slow_or_broken_disk_costs_a_join_a_beat_or_two)
{
    make_ring(4, 3);
    m(_i % 3)->save_us = 10000000;
    m(_i % 3)->disk_broken = _i >= 3;
    machine_start(m(3), 0);
    run_ms(3 * SIM_HEARTBEAT_MS);
    for (unsigned i = 0; i < 4; i++)
        ck_assert(machine_working(m(i)) && view_at(i)->member_count == 4);
    ck_assert_uint_eq(sim->gaps, 0);
}
END_TEST

START_TEST(with_all_disks_slow_nodes_join_and_leave_and_no_send_fails)
{
    make_ring(5, 4);
    uint64_t before = view_at(0)->number;
    for (unsigned i = 0; i < 5; i++)
        m(i)->save_us = 10000000;
    machine_start(m(4), 0);
    machine_depart(m(1), WISH_LEAVE);
    for (unsigned i = 0; i < 20; i++) {
        run_ms(3 * SIM_FAILURE_MS);
        ck_assert_uint_ne(clients_post(m(2), 0, RING_ALL, 10), 0);
    }
    settle();
    ck_assert(m(1)->departed && view_at(0)->member_count == 4 && view_at(0)->number <= before + 2);
    ck_assert_uint_eq(sim->outcomes[OUTCOME_CONFIRMED], 20);
}
END_TEST

/* Each is counted at both ends. */
static uint64_t control_messages(void)
{
    uint64_t ends = 0;
    for (unsigned i = 0; i < sim->machine_count; i++)
        ends += m(i)->control_messages;
    return (ends + 1) / 2;
}

START_TEST(a_large_ring_of_slow_machines_agrees_after_losing_a_third)
{
    make_ring(96, 96);
    uint64_t before = control_messages();
    for (unsigned i = 0; i < 96; i++) {
        m(i)->event_us = 20000;
        if (i % 3 == 2)
            machine_kill(m(i), true);
    }
    check_flows(sim, 15 * SIM_FAILURE_MS);
    settle();
    ck_assert_uint_eq(view_at(0)->member_count, 64);
    ck_assert_uint_le(control_messages() - before, 96 * 96);
}
END_TEST

static bool proposed[SIM_MACHINES_MAX];

static bool note_proposer(unsigned from, unsigned to, const struct message *message)
{
    (void)to;
    proposed[from] |= message->type == MESSAGE_PREPARE;
    return false;
}

static unsigned take_proposers(void)
{
    unsigned count = 0;
    for (unsigned i = 0; i < sim->machine_count; i++)
        count += proposed[i];
    memset(proposed, 0, sizeof proposed);
    return count;
}

/* The first to be alarmed is among the survivors, among the killed, or without power. */
START_TEST(few_of_a_crowd_propose_when_a_third_goes_or_returns)
{
    sim = scenario_crowd(2, 96, 96);
    sim->delay_us = 50000;
    sim->drops = note_proposer;
    for (unsigned i = 0; i < 96; i++) {
        if (m(i)->rank % 3 == (_i == 0))
            machine_kill(m(i), _i < 2);
    }
    check_flows(sim, 15 * SIM_FAILURE_MS);
    ck_assert_uint_le(take_proposers(), 2);

    sim->delay_us = 200;
    for (unsigned i = 0; i < 96; i++) {
        machine_start(m(i), i);
        run_ms(20);
    }
    settle();
    ck_assert_uint_le(take_proposers(), 2);
}
END_TEST

static uint64_t heard_from_us;

static bool lose_alarms(unsigned from, unsigned to, const struct message *message)
{
    return note_proposer(from, to, message) || message->type == MESSAGE_ALARM ||
           (message->type == MESSAGE_PREPARE && sim->now_us < heard_from_us);
}

START_TEST(few_of_a_crowd_propose_though_no_alarm_brings_a_round)
{
    sim = scenario_crowd(2, 96, 96);
    heard_from_us = sim->now_us + 6 * SIM_FAILURE_MS * 1000UL;
    sim->drops = lose_alarms;
    for (unsigned i = 0; i < 96; i++) {
        if (m(i)->rank % 3 == 1)
            machine_kill(m(i), true);
    }
    check_flows(sim, 30 * SIM_FAILURE_MS);
    ck_assert_uint_le(take_proposers(), 20);
}
END_TEST

START_TEST(a_proposer_that_forgot_its_ballot_does_not_use_it_again)
{
    make_ring(3, 3);
    m(0)->disk_broken = true;
    sim->drops = drop_acceptances;
    uint64_t ballots[2];
    engine_kill(m(0));
    for (unsigned start = 0; start < 2; start++) {
        sim_run_us(sim, 10);
        ballots[start] = membership_of(m(0))->round.ballot;
        machine_kill(m(0), false);
        m(0)->disk_broken = false;
        machine_start(m(0), 1);
    }
    ck_assert(ballots[0] != 0 && ballots[1] != 0 && ballots[0] != ballots[1]);
}
END_TEST

START_TEST(an_engine_is_replaced_before_its_1024th_link)
{
    make_ring(2, 1);
    for (unsigned i = 0; i < 1030; i++) {
        machine_start(m(1), 0);
        settle();
        ck_assert_uint_lt(m(0)->process->core.links.made, 1023);
        machine_depart(m(1), WISH_STOP);
        settle();
    }
    ck_assert_uint_eq(replacements_at(0), 1);
}
END_TEST

START_TEST(a_held_node_takes_sends_until_it_is_let_go_or_told_twice)
{
    make_ring(3, 3);
    m(2)->process->held_until_us = UINT64_MAX;
    machine_depart(m(2), WISH_STOP);
    run_ms(LONG_ENOUGH_MS);
    uint32_t late = clients_post(m(2), 0, RING_ALL, 10);
    departure_begin(&m(2)->process->core.departure, sim->now_us / 1000, WISH_STOP);
    run_ms(SIM_FAILURE_MS);
    ck_assert(!m(2)->process && outcome_of(late) == OUTCOME_CONFIRMED);
    ck_assert_int_eq(view_at(0)->nodes[2].standing, STANDING_STOPPED);
}
END_TEST

START_TEST(a_leaver_that_is_cut_off_stops_and_keeps_its_rank)
{
    make_ring(3, 3);
    cut_apart(2);
    machine_depart(m(2), WISH_LEAVE);
    run_ms(2 * LONG_ENOUGH_MS);
    ck_assert(!m(2)->process && !m(2)->departed);
    sim_heal(sim);
    machine_start(m(2), 0);
    settle();
    ck_assert_int_eq(m(2)->rank, 2);
}
END_TEST

START_TEST(a_paused_node_does_not_accuse_the_others)
{
    make_ring(3, 3);
    uint64_t before = view_at(0)->number;
    for (unsigned i = 0; i < 3; i++)
        machine_pause(m(i), (5000 + 300 * i) * 1000);
    run_ms(2 * LONG_ENOUGH_MS);
    ck_assert_uint_eq(view_at(0)->number, before);
}
END_TEST

START_TEST(a_link_keeps_its_order_through_a_pause_within_a_pause)
{
    make_ring(2, 2);
    machine_pause(m(1), 100 * 1000);
    uint32_t first = clients_post(m(0), 0, 1, 20);
    run_ms(10);
    machine_pause(m(1), 1000);
    uint32_t second = clients_post(m(0), 0, 1, 20);
    settle();
    ck_assert(outcome_of(first) == OUTCOME_CONFIRMED && outcome_of(second) == OUTCOME_CONFIRMED);
}
END_TEST

static void restart_speaking(unsigned index, uint16_t oldest, uint16_t newest, bool in_order)
{
    if (in_order)
        machine_depart(m(index), WISH_STOP);
    run_ms(100);
    machine_kill(m(index), true);
    m(index)->speaks = (struct levels){ oldest, newest };
    machine_start(m(index), 0);
    run_ms(LONG_ENOUGH_MS);
}

START_TEST(the_level_rises_with_the_last_upgrade_and_falls_with_a_way_back)
{
    make_ring(3, 3);
    for (unsigned i = 0; i < 3; i++) {
        restart_speaking(i, PROTOCOL_NEWEST, PROTOCOL_NEWEST + 1, _i);
        ck_assert_uint_eq(view_at(0)->member_count, 3);
        ck_assert_uint_eq(view_at(0)->protocol, PROTOCOL_NEWEST + (i == 2));
    }
    restart_speaking(1, PROTOCOL_OLDEST, PROTOCOL_NEWEST, _i);
    ck_assert(view_at(0)->member_count == 3 && view_at(0)->protocol == PROTOCOL_NEWEST);
}
END_TEST

START_TEST(a_release_too_new_for_some_member_waits_outside_with_its_rank)
{
    make_ring(3, 3);
    restart_speaking(0, PROTOCOL_NEWEST, PROTOCOL_NEWEST + 1, _i);
    restart_speaking(1, PROTOCOL_NEWEST + 1, PROTOCOL_NEWEST + 2, _i);
    ck_assert(phase_of(1) == PHASE_RETURNING && machine_working(m(0)) && machine_working(m(2)));
    restart_speaking(2, PROTOCOL_NEWEST + 1, PROTOCOL_NEWEST + 2, _i);
    settle();
    ck_assert(view_at(0)->member_count == 3 && view_at(0)->protocol == PROTOCOL_NEWEST + 1);
}
END_TEST

START_TEST(a_view_that_lost_its_levels_on_the_way_is_followed_by_one_that_has_them)
{
    make_ring(3, 3);
    struct view *view = membership_of(m(0))->saved.view;
    view->protocol = PROTOCOL_UNRECORDED;
    view->digest = 0;
    for (unsigned i = 0; i < view->count; i++)
        view->nodes[i].speaks = (struct levels){ PROTOCOL_UNRECORDED, PROTOCOL_UNRECORDED };
    run_ms(LONG_ENOUGH_MS);
    ck_assert(machine_working(m(2)) && view_at(2)->protocol == PROTOCOL_NEWEST);
}
END_TEST

enum {
    NEXT_KEY = 77,
};

/* All of a ring of three hold the next key, unless the last is given another; the first asks. */
static void propose_key(uint64_t key_of_last)
{
    for (unsigned i = 0; i < 3; i++)
        ck_assert(membership_may_hold_key(membership_of(m(i))));
    membership_hold_key(membership_of(m(1)), NEXT_KEY);
    membership_hold_key(membership_of(m(2)), key_of_last);
    membership_propose_key(membership_of(m(0)), sim->now_us / 1000, NEXT_KEY);
    machine_after_event(m(0));
}

START_TEST(a_view_names_a_key_only_if_every_member_holds_it)
{
    static const uint64_t keys_of_last[] = { NEXT_KEY, NEXT_KEY + 2, 0 };
    make_ring(3, 3);
    uint64_t before = view_at(0)->number;
    propose_key(keys_of_last[_i]);
    ck_assert(!membership_may_hold_key(membership_of(m(0))));
    run_ms(LONG_ENOUGH_MS);
    ck_assert_uint_eq(view_at(2)->number, before + 1);
    engine_kill(m(1));
    run_ms(LONG_ENOUGH_MS);
    ck_assert_uint_gt(view_at(2)->number, before + 1);
    ck_assert_uint_eq(view_at(2)->key, _i == 0 ? NEXT_KEY : 0);
    ck_assert_uint_eq(view_at(2)->key_since, _i == 0 ? before + 1 : 0);
}
END_TEST

START_TEST(a_node_that_is_being_evicted_takes_no_new_key_along)
{
    make_ring(3, 3);
    propose_key(NEXT_KEY);
    sim_note_eviction(sim);
    membership_evict(membership_of(m(0)), sim->now_us / 1000, m(2)->id);
    run_ms(LONG_ENOUGH_MS);
    ck_assert(view_at(0)->count == 2 && view_at(0)->key == 0);
}
END_TEST

START_TEST(the_view_that_replaces_the_key_admits_nobody)
{
    make_ring(4, 3);
    uint64_t before = view_at(0)->number;
    propose_key(NEXT_KEY);
    struct message join = { .type = MESSAGE_JOIN, .node = view_at(0)->nodes[2] };
    join.node.id = join.node.id / SIM_MACHINES_MAX * SIM_MACHINES_MAX + 3;
    join.node.rank = -1;
    join.node.name[0] = 'x';
    membership_receive(membership_of(m(0)), sim->now_us / 1000, join.node.id, &join);
    ck_assert_uint_eq(membership_of(m(0))->joiner_count, 1);
    run_ms(LONG_ENOUGH_MS);
    ck_assert(view_at(0)->number == before + 1 && view_at(0)->key == NEXT_KEY);
    ck_assert_uint_eq(view_at(0)->count, 3);
}
END_TEST

START_TEST(a_join_sends_members_the_difference_and_an_old_release_the_whole)
{
    enum {
        SIZE = 64,
        WHOLE_BYTES = SIZE * 150, /* at the least */
    };
    sim = scenario_crowd(1, SIZE, SIZE - 1);
    sim->encodes = true;
    restart_speaking(9, 2, 2, true);
    for (unsigned i = 0; i < SIZE; i++)
        m(i)->control_bytes = 0;
    machine_start(m(SIZE - 1), 0);
    settle();
    ck_assert_uint_eq(view_at(9)->member_count, SIZE);
    ck_assert_uint_gt(m(9)->control_bytes, 2 * WHOLE_BYTES);
    unsigned heavy = 0;
    for (unsigned i = 0; i < SIZE; i++)
        heavy += m(i)->control_bytes > WHOLE_BYTES / 2;
    ck_assert_uint_le(heavy, 7); /* the proposer; that node and the newcomer, with neighbours */
}
END_TEST

START_TEST(a_ring_grows_beyond_256_only_without_level_2)
{
    sim = scenario_crowd(2, 258, 256);
    restart_speaking(9, 2, 2, true);
    machine_start(m(256), 0);
    run_ms(SIM_FAILURE_MS);
    ck_assert(view_at(0)->member_count == 256 && phase_of(256) == PHASE_JOINING);
    restart_speaking(9, PROTOCOL_OLDEST, PROTOCOL_NEWEST, true);
    m(257)->speaks = (struct levels){ 2, 2 };
    machine_start(m(257), 0);
    run_ms(SIM_FAILURE_MS);
    ck_assert(view_at(0)->member_count == 257 && phase_of(257) == PHASE_JOINING);
}
END_TEST

START_TEST(force_makes_a_new_ring_that_never_merges_with_the_old)
{
    make_ring(5, 5);
    cut_apart(3);
    run_ms(LONG_ENOUGH_MS);
    sim->forced = true;
    for (unsigned i = 0; phase_of(3) == PHASE_STALLED; i++) {
        membership_force(membership_of(m(3)), sim->now_us / 1000, m(i)->id, 2 + i);
        machine_after_event(m(3));
        run_ms(LONG_ENOUGH_MS);
    }
    sim_heal(sim);
    run_ms(LONG_ENOUGH_MS);
    ck_assert(machine_working(m(0)) && view_at(0)->member_count == 3 && view_at(0)->ring == 1);
    ck_assert(machine_working(m(4)) && view_at(4)->member_count == 2 && view_at(4)->ring != 1);
    ck_assert_uint_eq(sim->gaps, 0);
}
END_TEST

START_TEST(random_runs_keep_the_promises)
{
    for (unsigned seed = _i * SEEDS_A_CASE; seed < (_i + 1U) * SEEDS_A_CASE; seed++) {
        sim = scenario_random(seed, scenario_size(seed), NULL);
        ck_assert_msg(sim->failure[0] == '\0', "%s; \"ringsim --first %u\" has the trace",
                      sim->failure, seed);
        sim_destroy(sim);
        sim = NULL;
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sim");
    TCase *cases = tcase_create("sim");
    tcase_add_checked_fixture(cases, NULL, clean_up);
    tcase_set_timeout(cases, 300);
    tcase_add_test(cases, joins_at_once_through_different_members_get_distinct_ranks);
    tcase_add_test(cases, an_exact_half_goes_on_only_with_the_lowest_rank);
    tcase_add_test(cases, a_proposer_completes_an_accepted_view_that_leaves_it_out);
    tcase_add_test(cases, nothing_is_confirmed_between_a_promise_and_the_next_view);
    tcase_add_test(cases, senders_send_again_what_the_cut_left_out);
    tcase_add_test(cases, a_target_delivers_once_when_its_acknowledgement_was_lost);
    tcase_add_test(cases, a_delivery_counts_though_its_target_dies_in_the_same_step);
    tcase_add_test(cases, a_restarted_node_votes_but_enters_as_a_newcomer);
    tcase_add_test(cases, after_all_stop_in_order_they_wait_for_the_last);
    tcase_add_test(cases, the_last_member_cannot_strand_the_absent_by_leaving);
    tcase_add_test(cases, a_leaver_that_alone_knows_its_leaving_stays_until_it_has_told);
    tcase_add_test(cases, a_later_view_proves_to_a_leaver_that_its_own_is_kept);
    tcase_add_test(cases, an_evicted_voter_stays_until_the_decision_is_on_a_members_disk);
    tcase_add_test(cases, a_first_request_to_join_does_not_undo_an_eviction);
    tcase_add_test(cases, the_ring_finds_an_absent_node_whose_acquaintances_have_all_left);
    tcase_add_test(cases, a_link_that_stays_broken_keeps_one_end_out);
    tcase_add_test(cases, a_link_that_fails_once_is_mended_by_a_new_engine);
    tcase_add_test(cases, a_join_makes_only_the_newcomers_links);
    tcase_add_test(cases, a_hung_engine_is_replaced_before_its_neighbours_give_up_theirs);
    tcase_add_test(cases, a_node_that_never_had_an_engine_gives_up_at_the_third);
    tcase_add_loop_test(cases, a_node_whose_engines_keep_dying_steps_out_until_one_holds, 0, 2);
    tcase_add_test(cases, the_last_member_admits_another_though_its_engines_keep_dying);
    tcase_add_test(cases, an_engine_that_lives_but_never_forms_the_ring_is_replaced);
    tcase_add_loop_test(cases, one_slow_or_broken_disk_costs_a_join_a_beat_or_two, 0, 6);
    tcase_add_test(cases, with_all_disks_slow_nodes_join_and_leave_and_no_send_fails);
    tcase_add_test(cases, a_large_ring_of_slow_machines_agrees_after_losing_a_third);
    tcase_add_loop_test(cases, few_of_a_crowd_propose_when_a_third_goes_or_returns, 0, 3);
    tcase_add_test(cases, few_of_a_crowd_propose_though_no_alarm_brings_a_round);
    tcase_add_test(cases, a_proposer_that_forgot_its_ballot_does_not_use_it_again);
    tcase_add_test(cases, an_engine_is_replaced_before_its_1024th_link);
    tcase_add_test(cases, a_held_node_takes_sends_until_it_is_let_go_or_told_twice);
    tcase_add_test(cases, a_leaver_that_is_cut_off_stops_and_keeps_its_rank);
    tcase_add_test(cases, a_paused_node_does_not_accuse_the_others);
    tcase_add_test(cases, a_link_keeps_its_order_through_a_pause_within_a_pause);
    tcase_add_loop_test(cases, the_level_rises_with_the_last_upgrade_and_falls_with_a_way_back, 0,
                        2);
    tcase_add_loop_test(cases, a_release_too_new_for_some_member_waits_outside_with_its_rank, 0, 2);
    tcase_add_test(cases, a_view_that_lost_its_levels_on_the_way_is_followed_by_one_that_has_them);
    tcase_add_loop_test(cases, a_view_names_a_key_only_if_every_member_holds_it, 0, 3);
    tcase_add_test(cases, a_node_that_is_being_evicted_takes_no_new_key_along);
    tcase_add_test(cases, the_view_that_replaces_the_key_admits_nobody);
    tcase_add_test(cases, a_join_sends_members_the_difference_and_an_old_release_the_whole);
    tcase_add_test(cases, a_ring_grows_beyond_256_only_without_level_2);
    tcase_add_test(cases, force_makes_a_new_ring_that_never_merges_with_the_old);
    tcase_add_loop_test(cases, random_runs_keep_the_promises, 0, SEEDS / SEEDS_A_CASE);
    suite_add_tcase(suite, cases);
    return suite;
}
