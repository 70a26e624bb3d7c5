/* Percentiles of measurements. */
#include "lib/base/samples.h"
#include "lib/base/util.h"
#include "support/suite.h"

/* The samples are 1 to `count`, added in falling order. */
static const struct {
    unsigned count, percent, expected;
} cases[] = {
    { 0, 50, 0 }, { 1, 50, 1 }, { 3, 0, 1 },        { 3, 50, 2 },
    { 4, 50, 2 }, { 3, 99, 3 }, { 5000, 99, 4950 }, { 5000, 100, 5000 },
};

START_TEST(percentile_is_the_nearest_rank)
{
    struct samples samples = { 0 };
    for (unsigned value = cases[_i].count; value > 0; value--)
        samples_add(&samples, value);
    ck_assert_uint_eq(samples_percentile(&samples, cases[_i].percent), cases[_i].expected);
    samples_clear(&samples);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("samples");
    TCase *tests = tcase_create("samples");
    tcase_add_loop_test(tests, percentile_is_the_nearest_rank, 0, COUNT_OF(cases));
    suite_add_tcase(suite, tests);
    return suite;
}
