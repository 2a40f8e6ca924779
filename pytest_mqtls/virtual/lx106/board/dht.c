#include "dht.h"

#include <math.h>

#include "../chip/chip.h"

/* From Aosong's data sheets, in microseconds */
enum { PAUSE_US = 30, GREETING_US = 80, GAP_US = 50, ZERO_US = 26, ONE_US = 70 };
#define BITS 40

void dht_start(struct dht *dht, uint64_t now, bool is_dht11, double celsius, double humidity_percent) {
    unsigned humidity = (unsigned)lround(10 * humidity_percent),
             warmth = (unsigned)lround(10 * fabs(celsius));
    unsigned base = is_dht11 ? 10 : 256;
    *dht = (struct dht){true, now, {humidity / base, humidity % base, warmth / base, warmth % base}};
    if (celsius < 0)
        dht->bytes[is_dht11 ? 3 : 2] |= 0x80;
    dht->bytes[4] = (uint8_t)(dht->bytes[0] + dht->bytes[1] + dht->bytes[2] + dht->bytes[3]);
}

/* The answer is a row of levels, high and low by turns. */
static unsigned level_us(const struct dht *dht, unsigned index) {
    if (index < 3)
        return index == 0 ? PAUSE_US : GREETING_US;
    unsigned bit = (index - 3) / 2;
    if (index % 2)
        return GAP_US;
    return dht->bytes[bit / 8] << bit % 8 & 0x80 ? ONE_US : ZERO_US;
}

bool dht_pulls(struct dht *dht, uint64_t now, uint64_t *steady_until) {
    uint64_t ends_at = dht->released_at;
    for (unsigned index = 0; dht->answering && index < 3 + 2 * BITS + 1; index++) {
        ends_at += level_us(dht, index) * TICKS_PER_US;
        if (now < ends_at) {
            if (ends_at < *steady_until)
                *steady_until = ends_at;
            return index % 2;
        }
    }
    dht->answering = false;
    return false;
}
