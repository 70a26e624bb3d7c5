/* Numbers, suggestions and terminal-safe output. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"
#include "support/suite.h"

static const char *const not_numbers[] = {
    "", "-1", "+1", " 1", "1 ", "1x", "0x10", "0", "101", "99999999999999999999999",
};

START_TEST(numbers_are_whole_and_in_range)
{
    uint64_t value = 0;
    ck_assert(!text_to_number(not_numbers[_i], 1, 100, &value));
    ck_assert(text_to_number("100", 1, 100, &value));
    ck_assert_uint_eq(value, 100);
}
END_TEST

static const struct {
    const char *typed;
    const char *shown; /* or NULL if it is refused */
} sizes[] = {
    { "1000", "1000" }, { "2048", "2K" },     { "512m", "512M" }, { "1.5G", "1.5G" },
    { "4 GiB", "4G" },  { "1024T", "1024T" }, { "2GB", "2G" },    { "999", NULL },
    { "", NULL },       { "G", NULL },        { "-1G", NULL },    { "1025T", NULL },
    { "1e3K", NULL },   { "0x10K", NULL },    { "1000.5", NULL }, { "1Gx", NULL },
    { "1.2.3G", NULL }, { "1,5G", NULL },
};

START_TEST(sizes_are_read_and_shown_with_units)
{
    uint64_t bytes = 0;
    ck_assert_int_eq(text_to_size(sizes[_i].typed, 1000, &bytes), sizes[_i].shown != NULL);
    struct size_text shown = text_from_size(bytes);
    ck_assert_str_eq(shown.text, sizes[_i].shown != NULL ? sizes[_i].shown : "0");
}
END_TEST

START_TEST(distance_counts_edits_and_ignores_case)
{
    ck_assert_uint_eq(text_distance("STATUS", "status"), 0);
    ck_assert_uint_eq(text_distance("stats", "status"), 1);
    ck_assert_uint_eq(text_distance("kitten", "sitting"), 3);
    ck_assert_uint_eq(text_distance("", "abc"), 3);
}
END_TEST

START_TEST(control_characters_are_shown_not_obeyed)
{
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    static const char bytes[] = "é\t\033[2J\0\xff\xc2\x9b";
    char *shown = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&shown, &size);
    text_print_safe(out, bytes, sizeof bytes - 1);
    fclose(out);
    ck_assert_str_eq(shown, "é\t\\x1b[2J\\x00\\xff\\xc2\\x9b");
    free(shown);
}
END_TEST

START_TEST(bytes_that_are_not_utf8_are_spelt_out)
{
    json_t *text = utf8_json_string("caf\xc3\xa9 \xe9t\xed\xa0\x80\xc3");
    ck_assert_str_eq(json_string_value(text), "caf\xc3\xa9 \\xe9t\\xed\\xa0\\x80\\xc3");
    json_decref(text);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *cases = tcase_create("text");
    tcase_add_loop_test(cases, numbers_are_whole_and_in_range, 0, COUNT_OF(not_numbers));
    tcase_add_loop_test(cases, sizes_are_read_and_shown_with_units, 0, COUNT_OF(sizes));
    tcase_add_test(cases, distance_counts_edits_and_ignores_case);
    tcase_add_test(cases, control_characters_are_shown_not_obeyed);
    tcase_add_test(cases, bytes_that_are_not_utf8_are_spelt_out);
    suite_add_tcase(suite, cases);
    return suite;
}
