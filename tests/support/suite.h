/* The one function that each test program defines, and an assertion that Check lacks. */
#ifndef SUPPORT_SUITE_H
#define SUPPORT_SUITE_H

#include <check.h>
#include <string.h>

Suite *test_suite(void);

#define ck_assert_contains(text, part)                                                         \
    do {                                                                                       \
        const char *whole_text = (text);                                                       \
        ck_assert_msg(strstr(whole_text, (part)), "no \"%s\" in: %.900s", (part), whole_text); \
    } while (0)

#endif
