/* The PMI-1 server that the supervisor runs for its engine. */
#include <stdio.h>

#include "daemon/engine/pmi.h"
#include "lib/base/util.h"
#include "support/suite.h"

static struct pmi pmi;

static void set_up(void)
{
    pmi_open(&pmi, "kvs-1");
}

static void tear_down(void)
{
    pmi_close(&pmi);
}

/* The answer, or NULL if the server hangs up. */
static const char *ask(const char *request)
{
    static char answer[PMI_LINE_MAX];
    char line[2 * PMI_LINE_MAX];
    snprintf(line, sizeof line, "%s", request);
    return pmi_answer(&pmi, line, answer) ? answer : NULL;
}

START_TEST(it_serves_an_engines_whole_life)
{
    static const char *const dialogue[][2] = {
        { "cmd=init pmi_version=1 pmi_subversion=1",
          "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n" },
        { "cmd=get_maxes", "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n" },
        { "cmd=get_my_kvsname", "cmd=my_kvsname rc=0 kvsname=kvs-1\n" },
        { "cmd=get kvsname=kvs-1 key=k", "cmd=get_result rc=1 msg=not_found\n" },
        { "cmd=put  kvsname=kvs-1 value=a=b key=k ", "cmd=put_result rc=0\n" },
        { "cmd=barrier_in", "cmd=barrier_out\n" },
        { "cmd=get kvsname=kvs-1 key=k", "cmd=get_result rc=0 value=a=b\n" },
        { "cmd=lookup_name service=k", "cmd=lookup_result rc=1 msg=not_found\n" },
        { "cmd=publish_name service=k port=tag#0$c#7F$", "cmd=publish_result rc=0\n" },
        { "cmd=lookup_name service=k", "cmd=lookup_result rc=0 port=tag#0$c#7F$\n" },
        { "cmd=finalize", "cmd=finalize_ack\n" },
    };
    for (size_t i = 0; i < COUNT_OF(dialogue); i++)
        ck_assert_pstr_eq(ask(dialogue[i][0]), dialogue[i][1]);
}
END_TEST

static const char *const nonsense[] = { "", "cmd", "cmd=", "cmd=ini", "cmd=abort", "cmd=\xff" };

START_TEST(nonsense_and_abort_end_the_dialogue)
{
    ck_assert_ptr_null(ask(nonsense[_i]));
}
END_TEST

START_TEST(values_are_limited_in_size_and_number)
{
    char request[PMI_LINE_MAX];
    ck_assert_contains(ask("cmd=put key=k"), "rc=1");
    snprintf(request, sizeof request, "cmd=put key=k value=%01025d", 0);
    ck_assert_contains(ask(request), "rc=1");
    for (int i = 0; i <= 64; i++) {
        snprintf(request, sizeof request, "cmd=put key=k%d value=%01024d", i, i);
        ck_assert_contains(ask(request), i < 64 ? "rc=0" : "rc=1");
    }
    ck_assert_contains(ask("cmd=get key=k63"), "0063\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pmi");
    TCase *cases = tcase_create("pmi");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, it_serves_an_engines_whole_life);
    tcase_add_loop_test(cases, nonsense_and_abort_end_the_dialogue, 0, COUNT_OF(nonsense));
    tcase_add_test(cases, values_are_limited_in_size_and_number);
    suite_add_tcase(suite, cases);
    return suite;
}
