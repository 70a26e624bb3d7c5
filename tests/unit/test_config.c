/* The config file and the flags over it. */
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/supervisor/config.h"
#include "support/scratch.h"

static struct config config;
static struct error error;

static int load_bytes(const char *text, size_t size)
{
    return config_load(&config, &(struct config_flags){ .file = scratch_file(text, size) }, &error);
}

static int load(const char *text)
{
    return load_bytes(text, strlen(text));
}

static const char *const same_meaning[] = {
    "name = \"gpu1\";\njoin = \"a,b:1\";\nheartbeat_ms = 50;\nencrypt_links = false;\n",
    "\xef\xbb\xbfname = \"gpu1\";\r\njoin = \"a,b:1\";\r\n\r\nheartbeat_ms = 50;\r\n"
    "encrypt_links = false;\r\n",
    "NAME: \"gpu1\"\nJoin = [\"a\", \"b:1\"]\n\tHeartbeat_ms=50L\nencrypt_links = FALSE # "
    "12345678901",
    "name = \"gpu1\";\rjoin = (\"a\", \"b:1\"); # two\rheartbeat_ms = 0x32;\rencrypt_links = "
    "false;",
    "mpi_port_low = 7500; mpi_port_high = 7500; name = \"gpu1\"; join = \"a,b:1\"; "
    "heartbeat_ms = 50; encrypt_links = false; // last",
};

START_TEST(files_as_people_save_them_mean_the_same)
{
    ck_assert_msg(load(same_meaning[_i]) == 0, "%s", error.text);
    ck_assert_str_eq(config.name, "gpu1");
    ck_assert_str_eq(config.join, "a,b:1");
    ck_assert_uint_eq(config.heartbeat_ms, 50);
    ck_assert(!config.encrypt_links);
    ck_assert_uint_eq(config.retain_mib, 64);
}
END_TEST

static const struct {
    const char *text;
    const char *error;
} mistakes[] = {
    { "\n\nhartbeat = 5;", ":3: unknown setting \"hartbeat\"; did you mean \"heartbeat_ms\"?" },
    { "state-dir = \"/x\";", ":1: unknown setting \"state-dir\"; did you mean \"state_dir\"?" },
    { "heartbeat_ms = 9;", ":1: heartbeat_ms is 9; use a value from 10 to 60000" },
    { "retain_mib = -1;", "retain_mib is -1" },
    { "retain_mib = 4294967360;", "retain_mib is a whole number from 1" },
    { "retain_mib = 0x100000040;", "retain_mib is a whole number from 1" },
    { "name = \"a\"; retain_mib = 4294967360;", "retain_mib is a whole number from 1" },
    { "retain_mib =\n 4294967360;", "retain_mib is a whole number from 1" },
    { "retain_mib = \"64\";", "without quotes" },
    { "retain_mib = 1.5;", "whole number" },
    { "encrypt_links = \"no\";", "true or false" },
    { "name = 5;", "double quotes" },
    { "name = \"\";", "empty" },
    { "name = \"12\";", "cannot name a node" },
    { "name = \"Left\";", "cannot name a node" },
    { "name = \"a\"; NAME = \"b\";", "set twice" },
    { "listen = \"a:70000\";", "port from 1 to 65535" },
    { "join = [1];", "double quotes" },
    { "join = \",\";", "names 0 hosts" },
    { "log_level = \"loud\";", "use error, warning, info or debug" },
    { "slots = 4097;", ":1: slots is 4097; use a value from 0 to 4096" },
    { "gpus = 65;", ":1: gpus is 65; use a value from 0 to 64" },
    { "memory = 16;", "memory is a size with a unit, in double quotes" },
    { "memory = \"16\";", "memory is \"16\"; use a size from 1M to 1024T" },
    { "memory = \"1,5G\";", "use a size from" },
    { "labels = [\"a\", \"b/c\"];", "labels: \"b/c\" cannot be a label" },
    { "labels = \"a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,1,2,3,4,5,6,7\";",
      "it has 33 names; give 1 to 32" },
    { "heartbeat_ms = 500;", "four times" },
    { "mpi_port_low = 7500;", "set both" },
    { "\nretain_mib =", "syntax error" },
    { "name\xc2\xa0= \"a\";", ":1: syntax error; the file has no-break spaces" },
    { "name = gpu1;", ":1: syntax error" },
    { "retain_mib = 8;\nname = \"gpu", ":2: " },
    { "retain_mib = 8;\n/* name = \"a\";\nspin_us = 1;", ":3: the file ends inside" },
    { "@include \"/\"\n", ":1: " },
};

START_TEST(a_mistake_is_named_with_its_place)
{
    ck_assert_msg(load(mistakes[_i].text) != 0, "accepted: %s", mistakes[_i].text);
    ck_assert_contains(error.text, scratch_directory());
    ck_assert_contains(error.text, mistakes[_i].error);
}
END_TEST

START_TEST(what_is_too_large_or_not_text_is_refused)
{
    static char text[MIB + 1];
    memset(text, ' ', sizeof text);
    ck_assert_int_eq(load_bytes(text, MIB), 0);
    ck_assert_int_ne(load_bytes(text, MIB + 1), 0);
    ck_assert_contains(error.text, "too large");

    snprintf(text, sizeof text, "state_dir = \"%05000d\";", 0);
    ck_assert_int_ne(load(text), 0);
    ck_assert_contains(error.text, "more than 4095 bytes");
    snprintf(text, sizeof text, "socket = \"%0108d\";", 0);
    ck_assert_int_ne(load(text), 0);
    ck_assert_contains(error.text, "a socket's can have 107");
    ck_assert_int_ne(load_bytes("\xff\xfen\0a\0", 6), 0);
    ck_assert_contains(error.text, "save the file as UTF-8");
}
END_TEST

START_TEST(flags_override_the_file_and_are_checked_alike)
{
    struct config_flags flags = {
        .file = scratch_file(same_meaning[0], strlen(same_meaning[0])),
        .given = { { "name", "b" }, { "state-dir", "/s" }, { "listen", "x:0" } },
        .count = 2,
    };
    ck_assert_int_eq(config_load(&config, &flags, &error), 0);
    ck_assert_str_eq(config.name, "b");
    ck_assert_str_eq(config.key_file, "/s/ring.key");
    ck_assert_uint_eq(config.heartbeat_ms, 50);
    flags.count = 3;
    ck_assert_int_ne(config_load(&config, &flags, &error), 0);
    ck_assert_contains(error.text, "--listen: \"x:0\" is not an address");
    flags.given[2].flag = "slots";
    ck_assert_int_ne(config_load(&config, &flags, &error), 0);
    ck_assert_contains(error.text, "--slots: it is \"x:0\"; use a whole number from 0 to 4096");
    flags.file = "/nonexistent/ringd.conf";
    ck_assert_int_ne(config_load(&config, &flags, &error), 0);
    ck_assert_contains(error.text, flags.file);
}
END_TEST

START_TEST(a_leading_tilde_is_a_home_directory)
{
    setenv("HOME", "/home/x", 1);
    ck_assert_int_eq(load("state_dir = \"~\"; socket = \"~/s\"; token_file = \"./~/t~\";"), 0);
    ck_assert_str_eq(config.key_file, "/home/x/ring.key");
    ck_assert_str_eq(config.socket, "/home/x/s");
    ck_assert_str_eq(config.token_file, "./~/t~");
    ck_assert_int_eq(load("state_dir = \"~root\";"), 0);
    ck_assert_str_eq(config.state_dir, getpwnam("root")->pw_dir);
    ck_assert_int_ne(load("\nstate_dir = \"~.ringd/a\";"), 0);
    ck_assert_contains(error.text, ":2: state_dir: there is no user \".ringd\"");
    char text[128];
    snprintf(text, sizeof text, "socket = \"~/%0100d\";", 0);
    ck_assert_int_ne(load(text), 0);
    ck_assert_contains(error.text, "the path has 108 bytes");

    setenv("HOME", scratch_file("name = \"n\";", 11), 1);
    struct config_flags flags = { .file = "~", .given = { { "key-file", "~" } }, .count = 1 };
    ck_assert_int_eq(config_load(&config, &flags, &error), 0);
    ck_assert_str_eq(config.name, "n");
    ck_assert_str_eq(config.key_file, getenv("HOME"));
}
END_TEST

START_TEST(a_reload_takes_only_live_settings)
{
    static struct config running;
    ck_assert_int_eq(load("name = \"a\";"), 0);
    running = config;
    ck_assert_int_eq(load("name = \"b\"; spin_us = 7; retain_mib = 1;"), 0);
    char stale[64];
    config_reload(&running, &config, stale, sizeof stale);
    ck_assert_str_eq(stale, "name, retain_mib");
    ck_assert_str_eq(running.name, "a");
    ck_assert_uint_eq(running.retain_mib, 64);
    ck_assert_uint_eq(running.spin_us, 7);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("config");
    TCase *cases = scratch_case(suite, "config");
    tcase_add_loop_test(cases, files_as_people_save_them_mean_the_same, 0, COUNT_OF(same_meaning));
    tcase_add_loop_test(cases, a_mistake_is_named_with_its_place, 0, COUNT_OF(mistakes));
    tcase_add_test(cases, what_is_too_large_or_not_text_is_refused);
    tcase_add_test(cases, flags_override_the_file_and_are_checked_alike);
    tcase_add_test(cases, a_leading_tilde_is_a_home_directory);
    tcase_add_test(cases, a_reload_takes_only_live_settings);
    return suite;
}
