/* The window of type A, which follows the time of a lap. */
#include "daemon/engine/window.h"
#include "support/suite.h"

static const struct {
    uint64_t laps_us[3];
    uint64_t bytes;
} cases[] = {
    { { 0, 0, 0 }, 2 * MIB },
    { { 9000, 200, 9000 }, 2 * MIB },
    { { 9000, 1499, 2000 }, 3000 * KIB },
    { { 3000, 50000, 3000 }, 4 * MIB },
};

START_TEST(the_shortest_lap_sets_the_window)
{
    struct window window = { 0 };
    ck_assert_uint_eq(window_bytes(&window), 2 * MIB);
    uint64_t now_us = 1, end = 0;
    for (size_t i = 0; i < COUNT_OF(cases[_i].laps_us); i++) {
        window_note_append(&window, end += 100, now_us);
        window_note_stable(&window, end, now_us += cases[_i].laps_us[i]);
    }
    ck_assert_uint_eq(window_bytes(&window), cases[_i].bytes);
}
END_TEST

START_TEST(other_entries_neither_begin_nor_end_a_lap)
{
    struct window window = { 0 };
    window_note_append(&window, 100, 1000);
    window_note_stable(&window, 50, 1010);
    window_note_append(&window, 200, 3990);
    window_note_stable(&window, 200, 4000);
    ck_assert_uint_eq(window_bytes(&window), 4 * MIB);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("window");
    TCase *laps = tcase_create("window");
    suite_add_tcase(suite, laps);
    tcase_add_loop_test(laps, the_shortest_lap_sets_the_window, 0, COUNT_OF(cases));
    tcase_add_test(laps, other_entries_neither_begin_nor_end_a_lap);
    return suite;
}
