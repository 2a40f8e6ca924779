/* A DHT11 or DHT22, which answers a start pulse with 40 bits. Times are the chip's ticks. */
#ifndef MQTLS_DHT_H
#define MQTLS_DHT_H

#include <stdbool.h>
#include <stdint.h>

/* It starts as zeros. */
struct dht {
    bool answering;
    uint64_t released_at;
    uint8_t bytes[5];
};

/* The chip has let the line go after a start pulse. */
void dht_start(struct dht *dht, uint64_t now, bool is_dht11, double celsius, double humidity_percent);
/* Whether it pulls the line low. Lowers `*steady_until` to its next change. */
bool dht_pulls(struct dht *dht, uint64_t now, uint64_t *steady_until);

#endif
