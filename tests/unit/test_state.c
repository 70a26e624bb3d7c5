/* The state file, starting from one that release 0.1.0 wrote. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/cluster/state.h"
#include "lib/base/file.h"
#include "support/scratch.h"

static char *text;
static size_t size;
static struct identity identity;
static struct saved_state saved;
static struct error error;

static void read_fixture(void)
{
    text = file_read(FIXTURES "/0.1.0/ring/d/state.json", MIB, &size, NULL);
    ck_assert_ptr_nonnull(text);
}

static void release(void)
{
    view_assign(&saved.view, NULL);
    view_assign(&saved.accepted, NULL);
}

static int parse(size_t length)
{
    release();
    return state_parse(text, length, &identity, &saved, &error);
}

static void assert_as_in_fixture(void)
{
    ck_assert_uint_eq(identity.id, 5475015933939931);
    ck_assert_uint_eq(identity.incarnation, 1);
    ck_assert_str_eq(identity.name, "d");
    const struct view *view = saved.view;
    ck_assert_uint_eq(view->ring, 7256099505509989);
    ck_assert_uint_eq(view->number, 7);
    ck_assert_int_eq(view->next_rank, 5);
    ck_assert_uint_eq(view->member_count, 3);
    ck_assert_int_eq(view_find(view, identity.id)->rank, 3);
    const struct node_record *absent = view_find_name(view, "e");
    ck_assert_int_eq(absent->standing, STANDING_STOPPED);
    ck_assert_str_eq(absent->address, "127.86.0.5:17470");
    ck_assert_int_eq(absent->last_seen, 1798372141);
}

START_TEST(format_1_opens_and_survives_saving)
{
    ck_assert_msg(parse(size) == 0, "%s", error.text);
    assert_as_in_fixture();
    ck_assert(!identity.departed && !saved.accepted);

    identity.departed = true;
    saved.promised = 513;
    saved.accepted_ballot = 257;
    saved.accepted = view_copy(saved.view, 0);
    saved.accepted->number++;
    /* Each field that may be left out, since the checksum depends on their order. */
    identity.joining = saved.accepted->nodes[0].engine_failed = true;
    saved.accepted->key = saved.accepted->key_since = saved.accepted->nodes[0].last_seen = 1;
    saved.accepted->floor = (struct registry_position){ 1, 1 };
    saved.accepted->ancestor_count = 1;
    saved.accepted->protocol = PROTOCOL_NEWEST;
    saved.accepted->nodes[0].speaks = (struct levels){ PROTOCOL_NEWEST, PROTOCOL_NEWEST };
    ck_assert_int_eq(state_save(scratch_directory(), &identity, &saved, &error), 0);
    release();
    ck_assert_int_eq(state_load(scratch_directory(), &identity, &saved, &error), 0);
    assert_as_in_fixture();
    ck_assert(identity.departed && saved.promised == 513 && saved.accepted_ballot == 257);
    ck_assert_uint_eq(saved.accepted->number, 8);
}
END_TEST

START_TEST(every_truncation_is_damage)
{
    for (size_t length = 0; length < size; length++)
        ck_assert(parse(length) != 0 && strstr(error.text, "damaged") && !saved.view);
}
END_TEST

START_TEST(every_flipped_bit_is_noticed)
{
    for (size_t i = 0; i < size; i++) {
        text[i] ^= 1;
        ck_assert_msg(parse(size) != 0, "byte %zu can change", i);
        text[i] ^= 1;
    }
}
END_TEST

START_TEST(a_newer_format_is_not_called_damage)
{
    strstr(text, "\"format\": 1")[strlen("\"format\": ")] = '9';
    ck_assert_int_ne(parse(size), 0);
    ck_assert_contains(error.text, "format 9, from a newer ringd");
}
END_TEST

START_TEST(only_a_missing_file_is_a_fresh_start)
{
    ck_assert_int_eq(state_load("/nonexistent", &identity, &saved, &error), 0);
    ck_assert(identity.id == 0 && !saved.view);
    ck_assert_int_ne(state_load(scratch_file("", 0), &identity, &saved, &error), 0);

    static char huge[4 * MIB + 1];
    char path[64];
    snprintf(path, sizeof path, "%s/state.json", scratch_directory());
    ck_assert_int_eq(file_replace(path, huge, sizeof huge), 0);
    ck_assert_int_ne(state_load(scratch_directory(), &identity, &saved, &error), 0);
    ck_assert_contains(error.text, "too large");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state");
    TCase *cases = scratch_case(suite, "state");
    tcase_add_checked_fixture(cases, read_fixture, release);
    tcase_add_test(cases, format_1_opens_and_survives_saving);
    tcase_add_test(cases, every_truncation_is_damage);
    tcase_add_test(cases, every_flipped_bit_is_noticed);
    tcase_add_test(cases, a_newer_format_is_not_called_damage);
    tcase_add_test(cases, only_a_missing_file_is_a_fresh_start);
    return suite;
}
