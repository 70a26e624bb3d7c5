/* Values, locks and barriers in the registry, and its copies on disk. In texts, ' stands for ". */
#include <stdlib.h>

#include "lib/ring/protocol.h"
#include "support/copies.h"
#include "support/suite.h"

static json_t *parse(const char *text)
{
    char copy[256];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    return json_loads(copy, 0, NULL);
}

/* Takes the reference to `operation`. */
static enum registry_outcome perform(int from, json_t *operation)
{
    ck_assert_int_eq(json_object_set_new(operation, "version", json_integer(2)), 0);
    copies_deliver(from, operation);
    json_decref(operation);
    return copies[from].result.outcome;
}

static enum registry_outcome commit(int from, const char *steps)
{
    return perform(from, json_pack("{s:s, s:o}", "op", "commit", "steps", parse(steps)));
}

static const struct table *table_at(int node)
{
    return &copies[node].registry.table;
}

static const json_t *entry_at(int node, const char *key)
{
    return operations_find_value(table_at(node), key);
}

static void start(unsigned members)
{
    copies_change_view(members);
    copies_settle();
}

static void put_and_confirm(const char *key)
{
    perform(0,
            json_pack("{s:s, s:[{s:s, s:s}]}", "op", "commit", "steps", "key", key, "value", "x"));
    copies_settle();
    ck_assert_uint_eq(copies[0].registry.confirmed, table_at(0)->revision);
}

static void restart_all(void)
{
    for (unsigned i = 0; i < COPIES; i++) {
        copies_restart(i);
        copies[i].bytes_received = 0;
    }
}

static void tick_all(uint64_t now_ms)
{
    for (unsigned i = 0; i < COPIES; i++) {
        if (copies[i].since != 0)
            registry_tick(&copies[i].registry, now_ms, false);
    }
    copies_settle();
}

static bool holds(int node)
{
    bool is_holder;
    queue_find(table_at(node), KIND_LOCK, "l", registry_owner(&copies[node].registry, 0),
               &is_holder);
    return is_holder;
}

START_TEST(a_commit_changes_all_its_keys_under_one_revision_or_none)
{
    start(0x3);
    ck_assert_int_eq(commit(0, "[{'key':'a','value':'1','if_revision':0},{'key':'b','value':'2'}]"),
                     REGISTRY_DONE);
    uint64_t revision = unsigned_at(entry_at(1, "a"), "revision");
    ck_assert(revision == table_at(1)->revision &&
              revision == unsigned_at(entry_at(1, "b"), "revision"));
    ck_assert_int_eq(
        commit(1, "[{'key':'b','delete':true},{'key':'a','value':'3','if_revision':0}]"),
        REGISTRY_TAKEN);
    ck_assert(entry_at(0, "b") && copies[1].result.revision == revision &&
              table_at(0)->revision == revision);
    ck_assert_int_eq(commit(1, "[{'key':'a','value':'3'},{'key':'a','delete':true}]"),
                     REGISTRY_INVALID);
    ck_assert_int_eq(commit(1, "[]"), REGISTRY_INVALID);
}
END_TEST

START_TEST(a_leased_value_is_its_owners_and_ends_with_it)
{
    start(0x3);
    commit(1, "[{'key':'a','value':'1','lease':true}]");
    ck_assert_int_eq(commit(0, "[{'key':'a','value':'2'}]"), REGISTRY_NOT_OWNER);
    ck_assert_int_eq(commit(0, "[{'key':'a','delete':true}]"), REGISTRY_NOT_OWNER);
    start(0x1);
    ck_assert_ptr_null(entry_at(0, "a"));
}
END_TEST

START_TEST(a_full_registry_refuses_and_evicts_nothing)
{
    start(0x1);
    char *big = memset(calloc(1, KV_VALUE_MAX + 1), 'x', KV_VALUE_MAX), key[16];
    unsigned count = 0;
    do {
        snprintf(key, sizeof key, "k%u", count++);
    } while (perform(0, json_pack("{s:s, s:[{s:s, s:s}]}", "op", "commit", "steps", "key", key,
                                  "value", big)) == REGISTRY_DONE);
    free(big);
    ck_assert_int_eq(copies[0].result.outcome, REGISTRY_FULL);
    ck_assert(count == REGISTRY_STORED_BYTES / KV_VALUE_MAX && entry_at(0, "k0"));
    ck_assert_int_eq(commit(0, "[{'key':'k0','delete':true}]"), REGISTRY_DONE);
}
END_TEST

START_TEST(a_change_is_confirmed_only_once_a_quorum_has_it_on_disk)
{
    start(0x7);
    copies[2].disk_hangs = true;
    commit(0, "[{'key':'a','value':'1'}]");
    copies_settle();
    uint64_t first = table_at(0)->revision;
    ck_assert_uint_eq(copies[2].registry.confirmed, first);
    copies[1].disk_hangs = true;
    commit(0, "[{'key':'a','value':'2'}]");
    copies_settle();
    ck_assert_uint_eq(copies[0].registry.confirmed, first);
}
END_TEST

START_TEST(after_a_power_cut_the_newest_copy_counts_and_equal_ones_are_not_sent)
{
    start(0x7);
    copies[0].disk_hangs = true;
    put_and_confirm("a");
    restart_all();
    start(0x7);
    ck_assert(entry_at(0, "a") && table_at(0)->digest == table_at(2)->digest);
    ck_assert_uint_gt(copies[0].bytes_received, 0);
    ck_assert_uint_lt(copies[2].bytes_received, 200);
    ck_assert_uint_eq(copies[0].registry.confirmed, table_at(0)->revision);
}
END_TEST

START_TEST(a_stale_quorum_waits_for_the_copy_that_reaches_the_floor)
{
    start(0x1);
    put_and_confirm("a");
    copies_change_view(0x7);
    restart_all();
    start(0x6);
    ck_assert(copies[1].registry.transfer.stuck && !copies[1].registry.synced);
    start(0x7);
    ck_assert(entry_at(2, "a") && copies[0].notices[REGISTRY_MAY_LACK] == 0);
}
END_TEST

START_TEST(a_tail_torn_at_any_byte_loses_nothing_before_it)
{
    start(0x1);
    put_and_confirm("a");
    size_t before = copies[0].file.size;
    put_and_confirm("b");
    for (size_t size = copies[0].file.size; size-- > before;) {
        copies[0].file.size = size;
        copies_restart(0);
        ck_assert(copies[0].finding == JOURNAL_SOUND && entry_at(0, "a") && !entry_at(0, "b"));
    }
}
END_TEST

START_TEST(damage_at_any_byte_before_the_last_line_is_found)
{
    start(0x1);
    put_and_confirm("a");
    size_t before = copies[0].file.size;
    put_and_confirm("b");
    for (size_t at = 0; at < before; at++) {
        copies[0].file.data[at] ^= 4;
        copies_restart(0);
        ck_assert_msg(copies[0].finding == JOURNAL_DAMAGED, "byte %zu", at);
        copies[0].file.data[at] ^= 4;
    }
}
END_TEST

START_TEST(a_damaged_copy_waits_for_the_absent_and_is_replaced)
{
    start(0x7);
    copies[2].disk_hangs = true;
    put_and_confirm("a");
    copies[0].file.data[40] ^= 1;
    restart_all();
    start(0x5);
    ck_assert(copies[0].registry.transfer.stuck);
    start(0x7);
    copies_restart(0);
    ck_assert(copies[0].finding == JOURNAL_SOUND && entry_at(0, "a"));
}
END_TEST

START_TEST(a_file_from_a_later_release_is_refused)
{
    image_append_line(&copies[0].file, json_pack("{s:i}", "format", JOURNAL_FORMAT + 1));
    copies_restart(0);
    ck_assert_int_eq(copies[0].finding, JOURNAL_TOO_NEW);
}
END_TEST

START_TEST(the_file_does_not_outgrow_what_it_holds)
{
    start(0x1);
    for (unsigned i = 0; i < 10000; i++)
        put_and_confirm(i % 2 ? "a" : "b");
    uint64_t digest = table_at(0)->digest;
    ck_assert_uint_lt(copies[0].file.size, 600 * KIB);
    copies_restart(0);
    ck_assert_uint_eq(table_at(0)->digest, digest);
}
END_TEST

START_TEST(a_copy_that_differs_is_found_and_replaced)
{
    start(0x7);
    put_and_confirm("a");
    table_place(&copies[0].registry.table, KIND_STORED, "a", NULL);
    tick_all(1000);
    ck_assert(copies[0].notices[REGISTRY_DIFFERED] == 1 &&
              copies[1].notices[REGISTRY_DIFFERED] == 0);
    copies_restart(0);
    ck_assert_ptr_nonnull(entry_at(0, "a"));
}
END_TEST

START_TEST(locks_go_in_order_and_a_lost_holders_only_after_its_lease)
{
    start(0x7);
    for (int node = 2; node >= 0; node--)
        ck_assert_int_eq(perform(node, parse("{'op':'lock','key':'l','lease_ms':5000}")),
                         REGISTRY_DONE);
    ck_assert_int_eq(perform(0, parse("{'op':'lock','key':'l','at_once':true,'client':9}")),
                     REGISTRY_TAKEN);
    ck_assert(holds(2) && !holds(1));
    start(0x3);
    tick_all(1000);
    tick_all(6500);
    ck_assert(!holds(1));
    tick_all(7000);
    ck_assert(holds(1) && !holds(0));
    perform(1, parse("{'op':'unlock','key':'l'}"));
    ck_assert(holds(0));
}
END_TEST

START_TEST(a_lock_that_was_held_at_a_restart_of_all_waits_out_its_lease)
{
    bool was_held = _i == 1;
    start(0x7);
    perform(1, parse("{'op':'lock','key':'l','lease_ms':5000}"));
    if (!was_held)
        perform(1, parse("{'op':'unlock','key':'l'}"));
    copies_settle();
    restart_all();
    start(0x7);
    perform(0, parse("{'op':'lock','key':'l'}"));
    tick_all(1000);
    ck_assert(holds(0) != was_held);
    tick_all(7000);
    ck_assert(holds(0));
}
END_TEST

START_TEST(a_leaver_waits_until_those_who_stay_have_saved_what_it_confirmed)
{
    start(0x3);
    copies[1].disk_hangs = _i == 1;
    put_and_confirm("k");
    ck_assert(!registry_hand_over(&copies[0].registry));
    copies_settle();
    ck_assert(registry_hand_over(&copies[0].registry) != copies[1].disk_hangs);
    commit(1, "[{'key':'late','value':'x'}]");
    copies_settle();
    ck_assert_uint_lt(copies[0].registry.confirmed, table_at(0)->revision);
}
END_TEST

START_TEST(a_barrier_counts_only_those_who_still_wait)
{
    start(0x7);
    const char *enter = "{'op':'barrier','key':'b','count':2}";
    perform(2, parse(enter));
    start(0x3);
    for (unsigned round = 0; round < 2; round++) {
        perform(0, parse(enter));
        ck_assert_ptr_null(copies[0].result.passed);
        ck_assert_int_eq(perform(1, parse("{'op':'barrier','key':'b','count':3}")), REGISTRY_TAKEN);
        perform(1, parse(enter));
        ck_assert_ptr_nonnull(copies[0].result.passed);
    }
}
END_TEST

START_TEST(a_watch_gives_every_change_or_knows_that_it_cannot)
{
    start(0x1);
    const struct recent *recent = &copies[0].registry.recent;
    uint64_t from = table_at(0)->revision, revision = from;
    commit(0, "[{'key':'ab','value':'1'},{'key':'b','value':'2'}]");
    commit(0, "[{'key':'ab','value':'3','lease':true}]");
    commit(0, "[{'key':'ab','delete':true}]");
    json_t *changes = recent_list(recent, "a", &revision, UINT32_MAX);
    ck_assert(json_array_size(changes) == 3 &&
              !json_object_get(json_array_get(changes, 2), "value"));
    ck_assert_str_eq(text_at(json_array_get(changes, 1), "value"), "3");
    json_decref(changes);
    for (unsigned i = 0; i < 40000 && recent->since <= from; i++)
        commit(0, "[{'key':'b','value':'2'}]");
    ck_assert_uint_gt(recent->since, from);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("registry_values");
    TCase *cases = tcase_create("registry_values");
    tcase_add_checked_fixture(cases, copies_open, copies_close);
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_commit_changes_all_its_keys_under_one_revision_or_none);
    tcase_add_test(cases, a_leased_value_is_its_owners_and_ends_with_it);
    tcase_add_test(cases, a_full_registry_refuses_and_evicts_nothing);
    tcase_add_test(cases, a_change_is_confirmed_only_once_a_quorum_has_it_on_disk);
    tcase_add_test(cases, after_a_power_cut_the_newest_copy_counts_and_equal_ones_are_not_sent);
    tcase_add_test(cases, a_stale_quorum_waits_for_the_copy_that_reaches_the_floor);
    tcase_add_test(cases, a_tail_torn_at_any_byte_loses_nothing_before_it);
    tcase_add_test(cases, damage_at_any_byte_before_the_last_line_is_found);
    tcase_add_test(cases, a_damaged_copy_waits_for_the_absent_and_is_replaced);
    tcase_add_test(cases, a_file_from_a_later_release_is_refused);
    tcase_add_test(cases, the_file_does_not_outgrow_what_it_holds);
    tcase_add_test(cases, a_copy_that_differs_is_found_and_replaced);
    tcase_add_test(cases, locks_go_in_order_and_a_lost_holders_only_after_its_lease);
    tcase_add_loop_test(cases, a_lock_that_was_held_at_a_restart_of_all_waits_out_its_lease, 0, 2);
    tcase_add_loop_test(cases, a_leaver_waits_until_those_who_stay_have_saved_what_it_confirmed, 0,
                        2);
    tcase_add_test(cases, a_barrier_counts_only_those_who_still_wait);
    tcase_add_test(cases, a_watch_gives_every_change_or_knows_that_it_cannot);
    suite_add_tcase(suite, cases);
    return suite;
}
