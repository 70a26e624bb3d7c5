/* Hostfiles and node sets: each is obeyed, or refused with its place and cause. */
#include <stdlib.h>
#include <string.h>

#include "jobs/protocol/hostfile_path.h"
#include "lib/base/util.h"
#include "support/suite.h"

static const struct ring_member nodes[] = {
    { 0, "a", "10.0.0.1:7470", "" },      { 1, "b.lab.example", "10.0.0.2:7470", "" },
    { 3, "Gpu1", "[fd00::3]:7470", "" },  { 4, "twin.x", "10.0.0.9:7470", "" },
    { 5, "twin.y", "10.0.0.9:7471", "" },
};
static const struct ring_members ring = { .rank = 3, .count = COUNT_OF(nodes), .members = nodes };

struct example {
    const char *text;
    size_t count;
    const char *expected; /* the placement, or how the error starts */
};

static const struct example hostfiles[] = {
    { "a:2\ngpu1\n", 0, "a:2,Gpu1:1" },
    { "a slots=2 max_slots=3\ngpu1 SLOTS = 1", 0, "a:2,Gpu1:1" },
    { "a max-slots=3", 0, "a:3" },
    { "a\na\ngpu1\nA\n", 0, "a:2,Gpu1:1,a:1" },
    { "\xef\xbb\xbf# mine\r\n\r\n\ta:2 # two\r\ngpu1\xc2\xa0\r\n", 0, "a:2,Gpu1:1" },
    { "a\rgpu1\r", 0, "a:1,Gpu1:1" },
    { "B\na.lab.example\nb.lab.example.", 0, "b.lab.example:1,a:1,b.lab.example:1" },
    { "10.0.0.2:2\nfd00:0::3\n[fd00::3]:2", 0, "b.lab.example:2,Gpu1:3" },
    { "localhost\n127.0.0.1", 0, "Gpu1:2" },
    { "a:4\ngpu1:4", 5, "a:4,Gpu1:1" },
    { "a:2\ngpu1", 5, "a:2,Gpu1:1,a:2" },
    { "a slots=2 max_slots=3\ngpu1", 7, "a:2,Gpu1:1,a:1,Gpu1:3" },
    { "a max_slots=2\na\n", 4, "F:2: max_slots allows 3 processes in all, not 4" },
    { "", 0, "F: it names no hosts" },
    { "# a\n\n", 0, "F: it names no hosts" },
    { "a\r\n\r\nc\r\n", 1, "F:3: \"c\" is not in the ring, whose members are a, b.lab.example," },
    { "b.elsewhere", 0, "F:1: \"b.elsewhere\" is not in the ring" },
    { "twin", 0, "F:1: \"twin\" could be twin.x or twin.y" },
    { "10.0.0.9", 0, "F:1: \"10.0.0.9\" could be twin.x or twin.y" },
    { "a:0", 0, "F:1: the count is \"0\"" },
    { "a:", 0, "F:1: the count is \"\"" },
    { "a:-1", 0, "F:1: the count is \"-1\"" },
    { "10.0.0.1:7470", 0, "F:1: the count is \"7470\"" },
    { "a:2 slots=3", 0, "F:1: the count is given twice" },
    { "a slots=4 max_slots=2", 0, "F:1: 4 slots are more than max_slots=2" },
    { "a gpu1", 0, "F:1: cannot obey \"gpu1\"" },
    { "a 4", 0, "F:1: cannot obey \"4\"" },
    { "a ifhn=eth1", 0, "F:1: cannot obey \"ifhn=eth1\"" },
    { "a,gpu1", 0, "F:1: \"a,gpu1\" does not start with a host" },
    { "me@a", 0, "F:1: \"me@a\" does not start with a host" },
    { "gpu[1]:2\n10.0.0.[1-2] slots=3", 0, "Gpu1:2,a:3,b.lab.example:3" },
    { "gpu[01]", 0, "F:1: \"gpu01\" is not in the ring" },
    { "a\ngpu[1,08-10]", 0, "F:2: \"gpu08\" is not in the ring" },
    { "gpu[2-1]", 0, "F:1: \"gpu[2-1]\" has a bad range" },
    { "gpu[1", 0, "F:1: \"gpu[1\" has a bad range" },
    { "gpu[1,]", 0, "F:1: \"gpu[1,]\" has a bad range" },
    { "n[1-99][1-99]", 0, "F:1: \"n[1-99][1-99]\" stands for more than 4096 hosts" },
    { "a.one\na\nA.one.org", 0, "a:3" },
    { "a.one.org\na.two.org", 0,
      "F:2: \"a.one.org\" and \"a.two.org\" would both be the member a" },
    { "a", 65537, "F: 65537 processes are more than a job's limit" },
};

static const struct example sets[] = {
    { NULL, 0, "a:1,b.lab.example:1,Gpu1:1,twin.x:1,twin.y:1" },
    { NULL, 2, "a:1,b.lab.example:1" },
    { "GPU1,0", 3, "a:1,Gpu1:1,a:1" },
    { "1-3,b", 0, "b.lab.example:1,Gpu1:1" },
    { "2", 0, "\"2\" is not in the ring" },
    { "3-1", 0, "\"3-1\" is not in the ring" },
    { "10.0.0.[1,2],gpu[1]", 0, "a:1,b.lab.example:1,Gpu1:1" },
    { "^a,^3-4", 0, "b.lab.example:1,twin.y:1" },
    { "^b,0-3", 0, "a:1,Gpu1:1" },
    { "a,^a", 0, "no node is chosen" },
    { "^c", 0, "\"c\" is not in the ring" },
    { "a.one,a.two", 0, "\"a.one\" and \"a.two\" would both be" },
    { ",", 2, "no node is chosen" },
};

static void check(int result, struct placement *placement, const struct error *error,
                  const char *expected)
{
    if (result < 0) {
        ck_assert_msg(strstr(error->text, expected) == error->text, "got: %s", error->text);
        return;
    }
    char *text = placement_format(placement);
    ck_assert_str_eq(text, expected);
    free(text);
    placement_clear(placement);
}

START_TEST(hostfile_is_obeyed_or_refused)
{
    const struct example *example = &hostfiles[_i];
    struct hostfile file;
    struct placement placement;
    struct error error;
    int result = hostfile_parse("F", example->text, strlen(example->text), &file, &error);
    if (result == 0)
        result = placement_by_hostfile(&ring, &file, example->count, &placement, &error);
    check(result, &placement, &error, example->expected);
    hostfile_clear(&file);
}
END_TEST

START_TEST(set_is_dealt_in_ring_order)
{
    struct placement placement;
    struct error error;
    int result = placement_deal(&ring, sets[_i].text, sets[_i].count, &placement, &error);
    check(result, &placement, &error, sets[_i].expected);
}
END_TEST

START_TEST(list_reads_like_a_file)
{
    struct placement placement;
    struct error error;
    check(placement_by_list(&ring, "hosts", "a:2, gpu1", 0, &placement, &error), &placement, &error,
          "a:2,Gpu1:1");
    check(placement_by_list(&ring, "hosts", "a,z", 0, &placement, &error), &placement, &error,
          "hosts: \"z\" is not in the ring");
}
END_TEST

START_TEST(what_is_not_a_hostfile_is_refused)
{
    struct hostfile file;
    struct error error;
    ck_assert_int_eq(hostfile_parse("F", "\xff\xfe\x61\0", 4, &file, &error), -1);
    ck_assert_ptr_nonnull(strstr(error.text, "UTF-16"));
    ck_assert_int_eq(hostfile_read("/dev/zero", &file, &error), -1);
    ck_assert_ptr_nonnull(strstr(error.text, "limit"));
    ck_assert_int_eq(hostfile_read("/", &file, &error), -1);
    ck_assert_ptr_nonnull(strstr(error.text, "Is a directory"));
}
END_TEST

START_TEST(imagined_ring_has_each_host_once)
{
    struct hostfile file;
    struct placement placement;
    struct error error;
    ck_assert_int_eq(hostfile_parse_list("F", "x:2,y,X.lab", &file, &error), 0);
    struct ring_members *imagined = placement_imagine_ring(&file);
    ck_assert_uint_eq(imagined->count, 2);
    check(placement_by_hostfile(imagined, &file, 0, &placement, &error), &placement, &error,
          "x:2,y:1,x:1");
    free(imagined);
    hostfile_clear(&file);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("hosts");
    TCase *cases = tcase_create("hosts");
    tcase_add_loop_test(cases, hostfile_is_obeyed_or_refused, 0, COUNT_OF(hostfiles));
    tcase_add_loop_test(cases, set_is_dealt_in_ring_order, 0, COUNT_OF(sets));
    tcase_add_test(cases, list_reads_like_a_file);
    tcase_add_test(cases, what_is_not_a_hostfile_is_refused);
    tcase_add_test(cases, imagined_ring_has_each_host_once);
    suite_add_tcase(suite, cases);
    return suite;
}
