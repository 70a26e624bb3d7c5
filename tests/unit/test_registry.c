/* The registry's state machine: several copies, fed by one ordered stream. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "support/copies.h"
#include "support/suite.h"

/* Deliver an operation ahead of whatever is in flight. `flag` may be "". */
static enum registry_outcome perform(int from, int client, const char *op, const char *key,
                                     const char *value, const char *flag)
{
    json_t *operation = json_pack("{si ss ss ss si sb}", "version", 1, "op", op, "key", key,
                                  "value", value, "client", client, flag, true);
    copies_deliver(from, operation);
    json_decref(operation);
    return copies[from].result.outcome;
}

static const char *value_at(int node, const char *key)
{
    return json_string_value(
        json_object_get(operations_find_own(&copies[node].registry.table, key), "value"));
}

START_TEST(first_writer_of_a_name_wins)
{
    copies_change_view(0x3);
    copies_settle();
    ck_assert_int_eq(perform(0, 1, "put", "k", "a", REGISTRY_FLAG_IF_ABSENT), REGISTRY_DONE);
    ck_assert_int_eq(perform(1, 1, "put", "k", "b", REGISTRY_FLAG_IF_ABSENT), REGISTRY_TAKEN);
    ck_assert_str_eq(value_at(1, "k"), "a");
    ck_assert_int_eq(perform(1, 1, "put", "k", "b", ""), REGISTRY_NOT_OWNER);
    ck_assert_int_eq(perform(0, 2, "delete", "k", "", ""), REGISTRY_NOT_OWNER);
    ck_assert_int_eq(perform(1, 1, "delete", "k", "", "force"), REGISTRY_DONE);
    ck_assert_int_eq(perform(1, 1, "delete", "k", "", ""), REGISTRY_ABSENT);
    ck_assert_int_eq(perform(1, 1, "explode", "k", "", ""), REGISTRY_INVALID);
}
END_TEST

START_TEST(owned_entries_go_with_their_client_or_node)
{
    copies_change_view(0x7);
    copies_settle();
    perform(1, 1, "put", "one", "", "");
    perform(1, 2, "put", "two", "", "");
    perform(1, 1, "put", "kept", "", REGISTRY_FLAG_HISTORY);
    perform(2, 1, "put", "other", "", "");
    perform(1, 1, "release", "", "", "");
    ck_assert(!value_at(0, "one") && value_at(0, "two") && value_at(0, "other"));
    copies_change_view(0x5);
    ck_assert(!value_at(0, "two") && value_at(0, "other") && value_at(0, "kept"));
}
END_TEST

START_TEST(oldest_history_entries_make_room_and_owned_ones_are_refused)
{
    copies_change_view(0x1);
    copies_settle();
    char *big = calloc(1, RING_REGISTRY_VALUE_MAX + 1);
    memset(big, 'x', RING_REGISTRY_VALUE_MAX);
    char key[16];
    for (int i = 0; i < 4; i++) {
        snprintf(key, sizeof key, "owned%d", i);
        ck_assert_int_eq(perform(0, 1, "put", key, big, ""), i < 3 ? REGISTRY_DONE : REGISTRY_FULL);
    }
    ck_assert_int_eq(perform(0, 1, "put", "owned0", big, ""), REGISTRY_DONE);
    for (int i = 0; i < 16; i++) {
        snprintf(key, sizeof key, "old%d", i);
        ck_assert_int_eq(perform(0, 1, "put", key, big, REGISTRY_FLAG_HISTORY), REGISTRY_DONE);
    }
    free(big);
    copies_change_view(0x3);
    copies_settle();
    ck_assert(!value_at(1, "old0") && value_at(1, "old1") && value_at(1, "owned1"));
}
END_TEST

static void put_pinned(const char *key, const char *value)
{
    json_t *operation =
        json_pack("{si ss ss ss sb sb}", "version", 1, "op", "put", "key", key, "value", value,
                  REGISTRY_FLAG_HISTORY, true, REGISTRY_FLAG_PINNED, true);
    copies_deliver(0, operation);
    json_decref(operation);
}

START_TEST(pinned_entries_are_never_crowded_out_but_refused_at_their_limit)
{
    copies_change_view(0x1);
    copies_settle();
    char key[32];
    for (int i = 0; i <= REGISTRY_PINNED_MAX; i++) {
        snprintf(key, sizeof key, "pinned%d", i);
        put_pinned(key, "x");
    }
    put_pinned("pinned1", "a longer value");
    copies_change_view(0x3);
    copies_settle();
    for (int i = 0; i <= REGISTRY_HISTORY_MAX; i++) {
        char newer[32];
        snprintf(newer, sizeof newer, "newer%d", i);
        perform(0, 1, "put", newer, "x", REGISTRY_FLAG_HISTORY);
    }
    for (int node = 0; node < 2; node++) {
        ck_assert(value_at(node, "pinned0") && !value_at(node, key));
        ck_assert_str_eq(value_at(node, "pinned1"), "a longer value");
        ck_assert(!value_at(node, "newer0") && value_at(node, "newer1"));
    }
}
END_TEST

static void put_guarded(int node, int client, const char *key, const char *guard, bool clears)
{
    json_t *operation = json_pack("{si ss ss ss sb ss sb si}", "version", 1, "op", "put", "key",
                                  key, "value", "guarded", REGISTRY_FLAG_HISTORY, true, "guard",
                                  guard, "clears", clears, "client", client);
    copies_deliver(node, operation);
    json_decref(operation);
}

START_TEST(a_guarded_put_needs_a_pinned_guard_or_its_own_and_may_clear_what_is_below)
{
    copies_change_view(0x1);
    copies_settle();
    put_guarded(0, 1, "job/1/kill", "job/1", false);
    ck_assert(!value_at(0, "job/1/kill"));
    put_pinned("job/1", "running");
    put_pinned("job/10", "running");
    put_guarded(0, 1, "job/1/kill", "job/1", false);
    ck_assert(value_at(0, "job/1/kill"));
    perform(0, 1, "put", "job/1/live", "x", "");
    put_guarded(0, 2, "job/1", "job/1/live", true);
    ck_assert_str_eq(value_at(0, "job/1"), "running");
    put_guarded(0, 1, "job/1", "job/1/live", true);
    ck_assert_str_eq(value_at(0, "job/1"), "guarded");
    ck_assert(!value_at(0, "job/1/kill") && !value_at(0, "job/1/live") && value_at(0, "job/10"));
    put_guarded(0, 1, "job/1/kill", "job/1", false);
    ck_assert(!value_at(0, "job/1/kill"));
}
END_TEST

START_TEST(entrant_applies_what_overtook_its_snapshot)
{
    copies_change_view(0x1);
    copies_settle();
    perform(0, 1, "count", "jobs", "", "");
    copies_change_view(0x3);
    copies_step();
    perform(0, 1, "count", "jobs", "", "");
    ck_assert(!registry_is_current(&copies[1].registry));
    copies_settle();
    ck_assert(registry_is_current(&copies[1].registry));
    ck_assert_str_eq(text_at(table_get(&copies[1].registry.table, KIND_COUNTER, "jobs"), "value"),
                     "2");
}
END_TEST

/* Below level 3, only ringd's own entries are kept alike, and not their revisions. */
static char *describe(int node)
{
    json_t *state = json_array(), *entry;
    const char *key;
    unsigned kinds = copies_protocol < REGISTRY_PROTOCOL ? KIND_LEASED : KIND_COUNT;
    for (unsigned kind = 0; kind < kinds; kind++) {
        json_object_foreach (copies[node].registry.table.entries[kind], key, entry)
            json_array_append_new(
                state,
                json_pack("[i, s, s, I]", kind, key, text_at(entry, "value"),
                          copies_protocol < REGISTRY_PROTOCOL ? 0 : number_at(entry, "revision")));
    }
    char *text = json_dumps(state, 0);
    json_decref(state);
    return text;
}

static void check_agreement(int seed)
{
    char *first = NULL;
    for (int i = 0; i < COPIES; i++) {
        if (copies[i].since == 0)
            continue;
        ck_assert_msg(registry_is_current(&copies[i].registry), "seed %d: %d is behind", seed, i);
        char *text = describe(i);
        if (!first)
            first = strdup(text);
        ck_assert_msg(strcmp(first, text) == 0, "seed %d: %s differs from %s", seed, text, first);
        free(text);
    }
    free(first);
}

START_TEST(copies_agree_however_views_and_snapshots_interleave)
{
    static const char *const ops[] = { "put", "put", "put", "delete", "count", "release" };
    static const char *const flags[] = { "", REGISTRY_FLAG_HISTORY, REGISTRY_FLAG_IF_ABSENT };
    unsigned seed = (unsigned)_i;
    copies_protocol = _i % 2 ? PROTOCOL_NEWEST : PROTOCOL_OLDEST;
    copies_change_view(0x3);
    for (int step = 0; step < 2000; step++) {
        int choice = rand_r(&seed) % 20, from = rand_r(&seed) % COPIES;
        char key[] = { (char)('a' + rand_r(&seed) % 6), '\0' };
        char value[] = { (char)('a' + step % 26), '\0' };
        if (choice < 2) {
            copies_protocol =
                _i % 4 < 2 ? copies_protocol : (uint16_t)(PROTOCOL_OLDEST + rand_r(&seed) % 2);
            copies_change_view(1 | rand_r(&seed) % 16);
        } else if (choice < 5) {
            copies_step();
        } else if (choice == 5) {
            copies_settle();
            check_agreement(_i);
        } else if (copies[from].since != 0 && registry_is_current(&copies[from].registry)) {
            perform(from, step % 2, ops[rand_r(&seed) % 6], key, value, flags[step % 3]);
        }
    }
}
END_TEST

#define BYTES(text) text, sizeof(text) - 1

static const struct {
    const char *bytes;
    size_t size;
    const char *value; /* NULL for none */
} travelling[] = {
    { BYTES("{\"op\":\"put\"}"), NULL },
    { BYTES("{\"op\":\"put\"}\n"), "" },
    { BYTES("{\"op\":\"put\"}\n{\"a\":\n\"caf\xc3\xa9\"}"), "{\"a\":\n\"caf\xc3\xa9\"}" },
    { BYTES("{\"op\":\"put\"}\n\"\xff\""), NULL },
    { BYTES("{\"op\":\"put\"}\n1\0"), NULL },
};

START_TEST(a_value_travels_as_it_is_unless_a_snapshot_could_not_carry_it)
{
    json_t *message = registry_decode(travelling[_i].bytes, travelling[_i].size);
    ck_assert_pstr_eq(json_string_value(json_object_get(message, "op")), "put");
    ck_assert_pstr_eq(json_string_value(json_object_get(message, "value")), travelling[_i].value);
    json_decref(message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("registry");
    TCase *cases = tcase_create("registry");
    tcase_add_checked_fixture(cases, copies_open, copies_close);
    tcase_set_timeout(cases, 30);
    tcase_add_test(cases, first_writer_of_a_name_wins);
    tcase_add_test(cases, owned_entries_go_with_their_client_or_node);
    tcase_add_test(cases, oldest_history_entries_make_room_and_owned_ones_are_refused);
    tcase_add_test(cases, pinned_entries_are_never_crowded_out_but_refused_at_their_limit);
    tcase_add_test(cases,
                   a_guarded_put_needs_a_pinned_guard_or_its_own_and_may_clear_what_is_below);
    tcase_add_test(cases, entrant_applies_what_overtook_its_snapshot);
    tcase_add_loop_test(cases, copies_agree_however_views_and_snapshots_interleave, 0, 20);
    tcase_add_loop_test(cases, a_value_travels_as_it_is_unless_a_snapshot_could_not_carry_it, 0,
                        COUNT_OF(travelling));
    suite_add_tcase(suite, cases);
    return suite;
}
