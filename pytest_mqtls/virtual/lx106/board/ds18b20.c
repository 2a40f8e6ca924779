#include "ds18b20.h"

#include <math.h>
#include <string.h>

#include "../chip/chip.h"

/* From Maxim's data sheet, in microseconds */
enum { PRESENCE_FROM_US = 30, PRESENCE_UNTIL_US = 150, SAMPLE_US = 30 };
enum { READ_ROM = 0x33, MATCH_ROM = 0x55, SKIP_ROM = 0xcc, SEARCH_ROM = 0xf0 };
enum { READ_SCRATCHPAD = 0xbe, WRITE_SCRATCHPAD = 0x4e };
#define ROM_BYTES 8

static const uint8_t ROM[ROM_BYTES - 1] = {0x28, 0x56, 0x34, 0x12, 0, 0, 0};

/* Adds the CRC. */
static void prepare(struct ds18b20 *sensor, const uint8_t *bytes, unsigned size) {
    uint8_t crc = 0;
    for (unsigned i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x8c : 0);
    }
    memcpy(sensor->sent, bytes, size);
    sensor->sent[size] = crc;
    sensor->sent_bytes = size + 1;
}

void ds18b20_reset(struct ds18b20 *sensor, uint64_t now, double celsius) {
    if (!sensor->has_settings)
        memcpy(sensor->settings, (uint8_t[]){75, 70, 0x7f}, sizeof sensor->settings);
    sensor->has_settings = true;
    sensor->celsius = celsius;
    sensor->step = WIRE_ROM_COMMAND;
    sensor->slots = 0;
    sensor->pulls_from = now + PRESENCE_FROM_US * TICKS_PER_US;
    sensor->pulls_until = now + PRESENCE_UNTIL_US * TICKS_PER_US;
}

static bool sent_bit(const struct ds18b20 *sensor, unsigned index) {
    return sensor->sent[index / 8] >> index % 8 & 1;
}

void ds18b20_slot_begins(struct ds18b20 *sensor, uint64_t now) {
    /* For each bit of a search it sends the bit and its complement, and then hears the chip's choice. */
    unsigned part = sensor->slots % 3;
    bool zero = (sensor->step == WIRE_SEND && !sent_bit(sensor, sensor->slots)) ||
                (sensor->step == WIRE_SEARCH && part < 2 && sent_bit(sensor, sensor->slots / 3) == part);
    if (zero) {
        sensor->pulls_from = now;
        sensor->pulls_until = now + SAMPLE_US * TICKS_PER_US;
    }
}

static void obey_rom_command(struct ds18b20 *sensor) {
    prepare(sensor, ROM, sizeof ROM);
    sensor->rom_is_sent = true;
    sensor->step = sensor->heard == READ_ROM     ? WIRE_SEND
                   : sensor->heard == MATCH_ROM  ? WIRE_MATCH
                   : sensor->heard == SEARCH_ROM ? WIRE_SEARCH
                   : sensor->heard == SKIP_ROM   ? WIRE_COMMAND
                                                 : WIRE_SILENT;
}

/* Silence reads as ones, which say that a conversion is done and that the sensor has its own supply. */
static void obey_command(struct ds18b20 *sensor) {
    uint16_t sixteenths = (uint16_t)lround(16 * sensor->celsius);
    uint8_t scratchpad[] = {sixteenths & 0xff, sixteenths >> 8, 0, 0, 0, 0xff, 0x0c, 0x10};
    memcpy(scratchpad + 2, sensor->settings, sizeof sensor->settings);
    prepare(sensor, scratchpad, sizeof scratchpad);
    sensor->rom_is_sent = false;
    sensor->step = sensor->heard == READ_SCRATCHPAD    ? WIRE_SEND
                   : sensor->heard == WRITE_SCRATCHPAD ? WIRE_SET
                                                       : WIRE_SILENT;
}

static unsigned slots_of_step(const struct ds18b20 *sensor) {
    switch (sensor->step) {
    case WIRE_MATCH: /* it answers to any address, since a sketch holds those of its author's sensors */
        return 8 * ROM_BYTES;
    case WIRE_SEARCH:
        return 3 * 8 * ROM_BYTES;
    case WIRE_SEND:
        return 8 * sensor->sent_bytes;
    case WIRE_SET:
        return 8 * sizeof sensor->settings;
    default:
        return 8;
    }
}

void ds18b20_slot_ends(struct ds18b20 *sensor, uint64_t low_ticks) {
    if (sensor->step == WIRE_SILENT)
        return;
    sensor->heard = (uint8_t)(sensor->heard >> 1 | (low_ticks < SAMPLE_US * TICKS_PER_US) << 7);
    if (sensor->step == WIRE_SET)
        sensor->settings[sensor->slots / 8] = sensor->heard;
    if (++sensor->slots < slots_of_step(sensor))
        return;
    sensor->slots = 0;
    if (sensor->step == WIRE_ROM_COMMAND)
        obey_rom_command(sensor);
    else if (sensor->step == WIRE_COMMAND)
        obey_command(sensor);
    else
        sensor->step = sensor->rom_is_sent ? WIRE_COMMAND : WIRE_SILENT;
}

bool ds18b20_pulls(const struct ds18b20 *sensor, uint64_t now, uint64_t *steady_until) {
    if (now >= sensor->pulls_until)
        return false;
    uint64_t changes_at = now < sensor->pulls_from ? sensor->pulls_from : sensor->pulls_until;
    if (changes_at < *steady_until)
        *steady_until = changes_at;
    return now >= sensor->pulls_from;
}
