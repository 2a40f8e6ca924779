#include "identity.h"

#include "job.h"

#define DAY_S 86400u
#define DAYS_BEFORE_1970 719528u

const uint8_t identity_curve_ids[] = {
    [CURVE_P256] = BR_EC_secp256r1,
    [CURVE_X25519] = BR_EC_curve25519,
    [CURVE_P384] = BR_EC_secp384r1,
};

static br_x509_trust_anchor anchor;

static union {
    br_x509_knownkey_context pinned;
    br_x509_minimal_context chain;
} validator;

static void read_anchor(void) {
    anchor.dn = (br_x500_name){job_bytes(BLOB_TRUST_NAME), job_size(BLOB_TRUST_NAME)};
    anchor.flags = BR_X509_TA_CA;
    if (job.trust_curve == CURVE_NONE) {
        anchor.pkey.key_type = BR_KEYTYPE_RSA;
        anchor.pkey.key.rsa =
            (br_rsa_public_key){job_bytes(BLOB_TRUST_KEY), job_size(BLOB_TRUST_KEY),
                                job_bytes(BLOB_TRUST_EXPONENT), job_size(BLOB_TRUST_EXPONENT)};
    } else {
        anchor.pkey.key_type = BR_KEYTYPE_EC;
        anchor.pkey.key.ec = (br_ec_public_key){identity_curve_ids[job.trust_curve],
                                                job_bytes(BLOB_TRUST_KEY), job_size(BLOB_TRUST_KEY)};
    }
}

static const br_x509_class **pin_key(void) {
    unsigned usages = BR_KEYTYPE_KEYX | BR_KEYTYPE_SIGN;
    if (anchor.pkey.key_type == BR_KEYTYPE_RSA)
        br_x509_knownkey_init_rsa(&validator.pinned, &anchor.pkey.key.rsa, usages);
    else
        br_x509_knownkey_init_ec(&validator.pinned, &anchor.pkey.key.ec, usages);
    return &validator.pinned.vtable;
}

static const br_x509_class **validate_chain(void) {
    const struct port_crypto *crypto = port_crypto();
    br_x509_minimal_context *chain = &validator.chain;
    br_x509_minimal_init(chain, &br_sha256_vtable, &anchor, 1);
    br_x509_minimal_set_hash(chain, br_sha256_ID, &br_sha256_vtable);
    br_x509_minimal_set_hash(chain, br_sha384_ID, &br_sha384_vtable);
    br_x509_minimal_set_rsa(chain, crypto->rsa_verify);
    br_x509_minimal_set_ecdsa(chain, crypto->ec, crypto->ecdsa_verify);
    br_x509_minimal_set_time(chain, DAYS_BEFORE_1970 + job.date_s / DAY_S, job.date_s % DAY_S);
    return &chain->vtable;
}

static void show_certificate(br_ssl_client_context *client) {
    static br_x509_certificate certificate;
    static br_ec_private_key ec_key;
    static br_rsa_private_key rsa_key;
    const struct port_crypto *crypto = port_crypto();
    uint8_t *key = job_bytes(BLOB_KEY);

    certificate = (br_x509_certificate){job_bytes(BLOB_CERTIFICATE), job_size(BLOB_CERTIFICATE)};
    if (job.suite == SUITE_ECDHE_ECDSA) {
        ec_key = (br_ec_private_key){BR_EC_secp256r1, key, job_size(BLOB_KEY)};
        br_ssl_client_set_single_ec(client, &certificate, 1, &ec_key, BR_KEYTYPE_SIGN, 0, crypto->ec,
                                    crypto->ecdsa_sign);
    } else {
        size_t n = job_size(BLOB_KEY) / 5;
        rsa_key = (br_rsa_private_key){job.key_bits, key, n,           key + n, n, key + 2 * n, n,
                                       key + 3 * n,  n,   key + 4 * n, n};
        br_ssl_client_set_single_rsa(client, &certificate, 1, &rsa_key, crypto->rsa_sign);
    }
}

void identity_configure(br_ssl_client_context *client) {
    read_anchor();
    br_ssl_engine_set_x509(&client->eng, job.chain ? validate_chain() : pin_key());
    if (job_size(BLOB_CERTIFICATE) > 0)
        show_certificate(client);
}
