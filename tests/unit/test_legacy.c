/* The handshake and records of earlier releases. tests/release/upgrade tries them on a real one. */
#include <sodium.h>

#include "daemon/net/legacy.h"
#include "lib/base/frame.h"
#include "support/suite.h"

static const struct secret key = { { 1 } };
static struct legacy_session dialler, listener;
static struct hellos hellos;

static void begin(void)
{
    ck_assert_int_ge(sodium_init(), 0);
    hellos = (struct hellos){ hello_make(PROTOCOL_OLDEST, 0), hello_make(PROTOCOL_OLDEST, 7) };
    legacy_offer(&dialler, &hellos.dialler);
    legacy_offer(&listener, &hellos.listener);
}

/* Whether a record, with that byte of its body altered unless it is negative, passes. */
static bool passes(struct legacy_session *sender, struct legacy_session *receiver, int altered)
{
    struct bytes wire = { 0 }, body;
    legacy_seal(sender, &wire, "secret", sizeof "secret");
    ck_assert_ptr_null(memmem(wire.data, wire.size, "secret", strlen("secret")));
    ck_assert_int_eq(frame_take(&wire, SIZE_MAX, &body), FRAME_WHOLE);
    if (altered >= 0)
        body.data[altered] ^= 1;
    bool passed = legacy_unseal(receiver, &body) && body.size == sizeof "secret" &&
                  strcmp(body.data, "secret") == 0;
    bytes_clear(&wire);
    return passed;
}

static void agree(const struct hellos *listeners_hellos, const struct secret *listeners_key)
{
    ck_assert(legacy_agree(&dialler, &hellos, true, &key));
    ck_assert(legacy_agree(&listener, listeners_hellos, false, listeners_key));
}

START_TEST(records_pass_both_ways_whole_and_once)
{
    agree(&hellos, &key);
    ck_assert(sodium_is_zero(dialler.private_key, sizeof dialler.private_key));
    struct legacy_session earlier = dialler;
    ck_assert(passes(&dialler, &listener, -1) && passes(&listener, &dialler, -1));
    for (int i = 0; i < (int)sizeof "secret" + LEGACY_SEAL_BYTES; i++)
        ck_assert(!passes(&dialler, &listener, i));
    ck_assert(passes(&dialler, &listener, -1));
    ck_assert(!passes(&earlier, &listener, -1));
}
END_TEST

START_TEST(another_key_opens_nothing)
{
    agree(&hellos, &(struct secret){ { 2 } });
    ck_assert(!passes(&dialler, &listener, -1) && !passes(&listener, &dialler, -1));
}
END_TEST

START_TEST(every_byte_of_the_hellos_counts)
{
    const struct legacy_session fresh[] = { dialler, listener };
    for (size_t i = 0; i < sizeof hellos; i++) {
        struct hellos seen = hellos;
        ((unsigned char *)&seen)[i] ^= 1;
        dialler = fresh[0];
        listener = fresh[1];
        agree(&seen, &key);
        ck_assert(!passes(&dialler, &listener, -1));
    }
}
END_TEST

START_TEST(a_degenerate_public_key_is_refused)
{
    memset(hellos.dialler.legacy_key, 0, sizeof hellos.dialler.legacy_key);
    ck_assert(!legacy_agree(&listener, &hellos, false, &key));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("legacy");
    TCase *cases = tcase_create("legacy");
    tcase_add_checked_fixture(cases, begin, NULL);
    tcase_add_test(cases, records_pass_both_ways_whole_and_once);
    tcase_add_test(cases, another_key_opens_nothing);
    tcase_add_test(cases, every_byte_of_the_hellos_counts);
    tcase_add_test(cases, a_degenerate_public_key_is_refused);
    suite_add_tcase(suite, cases);
    return suite;
}
