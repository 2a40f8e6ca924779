/* The board's cryptography, with each call timed. The operations have the virtual rig's names. */
#include "console.h"
#include "guest.h"
#include "identity.h"
#include "job.h"

enum use { ECDH, VERIFY, SIGN, PUBLIC, PRIVATE, AES, GHASH };

static const char *const uses[] = {"ecdh", "verify", "sign", "public", "private", "aes", "ghash"};

/* Bookkeeping is counted with the handshake, so it is left for later. */
static struct call {
    enum use use;
    uint32_t size; /* a curve's number, a key's bits, or bytes */
    uint32_t ticks;
} calls[256];
static size_t call_count;

static void note(enum use use, uint32_t size, uint32_t start) {
    uint32_t spent = ticks() - start;
    if (call_count == sizeof calls / sizeof *calls)
        simcall(SIMCALL_EXIT, 1, NULL, 0);
    calls[call_count++] = (struct call){use, size, spent};
}

void report_operations(void) {
    for (const struct call *call = calls; call < calls + call_count; call++) {
        console_begin("used");
        console_text("use", uses[call->use]);
        if (call->use > SIGN)
            console_unsigned(call->use < AES ? "bits" : "bytes", call->size);
        for (enum curve curve = CURVE_P256; curve <= CURVE_P384; curve++)
            if (call->use <= SIGN && call->size == identity_curve_ids[curve])
                console_text("curve", job_curves[curve]);
        console_unsigned("ticks", call->ticks);
        console_end();
    }
    call_count = 0;
}

static uint32_t rsa_public(unsigned char *x, size_t size, const br_rsa_public_key *key) {
    uint32_t start = ticks(), result = br_rsa_i15_public(x, size, key);
    note(PUBLIC, 8 * size, start);
    return result;
}

static uint32_t rsa_verify(const unsigned char *x, size_t size, const unsigned char *oid, size_t hash_size,
                           const br_rsa_public_key *key, unsigned char *hash) {
    uint32_t start = ticks(), result = br_rsa_i15_pkcs1_vrfy(x, size, oid, hash_size, key, hash);
    note(PUBLIC, 8 * size, start);
    return result;
}

static uint32_t rsa_sign(const unsigned char *oid, const unsigned char *hash, size_t hash_size,
                         const br_rsa_private_key *key, unsigned char *x) {
    uint32_t start = ticks(), result = br_rsa_i15_pkcs1_sign(oid, hash, hash_size, key, x);
    note(PRIVATE, key->n_bitlen, start);
    return result;
}

/* These two use the bare curves, or their multiplications would be counted twice. */
static uint32_t ecdsa_verify(const br_ec_impl *ec, const void *hash, size_t hash_size,
                             const br_ec_public_key *key, const void *signature, size_t size) {
    (void)ec;
    uint32_t start = ticks();
    uint32_t result = br_ecdsa_i15_vrfy_asn1(&br_ec_all_m15, hash, hash_size, key, signature, size);
    note(VERIFY, (uint32_t)key->curve, start);
    return result;
}

static size_t ecdsa_sign(const br_ec_impl *ec, const br_hash_class *hasher, const void *hash,
                         const br_ec_private_key *key, void *signature) {
    (void)ec;
    uint32_t start = ticks(), result = br_ecdsa_i15_sign_asn1(&br_ec_all_m15, hasher, hash, key, signature);
    note(SIGN, (uint32_t)key->curve, start);
    return result;
}

static uint32_t multiply(unsigned char *point, size_t point_size, const unsigned char *x, size_t size,
                         int curve) {
    uint32_t start = ticks(), result = br_ec_all_m15.mul(point, point_size, x, size, curve);
    note(ECDH, (uint32_t)curve, start);
    return result;
}

static size_t multiply_generator(unsigned char *point, const unsigned char *x, size_t size, int curve) {
    uint32_t start = ticks(), result = br_ec_all_m15.mulgen(point, x, size, curve);
    note(ECDH, (uint32_t)curve, start);
    return result;
}

static br_block_ctr_class aes_ctr;

static void aes_init(const br_block_ctr_class **context, const void *key, size_t size) {
    br_aes_ct_ctr_vtable.init(context, key, size);
    *context = &aes_ctr;
}

static uint32_t aes_run(const br_block_ctr_class *const *context, const void *iv, uint32_t counter,
                        void *data, size_t size) {
    uint32_t start = ticks(), result = br_aes_ct_ctr_vtable.run(context, iv, counter, data, size);
    note(AES, size, start);
    return result;
}

static void ghash(void *y, const void *h, const void *data, size_t size) {
    uint32_t start = ticks();
    br_ghash_ctmul32(y, h, data, size);
    note(GHASH, size, start);
}

const struct port_crypto *port_crypto(void) {
    static br_ec_impl ec;
    static const struct port_crypto crypto = {&ec,          rsa_public, rsa_verify, rsa_sign,
                                              ecdsa_verify, ecdsa_sign, &aes_ctr,   ghash};
    ec = br_ec_all_m15;
    ec.mul = multiply;
    ec.mulgen = multiply_generator;
    aes_ctr = br_aes_ct_ctr_vtable;
    aes_ctr.init = aes_init;
    aes_ctr.run = aes_run;
    return &crypto;
}
