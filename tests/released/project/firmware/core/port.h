/* All that the core asks of a board, besides lwIP and BearSSL. A port defines every port_ function. */
#ifndef MQTLS_PORT_H
#define MQTLS_PORT_H

#include <bearssl/bearssl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The port calls this after every reset and every wake. It does not return. */
void mqtls_main(void);

/* Since the last reset or wake. It wraps. */
uint32_t port_now_us(void);

/* Lets lwIP run. May return at any time, and must return soon after lwIP has had or sent a packet. */
void port_wait_us(uint32_t at_most_us);

/* Ends in a reset, which only RTC memory and the store survive. The console is flushed first. */
void port_deep_sleep_us(uint32_t span_us);

/* Called between two cycles, before the first and after the last: for a marker pin. May do nothing. */
void port_mark_cycle(void);

struct port_wifi {
    int32_t rssi_dbm;
    uint32_t channel; /* 0 if there is no radio; neither is then reported */
};

/* True once lwIP has an address, at once if it has one already. Only then is `wifi` filled in. */
bool port_wifi_join(const char *ssid, const char *password, uint32_t at_most_us, struct port_wifi *wifi);
void port_wifi_leave(void);

/* Modem sleep: still associated, and still served by port_wait_us. Off after a reset. */
void port_wifi_doze(bool on);

/* Bytes of the IP packets sent and received since the reset. Always 0 if the port cannot count them. */
uint32_t port_wire_bytes(void);

/* Both memories are read and written from their start, in whole aligned words, and may hold anything. */
#define PORT_RTC_BYTES 256
#define PORT_STORE_BYTES 4096
void port_rtc_read(void *data, size_t size);
void port_rtc_write(const void *data, size_t size);
void port_store_read(void *data, size_t size);
bool port_store_write(const void *data, size_t size);

/* The next byte, or -1 at once if there is none. The host sends one line and waits for its answer. */
int port_console_read(void);
void port_console_write(const char *text, size_t size);

void port_entropy(void *data, size_t size);

/* Every call that runs the TLS engine goes through here. It needs 6 kB of stack and may take 15 s. */
void port_tls_call(void (*work)(void));

struct port_crypto {
    const br_ec_impl *ec;              /* br_ec_all_m15 on a board */
    br_rsa_public rsa_public;          /* br_rsa_i15_public */
    br_rsa_pkcs1_vrfy rsa_verify;      /* br_rsa_i15_pkcs1_vrfy */
    br_rsa_pkcs1_sign rsa_sign;        /* br_rsa_i15_pkcs1_sign */
    br_ecdsa_vrfy ecdsa_verify;        /* br_ecdsa_i15_vrfy_asn1 */
    br_ecdsa_sign ecdsa_sign;          /* br_ecdsa_i15_sign_asn1 */
    const br_block_ctr_class *aes_ctr; /* br_aes_ct_ctr_vtable */
    br_ghash ghash;                    /* br_ghash_ctmul32 */
};

const struct port_crypto *port_crypto(void);

#ifdef __cplusplus
}
#endif

#endif
