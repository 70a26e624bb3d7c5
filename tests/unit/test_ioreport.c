/* Plans, advice, and the text and the page that show them. */
#include <stdlib.h>
#include <string.h>

#include "io/report/plan.h"
#include "io/report/report.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/suite.h"

struct setting {
    const char *hosts; /* a letter for each rank */
    int64_t first, size, piece, stripe;
    const char *hints; /* KEY=VALUE ... */
};

static json_t *hints_of(const char *text)
{
    json_t *hints = json_object();
    char key[64];
    char value[64];
    for (int used; sscanf(text, " %63[^=]=%63s%n", key, value, &used) == 2; text += used)
        json_object_set_new(hints, key, json_string(value));
    return hints;
}

/* Takes the reference to `hints`. */
static json_t *plan_with(const struct setting *setting, json_t *hints, struct error *error)
{
    static const char *const names[] = { "a", "b", "c" };
    const char *hosts[16];
    int ranks = (int)strlen(setting->hosts);
    for (int rank = 0; rank < ranks; rank++)
        hosts[rank] = names[setting->hosts[rank] - 'a'];
    json_t *report = plan_report(&(struct plan){ ranks, hosts, hosts, hints, IO_WRITE,
                                                 setting->first, setting->first + setting->size - 1,
                                                 setting->piece, setting->stripe },
                                 error);
    json_decref(hints);
    return report;
}

static json_t *plan_of(const struct setting *setting)
{
    struct error error;
    json_t *report = plan_with(setting, hints_of(setting->hints), &error);
    ck_assert_msg(report != NULL, "%s", error.text);
    return report;
}

static json_t *first_of(const json_t *object, const char *key)
{
    return json_array_get(json_object_get(object, key), 0);
}

/* What strace saw each rank write, under MPICH 5.0.2. */
static const struct {
    struct setting setting;
    const char *written;
} observed[] = {
    { { "aaaaa", 1000, 1455, 97, 0, "cb_config_list=*:* cb_nodes=4" },
      "0:1000-1363 1:1364-1727 2:1728-2091 3:2092-2454 " },
    { { "aaaaaa", 500, 24000, 1000, 0, "cb_config_list=*:* cb_nodes=3 striping_unit=4096" },
      "0:500-8191 1:8192-16383 2:16384-24499 " },
    { { "aaaa", 0, 4000, 100, 0, "cb_config_list=*:* romio_min_fdomain_size=1500" },
      "0:0-1499 1:1500-2999 2:3000-3999 " },
    { { "aaaa", 0, 4096, 256, 0, "cb_nodes=4" }, "0:0-4095 " },
    { { "aaaa", 0, 1200, 100, 0, "cb_config_list=*:2 striping_unit=400" }, "0:0-799 1:800-1199 " },
    { { "aaaa", 2100, 800, 50, 0, "cb_config_list=*:* striping_unit=1024" }, "2:2100-2899 " },
    { { "aaaa", 0, 400, 100, 0, "cb_config_list=*:* cb_nodes=2" },
      "0:0-99 1:100-199 2:200-299 3:300-399 " },
    { { "aaaa", 0, 400, 100, 0, "cb_config_list=*:* cb_nodes=2 romio_cb_write=enable" },
      "0:0-199 1:200-399 " },
};

START_TEST(plans_agree_with_observed_runs)
{
    json_t *report = plan_of(&observed[_i].setting);
    char text[200] = "";
    size_t i;
    json_t *row;
    json_array_foreach (rows_of_call(first_of(first_of(report, "files"), "calls")), i, row)
        text_append(text, sizeof text, "%lld:%lld-%lld ", number_at(row, "rank"),
                    number_at(row, "first"), number_at(row, "last"));
    ck_assert_str_eq(text, observed[_i].written);
    json_decref(report);
}
END_TEST

static const struct {
    struct setting setting;
    const char *kinds;
} troubles[] = {
    { { "abab", 0, 1 << 20, 64, 4096, "" }, "" },
    { { "a", 0, 1 << 20, 64, 4096, "" }, "" },
    { { "abab", 0, 1 << 20, 64, 0, "cb_config_list=*:2 cb_nodes=2" }, "one_node " },
    { { "aaab", 0, 1 << 20, 64, 0, "cb_nodes=4" }, "capped " },
    { { "abc", 0, 3 << 20, 64, 0, "cb_nodes=9" }, "" },
    { { "abc", 0, 4000, 10, 0, "romio_min_fdomain_size=2000" }, "idle " },
    { { "abc", 0, 2048, 10, 0, "striping_unit=1024" }, "idle " },
    { { "abab", 0, 2048, 10, 0, "cb_config_list=*:2 striping_unit=1024" }, "idle " },
    { { "ab", 0, 4400, 10, 0, "striping_unit=4096" }, "uneven " },
    { { "ab", 0, 4400, 10, 0, "romio_min_fdomain_size=4000" }, "uneven " },
    { { "abc", 0, 1000000, 64, 65536, "" }, "straddles_stripes " },
    { { "abc", 0, 300, 100, 0, "" }, "independent " },
    { { "abc", 0, 3000, 100, 0, "romio_cb_write=disable" }, "independent " },
};

START_TEST(advice_fits_the_numbers_and_its_hints_mend_them)
{
    const struct setting *setting = &troubles[_i].setting;
    json_t *report = plan_of(setting);
    json_t *hints = hints_of(setting->hints);
    char kinds[100] = "";
    size_t i;
    json_t *advice;
    json_array_foreach (json_object_get(first_of(report, "files"), "advice"), i, advice) {
        text_append(kinds, sizeof kinds, "%s ", text_at(advice, "kind"));
        json_object_update(hints, json_object_get(advice, "hints"));
    }
    ck_assert_str_eq(kinds, troubles[_i].kinds);

    struct error error;
    json_t *mended = plan_with(setting, hints, &error);
    ck_assert_ptr_nonnull(mended);
    ck_assert_str_eq(text_at(first_of(first_of(mended, "files"), "advice"), "text"), "");
    json_decref(mended);
    json_decref(report);
}
END_TEST

static const struct {
    const char *hints, *complaint;
} refusals[] = {
    { "striping_unit=1M", "with no unit" },
    { "cb_nodes=-1", "whole number" },
    { "cb_buffer_size=0", "from 1 to" },
    { "cb_config_list=nobody", "MPI_File_open would fail" },
};

START_TEST(hints_that_would_misfire_are_refused)
{
    struct error error;
    ck_assert_ptr_null(plan_with(&observed[0].setting, hints_of(refusals[_i].hints), &error));
    ck_assert_ptr_nonnull(strstr(error.text, refusals[_i].complaint));
}
END_TEST

enum form {
    TEXT,
    OFFSET,
    HTML,
    FORMS,
};

static char *shown(const json_t *report, enum form form)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (form == TEXT)
        report_write_text(out, report, true);
    else if (form == OFFSET)
        report_write_offset(out, report, 1364);
    else
        report_write_html(out, report);
    fclose(out);
    return text;
}

static void expect(const json_t *report, enum form form, const char *part)
{
    char *text = shown(report, form);
    ck_assert_msg(strstr(text, part) != NULL, "no \"%s\" in:\n%.2000s", part, text);
    free(text);
}

START_TEST(the_table_the_map_and_the_offset_name_the_aggregator)
{
    json_t *report = plan_of(&observed[0].setting);
    expect(report, TEXT,
           "1  a      1364   1727    364  ............############........................\n");
    expect(report, OFFSET, "call 1, write: rank 1 on a, the aggregator of bytes 1364-1727\n");
    expect(report, HTML, "<title>rank 1 on a: 364 bytes in 1364-1727</title>");
    json_decref(report);
}
END_TEST

START_TEST(ignored_hints_and_other_algorithms_are_named)
{
    json_t *report = plan_of(
        &(struct setting){ "ab", 0, 4000, 1, 0, "cb_node=2 romio_cb_read=on romio_cb_pfr=enable" });
    expect(report, TEXT, "cb_node=2, asked for at open; MPI did not take it up");
    expect(report, TEXT, "romio_cb_read=on, asked for at open; in effect is automatic");
    expect(report, TEXT, ": not modelled\n");
    expect(report, OFFSET, "1 call not searched");
    json_decref(report);
}
END_TEST

// NOLINTNEXTLINE(misc-no-recursion)
static void replace_strings(json_t *value, const char *text)
{
    size_t i;
    const char *key;
    json_t *inner;
    json_string_set(value, text);
    json_array_foreach (value, i, inner)
        replace_strings(inner, text);
    json_object_foreach (value, key, inner)
        replace_strings(inner, text);
}

START_TEST(every_string_stays_text)
{
    json_t *report = plan_of(&observed[3].setting);
    json_object_set_new(report, "program", json_string(""));
    replace_strings(report, "\x1b[2J'\"><xmp>");
    char *text = shown(report, (enum form)_i);
    ck_assert_ptr_null(strchr(text, '\x1b'));
    ck_assert_ptr_nonnull(
        strstr(text, _i == HTML ? "\\x1b[2J&#39;&#34;&#62;&#60;xmp" : "\\x1b[2J"));
    ck_assert(_i != HTML || strstr(text, "<xmp") == NULL);
    free(text);
    json_decref(report);
}
END_TEST

START_TEST(what_a_report_lacks_is_said)
{
    json_t *records = json_pack("{s:{s:i, s:s}, s:{s:i, s:{s:i}}}", "new", "version", 3, "path",
                                "f", "rest", "version", 1, "untraced", "too_many_files", 44);
    json_t *report = report_assemble(7, NULL, records, 0);
    ck_assert_uint_eq(json_array_size(json_object_get(report, "files")), 0);
    expect(report, TEXT, "44 files left out");
    expect(report, TEXT, "1 file left out: the record is from a later release");
    expect(report, HTML, "earliest files may be missing");
    json_decref(report);
    json_decref(records);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ioreport");
    TCase *tests = tcase_create("ioreport");
    tcase_add_loop_test(tests, plans_agree_with_observed_runs, 0, COUNT_OF(observed));
    tcase_add_loop_test(tests, advice_fits_the_numbers_and_its_hints_mend_them, 0,
                        COUNT_OF(troubles));
    tcase_add_loop_test(tests, hints_that_would_misfire_are_refused, 0, COUNT_OF(refusals));
    tcase_add_test(tests, the_table_the_map_and_the_offset_name_the_aggregator);
    tcase_add_test(tests, ignored_hints_and_other_algorithms_are_named);
    tcase_add_loop_test(tests, every_string_stays_text, 0, FORMS);
    tcase_add_test(tests, what_a_report_lacks_is_said);
    suite_add_tcase(suite, tests);
    return suite;
}
