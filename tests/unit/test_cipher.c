/* The two ciphers: a link may have either at each end. */
#include <stdint.h>
#include <string.h>

#include "daemon/engine/cipher.h"
#include "lib/base/util.h"
#include "support/suite.h"

enum {
    SIZE_MAX_TESTED = 32752,
    HEADER_BYTES = 16,
};

static const unsigned char key[CIPHER_KEY_BYTES];
static const struct cipher *ciphers[2];
static void *states[2];

/* Where the vector cipher cannot serve, both ends have OpenSSL, as links there would. */
static void begin(void)
{
    ciphers[0] = ciphers[1] = &cipher_openssl;
    states[0] = cipher_openssl.create(key);
    states[1] = cipher_vector.create(key);
    if (states[1])
        ciphers[1] = &cipher_vector;
    else
        states[1] = cipher_openssl.create(key);
    ck_assert(states[0] && states[1]);
}

static void end(void)
{
    for (unsigned i = 0; i < 2; i++)
        ciphers[i]->destroy(states[i]);
}

/* Test case 14 of McGrew and Viega's specification: key, nonce and text are all zeros. */
START_TEST(it_is_aes_256_gcm)
{
    unsigned char bytes[16 + CIPHER_TAG_BYTES] = { 0 };
    ck_assert(
        ciphers[_i]->encrypt(states[_i], &(struct cipher_text){ .bytes = bytes, .size = 16 }));
    ck_assert_mem_eq(bytes,
                     "\xce\xa7\x40\x3d\x4d\x60\x6b\x6e\x07\x4e\xc5\xd3\xba\xf3\x9d\x18"
                     "\xd0\xd1\xc8\xa7\x99\x99\x6b\xf0\x26\x5b\x98\xb5\xd4\x8a\xb9\x19",
                     sizeof bytes);
}
END_TEST

/* Encrypted, and only authenticated. */
START_TEST(each_opens_what_the_other_sealed)
{
    static unsigned char plain[SIZE_MAX_TESTED], bytes[SIZE_MAX_TESTED + CIPHER_TAG_BYTES];
    unsigned from = (unsigned)_i % 2, to = 1 - from;
    bool secret = _i < 2;
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = (unsigned char)(i * 31 + i / 256);
    for (size_t size = HEADER_BYTES; size <= SIZE_MAX_TESTED; size += size < 1024 ? 1 : 8) {
        struct cipher_text text = { { 0 }, bytes, secret ? HEADER_BYTES : size, size };
        memcpy(text.nonce, &size, sizeof size);
        memcpy(bytes, plain, size);
        ck_assert_msg(ciphers[from]->encrypt(states[from], &text) &&
                          ciphers[to]->decrypt(states[to], &text) &&
                          memcmp(bytes, plain, size) == 0,
                      "%zu bytes", size);
    }
}
END_TEST

START_TEST(no_byte_can_be_changed)
{
    unsigned char bytes[100 + CIPHER_TAG_BYTES] = { 0 };
    for (size_t i = 0; i < sizeof bytes + CIPHER_NONCE_BYTES; i++) {
        struct cipher_text text = { { 0 }, bytes, HEADER_BYTES, 100 };
        ck_assert(ciphers[_i]->encrypt(states[_i], &text));
        *(i < sizeof bytes ? &bytes[i] : &text.nonce[i - sizeof bytes]) ^= 1;
        ck_assert_msg(!ciphers[_i]->decrypt(states[_i], &text), "byte %zu", i);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cipher");
    TCase *cases = tcase_create("cipher");
    suite_add_tcase(suite, cases);
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, begin, end);
    tcase_add_loop_test(cases, it_is_aes_256_gcm, 0, 2);
    tcase_add_loop_test(cases, each_opens_what_the_other_sealed, 0, 4);
    tcase_add_loop_test(cases, no_byte_can_be_changed, 0, 2);
    return suite;
}
