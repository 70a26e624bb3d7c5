/* The registry's state machine: several copies, fed by one ordered stream. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/registry/registry.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "support/suite.h"

enum {
    NODES = 4,
};

static struct node {
    struct registry *registry;
    uint64_t since; /* 0 while it is out of the ring */
    enum registry_outcome outcome;
} nodes[NODES];
static json_t *in_flight; /* [from, message] */
static uint64_t view_number;

static void broadcast(void *context, json_t *message)
{
    json_array_append_new(in_flight, json_pack("[io]", (int)((struct node *)context - nodes),
                                               json_deep_copy(message)));
}

static void applied(void *context, int32_t from, const json_t *operation,
                    enum registry_outcome outcome)
{
    (void)from;
    (void)operation;
    ((struct node *)context)->outcome = outcome;
}

static void changed(void *context, const char *key)
{
    (void)context;
    (void)key;
}

static void set_up(void)
{
    in_flight = json_array();
    view_number = 0;
    for (int i = 0; i < NODES; i++) {
        struct registry_hooks hooks = { &nodes[i], broadcast, applied, changed };
        nodes[i] = (struct node){ .registry = registry_create(&hooks) };
    }
}

static void tear_down(void)
{
    json_decref(in_flight);
    for (int i = 0; i < NODES; i++)
        registry_destroy(nodes[i].registry);
}

/* Make the nodes whose bits are set the members. What others had in flight is lost. */
static void change_view(unsigned members)
{
    struct view *view = view_copy(NULL, NODES);
    view->number = ++view_number;
    for (int i = 0; i < NODES; i++) {
        if (!(members & (1U << i)))
            nodes[i].since = 0;
        else if (nodes[i].since == 0)
            nodes[i].since = view_number;
        if (nodes[i].since != 0)
            view->nodes[view->count++] =
                (struct node_record){ .id = i + 1, .rank = i, .since = nodes[i].since };
    }
    view_sort(view);
    for (size_t i = json_array_size(in_flight); i-- > 0;) {
        if (nodes[json_integer_value(json_array_get(json_array_get(in_flight, i), 0))].since == 0)
            json_array_remove(in_flight, i);
    }
    for (int i = 0; i < NODES; i++) {
        if (nodes[i].since != 0)
            registry_view(nodes[i].registry, view, i + 1);
    }
    view_release(view);
}

static void deliver(int from, json_t *message)
{
    size_t size;
    char *bytes = registry_encode(message, &size);
    json_t *received = registry_decode(bytes, size);
    for (int i = 0; i < NODES; i++) {
        if (nodes[i].since != 0)
            registry_deliver(nodes[i].registry, from, received);
    }
    json_decref(received);
    free(bytes);
}

static bool deliver_next(void)
{
    const json_t *next = json_array_get(in_flight, 0);
    if (next)
        deliver((int)json_integer_value(json_array_get(next, 0)), json_array_get(next, 1));
    return json_array_remove(in_flight, 0) == 0;
}

static void settle(void)
{
    while (deliver_next())
        continue;
}

/* Deliver an operation ahead of whatever is in flight. `flag` may be "". */
static enum registry_outcome perform(int from, int client, const char *op, const char *key,
                                     const char *value, const char *flag)
{
    json_t *operation = json_pack("{si ss ss ss si sb}", "version", REGISTRY_VERSION, "op", op,
                                  "key", key, "value", value, "client", client, flag, true);
    deliver(from, operation);
    json_decref(operation);
    return nodes[from].outcome;
}

static const char *value_at(int node, const char *key)
{
    return json_string_value(registry_get(nodes[node].registry, key));
}

START_TEST(first_writer_of_a_name_wins)
{
    change_view(0x3);
    settle();
    ck_assert_int_eq(perform(0, 1, "put", "k", "a", REGISTRY_FLAG_IF_ABSENT), REGISTRY_DONE);
    ck_assert_int_eq(perform(1, 1, "put", "k", "b", REGISTRY_FLAG_IF_ABSENT), REGISTRY_TAKEN);
    ck_assert_str_eq(value_at(1, "k"), "a");
    ck_assert_int_eq(perform(1, 1, "delete", "k", "", ""), REGISTRY_DONE);
    ck_assert_int_eq(perform(1, 1, "delete", "k", "", ""), REGISTRY_ABSENT);
    ck_assert_int_eq(perform(1, 1, "explode", "k", "", ""), REGISTRY_INVALID);
}
END_TEST

START_TEST(owned_entries_go_with_their_client_or_node)
{
    change_view(0x7);
    settle();
    perform(1, 1, "put", "one", "", "");
    perform(1, 2, "put", "two", "", "");
    perform(1, 1, "put", "kept", "", REGISTRY_FLAG_HISTORY);
    perform(2, 1, "put", "other", "", "");
    perform(1, 1, "release", "", "", "");
    ck_assert(!value_at(0, "one") && value_at(0, "two") && value_at(0, "other"));
    change_view(0x5);
    ck_assert(!value_at(0, "two") && value_at(0, "other") && value_at(0, "kept"));
}
END_TEST

START_TEST(oldest_history_entries_make_room_and_owned_ones_are_refused)
{
    change_view(0x1);
    settle();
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
    change_view(0x3);
    ck_assert_uint_gt(json_array_size(in_flight), 1);
    settle();
    ck_assert(!value_at(1, "old0") && value_at(1, "old1") && value_at(1, "owned1"));
}
END_TEST

static void put_pinned(const char *key, const char *value)
{
    json_t *operation =
        json_pack("{si ss ss ss sb sb}", "version", REGISTRY_VERSION, "op", "put", "key", key,
                  "value", value, REGISTRY_FLAG_HISTORY, true, REGISTRY_FLAG_PINNED, true);
    deliver(0, operation);
    json_decref(operation);
}

START_TEST(pinned_entries_outlast_newer_ones_within_their_limits)
{
    change_view(0x1);
    settle();
    char large[REGISTRY_PINNED_ENTRY_BYTES + 1] = "", key[32];
    memset(large, 'x', REGISTRY_PINNED_ENTRY_BYTES);
    put_pinned("large", large);
    for (int i = 0; i <= REGISTRY_PINNED_MAX; i++) {
        snprintf(key, sizeof key, "pinned%d", i);
        put_pinned(key, "x");
    }
    change_view(0x3);
    settle();
    for (int i = 0; i <= REGISTRY_HISTORY_MAX - REGISTRY_PINNED_MAX; i++) {
        snprintf(key, sizeof key, "newer%d", i);
        perform(0, 1, "put", key, "x", REGISTRY_FLAG_HISTORY);
    }
    for (int node = 0; node < 2; node++) {
        ck_assert(!value_at(node, "large") && !value_at(node, "pinned0"));
        ck_assert(value_at(node, "pinned1"));
        ck_assert(!value_at(node, "newer0") && value_at(node, "newer1"));
    }
}
END_TEST

START_TEST(entrant_applies_what_overtook_its_snapshot)
{
    change_view(0x1);
    settle();
    perform(0, 1, "count", "jobs", "", "");
    change_view(0x3);
    perform(0, 1, "count", "jobs", "", "");
    ck_assert(!registry_is_synced(nodes[1].registry));
    settle();
    ck_assert(registry_is_synced(nodes[1].registry));
    ck_assert_uint_eq(registry_counter(nodes[1].registry, "jobs"), 2);
}
END_TEST

static char *describe(int node)
{
    json_t *state = json_pack("[oI]", registry_list(nodes[node].registry, ""),
                              (json_int_t)registry_counter(nodes[node].registry, "a"));
    char *text = json_dumps(state, 0);
    json_decref(state);
    return text;
}

static void check_agreement(int seed)
{
    char *first = NULL;
    for (int i = 0; i < NODES; i++) {
        if (nodes[i].since == 0)
            continue;
        ck_assert_msg(registry_is_synced(nodes[i].registry), "seed %d: %d is behind", seed, i);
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
    change_view(0x3);
    for (int step = 0; step < 2000; step++) {
        int choice = rand_r(&seed) % 20, from = rand_r(&seed) % NODES;
        char key[] = { (char)('a' + rand_r(&seed) % 6), '\0' };
        char value[] = { (char)('a' + step % 26), '\0' };
        if (choice < 2) {
            change_view(1 + rand_r(&seed) % 15);
        } else if (choice < 5) {
            deliver_next();
        } else if (choice == 5) {
            settle();
            check_agreement(_i);
        } else if (nodes[from].since != 0 && registry_is_synced(nodes[from].registry)) {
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
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_set_timeout(cases, 30);
    tcase_add_test(cases, first_writer_of_a_name_wins);
    tcase_add_test(cases, owned_entries_go_with_their_client_or_node);
    tcase_add_test(cases, oldest_history_entries_make_room_and_owned_ones_are_refused);
    tcase_add_test(cases, pinned_entries_outlast_newer_ones_within_their_limits);
    tcase_add_test(cases, entrant_applies_what_overtook_its_snapshot);
    tcase_add_loop_test(cases, copies_agree_however_views_and_snapshots_interleave, 0, 20);
    tcase_add_loop_test(cases, a_value_travels_as_it_is_unless_a_snapshot_could_not_carry_it, 0,
                        COUNT_OF(travelling));
    suite_add_tcase(suite, cases);
    return suite;
}
