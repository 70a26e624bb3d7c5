/* The cryptography of a control connection. */
#include "daemon/net/handshake.h"
#include "support/suite.h"

static const struct secret key = { { 1 } };
static struct handshake dialler, listener;

struct sealed {
    unsigned char bytes[sizeof "secret" + RECORD_SEAL_BYTES];
};

static void begin(void)
{
    ck_assert_int_ge(sodium_init(), 0);
    handshake_begin(&dialler, 0);
    handshake_begin(&listener, 7);
}

static void finish(const struct secret *listeners_key)
{
    ck_assert(handshake_finish(&dialler, &listener.own, true, &key));
    ck_assert(handshake_finish(&listener, &dialler.own, false, listeners_key));
}

static struct sealed seal(struct handshake *sender)
{
    struct sealed sealed;
    handshake_seal(sender, sealed.bytes, "secret", sizeof "secret");
    return sealed;
}

/* Both are copies, so that each attempt starts from the same state. */
static bool opens(struct handshake receiver, struct sealed sealed, size_t size)
{
    return handshake_open(&receiver, sealed.bytes, &size) && size == sizeof "secret" &&
           strcmp((char *)sealed.bytes, "secret") == 0;
}

#define WHOLE sizeof(struct sealed)

START_TEST(a_record_opens_once_in_order_and_in_its_direction)
{
    finish(&key);
    struct sealed first = seal(&dialler), second = seal(&dialler);
    ck_assert_ptr_null(memmem(first.bytes, WHOLE, "secret", 6));
    ck_assert(opens(listener, first, WHOLE));
    ck_assert(opens(dialler, seal(&listener), WHOLE));
    ck_assert(!opens(listener, second, WHOLE));
    ck_assert(!opens(dialler, first, WHOLE));
    listener.received++;
    ck_assert(opens(listener, second, WHOLE));
    ck_assert(!opens(listener, first, WHOLE));
    ck_assert(sodium_is_zero(dialler.private_key, sizeof dialler.private_key));
}
END_TEST

START_TEST(a_record_that_is_cut_or_changed_does_not_open)
{
    finish(&key);
    struct sealed sealed = seal(&dialler);
    for (size_t i = 0; i < WHOLE; i++) {
        struct sealed changed = sealed;
        changed.bytes[i] ^= 1;
        ck_assert(!opens(listener, sealed, i) && !opens(listener, changed, WHOLE));
    }
}
END_TEST

START_TEST(another_key_opens_nothing)
{
    finish(&(struct secret){ { 2 } });
    ck_assert(!opens(listener, seal(&dialler), WHOLE));
    ck_assert(!opens(dialler, seal(&listener), WHOLE));
}
END_TEST

START_TEST(a_recording_is_useless_against_a_fresh_hello)
{
    finish(&key);
    handshake_begin(&listener, 7);
    ck_assert(handshake_finish(&listener, &dialler.own, false, &key));
    ck_assert(!opens(listener, seal(&dialler), WHOLE));
}
END_TEST

START_TEST(every_byte_of_both_hellos_is_authenticated)
{
    for (size_t i = 0; i < 2 * sizeof(struct hello); i++) {
        begin();
        struct hello seen[2] = { dialler.own, listener.own };
        ((unsigned char *)seen)[i] ^= 1;
        ck_assert(handshake_finish(&listener, &seen[0], false, &key));
        ck_assert(handshake_finish(&dialler, &seen[1], true, &key));
        ck_assert(!opens(listener, seal(&dialler), WHOLE));
    }
}
END_TEST

START_TEST(a_hello_is_judged_by_magic_version_and_key)
{
    struct hello hello = dialler.own;
    ck_assert_uint_eq(sizeof hello, 56);
    for (size_t size = 0; size <= sizeof hello; size++)
        ck_assert(hello_plausible((unsigned char *)&hello, size));
    ck_assert(!hello_plausible((const unsigned char *)"G", 1));

    hello.newest = PROTOCOL_NEWEST + 1;
    ck_assert(hello_shares_version(&hello));
    hello.oldest = PROTOCOL_NEWEST + 1;
    ck_assert(!hello_shares_version(&hello));
    hello.oldest = hello.newest = PROTOCOL_OLDEST - 1;
    ck_assert(!hello_shares_version(&hello));

    memset(hello.public_key, 0, sizeof hello.public_key);
    ck_assert(!handshake_finish(&listener, &hello, false, &key));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("handshake");
    TCase *cases = tcase_create("handshake");
    tcase_add_checked_fixture(cases, begin, NULL);
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_record_opens_once_in_order_and_in_its_direction);
    tcase_add_test(cases, a_record_that_is_cut_or_changed_does_not_open);
    tcase_add_test(cases, another_key_opens_nothing);
    tcase_add_test(cases, a_recording_is_useless_against_a_fresh_hello);
    tcase_add_test(cases, every_byte_of_both_hellos_is_authenticated);
    tcase_add_test(cases, a_hello_is_judged_by_magic_version_and_key);
    suite_add_tcase(suite, cases);
    return suite;
}
