/* TLS between two ends in memory, and with a peer that is plain OpenSSL. */
#include <openssl/ssl.h>

#include "daemon/net/tls.h"
#include "lib/base/util.h"
#include "support/suite.h"

static const struct secret key = { { 1 } };
static struct hellos hellos;

static struct end {
    struct tls *tls;
    enum tls_state state;
    struct bytes in, out, plain;
} dialler, listener;

static void close_end(struct end *end)
{
    tls_destroy(end->tls);
    bytes_clear(&end->in);
    bytes_clear(&end->out);
    bytes_clear(&end->plain);
    *end = (struct end){ 0 };
}

static void open_end(struct end *end, const struct hellos *seen, const struct secret *secret)
{
    close_end(end);
    end->tls = tls_create(end == &dialler, seen, secret, &end->in, &end->out);
    end->state = tls_shake(end->tls);
    ck_assert_int_eq(end->state, TLS_WAITING);
}

static void initialise(void)
{
    struct error error;
    ck_assert_int_eq(tls_init(&error), 0);
    hellos = (struct hellos){ hello_make(PROTOCOL_OLDEST, 0), hello_make(PROTOCOL_OLDEST, 7) };
}

static void set_up(void)
{
    open_end(&dialler, &hellos, &key);
    open_end(&listener, &hellos, &key);
}

static void tear_down(void)
{
    close_end(&dialler);
    close_end(&listener);
}

static enum tls_state feed(struct end *end, const void *bytes, size_t size)
{
    bytes_append(&end->in, bytes, size);
    if (end->state == TLS_WAITING)
        end->state = tls_shake(end->tls);
    if (end->state == TLS_READY)
        end->state = tls_receive(end->tls, &end->plain);
    return end->state;
}

/* Give an end what the other has written, in pieces of at most that size. */
static enum tls_state deliver_by(struct end *to, size_t piece)
{
    struct bytes *out = to == &dialler ? &listener.out : &dialler.out;
    for (size_t size; (size = MIN(piece, out->size)) > 0; bytes_consume(out, size))
        feed(to, out->data, size);
    return to->state;
}

static enum tls_state deliver(struct end *to)
{
    return deliver_by(to, SIZE_MAX);
}

static void connect_ends(void)
{
    ck_assert_int_eq(deliver(&listener), TLS_READY);
    ck_assert_int_eq(deliver(&dialler), TLS_READY);
    ck_assert_int_eq(deliver(&listener), TLS_READY);
}

static const size_t pieces[] = { 1, 7, 16384, SIZE_MAX };

START_TEST(each_end_sends_with_its_first_flight_however_that_is_cut)
{
    static char text[50000] = "secret";
    for (size_t i = sizeof "secret"; i < sizeof text; i++)
        text[i] = (char)(i % 251);
    struct end *ends[] = { &listener, &dialler };
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        ck_assert_int_eq(deliver_by(ends[i], pieces[_i]), TLS_READY);
        ck_assert(tls_send(ends[i]->tls, text, sizeof text));
        ck_assert_ptr_null(memmem(ends[i]->out.data, ends[i]->out.size, "secret", 6));
    }
    ck_assert_int_eq(deliver_by(&listener, pieces[_i]), TLS_READY);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        ck_assert_uint_eq(ends[i]->plain.size, sizeof text);
        ck_assert(memcmp(ends[i]->plain.data, text, sizeof text) == 0);
    }
}
END_TEST

/* The check for large packets relies on it. */
START_TEST(the_handshake_needs_no_large_packet)
{
    ck_assert_uint_lt(dialler.out.size, 500);
    deliver(&listener);
    ck_assert_uint_lt(listener.out.size, 500);
}
END_TEST

START_TEST(both_ends_know_a_wrong_key)
{
    open_end(&listener, &hellos, &(struct secret){ { 2 } });
    ck_assert_int_eq(deliver(&listener), TLS_WRONG_KEY);
    ck_assert_int_eq(deliver(&dialler), TLS_WRONG_KEY);
}
END_TEST

START_TEST(every_byte_of_the_hellos_counts)
{
    for (size_t i = 0; i < sizeof hellos; i++) {
        struct hellos seen = hellos;
        ((unsigned char *)&seen)[i] ^= 1;
        open_end(&dialler, &hellos, &key);
        open_end(&listener, &seen, &key);
        ck_assert_int_eq(deliver(&listener), TLS_TAMPERED);
        ck_assert_int_gt(deliver(&dialler), TLS_READY);
    }
}
END_TEST

START_TEST(a_record_that_is_altered_or_repeated_ends_it)
{
    connect_ends();
    ck_assert(tls_send(dialler.tls, "one", 3));
    ck_assert_int_eq(feed(&listener, dialler.out.data, dialler.out.size), TLS_READY);
    if (_i == 1) {
        bytes_clear(&dialler.out);
        ck_assert(tls_send(dialler.tls, "two", 3));
        dialler.out.data[dialler.out.size / 2] ^= 1;
    }
    ck_assert_int_eq(deliver(&listener), TLS_TAMPERED);
    ck_assert_uint_eq(listener.plain.size, 3);
}
END_TEST

START_TEST(an_overlong_handshake_is_cut_off)
{
    /* A record of 4 KiB, which begins a ClientHello of 64 KiB. */
    static const unsigned char flight[5 + 4096] = { 22, 3, 1, 16, 0, 1, 1, 0, 0 };
    ck_assert_int_eq(feed(&listener, flight, TLS_HANDSHAKE_MAX), TLS_WAITING);
    ck_assert_int_eq(feed(&listener, flight + TLS_HANDSHAKE_MAX, 1), TLS_MALFORMED);
}
END_TEST

static unsigned serve_key(SSL *ssl, const char *identity, unsigned char *psk, unsigned room)
{
    (void)ssl;
    (void)identity;
    ck_assert_uint_ge(room, sizeof key.bytes);
    memcpy(psk, key.bytes, sizeof key.bytes);
    return sizeof key.bytes;
}

static SSL *plain_listener(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    SSL *ssl = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    return ssl;
}

static void shake_with(SSL *ssl)
{
    for (unsigned flight = 0; flight < 2; flight++) {
        BIO_write(SSL_get_rbio(ssl), dialler.out.data, (int)dialler.out.size);
        bytes_clear(&dialler.out);
        SSL_accept(ssl);
        char answer[4096];
        int size = BIO_read(SSL_get_wbio(ssl), answer, sizeof answer);
        feed(&dialler, answer, (size_t)MAX(size, 0));
    }
}

START_TEST(it_is_tls_1_3_with_a_fresh_exchange_even_if_the_peer_would_do_without)
{
    SSL *ssl = plain_listener();
    SSL_set_options(ssl, SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_set_psk_server_callback(ssl, serve_key);
    shake_with(ssl);
    ck_assert(dialler.state == TLS_READY && SSL_is_init_finished(ssl));
    ck_assert_int_eq(SSL_version(ssl), TLS1_3_VERSION);
    ck_assert_str_eq(SSL_get_cipher_name(ssl), "TLS_CHACHA20_POLY1305_SHA256");
    EVP_PKEY *share = NULL;
    ck_assert(SSL_get_peer_tmp_key(ssl, &share) && EVP_PKEY_is_a(share, "X25519"));
    EVP_PKEY_free(share);
    SSL_free(ssl);
}
END_TEST

START_TEST(a_certificate_is_no_substitute_for_the_key)
{
    EVP_PKEY *pair = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    SSL *ssl = plain_listener();
    ck_assert(X509_set_pubkey(certificate, pair) && X509_sign(certificate, pair, NULL) &&
              SSL_use_cert_and_key(ssl, certificate, pair, NULL, 1));
    shake_with(ssl);
    ck_assert_int_eq(dialler.state, TLS_MALFORMED);
    ck_assert_str_eq(tls_failure(dialler.tls), "certificate verify failed");
    SSL_free(ssl);
    X509_free(certificate);
    EVP_PKEY_free(pair);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tls");
    TCase *cases = tcase_create("tls");
    tcase_add_unchecked_fixture(cases, initialise, NULL);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, each_end_sends_with_its_first_flight_however_that_is_cut, 0,
                        COUNT_OF(pieces));
    tcase_add_test(cases, the_handshake_needs_no_large_packet);
    tcase_add_test(cases, both_ends_know_a_wrong_key);
    tcase_add_test(cases, every_byte_of_the_hellos_counts);
    tcase_add_loop_test(cases, a_record_that_is_altered_or_repeated_ends_it, 0, 2);
    tcase_add_test(cases, an_overlong_handshake_is_cut_off);
    tcase_add_test(cases, it_is_tls_1_3_with_a_fresh_exchange_even_if_the_peer_would_do_without);
    tcase_add_test(cases, a_certificate_is_no_substitute_for_the_key);
    suite_add_tcase(suite, cases);
    return suite;
}
