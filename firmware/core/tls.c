#include "tls.h"

#include <string.h>

#include "failure.h"
#include "identity.h"
#include "job.h"
#include "net.h"

/* A broker that ignores the request for short records still works: all that it encrypts for us is tiny. */
#define RECORD_BYTES 2048

static const uint16_t suite_ids[] = {
    [SUITE_STATIC_RSA] = BR_TLS_RSA_WITH_AES_128_GCM_SHA256,
    [SUITE_ECDHE_RSA] = BR_TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
    [SUITE_ECDHE_ECDSA] = BR_TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
};

static br_ssl_client_context client;
static br_ssl_engine_context *const engine = &client.eng;
static uint8_t input[RECORD_BYTES + BR_SSL_BUFSIZE_INPUT - 16384];
static uint8_t output[RECORD_BYTES + BR_SSL_BUFSIZE_OUTPUT - 16384];
static size_t moved_bytes;

static void start(void) {
    br_ssl_client_reset(&client, job.chain ? job_text(BLOB_SERVER_NAME) : NULL, (int)job.resume);
}

static void record_sent(void) {
    br_ssl_engine_sendrec_ack(engine, moved_bytes);
}

static void record_received(void) {
    br_ssl_engine_recvrec_ack(engine, moved_bytes);
}

static void data_written(void) {
    br_ssl_engine_sendapp_ack(engine, moved_bytes);
}

static void data_read(void) {
    br_ssl_engine_recvapp_ack(engine, moved_bytes);
}

static void end_record(void) {
    br_ssl_engine_flush(engine, 0);
}

static void end_session(void) {
    br_ssl_engine_close(engine);
}

static void offer_curves(void) {
    static br_ec_impl offered;
    offered = *port_crypto()->ec;
    offered.supported_curves = 1u << identity_curve_ids[job.curve];
    /* A broker shows an ECDSA certificate only to a client that also offers that certificate's curve. */
    if (job.suite == SUITE_ECDHE_ECDSA)
        offered.supported_curves |= 1u
                                    << identity_curve_ids[job.server_curve ? job.server_curve : CURVE_P256];
    /* It asks the same of a client that shows one. */
    if (job.suite == SUITE_ECDHE_ECDSA && job_size(BLOB_CERTIFICATE) > 0)
        offered.supported_curves |= 1u << BR_EC_secp256r1;
    br_ssl_engine_set_ec(engine, &offered);
}

static void configure(void) {
    const struct port_crypto *crypto = port_crypto();
    br_ssl_client_zero(&client);
    br_ssl_engine_set_versions(engine, BR_TLS12, BR_TLS12);
    br_ssl_engine_set_suites(engine, &suite_ids[job.suite], 1);
    br_ssl_engine_add_flags(engine, BR_OPT_NO_RENEGOTIATION);
    br_ssl_engine_set_hash(engine, br_sha256_ID, &br_sha256_vtable);
    br_ssl_engine_set_prf_sha256(engine, br_tls12_sha256_prf);
    br_ssl_engine_set_gcm(engine, &br_sslrec_in_gcm_vtable, &br_sslrec_out_gcm_vtable);
    br_ssl_engine_set_aes_ctr(engine, crypto->aes_ctr);
    br_ssl_engine_set_ghash(engine, crypto->ghash);
    br_ssl_client_set_rsapub(&client, crypto->rsa_public);
    if (job.suite == SUITE_ECDHE_ECDSA)
        br_ssl_engine_set_ecdsa(engine, crypto->ecdsa_verify);
    else
        br_ssl_engine_set_rsavrfy(engine, crypto->rsa_verify);
    if (job.suite != SUITE_STATIC_RSA)
        offer_curves();
    identity_configure(&client);
    br_ssl_engine_set_buffers_bidi(engine, input, sizeof input, output, sizeof output);

    uint8_t seed[32];
    port_entropy(seed, sizeof seed);
    br_ssl_engine_inject_entropy(engine, seed, sizeof seed);
}

static bool send_records(struct deadline deadline) {
    const uint8_t *record;
    while ((record = br_ssl_engine_sendrec_buf(engine, &moved_bytes))) {
        if (!net_write(record, moved_bytes, deadline))
            return false;
        port_tls_call(record_sent);
    }
    return true;
}

static bool run_until(unsigned wanted, struct deadline deadline) {
    while (send_records(deadline)) {
        unsigned state = br_ssl_engine_current_state(engine);
        if (state & wanted)
            return true;
        if (state & BR_SSL_CLOSED) {
            int error = br_ssl_engine_last_error(engine);
            return fail(error ? "tls" : "closed", error);
        }
        size_t room;
        uint8_t *record = br_ssl_engine_recvrec_buf(engine, &room);
        if (!record)
            return fail("protocol", 0);
        moved_bytes = net_read(record, room, deadline);
        if (moved_bytes == 0)
            return false;
        port_tls_call(record_received);
    }
    return false;
}

static void read_back(struct tls_session *session) {
    br_ssl_session_parameters agreed;
    br_ssl_engine_get_session_parameters(engine, &agreed);
    session->resumed =
        session->suite != SUITE_NONE &&
        !memcmp(agreed.master_secret, session->parameters.master_secret, sizeof agreed.master_secret);
    if (session->resumed)
        return;
    *session = (struct tls_session){.parameters = agreed};
    for (uint8_t suite = SUITE_STATIC_RSA; suite <= SUITE_ECDHE_ECDSA; suite++)
        if (suite_ids[suite] == agreed.cipher_suite)
            session->suite = suite;
    for (uint8_t curve = CURVE_P256; curve <= CURVE_P384; curve++)
        if (identity_curve_ids[curve] == br_ssl_engine_get_ecdhe_curve(engine))
            session->curve = curve;
}

bool tls_handshake(struct tls_session *session, struct deadline deadline) {
    configure();
    if (job.resume)
        br_ssl_engine_set_session_parameters(engine, &session->parameters);
    port_tls_call(start);
    if (!run_until(BR_SSL_SENDAPP, deadline))
        return false;
    read_back(session);
    return true;
}

bool tls_write(const uint8_t *data, size_t size, struct deadline deadline) {
    while (size > 0) {
        if (!run_until(BR_SSL_SENDAPP, deadline))
            return false;
        size_t room;
        uint8_t *record = br_ssl_engine_sendapp_buf(engine, &room);
        moved_bytes = size < room ? size : room;
        memcpy(record, data, moved_bytes);
        data += moved_bytes;
        size -= moved_bytes;
        port_tls_call(data_written);
    }
    return true;
}

bool tls_push(struct deadline deadline) {
    port_tls_call(end_record);
    return send_records(deadline);
}

size_t tls_read(uint8_t *data, size_t size, struct deadline deadline) {
    if (!run_until(BR_SSL_RECVAPP, deadline))
        return 0;
    size_t held;
    const uint8_t *record = br_ssl_engine_recvapp_buf(engine, &held);
    size_t part = moved_bytes = size < held ? size : held;
    memcpy(data, record, part);
    port_tls_call(data_read);
    return part;
}

bool tls_readable(void) {
    return (br_ssl_engine_current_state(engine) & BR_SSL_RECVAPP) || net_readable();
}

void tls_close(struct deadline deadline) {
    port_tls_call(end_session);
    send_records(deadline);
}
