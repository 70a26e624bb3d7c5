/* When a rank that waits gives up its core. The clocks and the kernel are this file's. */
#include <dlfcn.h>
#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "support/suite.h"

int fake_clock_gettime(clockid_t clock, struct timespec *now);
int fake_getrusage(int who, struct rusage *usage);
int fake_dladdr(const void *address, Dl_info *object);
long fake_syscall(long number, ...);

/* Volatile, since the C library promises that sched_yield() does not call back. */
static volatile struct {
    const char *caller;
    uint64_t now_us;
    uint64_t ran_us;
    uint64_t handover_us;  /* for which another thread runs at each yield */
    uint64_t preempted_us; /* and at each preemption */
    long preemptions;
    unsigned yields;
    unsigned sleeps;
} world = { .caller = "/lib/libmpi.so.12", .now_us = 1000000, .preempted_us = 4000 };

int fake_clock_gettime(clockid_t clock, struct timespec *now)
{
    uint64_t us = clock == CLOCK_MONOTONIC ? world.now_us : world.ran_us;
    *now = (struct timespec){ (time_t)(us / 1000000), (long)(us % 1000000 * 1000) };
    return 0;
}

int fake_getrusage(int who, struct rusage *usage)
{
    (void)who;
    *usage = (struct rusage){ .ru_nivcsw = world.preemptions };
    return 0;
}

int fake_dladdr(const void *address, Dl_info *object)
{
    (void)address;
    *object = (Dl_info){ .dli_fname = world.caller };
    return 1;
}

long fake_syscall(long number, ...)
{
    world.yields += number == SYS_sched_yield;
    world.sleeps += number == SYS_nanosleep;
    world.now_us += number == SYS_nanosleep ? 50 : world.handover_us;
    world.preemptions += number == SYS_sched_yield && world.handover_us > 0;
    return 0;
}

/* Poll once a microsecond, and be preempted `burst` times in every `period_ms`. */
static void wait_ms(unsigned duration_ms, unsigned period_ms, unsigned burst)
{
    world.yields = world.sleeps = 0;
    for (unsigned us = 0; us < duration_ms * 1000; us++) {
        world.now_us++;
        world.ran_us++;
        unsigned preemptions = us % (period_ms * 1000) == 0 ? burst : 0;
        world.preemptions += preemptions;
        world.now_us += preemptions * world.preempted_us;
        sched_yield();
    }
}

START_TEST(a_rank_with_a_core_of_its_own_never_yields)
{
    wait_ms(1000, 200, 30);
    ck_assert_uint_eq(world.yields + world.sleeps, 0);
}
END_TEST

START_TEST(nor_does_one_that_is_preempted_often_but_briefly)
{
    world.preempted_us = 20;
    wait_ms(1000, 5, 1);
    ck_assert_uint_eq(world.yields + world.sleeps, 0);
}
END_TEST

START_TEST(it_yields_from_when_the_core_is_shared_until_it_is_not)
{
    wait_ms(100, 200, 0);
    wait_ms(60, 10, 1);
    ck_assert_uint_gt(world.yields, 0);
    world.handover_us = 20;
    wait_ms(100, 200, 0);
    ck_assert_uint_eq(world.yields, 100000);
    world.handover_us = 0;
    wait_ms(600, 200, 0);
    wait_ms(100, 200, 0);
    ck_assert_uint_eq(world.yields + world.sleeps, 0);
}
END_TEST

START_TEST(it_sleeps_where_a_yield_hands_nothing_over)
{
    wait_ms(100, 4, 1);
    ck_assert_uint_gt(world.sleeps, 0);
    ck_assert_uint_gt(world.yields, 10 * world.sleeps);
}
END_TEST

START_TEST(the_programs_own_yields_are_left_alone)
{
    world.caller = "/home/mpi/solver";
    wait_ms(100, 4, 1);
    ck_assert_uint_eq(world.yields, 100000);
    ck_assert_uint_eq(world.sleeps, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("yield");
    TCase *cases = tcase_create("yield");
    tcase_add_test(cases, a_rank_with_a_core_of_its_own_never_yields);
    tcase_add_test(cases, nor_does_one_that_is_preempted_often_but_briefly);
    tcase_add_test(cases, it_yields_from_when_the_core_is_shared_until_it_is_not);
    tcase_add_test(cases, it_sleeps_where_a_yield_hands_nothing_over);
    tcase_add_test(cases, the_programs_own_yields_are_left_alone);
    suite_add_tcase(suite, cases);
    return suite;
}
