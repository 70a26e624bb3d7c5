/* Addresses as people write them. No test here looks up a name. */
#include "lib/base/address.h"
#include "lib/base/util.h"
#include "support/suite.h"

static struct error error;

static const struct {
    const char *text;
    const char *printed;
    bool any;
    bool loopback;
} addresses[] = {
    { "192.0.2.1", "192.0.2.1:7470", false, false },
    { "127.9.9.9:65535", "127.9.9.9:65535", false, true },
    { ":1", "0.0.0.0:1", true, false },
    { "::1", "[::1]:7470", false, true },
    { "[::]", "[::]:7470", true, false },
    { "[2001:DB8:0::1]:80", "[2001:db8::1]:80", false, false },
};

START_TEST(an_address_has_one_printed_form)
{
    struct address address;
    ck_assert_int_eq(address_parse(&address, addresses[_i].text, false, &error), 0);
    char printed[ADDRESS_TEXT_SIZE];
    address_format(&address, printed, sizeof printed);
    ck_assert_str_eq(printed, addresses[_i].printed);
    ck_assert_int_eq(address_is_any(&address), addresses[_i].any);
    ck_assert_int_eq(address_is_loopback(&address), addresses[_i].loopback);
}
END_TEST

static const char *const malformed[] = { "",        ":",      "a:",     "a:0",
                                         "a:65536", "a:-1",   "a:1x",   "a: 1",
                                         "[::1",    "[::1]:", "[::1]x", "a:18446744073709551617" };

START_TEST(a_malformed_address_is_quoted_with_the_right_form)
{
    char host[ADDRESS_HOST_SIZE];
    unsigned port;
    ck_assert_int_ne(address_split(malformed[_i], host, &port, &error), 0);
    ck_assert_contains(error.text, malformed[_i]);
    ck_assert_contains(error.text, "HOST:PORT");
}
END_TEST

START_TEST(a_name_has_a_limit_and_needs_a_look_up)
{
    char text[ADDRESS_HOST_SIZE + 1] = "";
    char host[ADDRESS_HOST_SIZE];
    unsigned port;
    memset(text, 'a', ADDRESS_HOST_SIZE - 1);
    ck_assert_int_eq(address_split(text, host, &port, &error), 0);
    ck_assert_str_eq(host, text);
    text[ADDRESS_HOST_SIZE - 1] = 'a';
    ck_assert_int_ne(address_split(text, host, &port, &error), 0);
    ck_assert_int_ne(address_parse(&(struct address){ 0 }, "localhost", false, &error), 0);
}
END_TEST

START_TEST(any_loopback_address_belongs_to_the_loopback_interface)
{
    struct address first, second;
    ck_assert_int_eq(address_parse(&first, "127.1.2.3:1", false, &error), 0);
    ck_assert_int_eq(address_parse(&second, "127.1.2.3:2", false, &error), 0);
    ck_assert(address_same_host(&first, &second));
    char name[IF_NAMESIZE];
    ck_assert(address_interface(&first, name));
    ck_assert_str_eq(name, "lo");
    ck_assert(address_of_interface(&second, "lo", AF_UNSPEC));
    ck_assert(second.any.sa_family == AF_INET && !address_same_host(&first, &second));
    ck_assert(!address_of_interface(&second, "no-such-one", AF_UNSPEC));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("address");
    TCase *cases = tcase_create("address");
    tcase_add_loop_test(cases, an_address_has_one_printed_form, 0, COUNT_OF(addresses));
    tcase_add_loop_test(cases, a_malformed_address_is_quoted_with_the_right_form, 0,
                        COUNT_OF(malformed));
    tcase_add_test(cases, a_name_has_a_limit_and_needs_a_look_up);
    tcase_add_test(cases, any_loopback_address_belongs_to_the_loopback_interface);
    suite_add_tcase(suite, cases);
    return suite;
}
