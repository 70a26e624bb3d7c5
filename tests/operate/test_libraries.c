/* A libfabric that is too old, or that goes round the gate, is refused. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/cluster.h"

#define PROBE BUILD_DIR "/daemon/ringd-probe"
#define CLAIM BUILD_DIR "/tests/operate/libfabric_claim.so"

static char old_libfabric[TEST_PATH_SIZE]; /* Debian 12's, which is 1.17 */

static void preload(const char *first, const char *second)
{
    char both[4096];
    snprintf(both, sizeof both, "%s %s", first, second);
    setenv("LD_PRELOAD", both, true);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", true);
}

static void claim(const char *version)
{
    setenv("FABRIC_CLAIM", test_file("claim", version, strlen(version)), true);
}

static void assert_probe_fails(const char *probe, const char *reason)
{
    struct command run = command_finish(command_start(ARGS(probe), NULL));
    ck_assert_int_eq(run.status, 1);
    ck_assert_contains(run.out, reason);
}

START_TEST(an_old_libfabric_is_refused_by_name)
{
    preload(old_libfabric, "");
    assert_probe_fails(PROBE, "libfabric 1.17 loses large messages");
    daemon_start(cluster_node(0), NULL, NULL);
    daemon_await_failure(cluster_node(0),
                         ARGS("libfabric 1.17", "1.18 or later", "scripts/install"));
}
END_TEST

START_TEST(full_frames_show_an_old_libfabric_whatever_it_claims)
{
    claim("1.18");
    preload(CLAIM, old_libfabric);
    assert_probe_fails(PROBE, "a full frame");
    daemon_start(cluster_node(0), NULL, NULL);
    daemon_await_failure(cluster_node(0), ARGS("a full frame"));
}
END_TEST

START_TEST(every_engine_checks_the_version)
{
    struct daemon *daemon = cluster_node(0);
    claim("1.18");
    preload(CLAIM, "");
    cluster_start(1);
    claim("1.14");
    kill((pid_t)daemon_number(daemon, "engine_pid"), SIGKILL);
    AWAIT(daemon_said(daemon, "libfabric 1.14 loses large messages"));
    daemon_end(daemon, SIGKILL);
}
END_TEST

START_TEST(a_bypassed_gate_fails_the_probe)
{
    assert_probe_fails(BUILD_DIR "/tests/operate/ungated-probe", "keeping to the gate");
}
END_TEST

/* A daemon takes the engine that lies beside it. */
START_TEST(a_bypassed_gate_fails_the_link)
{
    const char *ringd = test_path("ringd");
    ck_assert_int_eq(command_finish(command_start(ARGS("cp", RINGD, ringd), NULL)).status, 0);
    ck_assert_int_eq(symlink(BUILD_DIR "/tests/operate/ungated-engine", test_path("ringd-engine")),
                     0);
    struct daemon *first = cluster_node(0);
    struct daemon *second = cluster_node(1);
    first->program = second->program = ringd;
    cluster_start(1);
    daemon_start(second, first, NULL);
    const char *reason = "failed: it came up without its pass being checked";
    AWAIT(daemon_said(first, reason) || daemon_said(second, reason));
}
END_TEST

static bool find_old_libfabric(void)
{
    glob_t found;
    if (glob("/usr/lib/*/libfabric.so.1.20.*", 0, NULL, &found) == 0)
        snprintf(old_libfabric, sizeof old_libfabric, "%s", found.gl_pathv[0]);
    globfree(&found);
    return old_libfabric[0] != '\0';
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("libraries");
    TCase *cases = cluster_case(suite, "libraries");
    if (find_old_libfabric()) {
        tcase_add_test(cases, an_old_libfabric_is_refused_by_name);
        tcase_add_test(cases, full_frames_show_an_old_libfabric_whatever_it_claims);
    } else {
        fputs("skipped: two cases need libfabric 1.17, Debian 12's libfabric1\n", stderr);
    }
    tcase_add_test(cases, every_engine_checks_the_version);
    tcase_add_test(cases, a_bypassed_gate_fails_the_probe);
    tcase_add_test(cases, a_bypassed_gate_fails_the_link);
    return suite;
}
