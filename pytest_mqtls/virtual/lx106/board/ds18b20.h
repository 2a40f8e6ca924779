/* A DS18B20, alone on its 1-Wire bus. Times are the chip's ticks. */
#ifndef MQTLS_DS18B20_H
#define MQTLS_DS18B20_H

#include <stdbool.h>
#include <stdint.h>

/* It starts as zeros. */
struct ds18b20 {
    enum { WIRE_SILENT, WIRE_ROM_COMMAND, WIRE_MATCH, WIRE_SEARCH, WIRE_COMMAND, WIRE_SEND, WIRE_SET } step;
    bool rom_is_sent, has_settings;
    unsigned slots, sent_bytes;
    uint8_t heard, sent[9], settings[3];
    uint64_t pulls_from, pulls_until;
    double celsius;
};

/* The chip has let the line go after a reset pulse. */
void ds18b20_reset(struct ds18b20 *sensor, uint64_t now, double celsius);
/* The chip begins a time slot, and ends its part of it. */
void ds18b20_slot_begins(struct ds18b20 *sensor, uint64_t now);
void ds18b20_slot_ends(struct ds18b20 *sensor, uint64_t low_ticks);
/* Whether it pulls the line low. Lowers `*steady_until` to its next change. */
bool ds18b20_pulls(const struct ds18b20 *sensor, uint64_t now, uint64_t *steady_until);

#endif
