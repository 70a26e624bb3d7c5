/* PMI's requests as MPICH writes them, and the process mapping as it reads it. */
#include <string.h>

#include "jobs/protocol/pmi_format.h"
#include "lib/base/util.h"
#include "support/suite.h"

START_TEST(spawn_request_ends_with_its_last_program)
{
    static const char text[] = "mcmd=spawn\ntotspawns=2\nspawnssofar=1\narg1=endcmd\nendcmd\n"
                               "mcmd=spawn\ntotspawns=2\nspawnssofar=2\narg1=a b=c\nendcmd\n";
    const size_t size = sizeof text - 1;
    for (size_t part = 0; part < size; part++)
        ck_assert_uint_eq(pmi_request_size(text, part), 0);
    ck_assert_uint_eq(pmi_request_size(text, size), size);

    struct bytes first = { 0 }, second = { 0 };
    size_t used = pmi_parse_program(text, size, &first);
    ck_assert_uint_eq(pmi_parse_program(text + used, size - used, &second), size - used);
    ck_assert_str_eq(fields_get(&first, "arg1"), "endcmd");
    ck_assert_str_eq(fields_get(&second, "arg1"), "a b=c");
    bytes_clear(&first);
    bytes_clear(&second);
}
END_TEST

START_TEST(service_name_keeps_its_spaces)
{
    static const char text[] = "cmd=publish_name service=my own port=tag#0$\ncmd=finalize\n";
    struct bytes fields = { 0 };
    pmi_parse_line(text, pmi_request_size(text, sizeof text - 1), &fields);
    ck_assert_str_eq(fields_get(&fields, "cmd"), "publish_name");
    ck_assert_str_eq(fields_get(&fields, "service"), "my own");
    ck_assert_str_eq(fields_get(&fields, "port"), "tag#0$");
    bytes_clear(&fields);
}
END_TEST

static const struct {
    size_t count;
    unsigned nodes[8];
    const char *mapping;
} mappings[] = {
    { 3, { 0, 0, 0 }, "(vector,(0,1,1))" },
    { 7, { 0, 1, 2, 0, 1, 2, 0 }, "(vector,(0,3,1))" },
    { 5, { 0, 0, 1, 1, 2 }, "(vector,(0,2,2),(2,1,1))" },
    { 5, { 0, 1, 1, 2, 1 }, "(vector,(0,1,1),(1,1,2),(2,1,1),(1,1,1))" },
};

START_TEST(mapping_is_one_period_in_blocks)
{
    char text[PMI_VALUE_MAX];
    ck_assert(pmi_format_mapping(mappings[_i].nodes, mappings[_i].count, text));
    ck_assert_str_eq(text, mappings[_i].mapping);
}
END_TEST

START_TEST(mapping_that_does_not_fit_is_withheld)
{
    unsigned nodes[200];
    for (unsigned i = 0; i < COUNT_OF(nodes); i++)
        nodes[i] = 2 * i;
    char text[PMI_VALUE_MAX];
    ck_assert(!pmi_format_mapping(nodes, COUNT_OF(nodes), text));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pmi_format");
    TCase *cases = tcase_create("pmi_format");
    tcase_add_test(cases, spawn_request_ends_with_its_last_program);
    tcase_add_test(cases, service_name_keeps_its_spaces);
    tcase_add_loop_test(cases, mapping_is_one_period_in_blocks, 0, COUNT_OF(mappings));
    tcase_add_test(cases, mapping_that_does_not_fit_is_withheld);
    suite_add_tcase(suite, cases);
    return suite;
}
