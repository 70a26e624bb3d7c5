/* AES-256-GCM by Intel's ipsec-mb, which exists only for x86-64. */
#include "daemon/engine/cipher.h"

#ifdef HAVE_IPSEC_MB

#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct state {
    alignas(64) struct gcm_key_data key;
    struct gcm_context_data context;
};

/* The library's table of functions for this CPU. It is large, so all keys share it. */
static IMB_MGR *manager;

static bool prepare_manager(void)
{
    if (!manager && (imb_get_feature_flags() & IMB_CPUFLAGS_AVX512_T2) == IMB_CPUFLAGS_AVX512_T2) {
        manager = alloc_mb_mgr(0);
        if (manager)
            init_mb_mgr_avx512(manager);
        if (manager && imb_get_errno(manager) != 0) {
            free_mb_mgr(manager);
            manager = NULL;
        }
    }
    return manager != NULL;
}

static void *create(const unsigned char key[CIPHER_KEY_BYTES])
{
    struct state *state =
        prepare_manager() ? aligned_alloc(alignof(struct state), sizeof *state) : NULL;
    if (state)
        IMB_AES256_GCM_PRE(manager, key, &state->key);
    return state;
}

static void destroy(void *state)
{
    explicit_bzero(state, sizeof(struct state));
    free(state);
}

static bool run(aes_gcm_enc_dec_t function, struct state *state, const struct cipher_text *text,
                unsigned char tag[CIPHER_TAG_BYTES])
{
    unsigned char *secret = text->bytes + text->clear_size;
    function(&state->key, &state->context, secret, secret, text->size - text->clear_size,
             text->nonce, text->bytes, text->clear_size, tag, CIPHER_TAG_BYTES);
    return imb_get_errno(manager) == 0;
}

static bool encrypt_text(void *state, const struct cipher_text *text)
{
    return run(manager->gcm256_enc, state, text, text->bytes + text->size);
}

static bool decrypt_text(void *state, const struct cipher_text *text)
{
    unsigned char tag[CIPHER_TAG_BYTES];
    return run(manager->gcm256_dec, state, text, tag) &&
           CRYPTO_memcmp(tag, text->bytes + text->size, sizeof tag) == 0;
}

const struct cipher cipher_vector = { create, destroy, encrypt_text, decrypt_text };

#else

static void *create(const unsigned char key[CIPHER_KEY_BYTES])
{
    (void)key;
    return NULL;
}

const struct cipher cipher_vector = { .create = create };

#endif
