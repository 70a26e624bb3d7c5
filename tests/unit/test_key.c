/* Key files and tokens. */
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/net/key.h"
#include "support/scratch.h"

#define HEX "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define TOKEN "00112233445566778899aabbccddeeff"

static struct secret key;
static struct error error;

static const char *hex_of(const struct secret *secret)
{
    static char hex[2 * SECRET_BYTES + 1];
    secret_to_hex(secret, hex);
    return hex;
}

static const struct {
    const char *content;
    const char *key;
} key_files[] = {
    { HEX "\n", HEX },
    { HEX, HEX },
    { "\xef\xbb\xbf" HEX "\r\n\r\n", HEX },
    { "\n  000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F \t", HEX },
    /* printf 'correct horse battery staple' | b2sum -l 256 */
    { "correct horse battery staple\r\n",
      "1cd1ac1f211efb5617308d74d14cf5de87ba9fbf7df646113223c1e0fa26d7e9" },
};

START_TEST(a_key_survives_editors_and_mail)
{
    const char *content = key_files[_i].content;
    ck_assert_int_eq(key_load(&key, scratch_file(content, strlen(content)), &error), 0);
    ck_assert_str_eq(hex_of(&key), key_files[_i].key);
}
END_TEST

START_TEST(a_saved_key_is_private_and_loads_again)
{
    const char *path = scratch_file("", 0);
    struct secret saved;
    ck_assert(secret_from_hex(&saved, HEX));
    ck_assert_int_eq(key_save(&saved, path, &error), 0);
    ck_assert_int_eq(key_load(&key, path, &error), 0);
    ck_assert_str_eq(hex_of(&key), HEX);

    static const mode_t open_modes[] = { 0640, 0604, 0620 };
    for (size_t i = 0; i < COUNT_OF(open_modes); i++) {
        ck_assert_int_eq(chmod(path, open_modes[i]), 0);
        ck_assert_int_eq(key_load(&key, path, &error), -1);
        ck_assert_contains(error.text, "chmod 600");
    }
}
END_TEST

START_TEST(a_key_file_has_limits)
{
    static const char zeros[KEY_FILE_MAX + 1];
    static const struct {
        size_t size;
        int result;
    } sizes[] = { { 0, -1 },
                  { KEY_FILE_MIN - 1, -1 },
                  { KEY_FILE_MIN, 0 },
                  { KEY_FILE_MAX, 0 },
                  { KEY_FILE_MAX + 1, -1 } };
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        ck_assert_int_eq(key_load(&key, scratch_file(zeros, sizes[i].size), &error),
                         sizes[i].result);
    ck_assert_int_eq(key_load(&key, scratch_file("short               \n", 21), &error), -1);
    ck_assert_int_eq(key_load(&key, scratch_directory(), &error), -1);
    ck_assert_int_eq(key_load(&key, "/nonexistent/ring.key", &error), 1);
}
END_TEST

static const struct {
    const char *text;
    bool valid;
} tokens[] = {
    { TOKEN, true },
    { "\xef\xbb\xbf " TOKEN "\r\n", true },
    { "00112233445566778899AABBCCDDEEFF", true },
    { "", false },
    { "00112233445566778899aabbccddeef", false },
    { "00112233445566778899aabbccddeefg", false },
    { TOKEN "0", false },
    { TOKEN " " TOKEN, false },
};

static bool parse(struct token *token, const char *text)
{
    char copy[128];
    snprintf(copy, sizeof copy, "%s", text);
    return token_parse(token, copy);
}

START_TEST(a_token_is_exactly_its_digits)
{
    struct token token = { 0 }, plain;
    ck_assert_int_eq(parse(&token, tokens[_i].text), tokens[_i].valid);
    ck_assert(parse(&plain, TOKEN));
    if (tokens[_i].valid)
        ck_assert_mem_eq(&token, &plain, sizeof token);
}
END_TEST

START_TEST(fresh_tokens_differ)
{
    char text[TOKEN_TEXT_SIZE];
    struct token first, second;
    token_create(text);
    ck_assert(token_parse(&first, text));
    token_create(text);
    ck_assert(token_parse(&second, text));
    ck_assert(first.id != second.id);
    ck_assert_mem_ne(&first.secret, &second.secret, sizeof first.secret);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("key");
    TCase *cases = scratch_case(suite, "key");
    tcase_add_loop_test(cases, a_key_survives_editors_and_mail, 0, COUNT_OF(key_files));
    tcase_add_test(cases, a_saved_key_is_private_and_loads_again);
    tcase_add_test(cases, a_key_file_has_limits);
    tcase_add_loop_test(cases, a_token_is_exactly_its_digits, 0, COUNT_OF(tokens));
    tcase_add_test(cases, fresh_tokens_differ);
    return suite;
}
