/* The one function that each test program defines. */
#ifndef SUPPORT_SUITE_H
#define SUPPORT_SUITE_H

#include <check.h>

Suite *test_suite(void);

#endif
