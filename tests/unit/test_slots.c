/* The limits on slots and their overflows, in a ring of one with a miniature store. */
#include "daemon/core/traffic/overflow.h"
#include "daemon/core/traffic/traffic.h"
#include "lib/base/alloc.h"
#include "lib/store/sender.h"
#include "support/suite.h"

static const struct store_geometry geometry = {
    .spool_bytes = 4096,
    .lane_bytes = 512,
    .lane_hot_bytes = 512,
    .entry_bytes = 128,
    .overflow_bytes = 8192,
    .hold_bytes = 256,
    .slot_count = 2 * LEDGER_OLD_SLOTS,
    .alignment = 64,
};

static struct memory memory;
static struct traffic traffic = { .memory = &memory, .tuning.order = { 1024, 512 } };

static void *zeroed(size_t size)
{
    return memset(must(aligned_alloc(geometry.alignment, size)), 0, size);
}

static void open_view(unsigned level)
{
    ledger_close_view(&memory, ledger_freeze(&memory).bytes);
    ledger_open_view(&memory, memory.ledger->view + 1, level, memory.ledger->next_seq,
                     &(struct ledger_member){ .since = 1 }, 1, 0);
    traffic_resume(&traffic);
}

static void set_up(void)
{
    void *store = zeroed(store_size(&geometry));
    store_format(store, &geometry);
    store_attach(&memory.store, store);
    memory.ledger = must(calloc(1, ledger_size(&geometry, 1)));
}

/* Returns the slot, or -1. */
static int attach(bool control)
{
    int slot = ledger_vacancy(&memory, control);
    if (slot >= 0)
        ledger_attach(&memory, (unsigned)slot, zeroed(store_slot_size(&geometry)));
    return slot;
}

static enum outcome send_from(int slot, const char *channel)
{
    struct sender sender;
    sender_init(&sender, &memory.store, memory.slots[slot]);
    static const char data[80];
    while (!sender_post(&sender, RING_ALL, channel, data, sizeof data))
        traffic_fill(&traffic);
    for (unsigned step = 0; step < 100; step++)
        traffic_fill(&traffic);
    sender_reap(&sender, sender.posted, false);
    return sender.latest;
}

START_TEST(at_level_2_only_the_slots_that_it_knows_send_and_some_are_for_control)
{
    open_view(2);
    unsigned users = 0;
    while (attach(false) >= 0)
        users++;
    ck_assert_uint_eq(users, LEDGER_OLD_SLOTS - LEDGER_OLD_SLOTS_KEPT);

    open_view(3);
    int late = attach(false);
    ck_assert_int_eq(late, LEDGER_OLD_SLOTS);
    ck_assert_int_eq(send_from(late, "c"), OUTCOME_CONFIRMED);

    open_view(2);
    ck_assert_int_eq(send_from(late, "c"), OUTCOME_REFUSED);
    ck_assert_int_eq(send_from(attach(true), "c"), OUTCOME_CONFIRMED);
}
END_TEST

START_TEST(overflows_together_keep_to_their_budget)
{
    enum {
        SUBSCRIBERS = 30
    };
    open_view(3);
    for (unsigned i = 0; i < SUBSCRIBERS; i++)
        ledger_subscribe(&memory, (unsigned)attach(false), filter_make(channel_mask("c"), "c"),
                         false);
    int held = attach(false);
    for (unsigned sent = 0; send_from(held, "c") == OUTCOME_CONFIRMED; sent++)
        ck_assert_uint_lt(sent, 100);
    int other = attach(false);
    for (unsigned i = 0; i < 100; i++)
        ck_assert_int_eq(send_from(other, "d"), OUTCOME_CONFIRMED);

    uint64_t kept_bytes = 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < SUBSCRIBERS; i++) {
        bool awaited = memory.ledger->clients[i].awaited;
        ck_assert(overflow_is_overrun(&memory, i) != awaited);
        kept += awaited;
        kept_bytes += awaited ? overflow_unread(&memory, i) : 0;
    }
    ck_assert_uint_ge(kept, OVERFLOW_BUDGET);
    ck_assert_uint_le(kept_bytes, OVERFLOW_BUDGET * geometry.overflow_bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("slots");
    TCase *cases = tcase_create("slots");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, at_level_2_only_the_slots_that_it_knows_send_and_some_are_for_control);
    tcase_add_test(cases, overflows_together_keep_to_their_budget);
    suite_add_tcase(suite, cases);
    return suite;
}
