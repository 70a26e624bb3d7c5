/* The list of copies that a node is offered. */
#include "jobs/protocol/copy.h"
#include "lib/base/util.h"
#include "support/suite.h"

static int offer(struct copy_list *list, const char *name, mode_t kind)
{
    struct bytes fields = { 0 };
    struct error error;
    fields_add(&fields, "name=%s", name);
    fields_add(&fields, "mode=%u", kind | 0644);
    fields_add(&fields, "target=..");
    fields_add(&fields, "hash=%064d", 0);
    int result = copy_take(list, &fields, &error);
    bytes_clear(&fields);
    return result;
}

static const struct {
    const char *name;
    int result;
} names[] = {
    { "dir/\xff\n", 0 }, { "..x", 0 },      { "", -1 },         { "..", -1 },    { "../x", -1 },
    { "/x", -1 },        { "dir/..", -1 },  { "dir/../x", -1 }, { "dir/", -1 },  { "dir//x", -1 },
    { "link/x", -1 },    { "other/x", -1 }, { "link", -1 },     { "dir/.", -1 },
};

START_TEST(no_name_leads_outside)
{
    struct copy_list list = { 0 };
    ck_assert(offer(&list, "dir", S_IFDIR) == 0 && offer(&list, "link", S_IFLNK) == 0);
    ck_assert_int_eq(offer(&list, names[_i].name, S_IFREG), names[_i].result);
    copy_clear(&list);
}
END_TEST

START_TEST(list_has_a_limit)
{
    struct copy_list list = { 0 };
    char name[16];
    do
        snprintf(name, sizeof name, "%zu", list.count);
    while (list.count <= COPY_COUNT_MAX && offer(&list, name, S_IFDIR) == 0);
    ck_assert_uint_eq(list.count, COPY_COUNT_MAX);
    copy_clear(&list);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("copy");
    TCase *tests = tcase_create("list");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, no_name_leads_outside, 0, COUNT_OF(names));
    tcase_add_test(tests, list_has_a_limit);
    suite_add_tcase(suite, tests);
    return suite;
}
