/* What the host asks for. It arrives over the console and is kept in the store, so the image holds none of
 * it. */
#ifndef MQTLS_JOB_H
#define MQTLS_JOB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JOB_POOL_BYTES 3584
#define JOB_TAG_BYTES 12
#define JOB_INDEX_DIGITS 6

enum pattern { PATTERN_CE, PATTERN_CO, PATTERN_ODP };
enum suite { SUITE_NONE, SUITE_STATIC_RSA, SUITE_ECDHE_RSA, SUITE_ECDHE_ECDSA };
enum curve { CURVE_NONE, CURVE_P256, CURVE_X25519, CURVE_P384 };

extern const char *const job_suites[];
extern const char *const job_curves[];

enum blob {
    BLOB_TAG, /* starts every topic's last level; the cycle's index ends it */
    BLOB_SSID,
    BLOB_WIFI_PASSWORD,
    BLOB_USERNAME,
    BLOB_PASSWORD,
    BLOB_SERVER_NAME,
    BLOB_TRUST_NAME, /* the CA's subject, in DER */
    BLOB_TRUST_KEY,  /* of the CA or, if pinned, of the broker: an RSA modulus, or a point */
    BLOB_TRUST_EXPONENT,
    BLOB_CERTIFICATE,
    BLOB_KEY, /* a P-256 scalar, or RSA's p, q, dp, dq and iq at equal lengths */
    BLOB_COUNT
};

struct job {
    uint32_t crc; /* of all the rest */
    uint32_t format;
    uint32_t pattern, count, qos, payload_bytes, period_us, timeout_us, wait_for_ack;
    uint32_t address, port;
    uint32_t suite, curve, chain, resume, key_bits;
    uint32_t trust_curve;  /* CURVE_NONE for an RSA key */
    uint32_t server_curve; /* of the broker's ECDSA key; CURVE_NONE stands for P-256 */
    uint32_t date_s;       /* since 1970 */
    uint32_t pool_used;
    struct {
        uint16_t start, size;
    } blobs[BLOB_COUNT];
    uint8_t pool[JOB_POOL_BYTES]; /* a zero follows each blob */
};

extern struct job job;

static inline uint8_t *job_bytes(enum blob blob) {
    return job.pool + job.blobs[blob].start;
}

static inline const char *job_text(enum blob blob) {
    return (const char *)job_bytes(blob);
}

static inline size_t job_size(enum blob blob) {
    return job.blobs[blob].size;
}

/* False if the store holds no sound job. */
bool job_load(void);

/* Shows the banner, and listens until the host has sent a whole job and it is in the store. */
void job_receive(void);

#endif
