/* TLS 1.3 on a pre-shared key. */
#include "daemon/net/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/util.h"

struct tls {
    SSL *ssl;
    struct bytes *in;
    struct bytes *out;
    struct hellos hellos;
    struct secret secret; /* until the handshake has it */
    bool other_hellos;    /* the dialler has seen others than this end */
    unsigned long failure;
};

static SSL_CTX *context;
static BIO_METHOD *queues;

static int read_queue(BIO *bio, char *bytes, size_t room, size_t *size)
{
    const struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size = MIN(room, tls->in->size);
    if (*size == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    if (!SSL_is_init_finished(tls->ssl) && BIO_number_read(bio) + *size > TLS_HANDSHAKE_MAX)
        return 0;
    memcpy(bytes, tls->in->data, *size);
    bytes_consume(tls->in, *size);
    return 1;
}

static int write_queue(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    const struct tls *tls = BIO_get_data(bio);
    bytes_append(tls->out, bytes, size);
    *written = size;
    return 1;
}

static long control_queue(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* OpenSSL takes a pre-shared key in the form of a session to resume. */
static int give_key(struct tls *tls, SSL_SESSION **session)
{
    const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(SSL_get_ciphers(tls->ssl), 0);
    *session = must(SSL_SESSION_new());
    if (SSL_SESSION_set1_master_key(*session, tls->secret.bytes, sizeof tls->secret.bytes) &&
        SSL_SESSION_set_cipher(*session, cipher) &&
        SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION))
        return 1;
    SSL_SESSION_free(*session);
    *session = NULL;
    return 0;
}

static int name_key(SSL *ssl, const EVP_MD *digest, const unsigned char **identity, size_t *size,
                    SSL_SESSION **session)
{
    (void)digest;
    struct tls *tls = SSL_get_app_data(ssl);
    *identity = (const unsigned char *)&tls->hellos;
    *size = sizeof tls->hellos;
    return give_key(tls, session);
}

static int find_key(SSL *ssl, const unsigned char *identity, size_t size, SSL_SESSION **session)
{
    struct tls *tls = SSL_get_app_data(ssl);
    tls->other_hellos = size != sizeof tls->hellos || memcmp(identity, &tls->hellos, size) != 0;
    return !tls->other_hellos && give_key(tls, session);
}

static bool make_context(void)
{
    /* What two nodes speak must not depend on either machine's openssl.cnf. */
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL))
        return false;
    context = SSL_CTX_new(TLS_method());
    if (!context)
        return false;
    SSL_CTX_set_psk_use_session_callback(context, name_key);
    SSL_CTX_set_psk_find_session_callback(context, find_key);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_clear_options(context, SSL_OP_ENABLE_MIDDLEBOX_COMPAT | SSL_OP_ALLOW_NO_DHE_KEX);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS); /* most connections are idle */
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
           SSL_CTX_set_ciphersuites(context, "TLS_CHACHA20_POLY1305_SHA256") &&
           SSL_CTX_set1_groups_list(context, "X25519") && SSL_CTX_set_num_tickets(context, 0);
}

static const char *words_for(unsigned long failure)
{
    const char *words = ERR_reason_error_string(failure);
    return words ? words : "too long, or cut short";
}

int tls_init(struct error *error)
{
    if (!make_context())
        return error_set(error,
                         "OpenSSL cannot set up TLS 1.3 (%s); install one that has X25519 and "
                         "ChaCha20-Poly1305",
                         words_for(ERR_get_error()));
    queues = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "queues"));
    BIO_meth_set_read_ex(queues, read_queue);
    BIO_meth_set_write_ex(queues, write_queue);
    BIO_meth_set_ctrl(queues, control_queue);
    return 0;
}

struct tls *tls_create(bool dialled, const struct hellos *hellos, const struct secret *secret,
                       struct bytes *in, struct bytes *out)
{
    struct tls *tls = must(malloc(sizeof *tls));
    *tls = (struct tls){ must(SSL_new(context)), in, out, *hellos, .secret = *secret };
    BIO *bio = must(BIO_new(queues));
    BIO_set_data(bio, tls);
    BIO_set_init(bio, true);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_app_data(tls->ssl, tls);
    if (dialled) {
        SSL_set_connect_state(tls->ssl);
        /* It trusts no authority, so this refuses a listener that shows a certificate instead. */
        SSL_set_verify(tls->ssl, SSL_VERIFY_PEER, NULL);
    } else {
        SSL_set_accept_state(tls->ssl);
    }
    return tls;
}

void tls_destroy(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    OPENSSL_cleanse(tls, sizeof *tls);
    free(tls);
}

/* Why a call has made no more progress: `otherwise`, if it only wants more input. */
static enum tls_state judge(struct tls *tls, int result, enum tls_state otherwise)
{
    if (SSL_get_error(tls->ssl, result) == SSL_ERROR_WANT_READ)
        return otherwise;
    tls->failure = ERR_get_error();
    ERR_clear_error();
    switch (ERR_GET_REASON(tls->failure)) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:     /* how a listener says that, */
    case SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER: /* and how it does with OpenSSL 3.0 */
        return TLS_WRONG_KEY;
    case SSL_R_DECRYPTION_FAILED_OR_BAD_RECORD_MAC:
    case SSL_R_SSLV3_ALERT_BAD_RECORD_MAC:
        return TLS_TAMPERED;
    default:
        return tls->other_hellos ? TLS_TAMPERED : TLS_MALFORMED;
    }
}

/* No early data is accepted. But asking for it makes OpenSSL stop after the listener's flight, and
 * let it send, which saves each connection a round trip. */
static int answer(SSL *ssl)
{
    size_t size;
    return SSL_read_early_data(ssl, &(char){ 0 }, 1, &size) == SSL_READ_EARLY_DATA_FINISH;
}

enum tls_state tls_shake(struct tls *tls)
{
    int result = SSL_is_server(tls->ssl) ? answer(tls->ssl) : SSL_do_handshake(tls->ssl);
    if (result != 1)
        return judge(tls, result, TLS_WAITING);
    OPENSSL_cleanse(&tls->secret, sizeof tls->secret);
    return SSL_session_reused(tls->ssl) ? TLS_READY : TLS_MALFORMED;
}

enum tls_state tls_receive(struct tls *tls, struct bytes *plain)
{
    while (tls->in->size > 0 || SSL_pending(tls->ssl) > 0) {
        size_t size, room = tls->in->size + (size_t)SSL_pending(tls->ssl);
        if (!SSL_read_ex(tls->ssl, bytes_reserve(plain, room), room, &size))
            return judge(tls, 0, TLS_READY);
        plain->size += size;
    }
    return TLS_READY;
}

bool tls_send(struct tls *tls, const void *bytes, size_t size)
{
    size_t written;
    bool sent = SSL_is_init_finished(tls->ssl)
                    ? SSL_write_ex(tls->ssl, bytes, size, &written)
                    : SSL_write_early_data(tls->ssl, bytes, size, &written);
    if (!sent)
        judge(tls, 0, TLS_READY);
    return sent;
}

const char *tls_failure(const struct tls *tls)
{
    return words_for(tls->failure);
}
