/* Help, suggestions, completion and colour; and that the man pages and the example config keep up
 * with the programs. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/cluster.h"

/* Before each script. `offer WORD...` prints what completes the last word. */
static const char prelude[] =
    "set -eu -o pipefail; cd \"$1\"; PATH=$2/ctl:$2/daemon:$PATH\n"
    "source conf/ringctl.bash\n"
    "offer() { COMP_WORDS=(\"$@\") COMP_CWORD=$(($# - 1));"
    "  \"_$1\" \"$1\" \"${@: -1}\" \"${@: -2:1}\"; echo \"${COMPREPLY[*]}\"; }\n"
    "page() { sed 's/\\\\-/-/g; s/\\\\f.//g' \"man/$1\"; }\n"
    "commands=$(offer ringctl ''); [[ $commands == status*doctor* ]]\n";

/* Returns what a bash script prints. */
static const char *bash(const char *script)
{
    char whole[4096] = "";
    text_append(whole, sizeof whole, "%s%s", prelude, script);
    struct command run =
        command_finish(command_start(ARGS("bash", "-c", whole, "-", SOURCE_DIR, BUILD_DIR), NULL));
    ck_assert_msg(run.status == 0, "status %d: %.900s", run.status, run.err);
    return run.out;
}

/* Each prints what is amiss. */
static const char *const audits[] = {
    "for c in $commands; do help=$(ringctl $c --help);"
    "  grep -qE \"^  (.* )?ringctl $c\\b\" <<<$help || echo $c has no example; done",

    "for c in $commands; do ringctl $c --help | awk -v c=$c 'length > 100 { print c, $0 }'; done",

    /* These only pass on the output of other programs, or have none. */
    "for c in $commands; do [[ $c =~ ^(exec|kill|logs|attach|detach|drain|resume)$ ||"
    " $(offer ringctl $c --j) == --json ]] ||"
    "  echo $c has no --json; done",

    "man=$(page ringctl.1); for c in $commands; do"
    "  grep -q \"^.SS $c\\b\" <<<$man || echo no section on $c;"
    "  for o in $(offer ringctl $c --); do [[ $man == *$o* ]] || echo no word of $c $o; done; done",

    /* --help comes twice in case the option takes a value. Some are for "io plan" or "io tune". */
    "rejects() { [[ $(ringctl \"$@\" --help --help 2>&1) == *'unknown option'* ]]; };"
    "for c in $commands; do for o in $(offer ringctl $c --); do"
    "  if rejects $c $o && rejects $c plan $o && rejects $c tune $o; then"
    "    echo $c does not take $o; fi; done; done",

    "man=$(page ringd.8); options=$(offer ringd -); [[ $options == *--join*--token-file* ]];"
    "for o in $options; do [[ $man == *$o* ]] || echo no word of $o; done",

    "names=$(grep -oP '{ FIELD\\(\\K\\w+' daemon/supervisor/config.c); for s in $names; do"
    "  grep -q \"^#$s = \" conf/ringd.conf || echo $s is not in the example;"
    "  grep -qE \"^\\.BR? (.* )?$s\\b\" man/ringd.conf.5 || echo $s is not in the page; done",

    "names=$(grep -oP '\\b(ring_\\w+(?=\\()|RING_\\w\\w+)' lib/ring/ring.h); for n in $names; do"
    "  grep -qw $n man/ring.3 || echo no word of $n; done",
};

START_TEST(help_and_manual_cover_the_programs)
{
    ck_assert_str_eq(bash(audits[_i]), "");
}
END_TEST

START_TEST(example_config_is_valid_with_and_without_its_settings)
{
    ck_assert_str_eq(
        bash("ringd --check-config --config conf/ringd.conf\n"
             "ringd --check-config --config <(sed -E 's/^#(\\w+ = )/\\1/' conf/ringd.conf)"),
        "The settings are valid.\nThe settings are valid.\n");
}
END_TEST

static const struct {
    const char *arguments[3];
    const char *answer;
} slips[] = {
    { { "stauts" }, "did you mean \"status\"?" },
    { { "DOCTOR" }, "did you mean \"doctor\"?" },
    { { "help", "metric" }, "did you mean \"metrics\"?" },
    { { "xylophone" }, "unknown command \"xylophone\"\n" },
    { { "\033[2J" }, "unknown command \"\\x1b[2J\"" },
    { { "top", "--intreval" }, "did you mean --interval?" },
    { { "top", "--interval" }, "--interval needs a value" },
    { { "top", "--interval=0" }, "use at least 0.1" },
    { { "doctor", "a", "b" }, "give one HOST" },
};

START_TEST(a_slip_gets_a_suggestion)
{
    const char *const *words = slips[_i].arguments;
    struct command run = ctl(cluster_node(0), NULL, ARGS(words[0], words[1], words[2]));
    ck_assert_int_eq(run.status, 2);
    ck_assert_str_eq(run.out, "");
    ck_assert_contains(run.err, slips[_i].answer);
}
END_TEST

START_TEST(completion_offers_commands_options_nodes_and_jobs)
{
    cluster_start(2);
    setenv("AT", cluster_node(0)->socket, true);
    ck_assert_str_eq(
        bash("offer ringctl doc; offer ringctl --socket $AT recv --c\n"
             "offer ringctl --socket $AT evict ''\n"
             "offer ringctl --socket = $AT exec --nodes a,b\n"
             "ringctl --socket $AT exec -- true; offer ringctl --socket $AT kill ''\n"
             "offer ringctl kv ''\n"
             "offer ringctl exec -- ls --n; offer ringctl --socket ''; offer ringd --st"),
        "doctor\n--channel --count\na b\na,b\n1\nput get del list watch txn\n\n\n--state-dir\n");
}
END_TEST

START_TEST(colour_and_the_live_display_are_only_for_terminals)
{
    cluster_start(1);
    setenv("RING_SOCKET", cluster_node(0)->socket, true);
    setenv("TERM", "xterm", true);
    unsetenv("NO_COLOR");
    ck_assert_contains(bash("script -qec 'ringctl status' /dev/null"), "\033[32mhealthy\033[0m: a");
    ck_assert_contains(bash("NO_COLOR=1 script -qec 'ringctl status' /dev/null"), "healthy: a");
    ck_assert_contains(bash("ringctl status"), "healthy: a");

    const char *live = bash("script -qec 'stty -g; ringctl top; stty -g' /dev/null <<<q");
    ck_assert_contains(live, "\033[H");
    ck_assert_contains(live, "a founded the ring");
    const char *mode_after = strrchr(live, 'h') + 1; /* past the last escape sequence */
    ck_assert_uint_gt(strlen(mode_after), 20);
    ck_assert(strstr(live, mode_after) < strchr(live, '\033'));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("manual");
    TCase *cases = cluster_case(suite, "manual");
    tcase_add_loop_test(cases, help_and_manual_cover_the_programs, 0, COUNT_OF(audits));
    tcase_add_test(cases, example_config_is_valid_with_and_without_its_settings);
    tcase_add_loop_test(cases, a_slip_gets_a_suggestion, 0, COUNT_OF(slips));
    tcase_add_test(cases, completion_offers_commands_options_nodes_and_jobs);
    tcase_add_test(cases, colour_and_the_live_display_are_only_for_terminals);
    return suite;
}
