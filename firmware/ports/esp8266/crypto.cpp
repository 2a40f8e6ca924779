/* The port's cryptography: the Arduino core's BearSSL, on its second stack, with the watchdog fed. */
#include <Arduino.h>
#include <StackThunk.h>
#include <lwip/priv/tcp_priv.h>

#include "../../core/port.h"

/* Well inside the watchdog, yet longer than an RSA verification, during which no stock sketch yields. */
static constexpr uint32_t YIELD_EVERY_US = 500000;

extern "C" {

void run_work(void (*work)(void)) {
    work();
}

void thunk_run_work(void (*work)(void));

void __real_br_i15_montymul(uint16_t *, const uint16_t *, const uint16_t *, const uint16_t *, uint16_t);

/* An RSA signature takes seconds. BearSSL yields only between its halves, and at 3072 bits each half outlasts
 * the watchdog. So the linker puts this before the multiplication that RSA spends its time in. The watchdog
 * stays on, and Wi-Fi is served. */
void __wrap_br_i15_montymul(uint16_t *d, const uint16_t *x, const uint16_t *y, const uint16_t *m,
                            uint16_t m0i) {
    optimistic_yield(YIELD_EVERY_US);
    __real_br_i15_montymul(d, x, y, m, m0i);
}
}

make_stack_thunk(run_work);

/* A sketch's own stack is 4 kB, which a handshake overruns. */
void port_tls_call(void (*work)(void)) {
    if (stack_thunk_get_refcnt() == 0)
        stack_thunk_add_ref();
    /* While this yields, lwIP's timer may send the first part of a flight. Nagle's rule would then hold the
     * rest back until the broker's delayed acknowledgement. */
    for (tcp_pcb *connection = tcp_active_pcbs; connection; connection = connection->next)
        tcp_nagle_disable(connection);
    optimistic_yield(YIELD_EVERY_US); /* records that have already arrived follow each other without a wait */
    thunk_run_work(work);
}

/* The generator draws on radio noise, and the core asks only once it has joined. */
void port_entropy(void *data, size_t size) {
    ESP.random(static_cast<uint8_t *>(data), size);
}

const struct port_crypto *port_crypto(void) {
    static const struct port_crypto crypto = {
        &br_ec_all_m15,         br_rsa_i15_public,      br_rsa_i15_pkcs1_vrfy, br_rsa_i15_pkcs1_sign,
        br_ecdsa_i15_vrfy_asn1, br_ecdsa_i15_sign_asn1, &br_aes_ct_ctr_vtable, br_ghash_ctmul32};
    return &crypto;
}
